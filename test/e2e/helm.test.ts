import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { dump } from 'js-yaml';
import { expect, inject, test } from 'vitest';
import { tempFolder } from '../support/git.ts';
import { everyTestNeeds } from '../support/missing.ts';
import { testProgram } from '../support/programs.ts';
import { scenario } from '../support/scenario.ts';
import { deployment, writesOfSync } from '../support/stacks.ts';

const envFrom = [{ secretRef: { name: 'db' } }];
const web = deployment('web', { image: 'web:TAG', envFrom });
web.spec.template.metadata.annotations = { 'checksum/secret': 'SUM' };

function hook(name, events, weight) {
  const annotations = { 'helm.sh/hook': events, 'helm.sh/hook-weight': weight };
  const spec = {
    restartPolicy: 'Never',
    serviceAccountName: 'hooks',
    containers: [{ name, image: 'hook:TAG', envFrom }],
  };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name, annotations },
    spec: { ttlSecondsAfterFinished: 0, template: { spec } },
  };
}

const template = (...objects) =>
  objects
    .map((object) => dump(object))
    .join('---\n')
    .replaceAll('TAG', '{{ .Values.tag }}')
    .replace('SUM', '{{ include "shop/templates/secret.yaml" . | sha256sum }}');

const CHART = {
  'Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0\n',
  'values.yaml': 'tag: 1\n',
  'templates/secret.yaml':
    'apiVersion: v1\nkind: Secret\nmetadata: {name: db}\ndata:\n  password: {{ randAlphaNum 20 | b64enc }}\n',
  'templates/web.yaml': template(web),
  'templates/hooks.yaml': template(
    {
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { name: 'hooks', annotations: { 'helm.sh/hook': 'pre-install,pre-upgrade' } },
    },
    hook('a-migrate', 'pre-upgrade', '5'),
    hook('z-backup', 'pre-upgrade', '-1'),
    hook('seed', 'post-install', '0'),
    hook('notify', 'post-upgrade', '0'),
    hook('smoke', 'test', '0'),
    hook('wipe', 'pre-delete', '0'),
  ),
};

everyTestNeeds(() => testProgram('helm'));

test('a release of the real Helm is taken over unharmed, and its upgrade hooks then run in order', async () => {
  const folder = tempFolder();
  for (const [path, text] of Object.entries(CHART)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  const files = Object.fromEntries(Object.entries(CHART).map(([path, text]) => [`charts/shop/${path}`, text]));
  const release = (tag) => ({ 'components/shop/component.yaml': { helm: { chart: '/charts/shop', values: { tag } } } });
  const stack = scenario(
    { ...files, ...release(1) },
    { env: { PATH: inject('programs') + delimiter + process.env.PATH } },
  );
  await promisify(execFile)(
    join(inject('programs'), 'helm'),
    ['install', 'shop', folder, '-n', stack.name, '--create-namespace', '--wait=legacy'],
    {
      env: { KUBECONFIG: inject('kubeconfig'), HOME: tempFolder() },
    },
  );
  const password = async () => (await stack.kube.get('secrets', 'db')).data.password;
  const podTemplate = async () => (await stack.kube.get('deployments', 'web')).spec.template;
  const before = [await password(), await podTemplate()];
  const timeline = await stack.timeline();
  const events = async () =>
    (await timeline.read()).filter((line) => !/^gone|seed hook:1/.test(line) || line.startsWith('created'));

  expect((await stack.deploy()).stderr).toContain('pre-delete hook');
  expect((await writesOfSync(stack)).filter((write) => write.includes(`/namespaces/${stack.name}/`))).toEqual([]);
  expect((await stack.plan()).code).toBe(0);
  expect([await password(), await podTemplate()]).toEqual(before);
  expect(await events()).toEqual([]);

  stack.commit(release(2));
  await stack.deploy();
  const ran = (name) => [`created ${name} hook:2`, `succeeded ${name} hook:2`];
  expect(await events()).toEqual([
    ...ran('z-backup'),
    ...ran('a-migrate'),
    'created web web:2',
    'ready web web:2',
    ...ran('notify'),
    ...ran('smoke'),
  ]);
  expect(await password()).toBe(before[0]);
  const [migration] = await stack.kube.list('jobs', 'trueup.dev/job=a-migrate');
  expect(migration.spec.template.spec.containers[0].envFrom).toEqual(envFrom);
});

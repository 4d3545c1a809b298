import { expect, test } from 'vitest';
import { runCli } from '../support/cli.ts';
import { tempFolder } from '../support/git.ts';
import { scenario } from '../support/scenario.ts';
import { ageKey, encrypt } from '../support/sops.ts';

const encoded = (text: string) => Buffer.from(text).toString('base64');
const LEAKS = new RegExp(`hunter|${encoded('hunter')}`);

test('secrets end only in Secrets, need the key to deploy, and restart nothing when encrypted again', async () => {
  const { identity, recipient: age } = await ageKey();
  const token = 'apiVersion: v1\nkind: Secret\nmetadata: {name: token, annotations: {trueup.dev/versioned: "true"}}';
  const sealed = (version: number) => ({
    'secrets.yaml': encrypt(`password: hunter-${version}`, { age }),
    'components/app/manifests/token.yaml': encrypt(`${token}\nstringData: {key: hunter-token-${version}}`, {
      age,
      encrypted_regex: '^stringData$',
    }),
  });
  const web = {
    image: 'web:1',
    command: 'serve --password {{secrets.password}}',
    env: { ENCODED: '{{base64 secrets.password}}', TOKEN: { secretKeyRef: { name: 'token', key: 'key' } } },
    files: { '/etc/web.conf': 'web.conf.hbs' },
    resources: { requests: { cpu: '1m' } },
    autoscale: { min: 2, max: 4, cpu: 70 },
  };
  const files = {
    ...sealed(1),
    'partials/auth.hbs': 'password={{secrets.password}}',
    'components/app/files/web.conf.hbs': '{{> auth}}',
    'components/app/component.yaml': { services: { web } },
  };
  const noKey = { SOPS_AGE_KEY: '', SOPS_AGE_KEY_FILE: '', XDG_CONFIG_HOME: tempFolder() };
  const env = { ...noKey, TRUEUP_CACHE_DIR: tempFolder() };
  const stack = scenario(files, { env: { SOPS_AGE_KEY: identity } });
  const { kube, repo } = stack;

  const checked = await runCli(['validate', repo.url], { env });
  expect(checked).toMatchObject({ code: 0, stderr: expect.stringContaining('values were not checked') });
  const shown = await runCli(['render', repo.url, '--show-secrets'], { env });
  expect(shown).toMatchObject({ code: 1, stdout: '' });
  const locked = await scenario(files, { name: stack.name, env: noKey }).sync();
  expect(locked).toMatchObject({ code: 1, stderr: expect.stringContaining('there is no key to decrypt') });
  expect([...(await kube.list('deployments')), ...(await kube.list('secrets', 'trueup.dev/component'))]).toEqual([]);

  const outputs = [await stack.trueup('render', repo.url), await stack.deploy()];
  const values = async () => (await kube.list('secrets')).flatMap((secret) => Object.values(secret.data ?? {}));
  expect(await values()).toEqual(
    expect.arrayContaining(['hunter-1', 'password=hunter-1', encoded('hunter-1'), 'hunter-token-1'].map(encoded)),
  );
  expect((await kube.get('horizontalpodautoscalers', 'web')).spec).toMatchObject({ minReplicas: 2, maxReplicas: 4 });
  await stack.kubectl('scale', 'deployment/web', '--replicas=3');
  const before = (await kube.get('deployments', 'web')).spec;

  stack.commit(sealed(1));
  outputs.push(await stack.deploy());
  expect((await kube.get('deployments', 'web')).spec).toEqual(before);

  stack.commit(sealed(2));
  outputs.push(await stack.plan(), await stack.deploy());
  const { spec } = await kube.get('deployments', 'web');
  expect(spec.replicas).toBe(3);
  const { name } = spec.template.spec.containers[0].env.find((each) => each.name === 'TOKEN').valueFrom.secretKeyRef;
  expect(await kube.get('secrets', name)).toMatchObject({ immutable: true, data: { key: encoded('hunter-token-2') } });
  expect(await values()).toContain(encoded('hunter-token-1'));

  expect(outputs.map(({ code }) => code)).toEqual([0, 0, 0, 2, 0]);
  expect(JSON.stringify(outputs)).not.toMatch(LEAKS);
  expect(await stack.kubectl('get', 'all,configmaps,events', '-o', 'json')).not.toMatch(LEAKS);
});

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { created, expectExit } from '../support/releases.ts';
import { scenario } from '../support/scenario.ts';
import { configMap, deployment, writesOfSync } from '../support/stacks.ts';

const objects = ({ extra = true, setting = '1' } = {}) => {
  const env = [{ name: 'KEPT', value: '1' }, ...(extra ? [{ name: 'EXTRA', value: '1' }] : [])];
  const labels = extra ? { extra: 'yes' } : {};
  const ports = [{ name: 'http', port: 80 }, ...(extra ? [{ name: 'admin', port: 81 }] : [])];
  return [
    configMap('settings', { setting }, { labels }),
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'keys' },
      stringData: { a: 'first', ...(extra && { b: 'second' }) },
    },
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'web' },
      spec: { type: 'NodePort', selector: { app: 'web' }, ports },
    },
    deployment('web', { env }),
    deployment('reader', { envFrom: [{ configMapRef: { name: 'settings' } }] }),
    { ...deployment('db'), kind: 'StatefulSet' },
    { ...deployment('agent', { image: 'agent' }), kind: 'DaemonSet' },
  ];
};

test.each([
  ['kubectl apply', ['apply']],
  ['kubectl apply --server-side', ['apply', '--server-side']],
  ['kubectl create', ['create']],
  ["Argo CD's field manager", ['apply', '--field-manager=argocd-controller']],
])('what %s made is taken over with no restart, and git then rules it', async (_, command) => {
  const s = scenario({ 'all.yaml': objects() }, { plain: true });
  await s.rules([]);
  await s.kubectl(...command, '-f', join(s.repo.dir, 'all.yaml'));
  await s.kubectl('scale', 'deployment/web', '--replicas=2');
  await expect.poll(async () => (await s.pods()).filter((pod) => pod.status.phase === 'Running')).toHaveLength(7);
  const address = async () => (await s.kube.get('services', 'web')).spec;
  const before = await address();
  const timeline = await s.timeline();

  expect(await expectExit(s.plan(), 2, /adopt +Deployment/)).not.toContain('spec.');
  await s.deploy();
  expect(await timeline.read()).toEqual([]);
  expect(await address()).toEqual(before);
  expect(await writesOfSync(s)).toEqual([]);

  s.commit({ 'all.yaml': objects({ extra: false }) });
  await s.deploy();
  expect(created(await timeline.read())).toEqual(['web', 'web']);
  expect((await s.kube.get('deployments', 'web')).spec.template.spec.containers[0].env).toEqual([
    { name: 'KEPT', value: '1' },
  ]);
  expect((await s.kube.get('configmaps', 'settings')).metadata.labels.extra).toBeUndefined();
  expect(Object.keys((await s.kube.get('secrets', 'keys')).data)).toEqual(['a']);
  expect((await address()).ports).toEqual(before.ports.slice(0, 1));

  s.commit({ 'all.yaml': objects({ extra: false, setting: '2' }) });
  await s.deploy();
  expect(created(await timeline.read())).toEqual(['reader', 'web', 'web']);
});

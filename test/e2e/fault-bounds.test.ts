import { expect, test } from 'vitest';
import { proxiedDaemon } from '../support/faults.ts';
import { component } from '../support/releases.ts';
import { scenario } from '../support/scenario.ts';
import { configMap } from '../support/stacks.ts';

const MOST_RESTARTS = 5;

test('plain resyncs do not put off the rollback of a failing rollout', async () => {
  const app = (tag: string, more = {}) => component('app', { services: { web: { image: `app:${tag}` } }, ...more });
  const { s, post } = await proxiedDaemon(app('1'));
  const image = async () => (await s.kube.get('deployments', 'web')).spec.template.spec.containers[0].image;
  s.commit(app('2-unready', { timeout: '2s' }));
  await expect.poll(() => s.kube.list('replicasets')).toHaveLength(2);

  const imageAfterResync = async () => {
    expect(await post('resync?wait=false')).toMatchObject({ status: 202 });
    return image();
  };

  await expect.poll(imageAfterResync, { interval: 400 }).toBe('app:1');
});

test('a pod that writes the outside ConfigMap that it reads is restarted only a few times, and reported', async () => {
  const web = { image: 'app:1', envFrom: [{ configMapRef: { name: 'last-start' } }] };
  const s = scenario(component('app', { services: { web } }));
  await s.rules([]);
  await s.kube.create('configmaps', configMap('last-start', { pod: 'none' }));
  s.daemon();
  await s.healthy();
  const write = (pod: string) => s.kube.patch('configmaps', 'last-start', { data: { pod } });
  let restarts = 0;
  await s.kube.watch('pods', (type, { metadata }) => {
    if (type !== 'ADDED') return;
    restarts += 1;
    // The last write may be cut off by the end of the test.
    write(metadata.name).catch(() => {});
  });

  await write('first');
  await expect.poll(async () => restarts > MOST_RESTARTS || (await s.component('app')).state === 'degraded').toBe(true);

  expect(await s.component('app')).toMatchObject({ state: 'degraded', message: expect.stringContaining('last-start') });
  expect(restarts).toBe(MOST_RESTARTS);
});

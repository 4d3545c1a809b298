import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { expect, inject, test } from 'vitest';
import {
  answerWith,
  historyOf,
  isForLease,
  killHolder,
  LEASES,
  liveSetting,
  proxiedDaemon,
  setting,
  writesComponentRecord,
  writesStackRecord,
} from '../support/faults.ts';
import { type Seen, startProxy } from '../support/proxy.ts';
import { component } from '../support/releases.ts';
import { scenario } from '../support/scenario.ts';

const RETRY_AFTER_S = 4;

const app = (tag: string) => component('app', { services: { web: { image: `app:${tag}` } } });

/** No step awaits the write that says what a rollout waits for, so it can outlive its leader's other work. */
function reportsWait(seen: Seen) {
  if (!writesComponentRecord(seen)) return false;
  const record = JSON.parse(gunzipSync(Buffer.from(JSON.parse(seen.body).binaryData.app, 'base64')).toString());
  return record.message.includes('Deployment');
}

test('a throttled record write is not sent again once the Lease is lost', async () => {
  const { s, proxy, isReady } = await proxiedDaemon(app('1'), { flags: ['--lease-duration', '2s'] });
  let retryDue: Promise<void> | undefined;
  let throttled: Seen | undefined;
  proxy.before = (seen, response) => {
    if (throttled) return isForLease(seen) && answerWith(response, 503, 'the server is away');
    if (!reportsWait(seen)) return false;
    throttled = seen;
    retryDue = sleep(RETRY_AFTER_S * 1000 + 500);
    return answerWith(response, 429, 'too many requests', { 'retry-after': String(RETRY_AFTER_S) });
  };
  s.commit(app('2-unready'));
  await expect.poll(() => throttled).toBeDefined();
  await expect.poll(isReady).toBe(false);

  const third = s.commit(app('3'));
  await s.deploy();
  await retryDue;

  const later = proxy.requests.slice(proxy.requests.indexOf(throttled) + 1);
  expect(later.filter(({ body }) => body === throttled.body).map(({ url }) => url)).toEqual([]);
  expect((await historyOf(s, 'app')).at(-1)).toBe(`released ${third}`);
  expect(await s.component('app')).toMatchObject({ state: 'healthy', revision: third });
});

test.for([
  ['a component', writesComponentRecord],
  ['the stack', writesStackRecord],
] as const)("a write to the record of %s that arrives late does not replace the next leader's", async ([, matches]) => {
  const s = scenario(setting('one'));
  await s.deploy();
  const proxy = await startProxy(inject('kubeconfig'));
  let late: Seen | undefined;
  let deliver = () => {};
  let arrived = false;
  proxy.before = (seen) => {
    if (late || !matches(seen)) return false;
    late = seen;
    return new Promise((resolve) => (deliver = () => resolve(false)));
  };
  proxy.after = (seen) => {
    arrived ||= seen === late;
    return false;
  };
  s.commit(setting('two'));
  const former = s.start('sync', s.repo.url, '--kubeconfig', proxy.kubeconfig);
  await expect.poll(() => late).toBeDefined();
  await killHolder(s, former);
  const third = s.commit(setting('three'));
  await s.deploy();

  deliver();
  await expect.poll(() => arrived).toBe(true);

  expect((await historyOf(s, 'app')).at(-1)).toBe(`released ${third}`);
  expect(await s.status()).toMatchObject({ revision: third, components: [{ state: 'healthy' }] });
});

test('a daemon that loses the Lease while it begins to lead goes on, and leads again', async () => {
  const s = scenario(setting('one'));
  const proxy = await startProxy(inject('kubeconfig'));
  let isCutOff = false;
  proxy.before = ({ url }) => (isCutOff ||= url.includes('record%3Drequest'));
  const daemon = s.daemon('--kubeconfig', proxy.kubeconfig, '--lease-duration', '3s');
  const holder = async () => (await s.kube.get(LEASES, `trueup.${s.name}`)).spec;
  await expect.poll(() => isCutOff).toBe(true);
  const { leaseTransitions } = await holder();

  // The Lease is looked at again only once the term has ended.
  const mark = proxy.requests.length;
  await expect
    .poll(() => proxy.requests.slice(mark).some((seen) => seen.method === 'GET' && isForLease(seen)))
    .toBe(true);
  proxy.before = () => false;
  proxy.cutConnections();

  await expect.poll(async () => (await holder()).leaseTransitions).toBeGreaterThan(leaseTransitions);
  await expect.poll(() => liveSetting(s)).toBe('one');
  expect(daemon.child.exitCode).toBeNull();
});

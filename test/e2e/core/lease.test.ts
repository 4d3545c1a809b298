import { expect, test } from 'vitest';
import { TermEnded } from '../../../src/cluster/errors.ts';
import { Term } from '../../../src/cluster/term.ts';
import { leaseOf } from '../../../src/state/locate.ts';
import { answerWith, failRequests } from '../../support/faults.ts';
import { configMap } from '../../support/stacks.ts';
import { testNamespace, testProcess } from './setup.ts';

const DURATION_MS = 30_000;
const RENEW_MS = 6000;
const USABLE_MS = 20_000;
const RETRY_MS = 250;

async function contender(ref) {
  const process = await testProcess();
  return { ...process, lease: leaseOf(process.cluster, ref, 'daemon', DURATION_MS) };
}

async function leader() {
  const { ref, kube, namespace } = await testNamespace();
  const first = await contender(ref);
  const term = (await first.lease.tryAcquire()) as Term;
  const write = (name: string) => first.cluster.fenced(term).create(configMap(name, {}, { namespace }));
  return { ...first, ref, kube, term, write, name: `trueup.${ref.stack}` };
}

test('a holder that renews keeps the Lease for longer than its duration', async () => {
  const { ref, clock, term } = await leader();
  const standby = await contender(ref);
  for (let time = 0; time < 2 * DURATION_MS; time += RENEW_MS) {
    await clock.pass(RENEW_MS);
    await clock.awaited(RENEW_MS);
    standby.clock.advance(RENEW_MS);
    expect(await standby.lease.tryAcquire()).toMatchObject({ role: 'daemon', durationMs: DURATION_MS });
  }
  expect(term.signal.aborted).toBe(false);
});

test('a standby takes over only after it has seen no renewal for the whole duration', async () => {
  const standby = await contender((await leader()).ref);
  await standby.lease.tryAcquire();
  standby.clock.advance(DURATION_MS);
  expect(await standby.lease.tryAcquire()).not.toBeInstanceOf(Term);
  standby.clock.advance(1);
  expect(await standby.lease.tryAcquire()).toBeInstanceOf(Term);
});

test('a released Lease is free at once, and for only one of two contenders', async () => {
  const { ref, term } = await leader();
  await term.release();
  const both = await Promise.all([contender(ref), contender(ref)]);
  const results = await Promise.all(both.map(({ lease }) => lease.tryAcquire()));
  expect(results.filter((result) => result instanceof Term)).toHaveLength(1);
});

test('a frozen process sends no write when it goes on, not even in a later term', async () => {
  const { clock, write, lease, proxy } = await leader();
  await write('before');
  clock.freezeFor(USABLE_MS);
  await expect(write('after')).rejects.toThrow(TermEnded);
  expect(await lease.tryAcquire()).toBeInstanceOf(Term);
  await expect(write('after')).rejects.toThrow(TermEnded);
  expect(proxy.requests.filter((seen) => seen.write)).toHaveLength(1);
});

test('a throttled write is not sent again after the term has run out', async () => {
  const { clock, write, proxy, kube } = await leader();
  proxy.before = (seen, response) => seen.method !== 'GET' && answerWith(response, 429, 'busy', { 'retry-after': 25 });
  const written = write('late').catch((error) => error);
  await clock.awaited(25_000);
  clock.advance(USABLE_MS);
  proxy.before = () => false;
  clock.advance(5000);
  expect(await written).toBeInstanceOf(TermEnded);
  expect(await kube.get('configmaps', 'late')).toBeUndefined();
});

test('renewals that fail for a while do not end the term', async () => {
  const { clock, proxy, term } = await leader();
  const outage = failRequests(proxy, () => true);
  await clock.pass(RENEW_MS);
  await clock.pass(RETRY_MS);
  await clock.awaited(RETRY_MS);
  outage.end();
  clock.advance(RETRY_MS);
  await clock.awaited(USABLE_MS);
  expect([outage.hits, term.signal.aborted]).toEqual([2, false]);
});

test('a renewal whose answer is lost does not end the term', async () => {
  const { clock, proxy, term } = await leader();
  proxy.after = (_seen, _status, response) => {
    proxy.after = () => false;
    return answerWith(response, 500, 'EOF');
  };
  await clock.pass(RENEW_MS);
  await clock.pass(RETRY_MS);
  await clock.pass(RETRY_MS);
  await clock.awaited(USABLE_MS);
  expect(term.signal.aborted).toBe(false);
});

test.each([
  ['taken by another process', { holderIdentity: 'daemon/other' }, 'no longer holds the Lease'],
  ['put back to an older state', { renewTime: '2020-01-01T00:00:00.000000Z' }, 'restored to an earlier state'],
  ['deleted', undefined, 'no longer holds the Lease'],
])('the term ends at the next renewal when the Lease was %s', async (_what, spec, words) => {
  const { clock, kube, term, name } = await leader();
  await (spec ? kube.patch('leases', name, { spec }) : kube.remove('leases', name));
  await clock.pass(RENEW_MS);
  await expect.poll(() => term.signal.reason?.message).toContain(words);
});

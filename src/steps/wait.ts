import { isRefilling, servesClaims } from '../features/pools/refill.ts';
import { keyKind, type ObjectKey } from '../kube/object.ts';
import { pauses } from '../lib/backoff.ts';
import { formatDuration } from '../lib/duration.ts';
import { passes } from '../plan/live.ts';
import { JOB } from '../plan/phases.ts';
import { deadlineOf, type StepContext, StepFailure } from './context.ts';
import { examine } from './diagnose.ts';
import { awaitJobEnd } from './job-watch.ts';
import { unstick } from './unstick.ts';

/** Waits until a release may go on past an object, saying why it cannot yet. */
export async function awaitHealth(context: StepContext, key: ObjectKey): Promise<void> {
  if (keyKind(key) === JOB) return awaitManifestJob(context, key);
  const { cache, signal } = context;
  const deadline = deadlineOf(context, key);
  const pause = pauses(1000, 10_000);
  let nextLook = Math.min(performance.now() + pause.next().value, deadline);
  while (!passes(cache.get(key))) {
    const final = cache.get(key)?.health.final;
    if (!final && performance.now() < nextLook) {
      await cache.changed([key], nextLook - performance.now(), signal);
      continue;
    }
    const { why, expected } = await look(context, key);
    if (passes(cache.get(key))) break;
    if (final || context.isHopeless?.(key)) throw new StepFailure('rollout', key, why);
    if (performance.now() >= deadline)
      throw new StepFailure('rollout', key, `not healthy after ${formatDuration(context.timeoutMs)}: ${why}`);
    if (!expected) context.explain(key, why);
    nextLook = Math.min(performance.now() + pause.next().value, deadline);
  }
  context.deadlines.delete(key);
  context.explain(key);
}

/** Waits until all have been healthy for a while on end. A lapse starts the count again. */
export async function awaitSteady(context: StepContext, keys: readonly ObjectKey[], forMs: number): Promise<void> {
  const { cache, signal } = context;
  const deadline = performance.now() + context.timeoutMs + forMs;
  for (let since = performance.now(); performance.now() - since < forMs; ) {
    const lapsed = keys.find((key) => !passes(cache.get(key)));
    if (!lapsed) {
      await cache.changed(keys, since + forMs - performance.now(), signal);
      continue;
    }
    context.deadlines.set(lapsed, deadline - forMs);
    await awaitHealth(context, lapsed);
    since = performance.now();
    if (since + forMs > deadline)
      throw new StepFailure('rollout', lapsed, `did not stay healthy for ${formatDuration(forMs)}`);
  }
}

/** What is `expected` is no news, and is told only if it lasts until the deadline. */
async function look(context: StepContext, key: ObjectKey): Promise<{ why: string; expected: boolean }> {
  const { cluster, cache, record, signal } = context;
  let refilling = false;
  const { why } = await examine(context, { record, key }, signal, {
    isWell: () => passes(cache.get(key)),
    async prepare(object, pods) {
      // Only a release restarts pods. A workload that falls ill afterwards is reported and left alone.
      const excuse = await unstick(cluster, object, pods, record.attempt !== undefined);
      if (excuse) cache.excuse(key, excuse);
      refilling = isRefilling(object, pods);
      if (refilling && record.attempt && (await servesClaims(cluster, object, pods))) cache.excuse(key, '');
    },
  });
  return { why, expected: refilling && !record.attempt };
}

async function awaitManifestJob(context: StepContext, key: ObjectKey): Promise<void> {
  const end = await awaitJobEnd(context, key);
  const tracked = context.record.objects[key];
  // One that expires at once can be gone before anybody looks. One that failed must not pass for such a Job later.
  if (tracked) Object.assign(tracked, end.ended === 'failed' ? { hash: undefined } : { done: true });
  if (end.ended === 'failed') throw new StepFailure('job', key, end.why);
}

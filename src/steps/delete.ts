import type { Propagation } from '../cluster/cluster.ts';
import { isRefusal } from '../cluster/errors.ts';
import { LABEL } from '../kube/names.ts';
import { keyKind, type ObjectKey, type ObjectRef, refKey, refOf } from '../kube/object.ts';
import { configReferences, referenceKey } from '../kube/references.ts';
import { pauses } from '../lib/backoff.ts';
import { formatDuration } from '../lib/duration.ts';
import { JOB } from '../plan/phases.ts';
import { isOurs } from '../plan/prune.ts';
import { type StepContext, StepFailure, trackedRef } from './context.ts';

// In the background their pods would run on for a while, unseen, beside whatever comes next.
const FOREGROUND: ReadonlySet<string> = new Set([JOB, 'batch/CronJob', '/Pod']);

/** Deletes a recorded object if it is still the one that trueup applied, and takes it off the record. */
export async function deleteTracked(
  context: StepContext,
  key: ObjectKey,
  component: string,
  foreground: boolean,
): Promise<void> {
  const record = context.records.components.get(component);
  if (!record?.objects[key]) return;
  const live = context.cache.get(key);
  if (isOurs(context.stack, record.objects[key], live) && !live.keep) {
    await deleteAndAwait(
      context,
      trackedRef(record, key),
      foreground || FOREGROUND.has(keyKind(key)) ? 'Foreground' : 'Background',
    );
  }
  delete record.objects[key];
  delete record.stopped[key];
  if (record !== context.record) await context.records.save(record);
}

/** Leaves an object in the cluster for good, with the config versions that its pods need, free for another stack. */
export async function disown(context: StepContext, key: ObjectKey): Promise<void> {
  const { cluster, cache, record } = context;
  const object = record.objects[key] && (await cluster.get(trackedRef(record, key)));
  if (!object) {
    delete record.objects[key];
    return;
  }
  for (const used of configReferences(object).map((reference) => referenceKey(object, reference)))
    if (record.objects[used]?.version) await disown(context, used);
  const metadata = { uid: cache.get(key)?.uid, labels: { [LABEL.stack]: null, [LABEL.component]: null } };
  await cache.through(key, () => cluster.patch(refOf(object), { metadata }));
  delete record.objects[key];
}

export async function deleteAndAwait(context: StepContext, ref: ObjectRef, propagation: Propagation): Promise<void> {
  const { cluster, cache, redactor } = context;
  const key = refKey(ref);
  const live = cache.get(key);
  if (!live) return;
  try {
    await cache.through(key, async () =>
      (await cluster.delete(ref, live.uid, propagation)) ? undefined : cluster.get(ref),
    );
  } catch (error) {
    if (!isRefusal(error)) throw error;
    throw new StepFailure(
      'rejected',
      key,
      `its deletion was refused, and will be tried again: ${redactor.clean(error.message)}`,
    );
  }
  await awaitGone(context, ref, live.uid);
}

/** A namesake that takes the object's place is not waited for. */
export async function awaitGone(
  context: StepContext,
  ref: ObjectRef,
  uid = context.cache.get(refKey(ref))?.uid,
): Promise<void> {
  const { cache, signal, timeoutMs } = context;
  const key = refKey(ref);
  const began = performance.now();
  const there = (): boolean => uid !== undefined && cache.get(key)?.uid === uid;
  for (const pause = pauses(300, 5000); there(); ) {
    await cache.changed([key], pause.next().value, signal);
    const object = there() ? await cache.fetch(ref, signal) : undefined;
    if (!object || !there()) continue;
    const holders = `finalizers: ${object.metadata.finalizers?.join(', ') ?? 'none'}`;
    if (performance.now() - began > timeoutMs)
      throw new StepFailure('rejected', key, `not gone after ${formatDuration(timeoutMs)} (${holders})`);
    if (performance.now() - began > 2000) context.explain(key, `being deleted (${holders})`);
  }
  context.explain(key);
}

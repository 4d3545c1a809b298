import { ANNOTATION } from '../kube/names.ts';
import type { Restart } from '../plan/step.ts';
import { type StepContext, trackedRef } from './context.ts';

/** The stamp follows from the change, so doing this again after a crash restarts nothing a second time. */
export async function restartService(
  { cluster, cache, record, records, deadlines }: StepContext,
  { key, seen, stamp }: Restart,
): Promise<void> {
  const template = { metadata: { annotations: { [ANNOTATION.outsideConfig]: stamp } } };
  await cache.through(key, () => cluster.patch(trackedRef(record, key), { spec: { template } }));
  const tracked = record.objects[key];
  if (tracked) tracked.outside = seen;
  deadlines.delete(key);
  await records.save(record);
}

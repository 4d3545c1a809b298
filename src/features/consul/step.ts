import { type ConsulAction, forgetEntry } from '../../plan/consul.ts';
import type { StepContext } from '../../steps/context.ts';

/** Writes or removes one key or registration. It throws a ConsulError when that cannot be done now. */
export async function changeConsul(
  { consul, record, records, signal }: StepContext,
  action: ConsulAction,
): Promise<void> {
  const { id } = action;
  const known = record.consul?.[id]?.created;
  if (action.change === 'delete') {
    await consul.remove(id, known, signal);
    return forgetEntry(record, id);
  }
  const { entry, workload } = action;
  const found = await consul.find(id, known, signal);
  let created = found.is === 'ours' ? found.created : undefined;
  if (found.is !== 'ours' || !found.matches(entry)) {
    // On record before it is written, but no sooner: what never reached Consul must not need Consul to be removed.
    if (found.is !== 'foreign') {
      (record.consul ??= {})[id] = { workload, created };
      await records.save(record);
    }
    created = await consul.write(entry, found, signal);
  }
  (record.consul ??= {})[id] = { workload, created, hash: entry.hash };
}

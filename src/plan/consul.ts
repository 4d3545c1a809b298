import { type ConsulEntry, type EntryId, isConfig } from '../kube/consul.ts';
import type { ObjectKey } from '../kube/object.ts';
import type { Mutable } from '../lib/mutable.ts';
import type { DesiredComponent, DesiredService } from '../render/desired.ts';
import type { PlanInput, PlanRequest } from './input.ts';
import type { ComponentRecord } from './record.ts';
import type { StackIndex } from './stack-index.ts';
import { type Step, Steps } from './step.ts';

type Drafting = { readonly request: PlanRequest; readonly steps: Steps };

export interface WantedEntry {
  readonly entry: ConsulEntry;
  readonly workload: ObjectKey;
}

/** A stored release may list what git has since given to another component. */
export function wantedEntries(
  index: StackIndex,
  { name, services }: Pick<DesiredComponent, 'name' | 'services'>,
): WantedEntry[] {
  return services.flatMap(({ key: workload, consul = [] }) =>
    consul
      .filter(({ id }) => (index.consul.get(id) ?? index.objects.get(workload)?.component ?? name) === name)
      .map((entry) => ({ entry, workload })),
  );
}

/** The component whose record an entry belongs on: the one that wants it, else the one that has its service. */
export function heirOf(index: StackIndex, { name, consul }: ComponentRecord, id: EntryId): string {
  return index.consul.get(id) ?? index.objects.get(consul?.[id]?.workload ?? '')?.component ?? name;
}

export function forgetEntry(record: Mutable<ComponentRecord>, id: EntryId): void {
  delete record.consul?.[id];
  if (Object.keys(record.consul ?? {}).length === 0) record.consul = undefined;
}

function write(
  steps: Steps,
  record: ComponentRecord,
  wanted: WantedEntry,
  needs: readonly Step[],
  isRepair = false,
): Step[] {
  const { id, hash } = wanted.entry;
  const tracked = record.consul?.[id];
  const add = (change: 'create' | 'update' | 'repair', reason: string, drifted = false): Step[] => [
    steps.add('release', { do: 'consul', id, change, drifted, ...wanted }, needs, reason),
  ];
  if (!tracked) return add('create', 'new');
  if (tracked.hash === undefined) return add('repair', 'its last write was not recorded');
  if (tracked.hash !== hash) return add('update', 'changed in git');
  return tracked.amiss ? add('repair', tracked.amiss, isRepair) : [];
}

/** The step that writes a service's config, or its registration, if a release needs one. */
export function consulSteps(
  { request, steps }: Drafting,
  service: DesiredService,
  part: 'config' | 'registration',
  needs: readonly Step[],
): Step[] {
  const { input, record, target, attempt } = request;
  // A repair of the cluster does not wait for Consul, which has a plan of its own.
  if (!attempt || !service.consul) return [];
  return wantedEntries(input.index, { name: target.name, services: [service] }).flatMap((wanted) => {
    const { id, hash } = wanted.entry;
    if (isConfig(id) !== (part === 'config')) return [];
    // Nor does a rollback, for what the failed release did not change.
    if (attempt.kind === 'rollback' && record.consul?.[id]?.hash === hash) return [];
    // An upgrade may roll a service twice.
    const earlier = steps.list.find(({ action }) => action.do === 'consul' && action.id === id);
    return earlier ? [earlier] : write(steps, record, wanted, needs);
  });
}

/** Puts back what Consul has lost of a release. */
export function planConsulRepair(input: PlanInput, record: ComponentRecord, target: DesiredComponent): readonly Step[] {
  const steps = new Steps();
  for (const wanted of wantedEntries(input.index, target)) write(steps, record, wanted, [], true);
  return steps.list;
}

/** A registration goes at `start`, so that callers stop coming. Config stays until `end`, when its readers are gone. */
export function removeEntries(
  steps: Steps,
  ids: readonly EntryId[],
  { start, end }: { readonly start: readonly Step[]; readonly end: readonly Step[] },
  reason = '',
): void {
  for (const id of ids) steps.add('prune', { do: 'consul', id, change: 'delete' }, isConfig(id) ? end : start, reason);
}

/** Whether a user of Consul is held up in its first install. An outage must not remove the one that it replaces. */
export function awaitsInstall({ index, records }: PlanInput, component: string): boolean {
  const record = records.get(component);
  const usesConsul = index.components.get(component)?.services.some(({ consul }) => consul) ?? false;
  return usesConsul && record?.state === 'blocked' && !record.released;
}

/** The recorded entries whose workload `chosen` picks. */
export function entriesOf(record: ComponentRecord, chosen: (workload: ObjectKey) => boolean): EntryId[] {
  return Object.entries(record.consul ?? {}).flatMap(([id, { workload }]) => (chosen(workload) ? [id] : []));
}

/** What left git, unless its service runs on because its deletion is held, or it is marked to stay. */
export function prunedEntries(
  { index, live }: PlanInput,
  record: ComponentRecord,
  deletable: ReadonlyMap<ObjectKey, string>,
): EntryId[] {
  const goes = (key: ObjectKey): boolean => index.objects.has(key) || deletable.has(key) || !live(key);
  return entriesOf(record, goes).filter((id) => !index.consul.has(id));
}

/** A rollback ends by removing what the failed release added, but for a service that the rollback leaves running. */
export function removeAddedEntries({ request, steps }: Drafting, after: readonly Step[]): void {
  const { record, target, attempt } = request;
  if (attempt?.kind !== 'rollback' || !record.consul) return;
  const deleted = steps.list.flatMap(({ action }) => (action.do === 'delete' ? [action.key] : []));
  const restored = target.services.map(({ key }) => key);
  const wanted = target.services.flatMap(({ consul = [] }) => consul.map(({ id }) => id));
  const added = entriesOf(record, (key) => restored.includes(key) || deleted.includes(key) || !record.objects[key]);
  const ids = added.filter((id) => !wanted.includes(id) && !record.consul?.[id]?.left);
  removeEntries(steps, ids, { start: after, end: after }, 'added by the failed release');
}

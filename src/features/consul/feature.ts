import { type Result, resultOf } from '../../controller/result.ts';
import type { Run } from '../../controller/run.ts';
import { describeEntry, type EntryId } from '../../kube/consul.ts';
import { canonical } from '../../lib/json.ts';
import { entriesOf, forgetEntry, planConsulRepair, wantedEntries } from '../../plan/consul.ts';
import type { PlanInput } from '../../plan/input.ts';
import type { ComponentRecord } from '../../plan/record.ts';
import type { Step } from '../../plan/step.ts';
import type { DesiredComponent } from '../../render/desired.ts';
import type { Clients } from '../../steps/context.ts';
import { ConsulError } from './client.ts';

/** Why an entry cannot be read or written now. */
export interface Trouble {
  readonly id: EntryId;
  readonly kind: ConsulError['kind'];
  readonly message: string;
}

/** It throws on any error that is not Consul's. */
export function troubleOf({ redactor }: Clients, id: EntryId, error: unknown): Trouble {
  if (!(error instanceof ConsulError)) throw error;
  return { id, kind: error.kind, message: `${describeEntry(id)}: ${redactor.clean(error.message)}` };
}

/** Reads a release's entries, and notes on the record in memory which of them are not as they were written. */
async function lookAtConsul(
  clients: Clients,
  { index }: PlanInput,
  record: ComponentRecord,
  target: DesiredComponent,
  signal: AbortSignal,
): Promise<Trouble[]> {
  const looks = wantedEntries(index, target).map(async ({ entry }): Promise<Trouble[]> => {
    const tracked = record.consul?.[entry.id];
    try {
      const found = await clients.consul.find(entry.id, tracked?.created, signal);
      if (found.is === 'foreign') throw new ConsulError('foreign', found.why);
      const edited = found.is === 'ours' && !found.matches(entry) ? 'edited in Consul' : undefined;
      if (tracked?.hash === entry.hash) tracked.amiss = found.is === 'absent' ? 'missing in Consul' : edited;
      return [];
    } catch (error) {
      return [troubleOf(clients, entry.id, error)];
    }
  });
  return (await Promise.all(looks)).flat();
}

/** For `plan`, which needs no access to Consul: without it, the records say what is there. */
export async function previewConsul(
  clients: Clients,
  input: PlanInput,
  record: ComponentRecord,
  target: DesiredComponent,
  { errors, warnings }: { readonly errors: string[]; readonly warnings: string[] },
): Promise<void> {
  for (const { kind, message } of await lookAtConsul(clients, input, record, target, new AbortController().signal))
    (kind === 'foreign' ? errors : warnings).push(message);
}

/** Before a release is planned. What cannot be read gets a step, so that its service waits for Consul. */
export async function checkConsul(run: Run, target: DesiredComponent): Promise<Trouble[]> {
  const troubles = await lookAtConsul(run.host, run.input, run.record, target, run.signal);
  for (const { id } of troubles) {
    const tracked = run.record.consul?.[id];
    if (tracked) tracked.amiss = 'it could not be checked';
  }
  return troubles;
}

/** Whether an upgrade would have stopped a service or run a job by the time that it had to wait for Consul. */
export function mustNotStall(steps: readonly Step[]): boolean {
  return steps.some(({ action, phase }) => action.do === 'stop' || (action.do === 'run' && phase !== 'verify'));
}

/** The entries that these steps would write, and that the token may only read. */
export async function probeWrites({ host, signal }: Run, steps: readonly Step[]): Promise<Trouble[]> {
  const ids = steps.flatMap(({ action }) => (action.do === 'consul' && action.change !== 'delete' ? [action.id] : []));
  const probes = ids.map((id) =>
    host.consul.probe(id, signal).then(
      () => [],
      (error: unknown) => [troubleOf(host, id, error)],
    ),
  );
  return (await Promise.all(probes)).flat();
}

export function blockedBy(run: Run, troubles: readonly Trouble[]): Result {
  run.troubles.push(...troubles);
  return resultOf({ ended: 'blocked', reasons: troubles.map(({ message }) => message) }, 'blocked');
}

/** Keeps the released entries in repair. Consul is read once for each release and resync, and not in between. */
export async function keepConsul(run: Run): Promise<Result | undefined> {
  const { host, record, input, memory } = run;
  const target = await run.target(record.released?.hash);
  const wanted = target ? wantedEntries(input.index, target) : [];
  if (!target || (wanted.length === 0 && !record.consul)) return undefined;
  const before = canonical(record.consul);
  for (const [id, tracked] of Object.entries(record.consul ?? {}))
    tracked.left = wanted.some(({ entry }) => entry.id === id) ? undefined : true;
  const isKnown = memory.consulSeen === target.hash;
  const troubles = isKnown ? [] : await lookAtConsul(host, input, record, target, run.signal);
  run.dirty ||= canonical(record.consul) !== before;
  if (troubles.length === 0) memory.consulSeen = target.hash;
  const troubled = new Set(troubles.map(({ id }) => id));
  const steps = planConsulRepair(input, record, target);
  const result = await run.execute(steps.filter(({ action }) => action.do !== 'consul' || !troubled.has(action.id)));
  if (troubles.length > 0) return blockedBy(run, troubles);
  return result.ended === 'done' ? undefined : resultOf(result, 'failed');
}

/** A service that trueup leaves running for good keeps its entries, which are then no longer this record's. */
export function disownEntries(run: Run, { index, live }: PlanInput): void {
  const { record } = run;
  const stays = (key: string): boolean => {
    const workload = index.objects.has(key) ? undefined : live(key);
    return workload !== undefined && (workload.keep === true || !record.objects[key]);
  };
  for (const id of entriesOf(record, stays).filter((each) => !index.consul.has(each))) {
    forgetEntry(record, id);
    run.dirty = true;
  }
}

import { Placer } from '../features/placement/nodes.ts';
import { listClaimed, SERVICE } from '../features/pools/claims.ts';
import { endAllClaims } from '../features/pools/release.ts';
import { describeKey, type KubeObject, keyOf, type ObjectKey, refKey } from '../kube/object.ts';
import { prerequisitesOf } from '../kube/references.ts';
import { UserError } from '../lib/errors.ts';
import { stringAt } from '../lib/json.ts';
import { entriesOf, removeEntries } from '../plan/consul.ts';
import { relabellings } from '../plan/nodes.ts';
import { deleteInReverse, isData, isOurs, neededBy, takesAlong } from '../plan/prune.ts';
import type { ComponentRecord } from '../plan/record.ts';
import { reachable } from '../plan/stack-index.ts';
import { Steps } from '../plan/step.ts';
import { retireJob } from '../plan/transitions.ts';
import { trackedRef } from '../steps/context.ts';
import { collectJobs } from './collect.ts';
import type { Engine } from './engine.ts';
import { dataOwners } from './observe.ts';
import { resultOf } from './result.ts';
import type { Session } from './session.ts';

export interface Demolition {
  readonly doomed: ReadonlySet<ObjectKey>;
  /** Object → why it stays. */
  readonly spared: ReadonlyMap<ObjectKey, string>;
  /** Whether data stays that `--allow-prune` would delete, for which the records are needed. */
  readonly keepsData: boolean;
}

const MARKED = 'marked trueup.dev/prune: "false"';

export async function planDestroy(session: Session, allowPrune: boolean): Promise<Demolition> {
  const { records, cache, cluster, stack } = session;
  const all = [...records.components.values()];
  await cache.observe(all.flatMap((record) => Object.keys(record.objects).map((key) => trackedRef(record, key))));
  const ours = all.flatMap((record) =>
    Object.keys(record.objects)
      .filter((key) => isOurs(stack, record.objects[key], cache.get(key)))
      .map((key) => trackedRef(record, key)),
  );
  const keys = ours.map(refKey);
  const owners = allowPrune ? new Set<string>() : await dataOwners(session, keys);
  const spared = new Map<ObjectKey, string>();
  let keepsData = false;
  for (const ref of ours) {
    const key = refKey(ref);
    if (cache.get(key)?.keep) spared.set(key, MARKED);
    else if (!allowPrune && isData(key, cache.get(key), owners)) {
      spared.set(key, 'it holds data; --allow-prune deletes it');
      keepsData = true;
    }
  }
  // A map's iteration reaches what is added meanwhile, so what the spared objects need is followed to its end.
  for (const key of spared.keys()) {
    const ref = ours[keys.indexOf(key)];
    const needed = needsOf(ref && (await cluster.get(ref)));
    for (const other of keys.filter((each) => !spared.has(each)))
      if (needed.includes(other) || takesAlong(other, key, cache.get))
        spared.set(other, `${describeKey(key)} needs it`);
  }
  const claims = (await listClaimed(session, SERVICE)).map(keyOf);
  return { doomed: new Set([...claims, ...keys.filter((key) => !spared.has(key))]), spared, keepsData };
}

/** A database that is left running must be able to start again, and to find its peers. */
function needsOf(object: KubeObject | undefined): ObjectKey[] {
  if (!object) return [];
  const peers = stringAt(object, 'spec', 'serviceName');
  return [...prerequisitesOf(object), ...(peers ? [`/Service/${object.metadata.namespace}/${peers}`] : [])];
}

/** Removes a stack, dependents first. Its records stay for as long as any of its data does. */
export async function destroy(
  session: Session,
  engine: Engine,
  { doomed, spared, keepsData }: Demolition,
  signal: AbortSignal,
): Promise<void> {
  const { records } = session;
  const depths = new Map(
    [...records.components.values()].map((record) => [
      record,
      reachable(record.name, (name) => neededBy(records.components, name)).size,
    ]),
  );
  // Claimed pods use their pool's config and dependencies, so they go first.
  await endAllClaims(session, signal, engine.options.timeoutMs);
  for (const depth of [...new Set(depths.values())].toSorted((a, b) => b - a)) {
    const wave = [...depths].filter((entry) => entry[1] === depth);
    await Promise.all(wave.map(([record]) => destroyComponent(engine, record, doomed, signal)));
  }
  // Claims take no Lease, so more could be made for as long as the pools stood.
  await endAllClaims(session, signal, engine.options.timeoutMs);
  if (keepsData) return records.saveStack({ pending: undefined });
  for (const [record] of depths) {
    const steps = new Steps();
    for (const key of spared.keys())
      if (record.objects[key]) steps.add('prune', { do: 'disown', key, component: record.name }, []);
    await engine.runOn(record, signal).execute(steps.list);
  }
  if (records.stack.placed) {
    const nodes = await session.nodes.list();
    const placer = new Placer(session.cluster, session.nodes, engine.report);
    const changes = relabellings(session.stack, nodes, new Map(nodes.map(({ name }) => [name, []])));
    await placer.relabel(await placer.spareLabelsInUse(changes, new Set()));
  }
  await records.erase();
}

async function destroyComponent(
  engine: Engine,
  record: ComponentRecord,
  doomed: ReadonlySet<ObjectKey>,
  signal: AbortSignal,
): Promise<void> {
  const run = engine.runOn(record, signal);
  await run.target(record.released?.hash);
  for (const step of Object.keys(record.started)) retireJob(record, step);
  // What is left is no release that could be repaired or rolled back to, but its images and jobs still count.
  Object.assign(record, {
    attempt: undefined,
    hold: undefined,
    released: record.released && { ...record.released, hash: '' },
  });
  run.note({ state: 'suspended', message: 'destroyed, but for what holds data; a sync deploys it again' });
  await run.save();
  await collectJobs(run.context(signal), true);
  const steps = new Steps();
  const keys = Object.keys(record.objects).filter((key) => doomed.has(key));
  const deleted = deleteInReverse(steps, keys, { component: record.name, foreground: true }, []);
  const entries = entriesOf(record, (workload) => doomed.has(workload) || !engine.cache.get(workload));
  removeEntries(steps, entries, { start: [], end: deleted });
  const result = await run.execute(steps.list, { bestEffort: true });
  await run.save();
  if (result.ended !== 'done') throw new UserError(resultOf(result, 'failed').message);
}

import { describeKey, keyKind, keyRef, type ObjectKey } from '../kube/object.ts';
import type { StackSettings } from '../stack/model.ts';
import { prunedEntries, removeEntries } from './consul.ts';
import type { Gate } from './gates.ts';
import type { PlanInput } from './input.ts';
import type { Live, LiveLookup } from './live.ts';
import { CRD, holdsData, NAMESPACE, tierOf } from './phases.ts';
import type { ComponentRecord, Tracked } from './record.ts';
import { reachable } from './stack-index.ts';
import { type Step, Steps } from './step.ts';

/** The verdict on everything that left git. It is reached once for the whole stack, before anything is deleted. */
export interface Pruning {
  /** Object → its component. */
  readonly deletable: ReadonlyMap<ObjectKey, string>;
  /** Object → why it waits for a person. */
  readonly held: ReadonlyMap<ObjectKey, string>;
  /** The size of the stack that the limit was measured against. */
  readonly total: number;
  /** False while a component is broken, or pruning is turned off: then records are left alone too. */
  readonly active: boolean;
}

export const NO_PRUNING: Pruning = { deletable: new Map(), held: new Map(), total: 0, active: false };

export interface PruneFacts {
  readonly policy: StackSettings['prune'];
  /** The UIDs that own a claim or a StatefulSet. */
  readonly dataOwners: ReadonlySet<string>;
  readonly approved: (key: ObjectKey) => boolean;
}

const ALWAYS_ALLOWED = 5;

/** Every recorded object that git no longer has, with its component. */
export function leftGit(input: PlanInput): Map<ObjectKey, string> {
  const left = new Map<ObjectKey, string>();
  for (const record of input.records.values()) {
    for (const key in record.objects)
      if (!input.index.objects.has(key) && !record.objects[key]?.version) left.set(key, record.name);
  }
  return left;
}

/** Whether this very object is one that trueup applied for this stack, and not a namesake or a copy. */
export function isOurs(stack: string, tracked: Tracked | undefined, live: Live | undefined): live is Live {
  if (!tracked || !live || (live.stack !== undefined && live.stack !== stack)) return false;
  return tracked.uid === undefined ? live.ours && live.stack === stack : tracked.uid === live.uid;
}

export function judgePruning(input: PlanInput, facts: PruneFacts): Pruning {
  // A broken component may be where an object moved to.
  if (input.broken.size > 0 || !facts.policy.enabled) return NO_PRUNING;
  const trackedOf = (key: ObjectKey, component: string): Tracked | undefined =>
    input.records.get(component)?.objects[key];
  const left = [...leftGit(input)].filter(([key, component]) =>
    isOurs(input.stack, trackedOf(key, component), input.live(key)),
  );
  const leaving = left.filter(([key]) => !input.live(key)?.keep);
  if (leaving.length === 0) return { ...NO_PRUNING, active: true };
  const recorded = new Set(
    [...input.records.values()].flatMap(({ objects }) =>
      Object.keys(objects).filter((key) => !objects[key]?.version && input.live(key)),
    ),
  );
  const total = leaving.reduce(
    (least, [key, component]) => Math.min(least, trackedOf(key, component)?.heldOf ?? least),
    recorded.size,
  );
  const keys = leaving.map(([key]) => key);
  const guard = wholeStack(keys, total) ?? overLimit(keys, total, facts) ?? losesData(keys, input, facts);
  const staying = [...input.index.objects.keys(), ...left.map(([key]) => key).filter((key) => input.live(key)?.keep)];
  const held = new Map<ObjectKey, string>();
  for (const key of keys) {
    const why =
      stillInUse(key, staying, input) ??
      (facts.approved(key) ? undefined : guard && `${guard}. To go ahead, sync or resync with --allow-prune`);
    if (why) held.set(key, why);
  }
  return { deletable: new Map(leaving.filter(([key]) => !held.has(key))), held, total, active: true };
}

function wholeStack(keys: readonly ObjectKey[], total: number): string | undefined {
  return keys.length >= total ? 'this revision would delete every object of the stack' : undefined;
}

function overLimit(keys: readonly ObjectKey[], total: number, { policy }: PruneFacts): string | undefined {
  if (keys.length <= ALWAYS_ALLOWED || keys.length <= total * policy.limit) return undefined;
  return `this revision would delete ${keys.length} of ${total} objects, more than prune.limit (${Math.round(policy.limit * 100)}%)`;
}

function losesData(keys: readonly ObjectKey[], input: PlanInput, { dataOwners }: PruneFacts): string | undefined {
  const key = keys.find((each) => isData(each, input.live(each), dataOwners));
  return key && `${describeKey(key)} holds data`;
}

export function isData(key: ObjectKey, live: Live | undefined, dataOwners: ReadonlySet<string>): boolean {
  return holdsData(key) || dataOwners.has(live?.uid ?? '');
}

/** Whether deleting `container`, a Namespace or a CRD, deletes the other object too. */
export function takesAlong(container: ObjectKey, key: ObjectKey, live: LiveLookup): boolean {
  const { name } = keyRef(container, '');
  if (keyKind(container) === NAMESPACE) return keyRef(key, '').namespace === name;
  const defined = `${name.slice(name.indexOf('.') + 1)}/${live(container)?.defines}`;
  return keyKind(container) === CRD && keyKind(key) === defined;
}

/** No flag allows a deletion that would take along what git has, or what is marked to stay. */
function stillInUse(key: ObjectKey, staying: readonly ObjectKey[], input: PlanInput): string | undefined {
  const inside = holdsData(key) && staying.find((each) => takesAlong(key, each, input.live));
  if (!inside) return undefined;
  return `${describeKey(key)} would take ${describeKey(inside)} with it, even with --allow-prune. Put it back in git, or annotate it with trueup.dev/prune: "false"`;
}

/** Deletes or disowns what a component no longer has, in the reverse of the order in which objects are applied. */
export function planPrune(input: PlanInput, record: ComponentRecord, pruning: Pruning): readonly Step[] {
  if (!pruning.active) return [];
  const steps = new Steps();
  const component = record.name;
  const gone = Object.keys(record.objects).filter((key) => !input.index.objects.has(key));
  const keys = gone.filter((key) => pruning.deletable.has(key));
  const gates = usersOf(input, component, keys).map((gate) => steps.add('prune', { do: 'gate', gate }, []));
  const deleted = deleteInReverse(steps, keys, { component }, gates, 'left git');
  removeEntries(steps, prunedEntries(input, record, pruning.deletable), { start: gates, end: deleted }, 'left git');
  for (const key of gone) {
    const live = input.live(key);
    if (!isOurs(input.stack, record.objects[key], live) || !live.keep) continue;
    // Off the record, it would no longer protect its Namespace or CRD.
    if ([...pruning.held.keys()].some((held) => takesAlong(held, key, input.live))) continue;
    steps.add('prune', { do: 'disown', key, component }, [], 'left git, but is marked trueup.dev/prune: "false"');
  }
  return steps.list;
}

export function deleteInReverse(
  steps: Steps,
  keys: readonly ObjectKey[],
  how: { component: string; foreground?: boolean },
  start: readonly Step[],
  reason = '',
): readonly Step[] {
  // An operator must outlive its custom resources, or nobody removes their finalizers.
  const rank = (key: ObjectKey): number => tierOf(key) * 2 + (keyKind(key).startsWith('apps/') ? 0 : 1);
  let after = start;
  for (const level of [...new Set(keys.map(rank))].toSorted((a, b) => b - a)) {
    const deletions = keys
      .filter((key) => rank(key) === level)
      .map((key) => steps.add('prune', { do: 'delete', key, ...how }, after, reason));
    after = steps.join('prune', deletions);
  }
  return after;
}

/** The components that a record's release needs. */
export function neededBy(records: ReadonlyMap<string, ComponentRecord>, name: string): string[] {
  const { dependsOn = [], uses = [] } = records.get(name)?.released ?? {};
  const lenders =
    uses.length === 0 ? [] : [...records.values()].filter(({ objects }) => uses.some((key) => key in objects));
  return [...dependsOn, ...lenders.map((lender) => lender.name)].filter((other) => other !== name);
}

/** The components whose running release may still need these objects. */
function usersOf(input: PlanInput, component: string, keys: readonly ObjectKey[]): Gate[] {
  if (keys.length === 0) return [];
  const removed = (name: string): boolean => !input.index.components.has(name);
  const needed = removed(component) ? reachable(component, (name) => neededBy(input.records, name)) : new Set<string>();
  const serves = keys.some((key) => keyKind(key) === '/Service' || keyKind(key).startsWith('apps/'));
  const users = [...input.records.values()].filter(({ name, released }) => {
    // Removed components that needed each other would wait for each other for ever.
    if (name === component || (removed(name) && needed.has(name))) return false;
    return (serves && released?.dependsOn.includes(component)) || released?.uses.some((key) => keys.includes(key));
  });
  return users.map(({ name }) => ({ on: 'let-go', component: name }));
}

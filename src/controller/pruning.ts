import type { ObjectKey } from '../kube/object.ts';
import { type Overrides, type PlanInput, UNREAD } from '../plan/input.ts';
import { judgePruning, leftGit, NO_PRUNING, type Pruning } from '../plan/prune.ts';
import type { ComponentRecord, Revision } from '../plan/record.ts';
import { StackIndex } from '../plan/stack-index.ts';
import type { DesiredStack } from '../render/desired.ts';
import { formatProblem } from '../stack/problem.ts';
import type { StackRecord } from '../state/records.ts';
import { type Clients, trackedRef } from '../steps/context.ts';
import { dataOwners } from './observe.ts';

/** `shown` approves only the deletions that were already held, so nobody approves what they have not seen. */
export type Approval = 'all' | 'shown' | readonly ObjectKey[] | undefined;

/** A list approves less than `shown` does: only those of the held deletions that it names. */
export function approves(approval: Approval, key: ObjectKey, held: boolean): boolean {
  return approval === 'all' || (held && (typeof approval === 'object' ? approval.includes(key) : approval === 'shown'));
}

/** Whether a pod may be evicted from the node that has its data. */
export function approvesEviction(approval: Approval, { heldPods = {} }: StackRecord): (pod: ObjectKey) => boolean {
  return (pod) => approves(approval, pod, pod in heldPods);
}

/** While a component has errors or the stack is suspended, nodes lose no label and no pod. */
export function mayDrain({ broken }: DesiredStack, { suspended }: StackRecord): boolean {
  return suspended === undefined && broken.size === 0;
}

const PROBLEMS_SHOWN = 20;

export function brokenOf({ broken }: DesiredStack): [string, string][] {
  return [...broken].map(([name, problems]) => [name, problems.slice(0, PROBLEMS_SHOWN).map(formatProblem).join('\n')]);
}

/** With no stack, because git could not be read, every component stays on its record. */
export function planInputOf(
  clients: Clients,
  revision: Revision,
  stack: DesiredStack | undefined,
  overrides: Overrides,
): PlanInput {
  const broken = stack
    ? brokenOf(stack)
    : [...clients.records.components.keys()].map((name) => [name, UNREAD] as const);
  return {
    stack: clients.stack,
    revision,
    index: new StackIndex(stack?.components ?? new Map()),
    broken: new Map(broken),
    records: clients.records.components,
    live: clients.cache.get,
    outside: clients.referred.get,
    autoscaled: new Set(),
    overrides,
  };
}

export async function decidePruning(
  clients: Clients,
  input: PlanInput,
  stack: DesiredStack | undefined,
  approval: Approval,
): Promise<Pruning> {
  if (!stack || input.broken.size > 0) return NO_PRUNING;
  const left = leftGit(input);
  if (left.size > 0) {
    // The limit is measured against what is really there.
    await clients.cache.observe(
      [...input.records.values()].flatMap((record) =>
        Object.keys(record.objects).map((key) => trackedRef(record, key)),
      ),
    );
  }
  const shown = (key: ObjectKey): boolean => input.records.get(left.get(key) ?? '')?.objects[key]?.heldOf !== undefined;
  return judgePruning(input, {
    policy: stack.settings.prune,
    dataOwners: await dataOwners(
      clients,
      [...left.keys()].filter((key) => input.live(key)),
    ),
    approved: (key) => approves(approval, key, shown(key)),
  });
}

/** Marks what is held, and returns the records that changed. */
export function recordHolds(input: PlanInput, pruning: Pruning): ComponentRecord[] {
  if (!pruning.active) return [];
  return [...input.records.values()].filter((record) => {
    let changed = false;
    for (const key in record.objects) {
      const tracked = record.objects[key];
      const heldOf = pruning.held.has(key) ? pruning.total : undefined;
      if (!tracked || tracked.heldOf === heldOf || pruning.deletable.has(key)) continue;
      tracked.heldOf = heldOf;
      changed = true;
    }
    return changed;
  });
}

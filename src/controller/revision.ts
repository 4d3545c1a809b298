import type { PlanInput } from '../plan/input.ts';
import { isReleased } from '../plan/record.ts';
import type { Records, StackRecord } from '../state/records.ts';

export const PENDING_LISTED = 2000;
const RECENT_KEPT = 50;

/** The components that are not as a revision has them. */
export function unreleased({ index, broken, records }: PlanInput): string[] {
  return [...new Set([...index.components.keys(), ...broken.keys(), ...records.keys()])].filter((name) => {
    const desired = index.components.get(name);
    return !desired || !isReleased(records.get(name), desired);
  });
}

/** How the stack's record changes when a revision is taken up. */
export function takeUp({ stack, components }: Records, input: PlanInput): Partial<StackRecord> {
  const { id } = input.revision;
  if (stack.revision === id && !stack.pending) return {};
  const pending = unreleased(input);
  const healthy = [...components.values()].every(({ state }) => state === 'healthy');
  const outcome = stack.pending ? 'superseded' : healthy ? 'healthy' : 'failed';
  const earlier = stack.revision && stack.revision !== id ? [{ revision: stack.revision, outcome } as const] : [];
  const recent = [...(stack.recent ?? []), ...earlier].slice(-RECENT_KEPT);
  return { revision: id, pending: pending.length > PENDING_LISTED ? 'all' : pending, recent };
}

import type { Answer } from '../../controller/answer.ts';
import type { StackView } from '../../controller/stack-controller.ts';
import { describeKey, type ObjectKey } from '../../kube/object.ts';
import { UserError } from '../../lib/errors.ts';
import { heldIn } from './overview.ts';

/**
 * Refuses any list but that of all that is held. The guards judge a revision's deletions together, so to approve some
 * could bring the rest under a limit, and those would then go unapproved.
 */
export function checkApproval(view: StackView, keys: readonly ObjectKey[]): void {
  const { records } = view;
  const held = new Set(heldIn(records, view).map(({ key }) => key));
  const stale = keys.find((key) => !held.has(key));
  const unseen = [...held].find((key) => !keys.includes(key));
  const odd = stale ?? unseen;
  if (odd !== undefined) {
    const how = stale === undefined ? 'is held too' : 'is not held now';
    throw new UserError(`The deletion of ${describeKey(odd)} ${how}, so nothing was approved. Look again.`);
  }
  const suspended =
    records.stack.suspended === undefined
      ? [...records.components.values()].find(
          (record) => record.suspended !== undefined && keys.some((key) => key in record.objects),
        )
      : records.stack;
  if (suspended) throw new UserError(`${suspended.name} is suspended, so nothing was approved. Resume it first.`);
}

/** Some guards yield to no approval. */
export function approvalAnswer({ goal }: StackView, keys: readonly ObjectKey[]): Answer {
  const refusals = keys.flatMap((key) => goal.pruning.held.get(key)?.reason ?? []);
  const output = `Approved ${keys.length - refusals.length} of ${keys.length} held deletions.`;
  return refusals.length > 0 ? { ok: false, output, error: `${output} ${refusals[0]}.` } : { ok: true, output };
}

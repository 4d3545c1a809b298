import type { StackView } from '../../controller/stack-controller.ts';
import type { Commit, Component, Held, Overview } from '../../dashboard/model.ts';
import { describeKey } from '../../kube/object.ts';
import type { ComponentRecord, Revision } from '../../plan/record.ts';
import { shortRevision } from '../../plan/transitions.ts';
import type { Records } from '../../state/records.ts';
import { statusOf } from '../../state/status.ts';
import { brief } from './journal.ts';

export const HELD_LISTED = 1000;

export function commitOf({ id, author, subject }: Revision): Commit {
  return { id, short: shortRevision(id), author: author && brief(author), subject: subject && brief(subject) };
}

/** Without the leader's view, it is what the records alone say. */
export function overviewOf(records: Records, view?: StackView): Overview {
  const { stack } = records;
  const status = statusOf({ components: records.components, stack: { ...stack, heldPods: undefined } });
  const held = heldIn(records, view);
  const faults = [...(view?.faults ?? [])].slice(0, 10).map((fault) => brief(fault.join(': ')));
  const components = status.components.map(({ name, state, message, revision }): Component => {
    const record = records.components.get(name);
    const inGit = view?.goal.input.index.components.has(name) ? view.goal.input.index.needs(name) : undefined;
    return {
      name,
      state,
      message: brief(message),
      revision: shortRevision(revision),
      needs: inGit ?? record?.released?.dependsOn ?? [],
      paused: record?.suspended !== undefined,
      stamp: record ? stampOf(record) : '',
    };
  });
  return {
    stack: {
      name: stack.name,
      environment: stack.environment,
      commit: commitOf(
        view?.goal.input.revision.id === status.revision ? view.goal.input.revision : { id: status.revision },
      ),
      suspended: stack.suspended,
      problems: [...status.problems, ...faults],
      held: held.slice(0, HELD_LISTED),
      heldCount: held.length,
    },
    components,
  };
}

function stampOf({ history, ended, started }: ComponentRecord): string {
  return [history.at(-1)?.time, ended.at(-1)?.uid, ...Object.values(started).map(({ uid }) => uid)].join();
}

export function heldIn({ components, stack }: Records, view: StackView | undefined): Held[] {
  const held: Held[] = [];
  for (const { name, objects } of components.values()) {
    for (const key in objects) {
      if (objects[key]?.heldOf === undefined) continue;
      // The mark stays on a deletion that was approved, until the object is gone.
      const why = view ? view.goal.pruning.held.get(key) : { cause: 'it left git', reason: 'it left git' };
      if (why) held.push({ key, subject: describeKey(key), component: name, ...why });
    }
  }
  for (const [key, reason] of Object.entries(stack.heldPods ?? {}))
    held.push({ key, subject: describeKey(key), component: '', reason });
  return held;
}

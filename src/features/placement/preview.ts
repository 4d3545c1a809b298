import type { SyncOptions } from '../../controller/engine.ts';
import { approvesEviction, mayDrain } from '../../controller/pruning.ts';
import type { Session } from '../../controller/session.ts';
import { describeKey, keyOf, type ObjectKey } from '../../kube/object.ts';
import { describeRelabelling, type Relabelling } from '../../plan/nodes.ts';
import type { PlannedStep } from '../../plan/preview/model.ts';
import { labelStep } from '../../plan/preview/outline.ts';
import type { DesiredStack } from '../../render/desired.ts';
import { Placer } from './nodes.ts';

/** The roles that nodes would gain or lose, and the pods that would have to leave for that. */
export async function previewNodes(
  session: Session,
  stack: DesiredStack,
  orders: SyncOptions,
  isLeft: (workload: ObjectKey) => boolean,
): Promise<{ steps: PlannedStep[]; held: Record<string, string> } | undefined> {
  const record = session.records.stack;
  if (!record.placed && stack.placement.roles.length === 0) return undefined;
  const placer = new Placer(session.cluster, session.nodes, () => {});
  if (!mayDrain(stack, record)) {
    const additions = (await placer.changes(stack)).map((change) => ({ ...change, remove: [] }));
    return { steps: record.suspended === undefined ? labelSteps(additions) : [], held: {} };
  }
  const approved = approvesEviction(orders.allowPrune, record);
  const nodeDrain = await placer.planNodeDrain(stack, { final: true, approved });
  const labels = labelSteps(await placer.foresee(stack, nodeDrain, isLeft));
  const reason = 'its node lost the role';
  const evictions = nodeDrain.evict.map(
    (pod): PlannedStep => ({
      phase: 'prune',
      verb: 'evict',
      subject: describeKey(keyOf(pod)),
      reason,
      effects: [{ kind: 'restarts', reason }],
    }),
  );
  return { steps: [...labels, ...evictions], held: nodeDrain.held };
}

function labelSteps(changes: readonly Relabelling[]): PlannedStep[] {
  return changes
    .filter(({ add, remove }) => add.length + remove.length > 0)
    .map((change) => labelStep(change.node.name, describeRelabelling(change)));
}

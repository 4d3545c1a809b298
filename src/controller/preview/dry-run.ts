import { previewConsul } from '../../features/consul/feature.ts';
import { describeRescaling, planRescalings, refusalOf } from '../../features/scaling/rescale.ts';
import { decide } from '../../plan/decision.ts';
import type { PlanInput } from '../../plan/input.ts';
import type { ComponentPlan, PlannedStep } from '../../plan/preview/model.ts';
import type { Pruning } from '../../plan/prune.ts';
import type { ComponentRecord } from '../../plan/record.ts';
import { goalOf, planTurn, recordConfirmation } from '../../plan/turn.ts';
import type { DesiredComponent } from '../../render/desired.ts';
import { observe, readRelease } from '../observe.ts';
import type { Session } from '../session.ts';
import { sight } from './dry-run-diff.ts';

export interface Notes {
  readonly errors: string[];
  readonly warnings: string[];
}

/** Plans one component's turn against the cluster, and looks at what each step would change. */
export async function previewTurn(
  session: Session,
  seen: PlanInput,
  record: ComponentRecord,
  pruning: Pruning,
  notes: Notes,
): Promise<ComponentPlan> {
  const { name } = record;
  const desired = seen.index.components.get(name);
  const releaseAt = async (hash: string | undefined): Promise<DesiredComponent | undefined> => {
    if (hash === undefined) return undefined;
    return hash === desired?.hash ? desired : readRelease(session, name, hash);
  };
  let input = await observe(session, seen, record, desired);
  const decision = decide(input, record);
  const target = await releaseAt(goalOf(decision, record));
  if (target && target !== desired) input = await observe(session, input, record, target);
  if (decision.go === 'confirm') {
    recordConfirmation(record, decision.attempt, target, input.index, '');
    return previewTurn(session, seen, record, pruning, notes);
  }
  if (target) await previewConsul(session, input, record, target, notes);
  const steps = planTurn(decision, target, { input, record, pruning });
  const previous = decision.go === 'release' ? await releaseAt(record.released?.hash) : undefined;
  const dryRunDiffs = await Promise.all(
    steps.map(async (step) => {
      const dryRunDiff = await sight(session, { input, target, previous }, step.action, notes.errors);
      return dryRunDiff ? [[step, dryRunDiff] as const] : [];
    }),
  );
  const scaling: PlannedStep[] = [];
  for (const rescaling of await planRescalings(session, record, Date.now())) {
    const refusal = await refusalOf(session, record, rescaling);
    const step = describeRescaling(rescaling);
    if (refusal) notes.warnings.push(refusal.message);
    else if (step) scaling.push({ phase: 'foundation', ...step });
  }
  return { name, input, decision, target, previous, steps, dryRunDiffs: new Map(dryRunDiffs.flat()), scaling };
}

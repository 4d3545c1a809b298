import type { DesiredComponent } from '../render/desired.ts';
import { planConsulRepair } from './consul.ts';
import type { Decision } from './decision.ts';
import { upfrontGates } from './gates.ts';
import type { PlanRequest } from './input.ts';
import { planRestarts } from './outside.ts';
import { planAwaitJobs, planComponent, planStartStopped } from './planner.ts';
import { planPrune } from './prune.ts';
import type { Attempt, ComponentRecord } from './record.ts';
import type { StackIndex } from './stack-index.ts';
import type { Step } from './step.ts';
import { recordSuccess } from './transitions.ts';

// What each course comes to. A sync takes these steps plan by plan; a preview puts them end to end.

/** The hash of the release that a course works towards, if it has one. */
export function goalOf(decision: Decision, record: ComponentRecord): string | undefined {
  if ('attempt' in decision) return decision.attempt.hash;
  return decision.go === 'keep' ? record.released?.hash : undefined;
}

/** The steps that have to end before a course is chosen again. */
export function planInterlude(go: 'await-jobs' | 'start-stopped', record: ComponentRecord): readonly Step[] {
  return go === 'await-jobs' ? planAwaitJobs(record) : planStartStopped(record);
}

/** An attempt that nobody waited for has become healthy. With its stored copy gone, it cannot become the release. */
export function recordConfirmation(
  record: ComponentRecord,
  attempt: Attempt,
  target: DesiredComponent | undefined,
  index: StackIndex,
  time: string,
): void {
  if (target) recordSuccess(record, attempt, target, index, time);
  else attempt.unconfirmed = undefined;
}

/** Every step of one component's turn. */
export function planTurn(
  decision: Decision,
  target: DesiredComponent | undefined,
  request: Pick<PlanRequest, 'input' | 'record' | 'pruning'>,
): Step[] {
  const { input, record, pruning } = request;
  const steps: Step[] = [];
  if (decision.go === 'await-jobs' || decision.go === 'start-stopped')
    steps.push(...planInterlude(decision.go, record));
  if (target && decision.go === 'release') {
    const main = planComponent({ ...request, target, attempt: decision.attempt });
    const gates = main.length > 0 && record.released && !record.attempt ? upfrontGates(input, target) : [];
    for (const gate of gates) steps.push({ phase: 'foundation', action: { do: 'gate', gate }, reason: '', needs: [] });
    steps.push(...main);
  }
  if (target && decision.go === 'keep') {
    steps.push(
      ...planComponent({ ...request, target, attempt: undefined }),
      ...planRestarts(input, record, target).steps,
      ...planConsulRepair(input, record, target),
    );
  }
  const stands = 'status' in decision && decision.status !== undefined;
  return stands || decision.go === 'await-jobs' ? steps : [...steps, ...planPrune(input, record, pruning)];
}

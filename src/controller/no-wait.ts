import { keyKind } from '../kube/object.ts';
import { CALLED_BY_SERVER } from '../plan/phases.ts';
import type { Step } from '../plan/step.ts';
import { type Handlers, writes } from '../steps/handlers.ts';

/** What `--no-wait` leaves out: verification, and the waits that no job, workload or webhook has to follow. */
export function optionalSteps(handlers: Handlers, steps: readonly Step[]): Set<Step> {
  const needed = new Set(
    steps.filter(({ action, phase }) => {
      if (phase === 'expose') return action.do === 'apply' && CALLED_BY_SERVER.has(keyKind(action.desired.key));
      return phase === 'foundation' || (phase !== 'verify' && writes(handlers, action));
    }),
  );
  for (const step of needed) for (const earlier of step.needs) needed.add(earlier);
  return new Set(
    steps.filter(
      (step) => step.phase === 'verify' || (['wait', 'reload'].includes(step.action.do) && !needed.has(step)),
    ),
  );
}

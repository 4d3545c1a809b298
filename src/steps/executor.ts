import { setMaxListeners } from 'node:events';
import type { Step } from '../plan/step.ts';
import { StepFailure } from './context.ts';

export type Execution =
  | { readonly ended: 'done' }
  | { readonly ended: 'blocked'; readonly reasons: readonly string[] }
  | { readonly ended: 'failed'; readonly failures: readonly [StepFailure, ...StepFailure[]] };

export interface Performer {
  /** Resolves with a reason when the step cannot be taken yet. What follows it is then left out. */
  perform(step: Step, signal: AbortSignal): Promise<string | undefined>;
  /** Whether a step that does not follow a failed one should still be taken. */
  survivesFailure(step: Step): boolean;
}

/**
 * Runs every step as soon as those it needs are done. It knows steps and edges, and nothing of what they mean.
 * It returns only when no step is running. It rejects when the signal ended it, or a step threw no StepFailure.
 */
export async function execute(steps: readonly Step[], performer: Performer, signal: AbortSignal): Promise<Execution> {
  const halt = new AbortController();
  const stop = (): void => halt.abort();
  setMaxListeners(0, halt.signal, signal);
  signal.addEventListener('abort', stop);
  const failures: StepFailure[] = [];
  const faults: unknown[] = [];
  const reasons = new Set<string>();
  const done = new Map<Step, Promise<boolean>>();

  const take = async (step: Step): Promise<boolean> => {
    for (const needed of step.needs) if (!(await done.get(needed))) return false;
    const own = performer.survivesFailure(step) && faults.length === 0 ? signal : halt.signal;
    if (own.aborted || signal.aborted) return false;
    try {
      const reason = await performer.perform(step, own);
      if (reason !== undefined) reasons.add(reason);
      return reason === undefined;
    } catch (error) {
      if (error instanceof StepFailure) failures.push(error);
      else if (!own.aborted) faults.push(error);
      stop();
      return false;
    }
  };

  for (const step of steps) done.set(step, take(step));
  await Promise.all(done.values());
  signal.removeEventListener('abort', stop);
  signal.throwIfAborted();
  const [first, ...others] = failures;
  if (first) return { ended: 'failed', failures: [first, ...others] };
  if (faults.length > 0) throw faults[0];
  return reasons.size > 0 ? { ended: 'blocked', reasons: [...reasons] } : { ended: 'done' };
}

import type { Backoff } from '../lib/backoff.ts';
import type { ComponentState, Status } from '../plan/record.ts';
import type { Execution } from '../steps/executor.ts';

/** `transient` may pass at any moment. `backoff` waits for somebody to mend something. */
export type Requeue = 'transient' | 'backoff';

/** How a reconcile ended. */
export interface Result extends Status {
  readonly requeue?: Requeue | undefined;
  /** Git's version cannot be planned, which `plan` reports as an error. */
  readonly invalid?: true | undefined;
}

/** The one retry policy of the controller. */
export const RETRY: Readonly<Record<Requeue, Backoff>> = {
  transient: { firstMs: 500, longestMs: 10_000 },
  backoff: { firstMs: 5000, longestMs: 300_000 },
};

const FAILURES_SHOWN = 10;

export function resultOf(execution: Exclude<Execution, { ended: 'done' }>, failed: ComponentState): Result {
  if (execution.ended === 'blocked') return { state: 'blocked', message: execution.reasons.join('\n') };
  const { failures } = execution;
  const message = [...new Set(failures.map((failure) => failure.message))].slice(0, FAILURES_SHOWN).join('\n');
  return failures.some(({ kind }) => kind === 'rejected')
    ? { state: 'failed', message, requeue: 'backoff' }
    : { state: failed, message };
}

import type { Status } from '../plan/decision.ts';
import type { Execution } from '../steps/executor.ts';

/** How a run ended. `again` marks a failure that may pass by itself, so a daemon tries again later. */
export type Result = Status & {
  readonly again?: boolean;
  /** Consul is away. It is tried again sooner, and a few times by a command too. */
  readonly outage?: boolean;
};

export function resultOf(result: Exclude<Execution, { ended: 'done' }>, failed: Status['state']): Result {
  if (result.ended === 'blocked') return { state: 'blocked', message: result.reasons.join('\n') };
  const message = result.failures
    .slice(0, 10)
    .map((failure) => failure.message)
    .join('\n');
  const again = result.failures.some((failure) => failure.kind === 'rejected');
  return { state: again ? 'failed' : failed, message, again };
}

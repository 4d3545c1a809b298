import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../cluster/connect.ts';
import { isOutage } from '../cluster/errors.ts';
import { pauses } from '../lib/backoff.ts';
import { formatDuration } from '../lib/duration.ts';
import { messageOf, UserError } from '../lib/errors.ts';
import { shortRevision } from '../plan/transitions.ts';
import { findStack, NoStack } from '../state/locate.ts';
import { Records } from '../state/records.ts';
import { lookAtUnwatched, outcomeOf, type RevisionOutcome } from '../state/revision-outcome.ts';
import { statusOf } from '../state/status.ts';
import { commitId } from './commit-id.ts';
import type { Flags } from './flags.ts';
import { harmless, printResult, tell } from './terminal.ts';

const DEFAULT_TIMEOUT_MS = 600_000;

export async function wait(flags: Flags): Promise<number> {
  const { timeout = DEFAULT_TIMEOUT_MS } = flags;
  const revision = commitId('--revision', flags.revision);
  const cluster = connect(flags);
  const deadline = performance.now() + timeout;
  let said = '';
  for (
    const pause = pauses(100, 2000);
    ;
    await sleep(Math.min(pause.next().value, Math.max(deadline - performance.now(), 0)))
  ) {
    let outcome: RevisionOutcome;
    try {
      const records = await Records.load(cluster, await findStack(cluster, flags.stateNamespace, flags.stack));
      await lookAtUnwatched(cluster, records);
      outcome = outcomeOf(records, revision);
      const status = statusOf(records);
      if (outcome.is === 'healthy')
        printResult(flags, status, () => `${status.stack} is healthy at ${shortRevision(revision ?? status.revision)}`);
    } catch (error) {
      // A pipeline may get here before the daemon's first sync.
      if (!(error instanceof NoStack || isOutage(error))) throw error;
      outcome = { is: 'pending', why: messageOf(error) };
    }
    if (outcome.is === 'healthy') return 0;
    const why = harmless(outcome.why);
    if (outcome.is === 'failed') throw new UserError(why);
    if (performance.now() >= deadline) throw new UserError(`Not healthy after ${formatDuration(timeout)}: ${why}`);
    if (why !== said) tell(harmless(why));
    said = why;
  }
}

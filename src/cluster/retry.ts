import { pauses } from '../lib/backoff.ts';
import { sleep } from '../lib/clock.ts';
import type { Client } from './client.ts';
import { hasStatus, isOutage, NoAnswer } from './errors.ts';

/** Longer than any usual Lease, so a leader that is cut off loses that first. */
export const PATIENCE_MS = 60_000;

/** Repeats work that is safe to repeat for as long as the API server is away, up to a deadline. */
export async function throughOutages<T>(
  { clock, ended }: Pick<Client, 'clock' | 'ended'>,
  work: () => Promise<T>,
  signal = ended,
): Promise<T> {
  let deadline: number | undefined;
  for (const pause = pauses(250, 2000); ; ) {
    const began = clock.elapsed();
    try {
      return await work();
    } catch (error) {
      // A long wait that went well until now has met a new outage.
      if (clock.elapsed() - began > PATIENCE_MS && !(error instanceof NoAnswer) && !hasStatus(error, 429))
        deadline = undefined;
      deadline ??= clock.elapsed() + PATIENCE_MS;
      if (!isOutage(error) || clock.elapsed() >= deadline) throw error;
      await sleep(clock, pause.next().value, signal);
    }
  }
}

import type { ObjectKey } from '../kube/object.ts';
import { type Backoff, backoff } from '../lib/backoff.ts';

const WINDOW_MS = 10_000;
const FREE_REPAIRS = 6;
const DELAYS: Backoff = { firstMs: 1000, longestMs: 300_000 };

interface Tally {
  edits: number[];
  /** How many repairs in a row were put off. */
  delays: number;
  delayMs: number;
}

/** Slows down a fight: an object that somebody changes back as fast as it is repaired. */
export class RateLimiter {
  private readonly tallies = new Map<ObjectKey, Tally>();

  /** Counts an edit, and returns how long its repair should wait. */
  delayFor(key: ObjectKey, now: number): number {
    for (const [other, tally] of this.tallies) {
      if (now - (tally.edits.at(-1) ?? 0) > WINDOW_MS + tally.delayMs) this.tallies.delete(other);
    }
    const tally = this.tallies.get(key) ?? { edits: [], delays: 0, delayMs: 0 };
    this.tallies.set(key, tally);
    tally.edits = [...tally.edits.filter((time) => now - time < WINDOW_MS), now];
    if (tally.delays > 0 || tally.edits.length > FREE_REPAIRS) tally.delayMs = backoff(DELAYS, ++tally.delays);
    return tally.delayMs;
  }
}

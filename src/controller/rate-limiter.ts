import type { ObjectKey } from '../kube/object.ts';

const WINDOW_MS = 10_000;
const FREE_REPAIRS = 6;
const FIRST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = 300_000;

interface Tally {
  edits: number[];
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
    const tally = this.tallies.get(key) ?? { edits: [], delayMs: 0 };
    this.tallies.set(key, tally);
    tally.edits = [...tally.edits.filter((time) => now - time < WINDOW_MS), now];
    if (tally.delayMs > 0) tally.delayMs = Math.min(tally.delayMs * 2, LONGEST_DELAY_MS);
    else if (tally.edits.length > FREE_REPAIRS) tally.delayMs = FIRST_DELAY_MS;
    return tally.delayMs;
  }
}

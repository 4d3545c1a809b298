import type { Clock } from '../../lib/clock.ts';
import { formatDuration } from '../../lib/duration.ts';

/** A server may count and compress for a while before the first byte of a large pack. */
const NO_DATA_MS = 2 * 60_000;
const TOTAL_MS = 60 * 60_000;

export interface Overrun {
  readonly limit: 'silence' | 'no-data' | 'total';
  readonly message: string;
}

/** Tells when a fetch has had its time. Messages only show that the server lives; data shows that the fetch advances. */
export class FetchDeadline {
  readonly #clock: Clock;
  readonly #silenceMs: number;
  readonly #onOverrun: (overrun: Overrun) => void;
  readonly #started: number;
  #lastData: number;
  #cancel: (() => void) | undefined = () => {};

  constructor(clock: Clock, silenceMs: number, onOverrun: (overrun: Overrun) => void) {
    this.#clock = clock;
    this.#silenceMs = silenceMs;
    this.#onOverrun = onOverrun;
    this.#started = clock.elapsed();
    this.#lastData = this.#started;
    this.heard('message');
  }

  heard(what: 'message' | 'data'): void {
    if (this.#cancel === undefined) return;
    const now = this.#clock.elapsed();
    if (what === 'data') this.#lastData = now;
    const noDataMs = Math.max(NO_DATA_MS, this.#silenceMs);
    const ends: (Overrun & { at: number })[] = [
      { at: now + this.#silenceMs, limit: 'silence', message: `no answer for ${formatDuration(this.#silenceMs)}` },
      {
        at: this.#lastData + noDataMs,
        limit: 'no-data',
        message: `the server sent messages but no data for ${formatDuration(noDataMs)}`,
      },
      { at: this.#started + TOTAL_MS, limit: 'total', message: `not done after ${formatDuration(TOTAL_MS)}` },
    ];
    const first = ends.reduce((earliest, end) => (end.at < earliest.at ? end : earliest));
    this.#cancel();
    // A timer that is always set anew would never fire while output pours in.
    if (first.at <= now) return this.#onOverrun(first);
    this.#cancel = this.#clock.after(first.at - now, () => this.#onOverrun(first));
  }

  stop(): void {
    this.#cancel?.();
    this.#cancel = undefined;
  }
}

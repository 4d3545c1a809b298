import { setTimeout as pause } from 'node:timers/promises';
import { expect } from 'vitest';
import type { Clock } from '../../src/lib/clock.ts';

/** A clock that stands still until the test moves it. */
export class ManualClock implements Clock {
  private readonly start = Date.now();
  private time = 0;
  private readonly timers = new Set<{ at: number; callback: () => void }>();

  now = () => this.start + this.time;
  elapsed = () => this.time;

  after(ms: number, callback: () => void) {
    const timer = { at: this.time + ms, callback };
    this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  /** Fires the timers that fall due, in order. */
  advance(ms: number) {
    const end = this.time + ms;
    for (let timer = this.next(); timer && timer.at <= end; timer = this.next()) {
      this.timers.delete(timer);
      this.time = Math.max(this.time, timer.at);
      timer.callback();
    }
    this.time = end;
  }

  /** Time passes and no timer fires, as in a process that was frozen. */
  freezeFor(ms: number) {
    this.time += ms;
  }

  /** Resolves once something waits for exactly this long. */
  async awaited(ms: number) {
    await expect.poll(() => [...this.timers].map(({ at }) => at - this.time), { interval: 5 }).toContain(ms);
  }

  /** Lets a wait of this length pass, once it has begun. */
  async pass(ms: number) {
    await this.awaited(ms);
    this.advance(ms);
  }

  /** Skips every wait until the promise has settled. */
  async skipWaits<T>(promise: Promise<T>): Promise<T> {
    const settled = promise.then(
      () => true,
      () => true,
    );
    while (!(await Promise.race([settled, pause(2)]))) this.advance((this.next()?.at ?? this.time) - this.time);
    return promise;
  }

  private next() {
    return [...this.timers].toSorted((a, b) => a.at - b.at)[0];
  }
}

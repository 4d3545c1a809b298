import { abortable, type Clock } from '../lib/clock.ts';

export type Work = (key: string, signal: AbortSignal) => Promise<void>;

interface Lock {
  readonly keys: ReadonlySet<string> | 'all';
}

/** Runs work by key: never twice at once for one key, and once more if the key was added meanwhile. */
export class WorkQueue {
  private readonly clock: Clock;
  private readonly work: Work;
  private readonly running = new Map<string, AbortController>();
  private readonly due = new Set<string>();
  private readonly delayed = new Map<string, { readonly cancel: () => void; readonly awaited: boolean }>();
  /** In the order in which they were asked for. */
  private readonly locks = new Set<Lock>();
  private readonly waiters = new Set<() => void>();
  private readonly closed = new AbortController();

  /** `work` must not reject. */
  constructor(clock: Clock, work: Work) {
    this.clock = clock;
    this.work = work;
  }

  isBusy(key: string): boolean {
    return this.running.has(key) || this.due.has(key);
  }

  isDelayed(key: string): boolean {
    return this.delayed.has(key);
  }

  /** With `interrupt`, work that is under way for the key gives up at its next wait. */
  add(key: string, { interrupt = false } = {}): void {
    this.delayed.get(key)?.cancel();
    this.delayed.delete(key);
    this.due.add(key);
    if (interrupt) this.running.get(key)?.abort();
    this.start(key);
  }

  /** `awaited`: the key does not count as settled meanwhile. */
  addAfter(key: string, delayMs: number, { awaited = false } = {}): void {
    if (this.closed.signal.aborted) return;
    this.delayed.get(key)?.cancel();
    this.delayed.set(key, { cancel: this.clock.after(delayMs, () => this.add(key, { interrupt: true })), awaited });
    this.notify();
  }

  /** Interrupts the work for these keys, and runs `task` while nothing else does for them. Then their work goes on. */
  async exclusive<T>(keys: Lock['keys'], task: () => Promise<T>): Promise<T> {
    const lock = { keys };
    const earlier = [...this.locks].filter((other) => overlap(lock, other));
    this.locks.add(lock);
    try {
      const busy = [...this.running.keys()].filter((key) => covers(lock, key));
      for (const key of busy) this.add(key, { interrupt: true });
      await this.until(
        () => !busy.some((key) => this.running.has(key)) && !earlier.some((each) => this.locks.has(each)),
      );
      return await task();
    } finally {
      this.locks.delete(lock);
      for (const key of this.due) this.start(key);
      this.notify();
    }
  }

  /** Resolves when nothing is left to do for one key. */
  settled(key: string, signal?: AbortSignal): Promise<void> {
    return this.until(() => !this.isBusy(key) && !this.delayed.get(key)?.awaited, signal);
  }

  /** Resolves when nothing is left to do for any key. */
  idle(signal?: AbortSignal): Promise<void> {
    const isIdle = (): boolean =>
      this.running.size + this.due.size + this.locks.size === 0 &&
      ![...this.delayed.values()].some(({ awaited }) => awaited);
    return this.until(isIdle, signal);
  }

  /** Every wait rejects with the reason, at once. It resolves when the work that was under way has given up. */
  async close(reason: Error): Promise<void> {
    this.closed.abort(reason);
    for (const { cancel } of this.delayed.values()) cancel();
    for (const controller of this.running.values()) controller.abort(reason);
    this.notify();
    while (this.running.size > 0) await this.nextChange();
  }

  private async until(condition: () => boolean, signal?: AbortSignal): Promise<void> {
    for (;;) {
      this.closed.signal.throwIfAborted();
      if (condition()) return;
      await (signal ? abortable(this.nextChange(), signal) : this.nextChange());
    }
  }

  private nextChange(): Promise<void> {
    return new Promise((resolve) => this.waiters.add(resolve));
  }

  private start(key: string): void {
    if (this.closed.signal.aborted || this.running.has(key) || [...this.locks].some((lock) => covers(lock, key)))
      return;
    const controller = new AbortController();
    this.due.delete(key);
    this.running.set(key, controller);
    void this.work(key, controller.signal).then(() => {
      this.running.delete(key);
      if (this.due.has(key)) this.start(key);
      this.notify();
    });
  }

  private notify(): void {
    for (const waiter of this.waiters) waiter();
    this.waiters.clear();
  }
}

function covers({ keys }: Lock, key: string): boolean {
  return keys === 'all' || keys.has(key);
}

function overlap(a: Lock, b: Lock): boolean {
  return a.keys === 'all' || [...a.keys].some((key) => covers(b, key));
}

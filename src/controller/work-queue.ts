export type Work = (name: string, signal: AbortSignal) => Promise<void>;

/** Runs work by name: never twice at once for one name, and once more if it was marked due meanwhile. */
export class Queue {
  private readonly work: Work;
  private readonly running = new Map<string, AbortController>();
  private readonly due = new Set<string>();
  private readonly timers = new Map<string, { timer: NodeJS.Timeout; awaited: boolean }>();
  private listeners: (() => void)[] = [];
  private paused = 0;

  /** `work` must not reject. */
  constructor(work: Work) {
    this.work = work;
  }

  isBusy(name: string): boolean {
    return this.running.has(name) || this.due.has(name);
  }

  isDelayed(name: string): boolean {
    return this.timers.has(name);
  }

  /** With `interrupt`, a run that is under way gives up at its next wait. */
  mark(name: string, interrupt: boolean): void {
    clearTimeout(this.timers.get(name)?.timer);
    this.timers.delete(name);
    this.due.add(name);
    if (interrupt) this.running.get(name)?.abort();
    this.start(name);
  }

  /** `awaited`: the queue does not count as idle meanwhile. */
  markLater(name: string, delayMs: number, awaited: boolean): void {
    clearTimeout(this.timers.get(name)?.timer);
    this.timers.set(name, { timer: setTimeout(() => this.mark(name, true), delayMs), awaited });
  }

  /** Ends the runs that `chosen` picks and keeps any new one from starting while `change` runs. Then they run again. */
  async pause<T>(chosen: (name: string) => boolean, change: () => Promise<T>): Promise<T> {
    this.paused += 1;
    try {
      for (const name of this.running.keys()) if (chosen(name)) this.mark(name, true);
      await this.until(() => ![...this.running.keys()].some(chosen));
      return await change();
    } finally {
      this.paused -= 1;
      for (const name of this.due) this.start(name);
      this.notify();
    }
  }

  idle(): Promise<void> {
    return this.until(
      () =>
        this.running.size + this.due.size + this.paused === 0 &&
        ![...this.timers.values()].some((each) => each.awaited),
    );
  }

  /** Resolves when the condition holds after a run. */
  async until(condition: () => boolean): Promise<void> {
    while (!condition()) await new Promise<void>((resolve) => this.listeners.push(resolve));
  }

  async close(): Promise<void> {
    this.paused += 1;
    for (const controller of this.running.values()) controller.abort();
    await this.until(() => this.running.size === 0);
    for (const { timer } of this.timers.values()) clearTimeout(timer);
  }

  private start(name: string): void {
    if (this.paused > 0 || this.running.has(name)) return;
    const controller = new AbortController();
    this.due.delete(name);
    this.running.set(name, controller);
    void this.work(name, controller.signal).then(() => {
      this.running.delete(name);
      if (this.due.has(name)) this.start(name);
      this.notify();
    });
  }

  private notify(): void {
    const { listeners } = this;
    this.listeners = [];
    for (const listener of listeners) listener();
  }
}

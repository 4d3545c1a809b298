/** Time is passed in, so that queues, Leases and deadlines can be tested with no sleep. */
export interface Clock {
  /** Milliseconds since 1970. It may jump, so it is only for times that are stored or shown. */
  now(): number;
  /** Milliseconds since some start. It never jumps, so deadlines are measured by it. */
  elapsed(): number;
  /** Calls back once. Returns a function that cancels the call. */
  after(ms: number, callback: () => void): () => void;
}

/** Node's timers fire at once beyond this. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  after(ms, callback) {
    const timer = setTimeout(callback, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  },
};

/** Rejects with the signal's reason, if that fires first. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  let cancel = (): void => {};
  const slept = new Promise<void>((resolve) => (cancel = clock.after(ms, resolve)));
  return signal ? abortable(slept, signal).finally(cancel) : slept;
}

/** Settles as the promise does, or rejects with the signal's reason. The work behind the promise goes on. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    else signal.addEventListener('abort', abort);
    void promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

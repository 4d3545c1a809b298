import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { type Message, type Path, post } from './post.ts';

export interface OutboxSettings extends Path {
  /** The channel's name, which unlike its address may be logged. */
  readonly name: string;
  readonly log: Pick<Logger, 'warn'>;
  /** Hears of each message that is given up. */
  readonly onLoss: (name: string) => void;
  readonly timeoutMs?: number;
  readonly retryDelaysMs?: readonly number[];
}

const WAITING_LIMIT = 100;
const TIMEOUT_MS = 10_000;
const RETRY_DELAYS_MS = [500, 2000, 10_000, 30_000, 60_000];

/** Sends one channel's messages in order, in the background. Nothing waits for it but the exit, and that not for long. */
export class Outbox {
  private readonly settings: OutboxSettings;
  private readonly waiting: Message[] = [];
  private readonly closed = new AbortController();
  private sending: Promise<void> | undefined;

  constructor(settings: OutboxSettings) {
    this.settings = settings;
  }

  send(message: Message): void {
    // The newest message says how things stand, so the oldest gives way.
    if (this.waiting.push(message) > WAITING_LIMIT) {
      this.waiting.shift();
      this.lose(`more than ${WAITING_LIMIT} are waiting`);
    }
    this.sending ??= this.drain();
  }

  async close(withinMs: number): Promise<void> {
    const deadline = setTimeout(() => this.closed.abort(), withinMs);
    await this.sending;
    clearTimeout(deadline);
  }

  private async drain(): Promise<void> {
    for (let message = this.waiting.shift(); message; message = this.waiting.shift()) {
      const cause = await this.deliver(message);
      if (cause) this.lose(cause);
    }
    this.sending = undefined;
  }

  /** Why it could not be delivered, if so. */
  private async deliver(message: Message): Promise<string | undefined> {
    const { timeoutMs = TIMEOUT_MS, retryDelaysMs = RETRY_DELAYS_MS } = this.settings;
    const { signal } = this.closed;
    for (let tries = 0; !signal.aborted; tries += 1) {
      const result = await post(message, this.settings, timeoutMs, signal);
      if (result.is === 'delivered') return undefined;
      const delayMs = retryDelaysMs[tries];
      if (result.is === 'refused' || delayMs === undefined) return result.cause;
      await sleep(Math.max(delayMs, result.afterMs), undefined, { signal }).catch(() => {});
    }
    return 'the daemon is stopping';
  }

  private lose(cause: string): void {
    const { name, log, onLoss } = this.settings;
    log.warn({ channel: name }, `a notification to ${name} was not delivered: ${cause}`);
    onLoss(name);
  }
}

import type { Queue } from '../../controller/work-queue.ts';
import type { ComponentRecord } from '../../plan/record.ts';
import { nextExpiry } from '../../plan/scaling.ts';

interface Alarm {
  /** A turn has dealt with all that ran out up to then. */
  readonly since: number;
  readonly retryAt: number | undefined;
  timer?: NodeJS.Timeout;
}

const RETRY_MS = 30_000;
// Node's timers fire at once beyond this.
const LONGEST_MS = 2 ** 31 - 1;

/** Marks a component as due when an override or a wake runs out. The times are on record, so any leader knows them. */
export class Expiries {
  private readonly queue: Queue;
  private readonly alarms = new Map<string, Alarm>();
  private active: boolean;

  constructor(queue: Queue, active: boolean) {
    this.queue = queue;
    this.active = active;
  }

  /** Called by each turn. */
  seen(record: ComponentRecord, since: number, refused: boolean): void {
    this.arm(record, { since, retryAt: refused ? since + RETRY_MS : undefined });
  }

  /** Called when a time may have come nearer. One that moves away needs no call. */
  changed(record: ComponentRecord): void {
    this.arm(record, this.alarms.get(record.name) ?? { since: 0, retryAt: undefined });
  }

  close(): void {
    this.active = false;
    for (const { timer } of this.alarms.values()) clearTimeout(timer);
  }

  private arm(record: ComponentRecord, alarm: Alarm): void {
    clearTimeout(this.alarms.get(record.name)?.timer);
    this.alarms.delete(record.name);
    const next = (): number => Math.min(nextExpiry(record, alarm.since) ?? Infinity, alarm.retryAt ?? Infinity);
    if (!this.active || next() === Infinity) return;
    const ring = (): void => (next() <= Date.now() ? this.queue.mark(record.name, true) : this.arm(record, alarm));
    alarm.timer = setTimeout(ring, Math.min(Math.max(next() - Date.now(), 0), LONGEST_MS));
    this.alarms.set(record.name, alarm);
  }
}

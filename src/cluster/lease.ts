import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../lib/errors.ts';
import type { Client } from './client.ts';
import { hasStatus, unless } from './errors.ts';

export type Role = 'daemon' | 'command';

interface LeaseObject {
  metadata: { name: string; resourceVersion?: string };
  spec: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

export interface Holder {
  readonly identity: string;
  readonly role: Role;
  readonly durationMs: number;
  /** Changes with every renewal. */
  readonly renewTime: string;
}

export class LeaseLost extends UserError {}

// Writing stops well before another process may take over, so that requests on their way have time to land.
const USABLE_SHARE = 2 / 3;
const RENEWALS_A_TERM = 5;
// Clocks differ between machines, so a holder's own time stamp only counts when it is far in the past.
const CLOCK_SKEW_MS = 60_000;

/** The right to write a stack's objects. One process at a time has it. */
export class Lease {
  private readonly client: Client;
  private readonly collection: string;
  private readonly name: string;
  private readonly identity: string;
  private readonly durationMs: number;
  private current: LeaseObject | undefined;
  private firstSeen = { renewTime: '', at: 0 };
  private usableUntil = 0;
  private term = new AbortController();
  private renewing: Promise<void> | undefined;

  constructor(client: Client, place: { namespace: string; name: string }, role: Role, durationMs: number) {
    this.client = client;
    this.collection = `/apis/coordination.k8s.io/v1/namespaces/${place.namespace}/leases`;
    this.name = place.name;
    this.identity = `${role}/${hostname()}/${process.pid}/${randomBytes(3).toString('hex')}`;
    this.durationMs = durationMs;
  }

  /** Fires when the current term ends, for whatever reason. */
  get lost(): AbortSignal {
    return this.term.signal;
  }

  assertHeld(): void {
    if (performance.now() >= this.usableUntil) this.lose();
    this.term.signal.throwIfAborted();
  }

  /** The other process that holds it, unless that has let it run out. */
  async holder(): Promise<Holder | undefined> {
    this.current = await unless(
      [404],
      this.client.request<LeaseObject>({ method: 'GET', path: this.path, urgent: true }),
    );
    const { holderIdentity: identity, leaseDurationSeconds = 0, renewTime = '' } = this.current?.spec ?? {};
    if (!identity || identity === this.identity) return undefined;
    if (this.firstSeen.renewTime !== renewTime) this.firstSeen = { renewTime, at: performance.now() };
    const durationMs = leaseDurationSeconds * 1000;
    const ranOut =
      performance.now() - this.firstSeen.at > durationMs ||
      Date.now() - Date.parse(renewTime) > durationMs + CLOCK_SKEW_MS;
    return ranOut
      ? undefined
      : { identity, role: identity.startsWith('daemon/') ? 'daemon' : 'command', durationMs, renewTime };
  }

  /** Takes it if it is free. Otherwise returns its holder. */
  async tryAcquire(): Promise<Holder | undefined> {
    for (;;) {
      const holder = await this.holder();
      if (holder) return holder;
      const leaseTransitions = (this.current?.spec.leaseTransitions ?? -1) + 1;
      if (await unless([409], this.write({ acquireTime: microTime(), leaseTransitions }))) break;
    }
    this.term = new AbortController();
    this.renewing = this.keepRenewing(this.term.signal);
    return undefined;
  }

  /** Frees it for the next process at once. */
  async release(): Promise<void> {
    if (!this.renewing) return;
    this.lose();
    await this.renewing;
    this.renewing = undefined;
    // If this fails, the Lease runs out by itself.
    if (this.current?.spec.holderIdentity === this.identity) await this.write({ holderIdentity: '' }).catch(() => {});
  }

  private get path(): string {
    return `${this.collection}/${this.name}`;
  }

  private lose(): void {
    this.term.abort(new LeaseLost('This process no longer holds the Lease, so it has stopped writing.'));
  }

  private async keepRenewing(signal: AbortSignal): Promise<void> {
    for (let delay = this.durationMs / RENEWALS_A_TERM; ; ) {
      await sleep(delay, undefined, { signal }).catch(() => {});
      if (performance.now() >= this.usableUntil) this.lose();
      if (signal.aborted) return;
      delay = (await this.renew()) ? this.durationMs / RENEWALS_A_TERM : Math.min(250, delay);
    }
  }

  private async renew(): Promise<boolean> {
    try {
      await this.write({});
      return true;
    } catch (error) {
      if (hasStatus(error, 404)) this.lose();
      // The renewal is the heartbeat: if it got no answer, the watches will get none either.
      if (hasStatus(error, 0)) this.client.reconnect();
      if (!hasStatus(error, 409)) return false;
      // A renewal whose answer was lost also shows as a conflict.
      const request = { method: 'GET', path: this.path, onceWithinMs: this.durationMs / 3 } as const;
      this.current = await this.client.request<LeaseObject>(request).catch(() => this.current);
      if (this.current?.spec.holderIdentity !== this.identity) this.lose();
      return false;
    }
  }

  private async write(change: LeaseObject['spec']): Promise<LeaseObject> {
    const sent = performance.now();
    const leaseDurationSeconds = Math.ceil(this.durationMs / 1000);
    const spec = {
      ...this.current?.spec,
      holderIdentity: this.identity,
      leaseDurationSeconds,
      renewTime: microTime(),
      ...change,
    };
    const body = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: this.current?.metadata ?? { name: this.name },
      spec,
    };
    const target = this.current
      ? ({ method: 'PUT', path: this.path } as const)
      : ({ method: 'POST', path: this.collection } as const);
    this.current = await this.client.request<LeaseObject>({
      ...target,
      body,
      onceWithinMs: Math.max(this.durationMs / 3, 2000),
    });
    this.usableUntil = sent + this.durationMs * USABLE_SHARE;
    return this.current;
  }
}

function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}

import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../cluster/cluster.ts';
import { ApiError, isOutage } from '../cluster/errors.ts';
import type { Lease } from '../cluster/lease.ts';
import { LeaseLost } from '../cluster/lease.ts';
import { checkCluster, leaseOf, takeLease } from '../controller/session.ts';
import type { PoolClients } from '../features/pools/claims.ts';
import { messageOf, UserError } from '../lib/errors.ts';
import { type Asker, askDaemon } from '../requests/client.ts';
import type { Reply, Request } from '../requests/schema.ts';
import type { StackSettings } from '../stack/model.ts';
import { ProblemError } from '../stack/problem.ts';
import { readSettings, type StackOptions } from '../stack/settings.ts';
import { listStacks, Records, type StackRef } from '../state/records.ts';
import { type StackStatus, statusOf } from '../state/status.ts';
import { Leader, type LeaderSettings } from './leader.ts';
import { NotReady, type Served } from './served.ts';

export interface DaemonSettings extends Omit<LeaderSettings, 'place'> {
  readonly stack: StackOptions;
  readonly stateNamespace: string;
  readonly leaseMs: number;
  /** A connection for claims, which neither needs the Lease nor queues behind a release. */
  readonly unfenced: Cluster;
}

const RETRY_MS = 1000;
const STOP_MS = 3000;

/** Stands by until it gets the Lease, leads until it loses it, and starts over. */
export class Daemon implements Served {
  role: Served['role'] = 'starting';
  leader: Leader | undefined;
  private readonly settings: DaemonSettings;
  private complaint = '';
  private asker: Asker | undefined;
  private passing: 'no' | 'yes' | 'again' = 'no';

  constructor(settings: DaemonSettings) {
    this.settings = settings;
  }

  /** Resolves when the signal has ended it. It rejects only for what no commit and no retry can mend. */
  async run(signal: AbortSignal): Promise<void> {
    const { cluster, leaseMs, intervalMs } = this.settings;
    let place: StackRef | undefined;
    let lease: Lease | undefined;
    while (!signal.aborted) {
      let pauseMs = Math.min(leaseMs / 5, RETRY_MS);
      try {
        place ??= await this.identify(signal);
        if (place) {
          lease ??= leaseOf(cluster, place, 'daemon', leaseMs);
          // A Lease of its own, which only looks, so that asking never disturbs the renewals.
          this.asker ??= {
            cluster,
            place,
            lease: leaseOf(cluster, place, 'command', leaseMs),
            report: () => {},
            signal,
          };
          await this.contend(place, lease, signal);
        } else pauseMs = Math.min(intervalMs, 5 * RETRY_MS);
      } catch (error) {
        if (signal.aborted) return;
        if (!(isOutage(error) || error instanceof LeaseLost || (place && error instanceof ApiError))) throw error;
        this.complain(error);
      }
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }

  /** Has git fetched now, by whichever process leads. One that starts to lead fetches anyway. */
  wake(): void {
    if (this.leader) return this.leader.poll();
    if (this.passing === 'no') void this.passOn();
    else this.passing = 'again';
  }

  async status(): Promise<StackStatus> {
    return statusOf(await this.records());
  }

  async pools(): Promise<PoolClients> {
    const records = await this.records();
    return { stack: records.place.stack, cluster: this.settings.unfenced.forStack(records.place.namespace), records };
  }

  async request(request: Request): Promise<NonNullable<Reply['answer']>> {
    const answer = await (this.leader?.answer(request) ?? askDaemon(this.identified(), request));
    if (answer) return answer;
    throw new NotReady('No daemon leads the stack just now. Try again in a moment.');
  }

  async records(): Promise<Records> {
    return this.leader?.deployer.session.records ?? Records.load(this.settings.cluster, this.identified().place);
  }

  private identified(): Asker {
    if (this.asker) return this.asker;
    throw new NotReady(`The daemon has not found its stack yet. ${this.complaint}`.trim());
  }

  /** A burst of webhooks becomes at most one request at a time, and one more after the last. */
  private async passOn(): Promise<void> {
    this.passing = 'yes';
    await this.request({ do: 'poll' }).catch((error: unknown) => this.settings.log.warn(messageOf(error)));
    const again = (this.passing as string) === 'again';
    this.passing = 'no';
    if (again) this.wake();
  }

  /** The stack's name comes from git. When git cannot say, the cluster knows which stack came from this source. */
  private async identify(signal: AbortSignal): Promise<StackRef | undefined> {
    const { cluster, source, origin, stack, stateNamespace: namespace } = this.settings;
    let settings: StackSettings;
    try {
      settings = await readSettings(await source.fetch(signal), stack);
    } catch (error) {
      if (!(error instanceof UserError || error instanceof ProblemError)) throw error;
      this.complain(error);
      const known = (await listStacks(cluster, namespace)).filter((record) =>
        stack.stack
          ? record.name === stack.stack
          : record.source === origin && record.environment === stack.environment,
      );
      return known.length === 1 && known[0] ? { stack: known[0].name, namespace } : undefined;
    }
    await checkCluster(cluster, settings);
    return { stack: settings.name, namespace };
  }

  private async contend(place: StackRef, lease: Lease, signal: AbortSignal): Promise<void> {
    const { cluster, log } = this.settings;
    const holder = await takeLease(cluster, place, lease);
    if (holder) {
      if (this.role !== 'standby')
        log.info({ stack: place.stack, holder: holder.identity }, `standing by: ${holder.identity} holds the Lease`);
      this.role = 'standby';
      return;
    }
    const term = new AbortController();
    const end = (): void => term.abort();
    for (const cause of [signal, lease.lost]) cause.addEventListener('abort', end, { signal: term.signal });
    try {
      log.info({ stack: place.stack }, `leading the stack ${place.stack}`);
      this.leader = await Leader.start({ ...this.settings, place }, term.signal);
      this.role = 'leader';
      this.complaint = '';
      if (!term.signal.aborted && !signal.aborted) await once(term.signal, 'abort');
      if (!signal.aborted) log.warn('lost the Lease, and stopped writing');
    } catch (error) {
      // Whatever the end of a term cuts short is no reason to exit.
      if (!term.signal.aborted) throw error;
    } finally {
      end();
      this.role = 'starting';
      const stopped = this.leader?.stop() ?? Promise.resolve();
      this.leader = undefined;
      // At shutdown a request that hangs is not waited for. Before another term it is, so that terms never overlap.
      const hung = await Promise.race([stopped, sleep(STOP_MS, true, { ref: false })]);
      if (hung && !signal.aborted) await stopped;
      if (!hung || !signal.aborted) await lease.release();
    }
  }

  private complain(error: unknown): void {
    if (messageOf(error) !== this.complaint) this.settings.log.error(messageOf(error));
    this.complaint = messageOf(error);
  }
}

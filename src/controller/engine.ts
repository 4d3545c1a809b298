import type { LiveCache } from '../cluster/cache.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { isOutage } from '../cluster/errors.ts';
import { LeaseLost } from '../cluster/lease.ts';
import type { Redactor } from '../cluster/redactor.ts';
import type { Referred } from '../cluster/referred.ts';
import type { Consul } from '../features/consul/consul.ts';
import { Expiries } from '../features/scaling/expiries.ts';
import { messageOf, UserError } from '../lib/errors.ts';
import { type Gate, whyClosed } from '../plan/gates.ts';
import type { Overrides, PlanInput } from '../plan/input.ts';
import { followMoves } from '../plan/moves.ts';
import { NO_PRUNING, type Pruning } from '../plan/prune.ts';
import { type ComponentRecord, emptyRecord, hasRemains } from '../plan/record.ts';
import type { DesiredStack } from '../render/desired.ts';
import type { Records } from '../state/records.ts';
import { type Clients, trackedRef } from '../steps/context.ts';
import { Drift } from './drift.ts';
import type { Report } from './progress.ts';
import { type Approval, decidePruning, planInputOf, recordHolds } from './pruning.ts';
import { reconcile } from './reconcile.ts';
import type { Result } from './result.ts';
import { type Host, type Memory, type Options, Run } from './run.ts';
import { Queue } from './work-queue.ts';

export interface SyncOptions extends Overrides, Options {
  readonly allowPrune?: Approval;
  readonly ignoreWindow?: boolean | undefined;
  /** An older revision is rendered again, which says nothing about a newer one that is broken or waits. */
  readonly again?: boolean | undefined;
  /** Look at every component again, and give each wait its full time again. */
  readonly everything?: boolean | undefined;
}

const OUTAGE_TRIES = 5;
const LONGEST_OUTAGE_RETRY_MS = 30_000;
const LONGEST_RETRY_MS = 300_000;

/** Keeps every component moving towards the newest revision. Events only mark components as due. */
export class Engine implements Host {
  readonly stack: string;
  readonly cluster: Cluster;
  readonly consul: Consul;
  readonly cache: LiveCache;
  readonly referred: Referred;
  readonly records: Records;
  readonly redactor: Redactor;
  readonly report: Report;
  readonly rollouts = { count: 0 };
  readonly queue = new Queue((name, signal) => this.turn(name, signal));
  input: PlanInput;
  pruning: Pruning = NO_PRUNING;
  options: Options = {};
  readonly timeouts = new Map<string, number>();
  readonly expiries: Expiries;
  namespace: string | undefined;
  /** Component → the fault that kept its last run from being recorded. */
  readonly faults = new Map<string, string>();
  readonly persistent: boolean;
  private readonly memories = new Map<string, Memory & { setbacks: number }>();
  /** Component → those that wait for it, and why. */
  private readonly waiters = new Map<string, Map<string, { gate: Gate; reason: string }[]>>();
  private readonly retried = new Set<string>();
  private readonly drift: Drift;

  /** A `persistent` engine repairs drift and tries again for ever; the other kind serves one command. */
  constructor(clients: Clients, report: Report, persistent: boolean) {
    ({
      stack: this.stack,
      cluster: this.cluster,
      consul: this.consul,
      cache: this.cache,
      referred: this.referred,
      records: this.records,
      redactor: this.redactor,
    } = clients);
    this.report = report;
    this.persistent = persistent;
    this.input = planInputOf(clients, { id: clients.records.stack.revision ?? '' }, undefined, {});
    this.expiries = new Expiries(this.queue, persistent);
    this.drift = new Drift(this, persistent);
    const refusals = new Set<string>();
    this.cache.onForbidden = this.referred.onForbidden = (refusal) => {
      if (!refusals.has(refusal))
        report({ type: 'warning', message: `Some changes in the cluster go unseen: ${refusal}` });
      refusals.add(refusal);
    };
    if (persistent) this.referred.onChange = (name, key) => this.drift.referredChanged(name, key);
    this.cache.onChange = (key, before, after) => this.drift.changed(key, before, after);
  }

  /** The components for which a world differs from the present one. */
  differences(next: PlanInput): string[] {
    const { index, broken } = this.input;
    const names = new Set([...next.index.components.keys(), ...next.broken.keys(), ...this.records.components.keys()]);
    return [...names].filter(
      (name) =>
        index.components.get(name)?.hash !== next.index.components.get(name)?.hash ||
        broken.get(name) !== next.broken.get(name),
    );
  }

  /** Takes up a revision. Components that it changes drop what they are waiting for, and plan again. */
  async adopt(next: PlanInput, stack: DesiredStack | undefined, orders: SyncOptions): Promise<void> {
    const changed = new Set(this.differences(next));
    const affected = (name: string): boolean => orders.everything === true || changed.has(name);
    await this.queue.pause(affected, async () => {
      const moves = followMoves(next.index, this.records.components, orders.everything ? undefined : changed);
      await this.saveAll(moves.receivers);
      await this.saveAll(moves.release());
      const [pruning] = await Promise.all([
        decidePruning(this, next, stack, orders.allowPrune),
        orders.everything && this.watchAll(),
      ]);
      await this.saveAll(recordHolds(next, pruning));
      const reopened = pruning.active !== this.pruning.active;
      const unsettled = new Set(pruning.deletable.values());
      Object.assign(this, { input: next, pruning, options: orders, namespace: stack?.settings.namespace });
      if (!orders.again) this.retried.clear();
      for (const name of new Set([
        ...next.index.components.keys(),
        ...next.broken.keys(),
        ...this.records.components.keys(),
      ])) {
        if (affected(name)) this.memories.delete(name);
        const blocked = this.records.components.get(name)?.state === 'blocked';
        if (affected(name) || reopened || blocked || unsettled.has(name)) this.queue.mark(name, false);
      }
    });
  }

  /** What a person asked for holds until the stack has settled, and no longer. */
  forgetOrders(): void {
    this.input = { ...this.input, overrides: {} };
    this.options = {};
  }

  /** Gives one component's waits another timeout for as long as `work` takes. */
  within<T>(component: string, timeoutMs: number | undefined, work: () => Promise<T>): Promise<T> {
    if (timeoutMs === undefined) return work();
    this.timeouts.set(component, timeoutMs);
    return work().finally(() => this.timeouts.delete(component));
  }

  isSuspended(record: ComponentRecord): boolean {
    return (this.records.stack.suspended ?? record.suspended) !== undefined;
  }

  awaitGate(component: string, gate: Gate, reason: string): void {
    const waiting = this.waiters.get(gate.component) ?? new Map<string, { gate: Gate; reason: string }[]>();
    this.waiters.set(gate.component, waiting.set(component, [...(waiting.get(component) ?? []), { gate, reason }]));
  }

  advanced(component: string): void {
    const waiting = this.waiters.get(component);
    for (const [name, gates] of waiting ?? []) {
      if (gates.every(({ gate, reason }) => whyClosed(this.input, gate) === reason)) continue;
      waiting?.delete(name);
      this.queue.mark(name, true);
    }
  }

  spendRetry(component: string): void {
    this.retried.add(component);
  }

  /** A run of its own, for a command that works on a component outside its reconciliation. */
  runOn(record: ComponentRecord, signal: AbortSignal): Run {
    const { overrides } = this.input;
    const input = this.retried.has(record.name)
      ? { ...this.input, overrides: { ...overrides, retry: false } }
      : this.input;
    return new Run(this, record, this.memoryOf(record.name), signal, input);
  }

  private async turn(name: string, signal: AbortSignal): Promise<void> {
    const record = this.records.components.get(name) ?? emptyRecord(name);
    const inGit = this.input.index.components.has(name) || this.input.broken.has(name);
    if (this.isSuspended(record) || this.input.overrides.only?.includes(name) === false) return;
    if (!inGit && !this.records.components.has(name)) return;
    const run = this.runOn(record, signal);
    const memory = this.memoryOf(name);
    try {
      const ending = await reconcile(run).catch((error: unknown) => this.endingFor(error, signal));
      await this.conclude(run, ending, inGit);
      this.faults.delete(name);
      memory.setbacks = ending.again ? memory.setbacks + 1 : 0;
      if (ending.outage && (this.persistent || memory.setbacks < OUTAGE_TRIES))
        this.queue.markLater(name, Math.min(250 * 2 ** memory.setbacks, LONGEST_OUTAGE_RETRY_MS), !this.persistent);
      else if (ending.again && this.persistent)
        this.queue.markLater(name, Math.min(2500 * 2 ** memory.setbacks, LONGEST_RETRY_MS), false);
    } catch (error) {
      if (signal.aborted || error instanceof LeaseLost) return;
      // Nothing is known about the rollouts, so none is counted as late for the time that the server was away.
      memory.deadlines.clear();
      memory.setbacks += 1;
      const message = this.redactor.clean(
        error instanceof UserError ? error.message : String((error as Error).stack ?? error),
      );
      this.faults.set(name, message);
      const again = isOutage(error) && (this.persistent || memory.setbacks < OUTAGE_TRIES);
      this.report({ type: again ? 'warning' : 'error', message: `${name}: ${message}` });
      if (again || this.persistent)
        this.queue.markLater(name, Math.min(250 * 2 ** memory.setbacks, again ? 5000 : LONGEST_RETRY_MS), again);
    } finally {
      this.advanced(name);
    }
  }

  private endingFor(error: unknown, signal: AbortSignal): Result {
    if (signal.aborted || !(error instanceof UserError) || error instanceof LeaseLost || isOutage(error)) throw error;
    return { state: 'failed', message: this.redactor.clean(messageOf(error)), again: true };
  }

  private async conclude(run: Run, ending: Result, inGit: boolean): Promise<void> {
    const { record } = run;
    const fight = this.drift.fightIn(record.name);
    run.note(fight && ending.state === 'healthy' ? { state: 'degraded', message: fight } : ending);
    if (!inGit && ending.state === 'healthy' && !hasRemains(record)) {
      this.memories.delete(record.name);
      return this.records.remove(record);
    }
    if (run.dirty || this.faults.has(record.name)) await run.save();
    if (run.tidy) await this.records.dropUnusedReleases(record);
  }

  private memoryOf(name: string): Memory & { setbacks: number } {
    const memory = this.memories.get(name) ?? { deadlines: new Map(), setbacks: 0 };
    this.memories.set(name, memory);
    return memory;
  }

  /** Gates look at other components' objects, so every recorded kind is watched before any run starts. */
  private async watchAll(): Promise<void> {
    const refs = [...this.records.components.values()].flatMap((record) =>
      Object.keys(record.objects).map((key) => trackedRef(record, key)),
    );
    const kinds = new Map(refs.map((ref) => [`${ref.apiVersion}/${ref.kind}/${ref.namespace}`, ref]));
    await Promise.allSettled([...kinds.values()].map((ref) => this.cache.watch(ref)));
  }

  private async saveAll(records: Iterable<ComponentRecord>): Promise<void> {
    await Promise.all([...records].map((record) => this.records.save(record)));
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import { Placer } from '../features/placement/nodes.ts';
import { ClaimExpiry } from '../features/pools/expiry.ts';
import { poolNamespaces } from '../features/pools/pool.ts';
import { Counts } from '../features/scaling/replicas.ts';
import { Waker } from '../features/scaling/wake.ts';
import { messageOf, UserError } from '../lib/errors.ts';
import type { PlanInput } from '../plan/input.ts';
import { isReleased } from '../plan/record.ts';
import { shortRevision } from '../plan/transitions.ts';
import { whyNotNow } from '../plan/windows.ts';
import type { DesiredStack, Placement } from '../render/desired.ts';
import type { Renderer } from '../render/renderer.ts';
import type { Snapshot } from '../source/snapshot.ts';
import type { StackSettings } from '../stack/model.ts';
import { formatProblem } from '../stack/problem.ts';
import type { StackRecord } from '../state/records.ts';
import { isHealthy, type StackStatus, statusOf, troubles } from '../state/status.ts';
import { Engine, type SyncOptions } from './engine.ts';
import { EventWriter } from './events.ts';
import type { Report } from './progress.ts';
import { approvesEviction, mayDrain, planInputOf } from './pruning.ts';
import { PENDING_LISTED, takeUp, unreleased } from './revision.ts';
import type { Session } from './session.ts';
import { asksAgain, checkSyncOptions, OutsideWindow } from './sync-options.ts';

export interface Outcome {
  readonly ok: boolean;
  readonly status: StackStatus;
}

const HEAD_START_MS = 50;
const EVICTION_MS = 300_000;

/** Takes revisions from snapshot to settled: renders, places, hands them to the engine, and keeps the stack's record. */
export class Deployer {
  readonly session: Session;
  readonly engine: Engine;
  readonly counts: Counts;
  readonly waker: Waker;
  readonly report: Report;
  /** Those of the revision that was last taken up. */
  settings: StackSettings | undefined;
  placement: Placement | undefined;
  private readonly placer: Placer;
  private readonly expiry: ClaimExpiry;
  private readonly events: EventWriter;
  private settling: { done: Promise<void>; superseded: AbortController } | undefined;
  /** The revision whose outcome is still to be reported. */
  private open: { revision: string; since: number } | undefined;
  private closed = false;
  private warned = new Set<string>();
  private fault: string | undefined;
  private namespace: string | undefined;

  constructor(session: Session, report: Report, persistent: boolean) {
    this.session = session;
    this.events = new EventWriter(session.cluster.own, session.records.place);
    this.report = (progress) => {
      this.events.take(progress);
      report(progress);
    };
    this.engine = new Engine(session, this.report, persistent);
    this.counts = new Counts(this.engine);
    this.waker = new Waker(this.engine, this.counts);
    this.placer = new Placer(session.cluster, session.nodes, this.report);
    this.expiry = new ClaimExpiry(session, this.report);
  }

  /** Resolves once the revision is under way. It throws, and changes nothing, when the root files are broken. */
  async deploy(renderer: Renderer, snapshot: Snapshot, source: string, orders: SyncOptions): Promise<void> {
    const { session, engine } = this;
    const { records } = session;
    const since = performance.now();
    const stack = await session.render(renderer, snapshot);
    if (this.closed) throw new UserError('This process no longer looks after the stack.');
    checkSyncOptions(stack, orders, records.components.keys());
    const { revision: id, commit } = snapshot;
    const input = planInputOf(session, { id, author: commit?.author, subject: commit?.subject }, stack, orders);
    await this.admit(input, stack, orders);
    const fresh = records.stack.revision !== id || records.stack.pending !== undefined || asksAgain(orders);
    if (this.open && this.open.revision !== id) this.conclude('superseded', '');
    if (engine.input.revision.id !== id || orders.everything)
      this.report({
        type: 'revision',
        revision: id,
        subject: commit?.subject,
        author: commit?.author,
        fresh: fresh && !this.open,
      });
    if (fresh) this.open ??= { revision: id, since };
    this.settings = stack.settings;
    this.placement = stack.placement;
    this.warn(stack);
    await this.supersede();
    // The stack is on record before any of its objects or node labels is.
    await records.saveStack({
      environment: stack.settings.environment,
      source,
      health: stack.settings.health,
      placed: records.stack.placed || stack.placement.roles.length > 0 || undefined,
      poolNamespaces: poolNamespaces(records.stack.poolNamespaces, stack),
    });
    this.expiry.follow();
    if (records.stack.suspended === undefined)
      await Promise.all([this.ensureNamespace(input, stack), records.stack.placed && this.placer.label(stack)]);
    const change = { ...takeUp(records, input), ...(!orders.again && { error: undefined, waiting: undefined }) };
    const rejudged = await session.cache.judgeBy(stack.settings.health);
    await engine.adopt(input, stack, rejudged ? { ...orders, everything: true } : orders);
    const superseded = new AbortController();
    this.settling = { superseded, done: this.settle(stack, orders, change, superseded.signal) };
  }

  /** Keeps what is on record in repair, for when git cannot be read. */
  async holdOn(orders: SyncOptions): Promise<void> {
    this.expiry.follow();
    await this.engine.adopt(planInputOf(this.session, this.engine.input.revision, undefined, orders), undefined, {
      ...orders,
      everything: true,
    });
  }

  /** Waits until nothing is left to do, for this revision or any that overtakes it. */
  async outcome(orders: SyncOptions): Promise<Outcome> {
    for (let awaited; awaited !== this.settling; ) {
      awaited = this.settling;
      await awaited?.done;
      await this.engine.queue.idle();
    }
    await this.expiry.settled();
    const recorded = statusOf(this.session.records);
    const faults = [...[...this.engine.faults].map((fault) => fault.join(': ')), ...(this.fault ? [this.fault] : [])];
    const status = { ...recorded, problems: [...recorded.problems, ...faults] };
    const good = ({ name, state }: StackStatus['components'][number]): boolean =>
      state === 'healthy' ||
      (state === 'progressing' && orders.noWait === true) ||
      orders.only?.includes(name) === false;
    return { ok: status.problems.length === 0 && status.components.every(good), status };
  }

  async close(): Promise<void> {
    this.closed = true;
    this.settling?.superseded.abort();
    this.engine.expiries.close();
    await Promise.all([this.engine.queue.close(), this.counts.settled(), this.settling?.done, this.expiry.close()]);
    await this.events.flush();
    this.session.close();
  }

  private async supersede(): Promise<void> {
    this.settling?.superseded.abort();
    await this.settling?.done;
  }

  private warn(stack: DesiredStack): void {
    const warnings = new Set(stack.warnings.map(formatProblem));
    for (const message of warnings) if (!this.warned.has(message)) this.report({ type: 'warning', message });
    this.warned = warnings;
  }

  private async ensureNamespace({ index }: PlanInput, { settings: { namespace } }: DesiredStack): Promise<void> {
    if (namespace === this.namespace || index.objects.has(`/Namespace//${namespace}`)) return;
    await this.session.cluster.ensureNamespace(namespace);
    this.namespace = namespace;
  }

  /** Refuses a revision that would start something outside the sync windows. One that has begun goes on. */
  private async admit(input: PlanInput, { settings }: DesiredStack, orders: SyncOptions): Promise<void> {
    const { records } = this.session;
    const starts = records.stack.revision !== input.revision.id || asksAgain(orders);
    const why = starts && !orders.ignoreWindow ? whyNotNow(settings.windows ?? [], Date.now()) : undefined;
    const components = why ? unreleased(input) : [];
    if (components.length === 0) return;
    const message = `${shortRevision(input.revision.id)} waits: ${why}. To deploy it now, sync or resync with --ignore-window.`;
    await records.saveStack({
      error: undefined,
      waiting: { message, components: components.slice(0, PENDING_LISTED) },
    });
    throw new OutsideWindow(message);
  }

  private conclude(outcome: 'healthy' | 'failed' | 'superseded', message: string): void {
    if (!this.open) return;
    const { revision, since } = this.open;
    this.open = undefined;
    this.report({ type: 'settled', revision, outcome, message, seconds: (performance.now() - since) / 1000 });
  }

  private async settle(
    stack: DesiredStack,
    orders: SyncOptions,
    change: Partial<StackRecord>,
    signal: AbortSignal,
  ): Promise<void> {
    const { records } = this.session;
    const superseded = new Promise((resolve) => signal.addEventListener('abort', resolve));
    this.fault = undefined;
    try {
      // The first steps have the server to themselves. This record covers none of them; it only tells readers.
      Object.assign(records.stack, change);
      await Promise.race([this.engine.queue.idle(), superseded, sleep(HEAD_START_MS)]);
      await records.saveStack();
      await this.drain(stack, orders, false, signal);
      await Promise.race([this.engine.queue.idle(), superseded]);
      signal.throwIfAborted();
      await this.drain(stack, orders, true, signal);
      this.engine.forgetOrders();
      const leftOut =
        orders.only && Array.isArray(records.stack.pending)
          ? records.stack.pending.filter((name) => !orders.only?.includes(name))
          : [];
      await records.saveStack({ pending: leftOut.length > 0 ? leftOut : undefined });
      const status = statusOf(records);
      // A suspended revision is not over: its outcome is told once it has been resumed.
      const suspended = status.components.some(({ state }) => state === 'suspended');
      // With --no-wait, what is still starting has no outcome yet.
      const unawaited = orders.noWait && status.components.some(({ state }) => state === 'progressing');
      if (leftOut.length === 0 && !suspended && !unawaited)
        this.conclude(isHealthy(status) ? 'healthy' : 'failed', troubles(status).join('\n'));
    } catch (error) {
      if (signal.aborted) return;
      this.fault = this.session.redactor.clean(messageOf(error));
      this.report({ type: 'error', message: this.fault });
    }
  }

  /** Whether the last revision has yet to be seen through, because the cluster could not be reached. */
  get unfinished(): boolean {
    return this.fault !== undefined;
  }

  private async drain(stack: DesiredStack, orders: SyncOptions, last: boolean, signal: AbortSignal): Promise<void> {
    const { records } = this.session;
    if (!records.stack.placed || !mayDrain(stack, records.stack) || orders.only) return;
    // A component that is not at git's version may still have pods that need a role which git has dropped.
    const final =
      last &&
      [...stack.components.values()].every((component) =>
        isReleased(records.components.get(component.name), component),
      );
    const approved = approvesEviction(orders.allowPrune, records.stack);
    if (!last && (await this.placer.changes(stack)).length === 0) return;
    const held = await this.placer.drain(
      stack,
      { final, approved },
      last ? (orders.timeoutMs ?? EVICTION_MS) : 0,
      signal,
    );
    if (last)
      await records.saveStack({
        heldPods: Object.keys(held).length > 0 ? Object.fromEntries(Object.entries(held).slice(0, 200)) : undefined,
      });
  }
}

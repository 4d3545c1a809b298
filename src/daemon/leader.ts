import type { Logger } from 'pino';
import type { Cluster } from '../cluster/cluster.ts';
import { ApiError, isOutage } from '../cluster/errors.ts';
import type { SyncOptions } from '../controller/engine.ts';
import type { Progress } from '../controller/progress.ts';
import { Session } from '../controller/session.ts';
import { Deployer } from '../controller/stack-controller.ts';
import { BadRequest, OutsideWindow } from '../controller/sync-options.ts';
import type { ConsulSettings } from '../features/consul/client.ts';
import { messageOf, UserError } from '../lib/errors.ts';
import type { Renderer } from '../render/renderer.ts';
import { carryOut } from '../requests/handlers.ts';
import type { Reply, Request } from '../requests/schema.ts';
import { Answering } from '../requests/server.ts';
import { RefusedCommit } from '../source/signatures/signed.ts';
import type { Snapshot, Source } from '../source/snapshot.ts';
import type { StackRecord, StackRef } from '../state/records.ts';
import { Journal } from './dashboard/journal.ts';
import type { Question } from './dashboard/questions.ts';
import { logProgress } from './log.ts';
import { onSchedule } from './schedule.ts';

export interface LeaderSettings {
  readonly cluster: Cluster;
  readonly consul: ConsulSettings;
  readonly place: StackRef;
  readonly source: Source;
  /** How the stack's record names the source. */
  readonly origin: string;
  readonly renderer: Renderer;
  readonly intervalMs: number;
  readonly resyncCron: string | undefined;
  readonly log: Logger;
  /** Hears all that the log does. */
  readonly observe: (progress: Progress, deployer: Deployer) => void;
}

const RETRY_MS = 2000;
const GIT_RETRY_MS = 15_000;
const MINUTE_MS = 60_000;

/** What the daemon does for as long as it holds the Lease. Polls, the schedule, nodes and requests all lead to `sync`. */
export class Leader {
  readonly deployer: Deployer;
  readonly journal = new Journal();
  private readonly settings: LeaderSettings;
  private readonly signal: AbortSignal;
  private readonly answering: Answering;
  private turn: Promise<unknown> = Promise.resolve();
  private pollQueued = false;
  private timer: NodeJS.Timeout | undefined;
  /** The last snapshot that was deployed. */
  private good: Snapshot | undefined;
  /** That snapshot has to be rendered again. */
  private stale = false;
  /** Some components were passed over, and have to be looked at. */
  private partial = false;
  private holding = false;
  private complaint = '';

  private constructor(settings: LeaderSettings, session: Session, signal: AbortSignal) {
    this.settings = settings;
    this.signal = signal;
    this.answering = new Answering(settings.cluster, (request) => this.answer(request), signal);
    this.deployer = new Deployer(
      session,
      (progress) => {
        logProgress(settings.log, progress);
        this.journal.take(progress);
        this.answering.forward(progress);
        settings.observe(progress, this.deployer);
      },
      true,
    );
  }

  /** The signal ends its work; `stop` then waits for that. */
  static async start(settings: LeaderSettings, signal: AbortSignal): Promise<Leader> {
    const session = await Session.open(settings.cluster, settings.place, 'write', settings.consul);
    const leader = new Leader(settings, session, signal);
    await session.records.saveStack();
    session.nodes.onChange = () => leader.refresh();
    leader.poll();
    await leader.answering
      .listen(settings.place, (error) => leader.warn(error))
      .catch(async (error: unknown) => {
        await leader.stop();
        throw error;
      });
    if (settings.resyncCron) onSchedule(settings.resyncCron, () => leader.lookAgain(), settings.log, signal);
    return leader;
  }

  /** Fetches soon. Calls that arrive during a fetch share one more, so a burst ends on its last commit. */
  poll(): void {
    if (this.pollQueued || this.signal.aborted) return;
    this.pollQueued = true;
    clearTimeout(this.timer);
    void this.inTurn(async () => {
      this.pollQueued = false;
      const { intervalMs } = this.settings;
      const soonMs = await this.sync(undefined).then(() => intervalMs, pauseAfter);
      clearTimeout(this.timer);
      if (!this.signal.aborted) this.timer = setTimeout(() => this.poll(), Math.min(soonMs, intervalMs));
    });
  }

  async answer(request: Request): Promise<NonNullable<Reply['answer']>> {
    try {
      return await this.carryOut(request);
    } catch (error) {
      throw new UserError(this.clean(error));
    }
  }

  /** Answers a question of the dashboard, whose code is loaded by the first one. */
  async show(question: Question, signal = this.signal): Promise<object> {
    const { answer } = await import('./dashboard/answers.ts');
    return answer(this, question, () => signal.aborted || this.signal.aborted).catch((error: unknown) => {
      throw isOutage(error) ? error : new UserError(this.clean(error));
    });
  }

  async stop(): Promise<void> {
    clearTimeout(this.timer);
    // A render that outlived the term would otherwise go on to write in the next one.
    await Promise.all([this.deployer.close(), this.turn]);
  }

  private async carryOut(request: Request): Promise<NonNullable<Reply['answer']>> {
    if (request.do === 'poll') {
      this.poll();
      return { ok: true, output: '' };
    }
    if (request.do === 'show') {
      const { pack } = await import('./dashboard/questions.ts');
      return pack(await this.show(request.question as Question));
    }
    if (request.do === 'approve') return this.approve(request.keys);
    if (request.do !== 'resync') {
      // A command must see what git says once, but a remote that stalls later must not hold up a rollback.
      if (!this.good && !this.holding && request.do !== 'wake') await this.turn;
      const answer = await carryOut(this.deployer, request, this.signal);
      if (request.do === 'resume') this.refresh();
      return answer;
    }
    const { allowPrune, retry, force, skipStep, only, timeoutMs, ignoreWindow } = request.orders;
    const orders: SyncOptions = {
      allowPrune: allowPrune && 'shown',
      retry,
      force,
      skipStep,
      only,
      timeoutMs,
      ignoreWindow,
      everything: true,
    };
    await this.inTurn(() => this.sync(orders));
    const { ok, status } = await this.deployer.outcome(orders);
    if (only) {
      this.partial = true;
      this.poll();
    }
    return { ok, output: '', status };
  }

  /** Lets these held deletions go ahead, and no others. */
  private async approve(keys: readonly string[]): Promise<NonNullable<Reply['answer']>> {
    const { engine } = this.deployer;
    const { approvalAnswer, checkApproval } = await import('./dashboard/approval.ts');
    return this.inTurn(async () => {
      // A commit that takes a deletion back may be waiting for the next poll.
      await this.sync(undefined);
      checkApproval(engine, keys);
      // What a resync under way was told, such as a step to skip, still holds.
      const orders = { ...engine.input.overrides, allowPrune: keys, everything: false, again: true };
      if (this.good) await this.deploy(this.good, orders);
      return approvalAnswer(engine, keys);
    });
  }

  /** It lets a release end first: to look again restarts every deadline, so a stuck rollout might never time out. */
  private async lookAgain(): Promise<void> {
    await this.turn;
    await this.deployer.outcome({});
    // `sync` has logged and recorded its own failure.
    await this.inTurn(() => this.sync({ everything: true })).catch(() => {});
  }

  /** Renders again with no new commit, for when the nodes have changed. */
  private refresh(): void {
    this.stale = true;
    void this.inTurn(async () => {
      if (!this.stale || !this.good) return;
      // An approval covers what was held when it was given, and more may be held by now.
      const orders = {
        ...this.deployer.engine.input.overrides,
        allowPrune: undefined,
        everything: false,
        ignoreWindow: true,
        again: true,
      };
      await this.deploy(this.good, orders);
    }).catch((error: unknown) => this.warn(error));
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.turn.then(work);
    this.turn = result.catch(() => {});
    return result;
  }

  /** Without orders, a commit that is deployed already costs nothing. */
  private async sync(orders: SyncOptions | undefined): Promise<void> {
    const { records } = this.deployer.session;
    let snapshot: Snapshot | undefined;
    try {
      snapshot = await this.settings.source.fetch(this.signal);
      const news = snapshot.revision !== this.good?.revision || this.stale || this.deployer.unfinished;
      const everything = this.good === undefined || this.partial;
      if (orders || news || everything) await this.deploy(snapshot, orders ?? { everything });
      else await records.saveStack({ error: undefined, waiting: undefined });
      if (!orders && everything) this.partial = false;
      this.complaint = '';
    } catch (error) {
      if (this.signal.aborted || (orders && error instanceof BadRequest)) throw error;
      const message = this.clean(error);
      const revision = error instanceof RefusedCommit ? error.revision : snapshot?.revision;
      const waits = error instanceof OutsideWindow;
      // A fetch that fails is counted each time, and a broken revision once.
      if (!waits && !isOutage(error) && (this.complaint !== `${revision} ${message}` || !revision))
        this.settings.observe({ type: 'unreadable', revision, message }, this.deployer);
      if (this.complaint !== `${revision} ${message}`)
        this.settings.log[waits ? 'info' : 'error']({ revision }, message);
      this.complaint = `${revision} ${message}`;
      if (!isOutage(error)) await this.keepLastGood(waits ? undefined : { revision, message });
      throw error;
    }
  }

  private async deploy(snapshot: Snapshot, orders: SyncOptions): Promise<void> {
    this.signal.throwIfAborted();
    const { stale } = this;
    this.stale = false;
    try {
      await this.deployer.deploy(this.settings.renderer, snapshot, this.settings.origin, orders);
    } catch (error) {
      this.stale ||= stale;
      throw error;
    }
    this.good = snapshot;
  }

  private async keepLastGood(error: StackRecord['error']): Promise<void> {
    if (!this.good && !this.holding) await this.deployer.holdOn({});
    this.holding = true;
    await this.deployer.session.records.saveStack({ error });
  }

  private warn(error: unknown): void {
    if (!this.signal.aborted) this.settings.log.warn(this.clean(error));
  }

  private clean(error: unknown): string {
    return this.deployer.session.redactor.clean(messageOf(error)).slice(0, 10_000);
  }
}

/** How soon to try again, however long the poll interval is. */
function pauseAfter(error: unknown): number {
  // Windows open on the minute.
  if (error instanceof OutsideWindow) return MINUTE_MS - (Date.now() % MINUTE_MS);
  return error instanceof ApiError ? RETRY_MS : GIT_RETRY_MS;
}

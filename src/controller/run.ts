import { type Trouble, troubleOf } from '../features/consul/feature.ts';
import type { Expiries } from '../features/scaling/expiries.ts';
import { describeKey, type ObjectKey } from '../kube/object.ts';
import type { Status } from '../plan/decision.ts';
import { describeAction } from '../plan/describe.ts';
import { type Gate, whyClosed } from '../plan/gates.ts';
import type { PlanInput } from '../plan/input.ts';
import type { Pruning } from '../plan/prune.ts';
import type { ComponentRecord } from '../plan/record.ts';
import type { Step } from '../plan/step.ts';
import type { DesiredComponent } from '../render/desired.ts';
import type { Clients, StepContext } from '../steps/context.ts';
import { type Execution, execute } from '../steps/executor.ts';
import { perform } from '../steps/handlers.ts';
import { readRelease } from './observe.ts';
import type { Report } from './progress.ts';

export interface Options {
  readonly noWait?: boolean | undefined;
  /** In place of each component's own. */
  readonly timeoutMs?: number | undefined;
  readonly isHopeless?: StepContext['isHopeless'];
}

/** What a run needs of the engine. */
export interface Host extends Clients {
  readonly input: PlanInput;
  readonly pruning: Pruning;
  readonly options: Options;
  /** Component → the timeout of the command that is at work on it. */
  readonly timeouts: ReadonlyMap<string, number>;
  readonly expiries: Expiries;
  readonly namespace: string | undefined;
  readonly report: Report;
  /** Asks to be run again once a gate opens, or its reason changes. */
  awaitGate(component: string, gate: Gate, reason: string): void;
  /** A retry is good for one attempt. */
  spendRetry(component: string): void;
  /** A component has done something that may open another's gate. */
  advanced(component: string): void;
  /** How many waits for rollouts are under way in the whole stack. */
  readonly rollouts: { count: number };
}

/** What outlives a run. */
export interface Memory {
  readonly deadlines: Map<string, number>;
  /** The stored release that was last read. */
  stored?: DesiredComponent | undefined;
  /** The hash of the release whose entries were last read from Consul. */
  consulSeen?: string;
}

export interface ExecuteOptions {
  /** Nothing will be rolled back, so writes that do not follow a failed step are still made. */
  readonly bestEffort?: boolean;
  /** Steps to pass over. */
  readonly omit?: ReadonlySet<Step> | undefined;
  /** The state to show while a step waits. */
  readonly waiting?: Status['state'] | undefined;
}

const DEFAULT_TIMEOUT_MS = 300_000;
const WRITES_ONLY: ReadonlySet<string> = new Set([
  'apply',
  'start',
  'restart',
  'note-files',
  'reload',
  'delete',
  'disown',
  'consul',
  'join',
  'gate',
]);

/** One turn of work on one component: it runs plans, and keeps the component's record and state. */
export class Run {
  readonly host: Host;
  readonly record: ComponentRecord;
  readonly signal: AbortSignal;
  /** The revision that this run is for. A newer one that leaves the component alone does not interrupt it. */
  input: PlanInput;
  /** Whether a step has changed anything that a rollback would have to undo. */
  wrote = false;
  /** Whether the record in memory is ahead of the stored one. */
  dirty = false;
  /** Whether an attempt was made, so that older stored releases may go. */
  tidy = false;
  /** What Consul kept it from doing. */
  readonly troubles: Trouble[] = [];
  readonly memory: Memory;
  private readonly waits = new Map<ObjectKey, string>();
  private timeoutMs = DEFAULT_TIMEOUT_MS;

  constructor(host: Host, record: ComponentRecord, memory: Memory, signal: AbortSignal, input: PlanInput) {
    this.host = host;
    this.record = record;
    this.memory = memory;
    this.signal = signal;
    this.input = input;
  }

  /** Git's version if it has this hash, else the stored release. */
  async target(hash: string | undefined): Promise<DesiredComponent | undefined> {
    const { name } = this.record;
    const desired = this.input.index.components.get(name);
    if (hash !== undefined && desired?.hash !== hash && this.memory.stored?.hash !== hash)
      this.memory.stored = await readRelease(this.host, name, hash);
    const found = [desired, this.memory.stored].find((each) => each !== undefined && each.hash === hash);
    this.timeoutMs = (desired ?? found)?.timeoutMs ?? this.timeoutMs;
    return found;
  }

  /** Changes the state in memory. Returns whether that was news. */
  note({ state, message }: Status): boolean {
    const { record, input, host } = this;
    const settled = state === 'healthy' && record.state === state;
    if (record.state === state && record.message === message && (settled || record.revision === input.revision.id))
      return false;
    const news =
      record.state !== state || record.revision === '' || (record.message !== message && state !== 'progressing');
    Object.assign(record, { state, message, revision: input.revision.id });
    if (news) host.report({ type: 'state', component: record.name, state, message });
    this.dirty = true;
    return true;
  }

  async save(): Promise<void> {
    this.dirty = false;
    await this.host.records.save(this.record);
  }

  /** The reason of the first gate that is closed. */
  closed(gates: readonly Gate[]): string | undefined {
    for (const gate of gates) {
      const reason = whyClosed(this.host.input, gate);
      if (reason === undefined) continue;
      this.host.awaitGate(this.record.name, gate, reason);
      return reason;
    }
    return undefined;
  }

  async execute(steps: readonly Step[], manner: ExecuteOptions = {}): Promise<Execution> {
    if (steps.length === 0) return { ended: 'done' };
    this.waits.clear();
    return execute(
      steps,
      {
        perform: async (step, signal) =>
          manner.omit?.has(step) ? undefined : this.take(step, this.context(signal, manner)),
        survivesFailure: (step) => manner.bestEffort === true && WRITES_ONLY.has(step.action.do),
      },
      this.signal,
    );
  }

  context(signal: AbortSignal, manner: ExecuteOptions = {}): StepContext {
    const { stack, cluster, consul, cache, referred, records, redactor, namespace, options, rollouts } = this.host;
    return {
      stack,
      cluster,
      consul,
      cache,
      referred,
      records,
      redactor,
      namespace,
      signal,
      record: this.record,
      timeoutMs: this.host.timeouts.get(this.record.name) ?? options.timeoutMs ?? this.timeoutMs,
      deadlines: this.memory.deadlines,
      isHopeless: options.isHopeless,
      explain: (key, message) => this.explain(key, message, manner.waiting),
      rolloutsPending: () => rollouts.count > 0,
    };
  }

  private async take({ action, reason }: Step, context: StepContext): Promise<string | undefined> {
    const { host, record } = this;
    if (action.do === 'gate') return this.closed([action.gate]);
    const description = action.do === 'wait' ? undefined : describeAction(action);
    if (description)
      host.report({
        type: 'step',
        component: record.name,
        verb: description.verb,
        subject: description.subject,
        reason,
      });
    const rollout = action.do === 'wait' || action.do === 'run' ? 1 : 0;
    host.rollouts.count += rollout;
    try {
      await perform(context, action);
    } catch (error) {
      if (action.do !== 'consul') throw error;
      const trouble = troubleOf(host, action.id, error);
      this.troubles.push(trouble);
      return trouble.message;
    } finally {
      host.rollouts.count -= rollout;
    }
    if (description || (action.do === 'wait' && action.key.startsWith('batch/Job/'))) this.dirty = true;
    if (description && !(action.do === 'apply' && action.desired.version)) this.wrote = true;
    host.advanced(record.name);
    return undefined;
  }

  private explain(key: ObjectKey, why: string | undefined, state: Status['state'] | undefined): void {
    const message = why && `${describeKey(key)}: ${why}`;
    if (this.waits.get(key) === message) return;
    if (!message) return void this.waits.delete(key);
    this.waits.set(key, message);
    this.host.report({ type: 'waiting', component: this.record.name, message });
    // The status is a courtesy here. A write that matters is awaited by its own step.
    if (state && this.note({ state, message: [...this.waits.values()].slice(0, 5).join('\n') }))
      this.save().catch(() => {});
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import { isOutage } from '../../cluster/errors.ts';
import type { Engine } from '../../controller/engine.ts';
import { describeKey, keyRef, type ObjectKey, refKey } from '../../kube/object.ts';
import { pauses } from '../../lib/backoff.ts';
import { formatDuration } from '../../lib/duration.ts';
import { messageOf, UserError } from '../../lib/errors.ts';
import { numberAt, stringAt } from '../../lib/json.ts';
import { awakeUntil, formatTime, isAwake, type OnDemand } from '../../plan/scaling.ts';
import type { Answer } from '../../requests/handlers.ts';
import { trackedRef } from '../../steps/context.ts';
import { isReady } from '../../steps/pods.ts';
import { type Counted, type Counts, NotNow } from './replicas.ts';

export interface Wake {
  readonly do: 'wake';
  readonly service: string;
  readonly timeoutMs?: number | undefined;
}

/** The one start of a service that all its callers wait for. */
interface Start {
  callers: number;
  /** What it waits for. */
  why: string;
  ready?: Promise<void>;
}

const RECHECK_MS = 200;

/** Starts services that rest at zero, and keeps them up for as long as they are asked for. */
export class Waker {
  private readonly engine: Engine;
  private readonly counts: Counts;
  private readonly starts = new Map<ObjectKey, Start>();
  private readonly ports = new Map<ObjectKey, { version: string; port: number | undefined }>();

  constructor(engine: Engine, counts: Counts) {
    this.engine = engine;
    this.counts = counts;
  }

  async wake({ service, timeoutMs }: Wake, signal: AbortSignal): Promise<Answer> {
    const counted = this.counts.find(service);
    const { record, key } = counted;
    try {
      await this.engine.cache.observe([trackedRef(record, key)]);
      const warm = this.onDemand(counted).serving && !this.starts.has(key) && (await this.prolong(counted));
      if (!warm) await this.join(counted, timeoutMs ?? (await this.counts.timeoutOf(counted, signal)), signal);
      const address = await this.addressOf(key);
      if (!this.engine.persistent)
        this.engine.report({
          type: 'warning',
          message: `No daemon is running, so ${service} rests only at the first sync after its idle time.`,
        });
      return { ok: true, output: address, result: { service, address, url: `http://${address}` } };
    } catch (error) {
      if (!(error instanceof NotNow || isOutage(error) || signal.aborted)) throw error;
      const why = signal.aborted ? 'This process no longer looks after the stack.' : messageOf(error);
      return { ok: false, output: '', error: this.engine.redactor.clean(why), retry: true };
    }
  }

  /** Throws unless the service may be asked for now. */
  private onDemand(counted: Counted): OnDemand {
    const { service, record, key } = counted;
    const live = this.engine.cache.get(key);
    if (!live) throw new NotNow(`${describeKey(key)} is not in the cluster yet. \`trueup status\` says why.`);
    if (!live.onDemand)
      throw new UserError(
        `${service} does not start on demand. Give it autoscale with min: 0, or use \`trueup scale\`.`,
      );
    this.counts.checkStarted(counted);
    const override = record.objects[key]?.override;
    if (override?.replicas === 0)
      throw new NotNow(
        `${service} is scaled to 0 until ${formatTime(override.until)}. To end that now, run \`trueup scale ${service} --end\`.`,
      );
    return live.onDemand;
  }

  /** False once its time has run out: a turn may be putting it to rest by then, so only `begin` may give it more. */
  private async prolong(counted: Counted): Promise<boolean> {
    const { record, key } = counted;
    const { idleMs } = this.onDemand(counted);
    const tracked = record.objects[key];
    const now = Date.now();
    if (!tracked || !isAwake(tracked, now)) return false;
    if (isAwake(tracked, now + idleMs)) return true;
    tracked.demand = { until: awakeUntil(idleMs, now) };
    await this.engine.records.save(record);
    return true;
  }

  private begin(counted: Counted, signal: AbortSignal): Promise<void> {
    return this.counts.change(
      counted,
      (current) => {
        const { idleMs } = this.onDemand(current);
        if (this.engine.cache.get(current.key)?.replicas === 0) this.counts.check(current);
        return { demand: { until: awakeUntil(idleMs, Date.now()) } };
      },
      signal,
    );
  }

  /** Each caller has a deadline of its own. The start goes on for as long as any of them waits. */
  private async join(counted: Counted, timeoutMs: number, signal: AbortSignal): Promise<void> {
    const { service, key } = counted;
    const start = this.starts.get(key) ?? { callers: 0, why: 'it is starting' };
    const over = new AbortController();
    this.starts.set(key, start);
    start.callers += 1;
    start.ready ??= this.start(counted, start, signal);
    try {
      if (!(await Promise.race([start.ready, sleep(timeoutMs, true, { signal: over.signal })]))) return;
      // So that the status tells of it too.
      this.counts.lookAgain(counted);
      throw new NotNow(`${service} is not ready after ${formatDuration(timeoutMs)}: ${start.why}`);
    } finally {
      over.abort();
      start.callers -= 1;
    }
  }

  private async start({ service, key }: Counted, start: Start, signal: AbortSignal): Promise<void> {
    const { cache, report } = this.engine;
    const pause = pauses(1000, 10_000);
    let nextLook = performance.now() + pause.next().value;
    let ready = false;
    try {
      while (start.callers > 0) {
        // A commit may have moved it to another component.
        const counted = this.counts.find(service);
        // A start that takes longer than `idle` must not be put to rest, and the idle time runs from its end.
        if (cache.get(key)?.replicas === 0 || !(await this.prolong(counted))) await this.begin(counted, signal);
        if (ready) return;
        const { serving, idleMs } = this.onDemand(counted);
        if (!serving && performance.now() < nextLook) {
          await cache.changed([key], Math.min(nextLook - performance.now(), idleMs / 2), signal);
          continue;
        }
        // Just after a rest, the workload's status may still count a pod that is on its way out.
        const { pods, why } = await this.counts.look(counted, signal);
        ready = serving && (pods?.some((pod) => isReady(pod) && !pod.metadata.deletionTimestamp) ?? true);
        if (ready) continue;
        if (why && why !== start.why)
          report({ type: 'waiting', component: counted.record.name, message: `${describeKey(key)}: ${why}` });
        start.why = why || start.why;
        nextLook = performance.now() + pause.next().value;
        if (serving) await cache.changed([key], RECHECK_MS, signal);
      }
    } finally {
      this.starts.delete(key);
    }
  }

  /** As the `address` helper gives it, with the first port. The Service is read again only when it has changed. */
  private async addressOf(workload: ObjectKey): Promise<string> {
    const { cache } = this.engine;
    const { name, namespace } = keyRef(workload, '');
    const ref = { apiVersion: 'v1', kind: 'Service', namespace, name };
    const key = refKey(ref);
    const known = this.ports.get(key);
    if (!known || known.version !== (cache.get(key)?.resourceVersion ?? '')) {
      const object = await cache.fetch(ref);
      const isHeadless = stringAt(object, 'spec', 'clusterIP') === 'None';
      const port = numberAt(object, 'spec', 'ports', 0, isHeadless ? 'targetPort' : 'port');
      this.ports.set(key, { version: object?.metadata.resourceVersion ?? '', port });
    }
    const port = this.ports.get(key)?.port;
    return `${name}.${namespace}.svc${port === undefined ? '' : `:${port}`}`;
  }
}

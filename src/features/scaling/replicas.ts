import type { Engine } from '../../controller/engine.ts';
import { learnReleasedSecrets } from '../../controller/observe.ts';
import { describeKey, type KubeObject, keyKind, keyRef, type ObjectKey } from '../../kube/object.ts';
import { isServiceKind } from '../../kube/workload.ts';
import { UserError } from '../../lib/errors.ts';
import type { ComponentRecord } from '../../plan/record.ts';
import type { Scaling } from '../../plan/scaling.ts';
import { didYouMean } from '../../stack/nearest.ts';
import { trackedRef } from '../../steps/context.ts';
import { type Examination, examine } from '../../steps/diagnose.ts';
import { planRescalings, rescale } from './rescale.ts';

/** A refusal that time may lift. */
export class NotNow extends UserError {}

export interface Counted {
  /** As it was asked for. */
  readonly service: string;
  readonly record: ComponentRecord;
  readonly key: ObjectKey;
}

/** What `wake` and `scale` share: they change a count at once, whatever its component is in the middle of. */
export class Counts {
  private readonly engine: Engine;
  private readonly turns = new Map<ObjectKey, Promise<unknown>>();

  constructor(engine: Engine) {
    this.engine = engine;
  }

  /** From the records, so it needs neither git nor a request. A name may have its kind or namespace before it. */
  find(service: string): Counted {
    const parts = service.split('/');
    const name = parts.pop() ?? '';
    const records = [...this.engine.records.components.values()];
    const among = (chosen: (key: ObjectKey) => boolean): Counted[] =>
      records.flatMap((record) =>
        Object.keys(record.objects)
          .filter((key) => chosen(key) && isServiceKind(keyKind(key)))
          .map((key) => ({ service, record, key })),
      );
    const suffix = `/${name}`;
    const found = among((key) => key.endsWith(suffix) && parts.every((part) => key.includes(`/${part}/`)));
    if (found[0] && found.length === 1) return found[0];
    if (found.length > 1) {
      const names = found.map(({ key }) => key.slice(key.indexOf('/') + 1));
      throw new UserError(`"${service}" could be several workloads. Write one of: ${names.join(', ')}.`);
    }
    const known = among(() => true).map(({ key }) => keyRef(key, '').name);
    throw new UserError(`No service "${service}" is deployed.${didYouMean(name, known)}`);
  }

  /** Refuses to change a count that is not trueup's to change just now. */
  check(counted: Counted): void {
    const { record } = counted;
    this.checkStarted(counted);
    if (this.engine.isSuspended(record)) throw new NotNow(`${record.name} is suspended. Run \`trueup resume\` first.`);
  }

  checkStarted({ service, record, key }: Counted): void {
    if (record.stopped[key])
      throw new NotNow(
        `An upgrade of ${record.name} has stopped ${service}, and only that starts it again. \`trueup status\` shows how far it is.`,
      );
  }

  /**
   * Records what `decide` returns, and carries it out. The component's turn is cut short meanwhile, so that no step can
   * stop the service between the look and the write.
   */
  change(
    { service, key }: Counted,
    decide: (counted: Counted, workload: KubeObject) => Scaling | Promise<Scaling>,
    signal: AbortSignal,
  ): Promise<void> {
    const { engine } = this;
    const owns = (name: string): boolean => engine.records.components.get(name)?.objects[key] !== undefined;
    const work = async (): Promise<void> => {
      const counted = this.find(service);
      const { record } = counted;
      const workload = await engine.cache.fetch(trackedRef(record, key), signal);
      if (!workload || workload.metadata.uid !== record.objects[key]?.uid)
        throw new NotNow(`${describeKey(key)} is not in the cluster yet. \`trueup status\` says why.`);
      const scaling = await decide(counted, workload);
      const run = engine.runOn(record, signal);
      Object.assign(record.objects[key] ?? {}, scaling);
      try {
        await run.save();
        if (engine.isSuspended(record)) return;
        for (const rescaling of await planRescalings(engine, record, Date.now(), key)) await rescale(run, rescaling);
      } catch (error) {
        // It is on record, so a turn goes on from there.
        this.lookAgain(counted);
        throw error;
      } finally {
        engine.expiries.changed(record);
      }
    };
    const result = (this.turns.get(key) ?? Promise.resolve()).then(() => engine.queue.pause(owns, work));
    this.turns.set(
      key,
      result.catch(() => {}),
    );
    return result;
  }

  /** A command with no daemon starts no turn, which might go on with a release that nobody asked for. */
  lookAgain({ record }: Counted): void {
    if (this.engine.persistent) this.engine.queue.mark(record.name, false);
  }

  /** Resolves when the changes that have begun are over. */
  async settled(): Promise<void> {
    await Promise.all(this.turns.values());
  }

  /** How long the component lets a wait take. */
  async timeoutOf({ record }: Counted, signal: AbortSignal): Promise<number> {
    const run = this.engine.runOn(record, signal);
    await run.target(record.released?.hash ?? record.attempt?.hash);
    return run.context(signal).timeoutMs;
  }

  look(counted: Counted, signal: AbortSignal): Promise<Examination> {
    const { engine } = this;
    return examine(engine, counted, signal, { prepare: () => learnReleasedSecrets(engine, counted.record) });
  }
}

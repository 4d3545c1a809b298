import { describeKey, keyKind, type ObjectKey } from '../kube/object.ts';
import { type Live, passes, wasEdited } from '../plan/live.ts';
import { JOB } from '../plan/phases.ts';
import { RateLimiter } from './rate-limiter.ts';
import type { Host } from './run.ts';
import type { Queue } from './work-queue.ts';

interface Fight {
  readonly key: ObjectKey;
  readonly message: string;
  readonly repairAt: number;
}

// A fight is reported for this long after the repair that nobody undid.
const TRUCE_MS = 10_000;

/** Turns what the watches report into components that are due. */
export class Drift {
  private readonly host: Host & { readonly queue: Queue };
  private readonly persistent: boolean;
  private readonly damper = new RateLimiter();
  private readonly fights = new Map<string, Fight>();

  constructor(host: Host & { readonly queue: Queue }, persistent: boolean) {
    this.host = host;
    this.persistent = persistent;
  }

  changed(key: ObjectKey, before: Live | undefined, after: Live | undefined): void {
    const { input, records, queue } = this.host;
    const name = input.index.objects.get(key)?.component ?? before?.component;
    if (!before || !name || !records.components.get(name)?.objects[key]) return;
    // One sync does not go back to a component that it has finished.
    if (this.persistent || queue.isBusy(name)) {
      const unscaled = after && input.index.autoscaled.has(key) ? { ...after, replicas: before.replicas } : after;
      // A run deletes a Job that cannot start. Interrupted by that, it would make the Job again, and never fail.
      if (before.deleting && keyKind(key) === JOB && queue.isBusy(name)) queue.mark(name, false);
      else if (wasEdited(before, unscaled)) this.edited(name, key, after?.editor);
      else if (passes(before) !== passes(after) && !this.isPutOff(name)) queue.mark(name, false);
    }
    this.host.advanced(name);
  }

  /** A pod that rewrites what it reads at every start would otherwise be restarted without pause. */
  referredChanged(name: string, key: ObjectKey): void {
    const { queue, records } = this.host;
    const delayMs = this.damper.delayFor(key, performance.now());
    if (delayMs > 0) queue.markLater(name, delayMs, false);
    // A workload that is ill may be waiting for just this, but a release is left to end first.
    else queue.mark(name, !records.components.get(name)?.attempt);
  }

  /** Called after a run, to say what it is up against. */
  fightIn(name: string): string | undefined {
    const fight = this.fights.get(name);
    const left = fight ? fight.repairAt + TRUCE_MS - performance.now() : 0;
    if (left <= 0) this.fights.delete(name);
    else if (!this.host.queue.isDelayed(name)) this.host.queue.markLater(name, left + 50, false);
    return this.fights.get(name)?.message;
  }

  private isPutOff(name: string): boolean {
    return performance.now() < (this.fights.get(name)?.repairAt ?? 0) && this.host.queue.isDelayed(name);
  }

  private edited(name: string, key: ObjectKey, editor: string | undefined): void {
    const { queue } = this.host;
    if (this.fights.get(name)?.key === key && this.isPutOff(name)) return;
    const now = performance.now();
    // A person with kubectl is no controller, and should see every edit undone at once.
    const delayMs = editor?.startsWith('kubectl') ? 0 : this.damper.delayFor(key, now);
    if (delayMs === 0) return queue.mark(name, true);
    const message = `${describeKey(key)}: ${editor ?? 'something'} keeps changing it back, so its repairs are slowed down. Name the field in the annotation trueup.dev/ignore, or take it out of git.`;
    this.fights.set(name, { key, message, repairAt: now + delayMs });
    this.host.report({ type: 'warning', message });
    queue.markLater(name, delayMs, false);
  }
}

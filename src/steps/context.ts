import type { LiveCache } from '../cluster/cache.ts';
import type { Cluster } from '../cluster/cluster.ts';
import type { Redactor } from '../cluster/redactor.ts';
import type { Referred } from '../cluster/referred.ts';
import type { Consul } from '../features/consul/consul.ts';
import { describeKey, keyRef, type ObjectKey, type ObjectRef } from '../kube/object.ts';
import { UserError } from '../lib/errors.ts';
import type { ComponentRecord } from '../plan/record.ts';
import type { Records } from '../state/records.ts';

/** What every step of every component shares. */
export interface Clients {
  readonly stack: string;
  readonly cluster: Cluster;
  readonly consul: Consul;
  readonly cache: LiveCache;
  readonly referred: Referred;
  readonly records: Records;
  readonly redactor: Redactor;
}

export interface StepContext extends Clients {
  readonly record: ComponentRecord;
  /** Ends waits. Every step can be taken up again from the record, so nothing is lost by that. */
  readonly signal: AbortSignal;
  readonly timeoutMs: number;
  /** The stack's default namespace, which is created when it is missing. */
  readonly namespace: string | undefined;
  /** When each wait runs out. It outlives a plan, so that planning again does not start the clock again. */
  readonly deadlines: Map<string, number>;
  /** Ends a wait before its deadline. Only a rehearsal can know that nothing will ever change. */
  readonly isHopeless?: ((key: ObjectKey) => boolean) | undefined;
  /** Says what a step is waiting for, or with no message that it has stopped waiting. */
  explain(key: ObjectKey, message?: string): void;
  /** Whether a rollout is under way anywhere in the stack, which may yet install what a rejected object needs. */
  rolloutsPending(): boolean;
}

export class StepFailure extends UserError {
  readonly kind: 'rejected' | 'rollout' | 'job';
  /** For a job, its step in the record. */
  readonly step: string | undefined;

  constructor(kind: StepFailure['kind'], key: ObjectKey, cause: string, step?: string) {
    super(`${describeKey(key)}: ${cause}`);
    this.kind = kind;
    this.step = step;
  }
}

export function trackedRef(record: ComponentRecord, key: ObjectKey): ObjectRef {
  return keyRef(key, (record.objects[key] ?? record.stopped[key])?.apiVersion ?? 'batch/v1');
}

export function deadlineOf(context: StepContext, id: string, extraMs = 0): number {
  const deadline = context.deadlines.get(id) ?? performance.now() + context.timeoutMs + extraMs;
  context.deadlines.set(id, deadline);
  return deadline;
}

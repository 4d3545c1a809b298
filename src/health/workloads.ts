import type { KubeObject } from '../kube/object.ts';
import { at, numberAt, stringAt } from '../lib/json.ts';
import type { Health } from './health.ts';
import {
  conditionOf,
  conditionWith,
  degraded,
  healthy,
  phrase,
  progressing,
  staleStatus,
  suspended,
} from './status.ts';

export function judgeDeployment(object: KubeObject): Health {
  if (at(object, 'spec', 'paused') === true) return suspended('the rollout is paused');
  if (isScaledToZero(object)) return healthy();
  const stale = staleStatus(object);
  if (stale) return stale;

  const wanted = wantedReplicas(object);
  const waiting =
    shortOf(object, 'updatedReplicas', wanted, 'replicas are updated') ??
    surplus(object, wanted) ??
    shortOf(object, 'availableReplicas', wanted, 'replicas are available');
  if (waiting === undefined) return healthy();
  const message = phrase(waiting, replicaFailure(object));
  return conditionOf(object, 'Progressing')?.reason === 'ProgressDeadlineExceeded'
    ? degraded(phrase('the progress deadline has passed', message))
    : progressing(message);
}

export function judgeStatefulSet(object: KubeObject): Health {
  if (isScaledToZero(object)) return healthy();
  const wanted = wantedReplicas(object);
  const partition = numberAt(object, 'spec', 'updateStrategy', 'rollingUpdate', 'partition') ?? 0;
  const toUpdate = updatesOnDelete(object) ? 0 : Math.max(0, wanted - partition);
  // Without minReadySeconds, ready means available, and old servers do not report the latter.
  const readyField = numberAt(object, 'spec', 'minReadySeconds') ? 'availableReplicas' : 'readyReplicas';
  const waiting =
    shortOf(object, 'updatedReplicas', toUpdate, 'replicas are updated') ??
    surplus(object, wanted) ??
    shortOf(object, readyField, wanted, 'replicas are ready') ??
    (toUpdate === wanted ? unfinishedRevision(object) : undefined);
  return staleStatus(object) ?? settle(waiting, leftBehind(object, 'updatedReplicas', wanted));
}

export function judgeDaemonSet(object: KubeObject): Health {
  const wanted = numberAt(object, 'status', 'desiredNumberScheduled');
  // The API server starts a DaemonSet with all counts at zero, which would read as finished.
  const unseen = object.metadata.generation !== undefined && count(object, 'observedGeneration') === 0;
  if (wanted === undefined || unseen) return progressing('its controller has not seen it yet');
  const waiting =
    shortOf(object, 'updatedNumberScheduled', updatesOnDelete(object) ? 0 : wanted, 'pods are updated') ??
    shortOf(object, 'numberAvailable', wanted, 'pods are available');
  const note = wanted === 0 ? 'no node matches it' : leftBehind(object, 'updatedNumberScheduled', wanted);
  return staleStatus(object) ?? settle(waiting, note);
}

/** Also a ReplicationController. */
export function judgeReplicaSet(object: KubeObject): Health {
  if (isScaledToZero(object)) return healthy();
  const wanted = wantedReplicas(object);
  const waiting = shortOf(object, 'availableReplicas', wanted, 'replicas are available') ?? surplus(object, wanted);
  return staleStatus(object) ?? settle(waiting && phrase(waiting, replicaFailure(object)), '');
}

function settle(waiting: string | undefined, note: string): Health {
  return waiting === undefined ? healthy(note) : progressing(waiting);
}

function count(object: KubeObject, field: string): number {
  return numberAt(object, 'status', field) ?? 0;
}

function wantedReplicas(object: KubeObject): number {
  return numberAt(object, 'spec', 'replicas') ?? 1;
}

function isScaledToZero(object: KubeObject): boolean {
  return wantedReplicas(object) === 0 && count(object, 'replicas') === 0;
}

function updatesOnDelete(object: KubeObject): boolean {
  return stringAt(object, 'spec', 'updateStrategy', 'type') === 'OnDelete';
}

function shortOf(object: KubeObject, field: string, wanted: number, what: string): string | undefined {
  const actual = count(object, field);
  return actual < wanted ? `${actual} of ${wanted} ${what}` : undefined;
}

function surplus(object: KubeObject, wanted: number): string | undefined {
  const extra = count(object, 'replicas') - wanted;
  if (extra <= 0) return undefined;
  return `${extra} old ${extra === 1 ? 'replica is' : 'replicas are'} still there`;
}

function unfinishedRevision(object: KubeObject): string | undefined {
  const update = stringAt(object, 'status', 'updateRevision');
  return stringAt(object, 'status', 'currentRevision') === update ? undefined : `revision ${update} is rolling out`;
}

function leftBehind(object: KubeObject, field: string, wanted: number): string {
  const updated = shortOf(object, field, wanted, 'pods are updated');
  if (updated === undefined) return '';
  return `${updated}; the rest ${updatesOnDelete(object) ? 'update when they are deleted' : 'are below the partition'}`;
}

/** Why pods cannot be created: a quota, an admission rule, a missing service account. */
function replicaFailure(object: KubeObject): string | undefined {
  return conditionWith(object, 'ReplicaFailure', 'True')?.message;
}

import type { Cluster } from '../cluster/cluster.ts';
import { watchCollection } from '../cluster/watch.ts';
import type { SyncOptions } from '../controller/engine.ts';
import type { Progress } from '../controller/progress.ts';
import type { KubeObject } from '../kube/object.ts';
import { stringAt } from '../lib/json.ts';
import { type StackRef, stateSelector } from '../state/records.ts';
import type { StackStatus } from '../state/status.ts';
import type { Answer, Command } from './handlers.ts';

// A request to the daemon is a ConfigMap in the state namespace, so that RBAC is the only credential it takes.
// The asker writes `request`, and the daemon writes `reply`.

/** `poll` passes on a webhook that reached a standby, and `show` a question of its dashboard. */
export type Request =
  | Command
  | { readonly do: 'poll' }
  | { readonly do: 'resync'; readonly orders: SyncOptions }
  | { readonly do: 'show'; readonly question: object }
  /** Not a kind of resync, which an older daemon would take as an approval of all that is held. */
  | { readonly do: 'approve'; readonly keys: readonly string[] };

export interface Reply {
  /** How many events came before those in `progress`. */
  readonly skipped: number;
  readonly progress: readonly Progress[];
  readonly answer?: (Answer & { readonly status?: StackStatus }) | undefined;
}

export function requestIn(object: KubeObject): Request {
  return JSON.parse(stringAt(object, 'data', 'request') ?? '') as Request;
}

export function replyIn(object: KubeObject): Reply | undefined {
  const text = stringAt(object, 'data', 'reply');
  return text === undefined ? undefined : (JSON.parse(text) as Reply);
}

export function watchRequests(
  cluster: Cluster,
  place: StackRef,
  signal: AbortSignal,
  onObject: (object: KubeObject) => void,
  name?: string,
): Promise<void> {
  return watchCollection(cluster.client, {
    path: `/api/v1/namespaces/${place.namespace}/configmaps`,
    labelSelector: stateSelector(place.stack, 'request'),
    fieldSelector: name && `metadata.name=${name}`,
    signal,
    onObject,
    onDelete: () => {},
    onListed: () => {},
  });
}

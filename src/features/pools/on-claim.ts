import type { Cluster } from '../../cluster/cluster.ts';
import { ApiError, NoAnswer } from '../../cluster/errors.ts';
import type { KubeObject } from '../../kube/object.ts';
import { POOL_ANNOTATION } from '../../kube/pool.ts';
import { UserError } from '../../lib/errors.ts';
import { stringAt } from '../../lib/json.ts';
import { claimRequestSchema } from '../../stack/schema/pool.ts';
import { readAnnotation } from './pool.ts';

export class OnClaimFailed extends UserError {}

export interface Introduction {
  readonly id: string;
  readonly pool: string;
  readonly data: unknown;
}

/** Sends a pod its `onClaim` request through the API server. It is sent once: to repeat it may not be safe. */
export async function initialise(
  { client }: Cluster,
  pod: KubeObject,
  { id, pool, data }: Introduction,
): Promise<void> {
  const { name, namespace } = pod.metadata;
  const request = readAnnotation(pod, POOL_ANNOTATION.onClaim, claimRequestSchema);
  if (!request && data !== undefined)
    throw new OnClaimFailed(`The pod ${name} has no onClaim to take the data. Nothing was claimed.`);
  if (!request) return;
  const path = `/api/v1/namespaces/${namespace}/pods/${name}:${request.port}/proxy${request.path}`;
  try {
    const body = { id, pool, pod: name, data };
    const response = await client.stream({ method: 'POST', path, body, accept: '*/*' }, request.timeoutMs);
    response.on('error', () => {}).resume();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    throw new OnClaimFailed(
      `onClaim failed for the pod ${name}: ${causeOf(error, request.timeoutMs)}. Nothing was claimed, and the pool replaces the pod.`,
    );
  }
}

/** Only the API server's words are passed on. The pod's own may quote its secrets, or the claimer's data. */
function causeOf(error: ApiError, timeoutMs: number): string {
  const { status, body, message } = error;
  if (error instanceof NoAnswer) return `no answer for ${Math.round(timeoutMs / 1000)}s`;
  if (status === 0) return message;
  // A long one is not cut, since a part of a secret could not be redacted any more.
  return stringAt(body, 'kind') === 'Status' && message.length <= 500 ? message : `it answered with HTTP ${status}`;
}

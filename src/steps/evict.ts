import type { Cluster } from '../cluster/cluster.ts';
import { hasStatus, unless } from '../cluster/errors.ts';
import type { KubeObject } from '../kube/object.ts';
import { pauses } from '../lib/backoff.ts';
import { sleep } from '../lib/clock.ts';

/** Returns the disruption budget's refusal, if that lasts until the deadline. */
export async function evictPod(
  cluster: Cluster,
  { metadata }: KubeObject,
  deadline: number,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { clock } = cluster.client;
  const { name, namespace, uid } = metadata;
  const body = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name, namespace },
    deleteOptions: { preconditions: { uid } },
  };
  const request = {
    method: 'POST',
    path: `/api/v1/namespaces/${namespace}/pods/${name}/eviction`,
    body,
    handles: [429],
  } as const;
  for (const pause = pauses(250, 5000); ; ) {
    try {
      await unless([404, 409], cluster.client.request(request));
      return undefined;
    } catch (error) {
      if (!hasStatus(error, 429)) throw error;
      if (clock.elapsed() > deadline) return error.message;
      await sleep(clock, pause.next().value, signal);
    }
  }
}

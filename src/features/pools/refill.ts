// A pool that is in use is often short of pods. That must neither raise an alarm nor roll a good version back.

import type { Cluster } from '../../cluster/cluster.ts';
import { unless } from '../../cluster/errors.ts';
import { isStuck, judgePod } from '../../health/pod.ts';
import { LABEL } from '../../kube/names.ts';
import type { KubeObject } from '../../kube/object.ts';
import { numberAt } from '../../lib/json.ts';
import { isReady } from '../../steps/pods.ts';
import { claimSelector, POD } from './claims.ts';
import { isPool } from './pool.ts';

const VERSION = 'pod-template-hash';

/** Whether this is a pool with one version, whose missing pods are starting with no sign of trouble. */
export function isRefilling(workload: KubeObject, pods: readonly KubeObject[]): boolean {
  const status = (field: string): number | undefined => numberAt(workload, 'status', field);
  return (
    isPool(workload) &&
    status('observedGeneration') === workload.metadata.generation &&
    status('replicas') === status('updatedReplicas') &&
    pods.every((pod) => !isStuck(pod) && judgePod(pod).health !== 'degraded')
  );
}

/** Whether the version of a refilling pool has proved itself: one of its pods was claimed, and is still ready. */
export async function servesClaims(cluster: Cluster, pool: KubeObject, pods: readonly KubeObject[]): Promise<boolean> {
  const { name, namespace, labels } = pool.metadata;
  const version = pods.find(({ metadata }) => !metadata.deletionTimestamp)?.metadata.labels?.[VERSION];
  if (version === undefined) return false;
  const labelSelector = `${claimSelector(labels?.[LABEL.stack] ?? '')},${LABEL.service}=${name},${VERSION}=${version}`;
  const claimed = await unless([403], cluster.list({ ...POD, namespace }, { labelSelector }));
  return claimed?.some(isReady) ?? false;
}

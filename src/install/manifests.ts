import type { KubeObject } from '../kube/object.ts';
import { type Installation, labelsOf, metadataOf } from './installation.ts';
import { PORT, podSpec } from './pod.ts';
import { rbacObjects } from './rbac.ts';

/** In the order to apply them. */
export function manifestsOf(installation: Installation): KubeObject[] {
  const metadata = metadataOf(installation);
  const labels = labelsOf(installation);
  const selector = { matchLabels: labels };
  return [
    ...namespaceOf(installation),
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    ...rbacObjects(installation),
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata,
      spec: { selector: labels, ports: [{ name: 'http', port: PORT, targetPort: 'http' }] },
    },
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata,
      spec: {
        replicas: 2,
        selector,
        strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
        template: { metadata: { labels }, spec: podSpec(installation) },
      },
    },
    {
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata,
      spec: { selector, maxUnavailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' },
    },
  ];
}

/** It has no label of the stack, since other stacks' records are in it too. */
function namespaceOf({ namespace: name, tenure }: Installation): KubeObject[] {
  if (tenure === 'given') return [];
  // Enforcing a level where others run could keep their pods from starting.
  const enforced = tenure === 'dedicated' && { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } };
  return [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name, ...enforced } }];
}

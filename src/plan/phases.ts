import { keyKind, type ObjectKey } from '../kube/object.ts';

/** In the order in which they run. */
export type Phase = 'foundation' | 'config' | 'network' | 'release' | 'expose' | 'verify' | 'prune';

export const NAMESPACE = '/Namespace';
export const CRD = 'apiextensions.k8s.io/CustomResourceDefinition';
export const PVC = '/PersistentVolumeClaim';
export const STATEFUL_SET = 'apps/StatefulSet';
export const JOB = 'batch/Job';
export const AUTOSCALER = 'autoscaling/HorizontalPodAutoscaler';

/** The API server calls out to these, so one that is applied before its backend answers can block other writes. */
export const CALLED_BY_SERVER: ReadonlySet<string> = new Set([
  'admissionregistration.k8s.io/MutatingWebhookConfiguration',
  'admissionregistration.k8s.io/ValidatingWebhookConfiguration',
  'apiregistration.k8s.io/APIService',
]);

// The server checks a binding's role when it is written, and a PVC's class and quota.
const FOUNDATION_ORDER: readonly (readonly string[])[] = [
  [NAMESPACE, CRD],
  [
    '/ServiceAccount',
    '/ResourceQuota',
    '/LimitRange',
    '/PersistentVolume',
    'rbac.authorization.k8s.io/Role',
    'rbac.authorization.k8s.io/ClusterRole',
    'storage.k8s.io/StorageClass',
    'storage.k8s.io/CSIDriver',
    'scheduling.k8s.io/PriorityClass',
    'networking.k8s.io/IngressClass',
    'node.k8s.io/RuntimeClass',
  ],
  ['rbac.authorization.k8s.io/RoleBinding', 'rbac.authorization.k8s.io/ClusterRoleBinding', PVC],
];

const TIERS: readonly (readonly [Phase, readonly string[]])[] = [
  ...FOUNDATION_ORDER.map((kinds) => ['foundation', kinds] as const),
  ['config', ['/ConfigMap', '/Secret']],
  ['network', ['/Service', '/Endpoints', 'discovery.k8s.io/EndpointSlice', 'networking.k8s.io/NetworkPolicy']],
  ['release', []],
  ['expose', ['networking.k8s.io/Ingress', AUTOSCALER, ...CALLED_BY_SERVER]],
];

export const RELEASE_TIER = TIERS.findIndex(([phase]) => phase === 'release');
const TIER_OF: ReadonlyMap<string, number> = new Map(
  TIERS.flatMap(([, kinds], tier) => kinds.map((kind) => [kind, tier] as const)),
);

/** Objects are applied tier by tier, and deleted in reverse. */
export function tierOf(key: ObjectKey): number {
  return TIER_OF.get(keyKind(key)) ?? RELEASE_TIER;
}

export function phaseOf(key: ObjectKey): Phase {
  return TIERS[tierOf(key)]?.[0] ?? 'release';
}

/** Kinds that a rollback never reverts or deletes. */
export function isLasting(key: ObjectKey): boolean {
  return [NAMESPACE, CRD, PVC, '/PersistentVolume'].includes(keyKind(key));
}

export function holdsData(key: ObjectKey): boolean {
  return isLasting(key) || keyKind(key) === STATEFUL_SET;
}

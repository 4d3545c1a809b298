import { groupKind, groupOf, type KindRef } from './object.ts';

/** The kinds that a manifest can give in Kubernetes' own API groups, as of 1.34. */
const KINDS: Readonly<Record<string, string>> = {
  '': `ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod PodTemplate
    ReplicationController ResourceQuota Secret Service ServiceAccount`,
  'admissionregistration.k8s.io': `MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration
    ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration`,
  'apiextensions.k8s.io': 'CustomResourceDefinition',
  'apiregistration.k8s.io': 'APIService',
  apps: 'ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet',
  autoscaling: 'HorizontalPodAutoscaler',
  batch: 'CronJob Job',
  'certificates.k8s.io': 'CertificateSigningRequest ClusterTrustBundle',
  'coordination.k8s.io': 'Lease',
  'discovery.k8s.io': 'EndpointSlice',
  'events.k8s.io': 'Event',
  'flowcontrol.apiserver.k8s.io': 'FlowSchema PriorityLevelConfiguration',
  'networking.k8s.io': 'IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR',
  'node.k8s.io': 'RuntimeClass',
  policy: 'PodDisruptionBudget',
  'rbac.authorization.k8s.io': 'ClusterRole ClusterRoleBinding Role RoleBinding',
  'resource.k8s.io': 'DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice',
  'scheduling.k8s.io': 'PriorityClass',
  'storage.k8s.io': 'CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass',
};

const BY_LOWER_CASE: ReadonlyMap<string, string> = new Map(
  Object.entries(KINDS).flatMap(([group, kinds]) =>
    kinds.split(/\s+/).map((kind): [string, string] => [`${group}/${kind.toLowerCase()}`, `${group}/${kind}`]),
  ),
);

export function isBuiltInKind(ref: KindRef): boolean {
  return BY_LOWER_CASE.get(groupKind(ref).toLowerCase()) === groupKind(ref);
}

/** For a built-in kind or its group in the wrong case, how Kubernetes spells the two. */
export function properSpelling(ref: KindRef): KindRef | undefined {
  const proper = BY_LOWER_CASE.get(groupKind(ref).toLowerCase());
  if (proper === undefined) return undefined;
  const spelled = { apiVersion: ref.apiVersion.toLowerCase(), kind: proper.slice(groupOf(proper).length + 1) };
  return spelled.apiVersion === ref.apiVersion && spelled.kind === ref.kind ? undefined : spelled;
}

import { stringAt } from '../lib/json.ts';
import { groupKind, groupOf, type KubeObject } from './object.ts';

const CLUSTER_SCOPED: Readonly<Record<string, readonly string[]>> = {
  '': ['ComponentStatus', 'Namespace', 'Node', 'PersistentVolume'],
  'admissionregistration.k8s.io': [
    'MutatingAdmissionPolicy',
    'MutatingAdmissionPolicyBinding',
    'MutatingWebhookConfiguration',
    'ValidatingAdmissionPolicy',
    'ValidatingAdmissionPolicyBinding',
    'ValidatingWebhookConfiguration',
  ],
  'apiextensions.k8s.io': ['CustomResourceDefinition'],
  'apiregistration.k8s.io': ['APIService'],
  'certificates.k8s.io': ['CertificateSigningRequest', 'ClusterTrustBundle'],
  'flowcontrol.apiserver.k8s.io': ['FlowSchema', 'PriorityLevelConfiguration'],
  'internal.apiserver.k8s.io': ['StorageVersion'],
  'networking.k8s.io': ['IPAddress', 'IngressClass', 'ServiceCIDR'],
  'node.k8s.io': ['RuntimeClass'],
  policy: ['PodSecurityPolicy'],
  'rbac.authorization.k8s.io': ['ClusterRole', 'ClusterRoleBinding'],
  'resource.k8s.io': ['DeviceClass', 'DeviceTaintRule', 'ResourceSlice'],
  'scheduling.k8s.io': ['PriorityClass'],
  'storage.k8s.io': ['CSIDriver', 'CSINode', 'StorageClass', 'VolumeAttachment', 'VolumeAttributesClass'],
  'storagemigration.k8s.io': ['StorageVersionMigration'],
};

/** Whether a built-in `group/Kind` lives outside every namespace. False for a kind that is not built in. */
export function isClusterScoped(kind: string): boolean {
  const group = groupOf(kind);
  return Object.hasOwn(CLUSTER_SCOPED, group) && CLUSTER_SCOPED[group]?.includes(kind.slice(group.length + 1)) === true;
}

/** The `group/Kind` that a CustomResourceDefinition adds. Undefined for any other object. */
export function definedKind(object: KubeObject): { kind: string; namespaced: boolean } | undefined {
  if (groupKind(object) !== 'apiextensions.k8s.io/CustomResourceDefinition') return undefined;
  return {
    kind: `${stringAt(object, 'spec', 'group')}/${stringAt(object, 'spec', 'names', 'kind')}`,
    namespaced: stringAt(object, 'spec', 'scope') !== 'Cluster',
  };
}

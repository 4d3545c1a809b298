import { at, listAt, recordAt, stringAt } from '../lib/json.ts';
import { groupKind, type KubeObject, type ObjectKey } from './object.ts';
import { containersOf, podSpec } from './workload.ts';

export interface ConfigReference {
  readonly kind: 'ConfigMap' | 'Secret';
  readonly name: string;
  /** `pull` is an image pull secret: a pod needs it to start, but never reads it, so it is no reason to restart. */
  readonly via: 'volume' | 'env' | 'pull';
  /** The map that names it, with any `key`, `items` and `optional`. */
  readonly holder?: Readonly<Record<string, unknown>>;
  /** Changes the object in place. */
  rename(newName: string): void;
}

/** The kind that is named, the path to the map that names it, and the field. */
type ReferenceField = readonly [ConfigReference['kind'], readonly string[], string];

const SECRET_REF_DRIVERS = ['cephfs', 'cinder', 'flexVolume', 'iscsi', 'rbd', 'scaleIO', 'storageos'];
const VOLUME: readonly ReferenceField[] = [
  ['ConfigMap', ['configMap'], 'name'],
  ['Secret', ['secret'], 'secretName'],
  ['Secret', ['csi', 'nodePublishSecretRef'], 'name'],
  ['Secret', ['azureFile'], 'secretName'],
  ...SECRET_REF_DRIVERS.map((driver): ReferenceField => ['Secret', [driver, 'secretRef'], 'name']),
];
const PROJECTED: readonly ReferenceField[] = [
  ['ConfigMap', ['configMap'], 'name'],
  ['Secret', ['secret'], 'name'],
];
const ENV: readonly ReferenceField[] = [
  ['ConfigMap', ['valueFrom', 'configMapKeyRef'], 'name'],
  ['Secret', ['valueFrom', 'secretKeyRef'], 'name'],
  ['ConfigMap', ['configMapRef'], 'name'],
  ['Secret', ['secretRef'], 'name'],
];
const PULL: readonly ReferenceField[] = [['Secret', [], 'name']];

function referencesIn(
  items: unknown[],
  fields: readonly ReferenceField[],
  via: ConfigReference['via'],
): ConfigReference[] {
  const found: ConfigReference[] = [];
  for (const item of items) {
    for (const [kind, path, field] of fields) {
      const holder = recordAt(item, ...path);
      const name = holder?.[field];
      if (!holder || typeof name !== 'string') continue;
      found.push({ kind, name, via, holder, rename: (newName) => void (holder[field] = newName) });
    }
  }
  return found;
}

/** Every place where an object's pods name a ConfigMap or a Secret. */
export function configReferences(object: KubeObject): ConfigReference[] {
  const spec = podSpec(object);
  if (!spec) return [];
  const volumes = listAt(spec, 'volumes');
  const sources = volumes.flatMap((volume) => listAt(volume, 'projected', 'sources'));
  const env = containersOf(spec).flatMap((container) => [...listAt(container, 'env'), ...listAt(container, 'envFrom')]);
  return [
    ...referencesIn(volumes, VOLUME, 'volume'),
    ...referencesIn(sources, PROJECTED, 'volume'),
    ...referencesIn(env, ENV, 'env'),
    ...referencesIn(listAt(spec, 'imagePullSecrets'), PULL, 'pull'),
  ];
}

export function referenceKey(user: KubeObject, reference: ConfigReference): ObjectKey {
  return `/${reference.kind}/${user.metadata.namespace ?? ''}/${reference.name}`;
}

/** The keys of what must exist before an object works, its CRD apart. They may be in the stack or not. */
export function prerequisitesOf(object: KubeObject): ObjectKey[] {
  const spec = podSpec(object);
  const { namespace = '' } = object.metadata;
  const named = (prefix: string, name: unknown): string[] =>
    typeof name === 'string' && name !== '' ? [`${prefix}/${name}`] : [];
  const isPvc = groupKind(object) === '/PersistentVolumeClaim';
  const pvcs = isPvc ? [object] : listAt(object, 'spec', 'volumeClaimTemplates');
  const account = spec && (stringAt(spec, 'serviceAccountName') ?? stringAt(spec, 'serviceAccount') ?? 'default');
  return [
    ...named('/Namespace/', namespace),
    ...configReferences(object).map((reference) => referenceKey(object, reference)),
    ...listAt(spec, 'volumes').flatMap((volume) =>
      named(`/PersistentVolumeClaim/${namespace}`, at(volume, 'persistentVolumeClaim', 'claimName')),
    ),
    ...named(`/ServiceAccount/${namespace}`, account),
    ...named('scheduling.k8s.io/PriorityClass/', at(spec, 'priorityClassName')),
    ...named('node.k8s.io/RuntimeClass/', at(spec, 'runtimeClassName')),
    ...pvcs.flatMap((pvc) => named('storage.k8s.io/StorageClass/', at(pvc, 'spec', 'storageClassName'))),
  ];
}

import { ANNOTATION } from '../kube/names.ts';
import {
  describeKey,
  groupKind,
  groupOf,
  type KubeObject,
  keyKind,
  keyOf,
  keyRef,
  type ObjectKey,
} from '../kube/object.ts';
import { configReferences, prerequisitesOf, referenceKey } from '../kube/references.ts';
import { definedKind } from '../kube/scope.ts';
import { listAt, stringAt } from '../lib/json.ts';
import { PVC } from '../plan/phases.ts';
import { PREFIX } from '../sandbox/nodes/controller.ts';
import { isBuiltInGroup } from '../stack/schema/health.ts';

/** Something that a revision needs and does not define, so that the real cluster must have it from elsewhere. */
export interface StandIn {
  /** To be tried in turn. */
  readonly candidates: readonly KubeObject[];
  readonly subject: string;
  readonly neededBy: string;
  /** The earlier revision did without it. */
  readonly new: boolean;
}

export interface Lacks {
  readonly standIns: readonly StandIn[];
  readonly warnings: readonly string[];
}

const VALUE = 'stand-in';
const SHAPES: Readonly<Record<string, object>> = {
  [PVC]: { spec: { accessModes: ['ReadWriteMany'], resources: { requests: { storage: '1Gi' } } } },
  'scheduling.k8s.io/PriorityClass': { value: 0 },
  'node.k8s.io/RuntimeClass': { handler: VALUE },
  'storage.k8s.io/StorageClass': {
    provisioner: `${PREFIX}volumes`,
    volumeBindingMode: 'WaitForFirstConsumer',
    allowVolumeExpansion: true,
  },
};

/**
 * What has to be there before the first of two revisions, each given as its objects. It is all made up front: a Secret
 * that gained a key in between would restart its users.
 */
export function lacksOf(
  earlier: readonly KubeObject[] | undefined,
  later: readonly KubeObject[],
  given: readonly KubeObject[],
): Lacks {
  const [before, after] = [definitions(earlier ?? []), definitions(later)];
  const [neededBefore, neededAfter] = [needs(earlier ?? [], before), needs(later, after)];
  const present = definitions(given);
  const keys = configKeys([...(earlier ?? []), ...later]);
  const standIns: StandIn[] = [];
  const warnings: string[] = [];
  for (const [need, user] of new Map([...needs(given, present), ...neededAfter, ...neededBefore])) {
    if (present.has(need)) continue;
    const isKind = need === groupKind(user);
    const subject = isKind ? `the CRD of ${user.kind} (${groupOf(user.apiVersion)})` : describeKey(need);
    const neededBy = describeKey(keyOf(user));
    if (before.has(need) && neededAfter.has(need))
      warnings.push(`${subject} leaves git, but ${neededBy} still needs it.`);
    if (before.has(need)) continue;
    const generic = isKind
      ? definitionFor(user, [...(earlier ?? []), ...later])
      : objectFor(need, keys.get(need) ?? []);
    // What the later revision takes over must not differ from it in a field that cannot change.
    const adopted = after.get(need);
    const candidates = adopted ? [unowned(adopted), generic] : [generic];
    standIns.push({
      candidates,
      subject,
      neededBy,
      new: earlier !== undefined && neededAfter.has(need) && !neededBefore.has(need),
    });
  }
  return { standIns, warnings };
}

/** By key, and a CRD also by the `group/Kind` that it defines. */
function definitions(objects: readonly KubeObject[]): Map<string, KubeObject> {
  return new Map(
    objects.flatMap((object) =>
      [keyOf(object), definedKind(object)?.kind].flatMap((name) => (name ? [[name, object] as const] : [])),
    ),
  );
}

/** An object's key, or a custom `group/Kind` → one object that needs it. */
function needs(objects: readonly KubeObject[], defined: ReadonlyMap<string, KubeObject>): Map<string, KubeObject> {
  const found = new Map<string, KubeObject>();
  for (const object of objects) {
    const references = configReferences(object);
    const isOptional = (key: ObjectKey): boolean => {
      const named = references.filter((reference) => referenceKey(object, reference) === key);
      return named.length > 0 && named.every(({ holder }) => holder?.optional === true);
    };
    const kind = isBuiltInGroup(groupOf(object.apiVersion)) ? [] : [groupKind(object)];
    for (const need of [...kind, ...prerequisitesOf(object).filter((key) => !isOptional(key) && !isAutomatic(key))])
      if (!defined.has(need) && !found.has(need)) found.set(need, object);
  }
  return found;
}

/** Kubernetes makes these in every namespace. */
function isAutomatic(key: ObjectKey): boolean {
  return /^\/(ServiceAccount\/.*\/default|ConfigMap\/.*\/kube-root-ca\.crt)$/.test(key);
}

/** ConfigMap or Secret → the keys that pods ask it for. */
function configKeys(objects: readonly KubeObject[]): Map<ObjectKey, string[]> {
  const keys = new Map<ObjectKey, string[]>();
  for (const object of objects) {
    for (const reference of configReferences(object)) {
      const { holder } = reference;
      const asked = [holder, ...listAt(holder, 'items')].flatMap((item) => stringAt(item, 'key') ?? []);
      const key = referenceKey(object, reference);
      keys.set(key, [...(keys.get(key) ?? []), ...asked]);
    }
  }
  return keys;
}

function objectFor(key: ObjectKey, dataKeys: readonly string[]): KubeObject {
  const [group] = key.split('/');
  const { apiVersion, kind, namespace, name } = keyRef(key, group ? `${group}/v1` : 'v1');
  const value = kind === 'Secret' ? btoa(VALUE) : VALUE;
  const data = dataKeys.length > 0 && { data: Object.fromEntries(dataKeys.map((each) => [each, value])) };
  return { apiVersion, kind, metadata: { name, namespace }, ...SHAPES[keyKind(key)], ...data };
}

/** It takes any fields, in every version that is used. */
function definitionFor(resource: KubeObject, objects: readonly KubeObject[]): KubeObject {
  const group = groupOf(resource.apiVersion);
  const plural = `${resource.kind.toLowerCase()}s`;
  const used = objects.filter((object) => groupKind(object) === groupKind(resource));
  const versions = [...new Set([resource, ...used].map(({ apiVersion }) => apiVersion.slice(group.length + 1)))];
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    // A group that ends in k8s.io is refused without this.
    metadata: { name: `${plural}.${group}`, annotations: { 'api-approved.kubernetes.io': `unapproved, a ${VALUE}` } },
    spec: {
      group,
      scope: resource.metadata.namespace ? 'Namespaced' : 'Cluster',
      names: { kind: resource.kind, plural },
      versions: versions.map((name, index) => ({ name, served: true, storage: index === 0, schema })),
    },
  };
}

/** Without trueup's marks, as somebody else would have made it. */
function unowned({ metadata, ...rest }: KubeObject): KubeObject {
  const { [ANNOTATION.applied]: _applied, ...annotations } = metadata.annotations ?? {};
  return { ...rest, metadata: { name: metadata.name, namespace: metadata.namespace, annotations } } as KubeObject;
}

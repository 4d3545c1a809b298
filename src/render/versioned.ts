import { ANNOTATION } from '../kube/names.ts';
import { groupKind, type KubeObject } from '../kube/object.ts';
import { type ConfigReference, configReferences } from '../kube/references.ts';
import type { Hasher } from '../lib/hash.ts';
import { isRecord, listAt } from '../lib/json.ts';
import type { PlacedObject } from './component/build.ts';
import { asVersion, isToken } from './versions.ts';

/** Where objects other than pods name a Secret: the path of a list, and the field of its items. */
const SECRET_LISTS: Readonly<Record<string, readonly (readonly [readonly string[], string])[]>> = {
  'networking.k8s.io/Ingress': [[['spec', 'tls'], 'secretName']],
  '/ServiceAccount': [
    [['imagePullSecrets'], 'name'],
    [['secrets'], 'name'],
  ],
};

function asksForVersions(object: KubeObject): boolean {
  return object.metadata.annotations?.[ANNOTATION.versioned] === 'true';
}

/** Why an object cannot have the versions that it asks for. */
export function versioningFault(object: KubeObject): string | undefined {
  if (!asksForVersions(object)) return undefined;
  if (!['/ConfigMap', '/Secret'].includes(groupKind(object)))
    return `${ANNOTATION.versioned} applies only to a ConfigMap or a Secret. Remove it.`;
  return isToken(object)
    ? `a controller fills in a token, so it cannot be ${ANNOTATION.versioned}. Remove that.`
    : undefined;
}

/** Content that differs from render to render would get a new name each time, so it keeps its own. */
export function isVersioned({ object, version, volatile }: PlacedObject): boolean {
  return asksForVersions(object) && !versioningFault(object) && !version && !volatile?.length;
}

export function versionOf(config: KubeObject, hash: Hasher): KubeObject {
  // A service of the same name may have files with the same content, and the two must stay apart.
  return asVersion(config, config.metadata.name, (content) => hash([ANNOTATION.versioned, content]));
}

/** Every place in an object that follows a versioned ConfigMap or Secret. */
export function followingReferences(object: KubeObject): ConfigReference[] {
  const others = (SECRET_LISTS[groupKind(object)] ?? []).flatMap(([path, field]) =>
    listAt(object, ...path)
      .filter(isRecord)
      .flatMap((holder): ConfigReference[] => {
        const name = holder[field];
        if (typeof name !== 'string') return [];
        return [{ kind: 'Secret', name, via: 'pull', rename: (newName) => void (holder[field] = newName) }];
      }),
  );
  return [...configReferences(object), ...others];
}

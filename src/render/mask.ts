import { isBuiltInKind } from '../kube/kinds.ts';
import { groupKind, groupOf, type KubeObject } from '../kube/object.ts';
import { recordAt } from '../lib/json.ts';

const MASK = '***';

/** A custom group has a dot in its name. In any other, a kind that Kubernetes lacks may be a misspelt Secret. */
function mayBeSecret(object: KubeObject): boolean {
  return groupKind(object) === '/Secret' || !(groupOf(object.apiVersion).includes('.') || isBuiltInKind(object));
}

/** A Secret with its keys and without its values. Any other object is returned as it is. */
export function maskSecrets(object: KubeObject): KubeObject {
  if (!mayBeSecret(object)) return object;
  const masked = { ...object };
  for (const field of ['data', 'stringData']) {
    const values = recordAt(object, field);
    if (values) masked[field] = Object.fromEntries(Object.keys(values).map((key) => [key, MASK]));
  }
  return masked;
}

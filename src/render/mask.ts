import { groupKind, type KubeObject } from '../kube/object.ts';
import { recordAt } from '../lib/json.ts';

const MASK = '***';

/** A Secret with its keys and without its values. Any other object is returned as it is. */
export function maskSecrets(object: KubeObject): KubeObject {
  if (groupKind(object) !== '/Secret') return object;
  const masked = { ...object };
  for (const field of ['data', 'stringData']) {
    const values = recordAt(object, field);
    if (values) masked[field] = Object.fromEntries(Object.keys(values).map((key) => [key, MASK]));
  }
  return masked;
}

import { at, canonical, isRecord } from '../../lib/json.ts';

const LIST_KEYS: ReadonlyMap<string, readonly string[]> = new Map([
  ['containers', ['name']],
  ['initContainers', ['name']],
  ['volumes', ['name']],
  ['imagePullSecrets', ['name']],
  ['env', ['name']],
  ['volumeMounts', ['mountPath']],
  ['envFrom', ['configMapRef', 'secretRef', 'prefix']],
  ['volumeClaimTemplates', ['metadata']],
]);
// Their items have one source each, and a merge would give them two.
const REPLACED_ITEMS: ReadonlySet<string> = new Set(['env', 'volumes', 'volumeMounts']);

function overlayList(base: unknown[], over: unknown[], field: string, keys: readonly string[]): unknown[] {
  const identity = (item: unknown): string =>
    canonical(keys.map((key) => (key === 'metadata' ? at(item, key, 'name') : at(item, key))));
  const merged = new Map(base.map((item) => [identity(item), item]));
  for (const item of over) {
    const under = REPLACED_ITEMS.has(field) ? undefined : merged.get(identity(item));
    merged.set(identity(item), overlay(under, item));
  }
  return [...merged.values()];
}

/**
 * Merges a part of a workload over another. Maps merge, and null removes a key. Containers, volumes, mounts, variables
 * and pull secrets merge by name; other lists replace.
 */
export function overlay(base: unknown, over: unknown, field = ''): unknown {
  if (over === undefined) return base;
  const keys = LIST_KEYS.get(field);
  if (keys && Array.isArray(base) && Array.isArray(over)) return overlayList(base, over, field, keys);
  if (!isRecord(over)) return over;
  const merged = new Map(isRecord(base) ? Object.entries(base) : []);
  for (const [key, value] of Object.entries(over)) {
    if (value === null) merged.delete(key);
    else if (value !== undefined) merged.set(key, overlay(merged.get(key), value, key));
  }
  return Object.fromEntries(merged);
}

import type { KubeObject } from '../../kube/object.ts';
import { at, isRecord } from '../../lib/json.ts';

export type Pointer = readonly string[];

/** The deepest places at which two values differ. Where their keys or lengths do, that is the map or list itself. */
export function differences(a: unknown, b: unknown, path: Pointer = []): Pointer[] {
  if (a === b) return [];
  if (!(Array.isArray(a) && Array.isArray(b)) && !(isRecord(a) && isRecord(b))) return [path];
  const keys = Object.keys(a);
  if (keys.length !== Object.keys(b).length || keys.some((key) => !Object.hasOwn(b, key))) return [path];
  return keys.flatMap((key) => differences(at(a, key), at(b, key), [...path, key]));
}

/** A copy with one value at all of these places. */
export function overwritten(object: KubeObject, pointers: readonly Pointer[], value: unknown): KubeObject {
  const copy = structuredClone(object);
  for (const pointer of pointers) {
    const parent = at(copy, ...pointer.slice(0, -1));
    if (typeof parent === 'object' && parent !== null) Reflect.set(parent, pointer.at(-1) ?? '', value);
  }
  return copy;
}

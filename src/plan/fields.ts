import { ANNOTATION } from '../kube/names.ts';
import type { KubeObject } from '../kube/object.ts';
import { at, isRecord } from '../lib/json.ts';

/** A set of fields as the API server writes it in managedFields: a tree of `f:name`, `k:{key}` and `.` entries. */
export type FieldSet = Record<string, unknown>;
export type FieldPath = readonly string[];

export function isEmpty(set: FieldSet): boolean {
  return Object.keys(set).length === 0;
}

export function union(a: FieldSet, b: FieldSet): FieldSet {
  const result = { ...a };
  for (const [name, theirs] of Object.entries(b)) {
    const ours = result[name];
    result[name] = isRecord(ours) && isRecord(theirs) ? union(ours, theirs) : theirs;
  }
  return result;
}

/** The fields below the paths that `chosen` picks, and the rest. */
export function split(set: FieldSet, chosen: (path: FieldPath) => boolean, path: FieldPath = []): [FieldSet, FieldSet] {
  const picked: FieldSet = {};
  const rest: FieldSet = {};
  for (const [name, below] of Object.entries(set)) {
    const here = [...path, name];
    if (chosen(here)) picked[name] = below;
    else if (!isRecord(below) || isEmpty(below)) rest[name] = below;
    else {
      const [inner, others] = split(below, chosen, here);
      if (!isEmpty(inner)) picked[name] = inner;
      if (!isEmpty(others)) rest[name] = others;
    }
  }
  return [picked, rest];
}

/** The JSON pointers of `trueup.dev/ignore`, separated by commas or white space, each as its parts. */
export function ignoredPointers(object: KubeObject): string[][] {
  const pointers = object.metadata.annotations?.[ANNOTATION.ignore]?.match(/\/[^\s,"'\]]*/g) ?? [];
  return pointers.map((pointer) =>
    pointer
      .split('/')
      .slice(1)
      .map((part) => part.replaceAll('~1', '/').replaceAll('~0', '~')),
  );
}

/** Whether a path of a field set names the same place in the object as a JSON pointer does. */
export function isPointer(object: KubeObject, path: FieldPath, pointer: readonly string[]): boolean {
  if (path.length !== pointer.length) return false;
  return path.every((name, depth) =>
    name.startsWith('k:') ? hasKey(at(object, ...pointer.slice(0, depth + 1)), name) : name === `f:${pointer[depth]}`,
  );
}

/** Deletes from a value the fields of `unwanted` that are not in `wanted` too. */
export function removeFields(value: unknown, unwanted: FieldSet, wanted: unknown): void {
  for (const [name, below] of Object.entries(unwanted)) {
    if (!isRecord(below)) continue;
    const index = Array.isArray(value) && name.startsWith('k:') ? value.findIndex((item) => hasKey(item, name)) : -1;
    const child = index >= 0 ? at(value, index) : name.startsWith('f:') ? at(value, name.slice(2)) : undefined;
    if (child === undefined) continue;
    const stays = at(wanted, name);
    if (stays !== undefined || !(isEmpty(below) || '.' in below)) removeFields(child, below, stays);
    else if (Array.isArray(value)) value.splice(index, 1);
    else if (isRecord(value)) delete value[name.slice(2)];
  }
}

function hasKey(item: unknown, entry: string): boolean {
  const key = JSON.parse(entry.slice(2)) as Record<string, unknown>;
  return Object.entries(key).every(([name, value]) => at(item, name) === value);
}

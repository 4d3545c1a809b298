import { ANNOTATION } from '../kube/names.ts';
import { groupKind, type KubeObject } from '../kube/object.ts';
import { at, canonical, isRecord, stringAt } from '../lib/json.ts';

export interface FieldChange {
  /** As in `spec.template.spec.containers[web].image`. */
  readonly path: string;
  readonly before?: unknown;
  readonly after?: unknown;
}

export const HIDDEN = '(secret)';
/** The fields that may name an item of a list. Mounts share their volume's name, and a volume's items have none. */
const IDENTITIES = ['name', 'mountPath', 'path'] as const;
const BOOKKEEPING: ReadonlySet<string> = new Set([
  'apiVersion',
  'status',
  'metadata.managedFields',
  'metadata.resourceVersion',
  'metadata.generation',
  `metadata.annotations.${ANNOTATION.applied}`,
  // It repeats the whole object, a Secret's values too.
  'metadata.annotations.kubectl.kubernetes.io/last-applied-configuration',
]);

/** The fields that differ between two versions of an object. A Secret's values are hidden. */
export function diffObjects(before: KubeObject, after: KubeObject): FieldChange[] {
  const changes = diff(before, after, '');
  if (groupKind(after) !== '/Secret') return changes;
  return changes.map((change) => (change.path.startsWith('data') ? hideValues(change) : change));
}

export function hideValues({ path, before, after }: FieldChange): FieldChange {
  const hide = (value: unknown): unknown => (value === undefined ? undefined : HIDDEN);
  return { path, before: hide(before), after: hide(after) };
}

function diff(before: unknown, after: unknown, path: string): FieldChange[] {
  if (BOOKKEEPING.has(path) || canonical(before ?? null) === canonical(after ?? null)) return [];
  const inList = path.endsWith(']') && (before === undefined || after === undefined);
  const emptied = canonical(before ?? {}) === canonical(after ?? {});
  if (isRecord(before ?? {}) && isRecord(after ?? {}) && !inList && !emptied) {
    const names = new Set([...Object.keys(before ?? {}), ...Object.keys(after ?? {})]);
    return [...names].flatMap((name) => diff(at(before, name), at(after, name), path ? `${path}.${name}` : name));
  }
  if (!isObjectList(before) || !isObjectList(after)) return [{ path, before, after }];
  const field = IDENTITIES.find((each) => tellsApart(each, before) && tellsApart(each, after));
  const [old, fresh] = [byIdentity(before, field), byIdentity(after, field)];
  const items = [...new Set([...old.keys(), ...fresh.keys()])].flatMap((name) =>
    diff(old.get(name), fresh.get(name), `${path}[${name}]`),
  );
  return items.length > 0 ? items : [{ path: `${path} (order)`, before: [...old.keys()], after: [...fresh.keys()] }];
}

function isObjectList(value: unknown): value is Record<string, unknown>[] {
  return Array.isArray(value) && value.every(isRecord);
}

function tellsApart(field: string, items: readonly unknown[]): boolean {
  return new Set(items.map((item) => stringAt(item, field)).filter(Boolean)).size === items.length;
}

/** With no field, by position. */
function byIdentity(items: readonly unknown[], field: string | undefined): Map<string, unknown> {
  return new Map(items.map((item, index) => [(field && stringAt(item, field)) ?? String(index), item]));
}

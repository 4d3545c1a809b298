import type { KubeObject } from '../kube/object.ts';
import { at, canonical, isRecord } from '../lib/json.ts';
import type { FieldSet } from './fields.ts';
import { entryLike, isEmpty, isItem } from './fields.ts';
/**
 * The whole object as an apply of `body` would leave it, given the fields that trueup owns. It is for what server-side
 * apply refuses and an update takes, and for asking the API server about a takeover before it has begun.
 */
export function afterApply(live: KubeObject, body: KubeObject, owned: FieldSet): KubeObject {
  return structuredClone(merge(live, body, isEmpty(owned) ? undefined : owned)) as KubeObject;
}

function merge(live: unknown, body: unknown, owned: unknown): unknown {
  // An owned field with nothing below it is replaced whole.
  if (isRecord(owned) && isEmpty(owned)) return body;
  if (Array.isArray(live) && Array.isArray(body)) return mergeList(live, body, Object.keys(owned ?? {}), owned);
  if (!isRecord(live) || !isRecord(body)) return body;
  const entries = [...new Set([...Object.keys(live), ...Object.keys(body)])].flatMap((name): [string, unknown][] => {
    const [stated, ours] = [at(body, name), at(owned, `f:${name}`)];
    if (stated === null) return [];
    if (stated !== undefined) return [[name, merge(at(live, name), stated, ours)]];
    if (ours === undefined) return [[name, live[name]]];
    // Others write to these too.
    return ['metadata', 'labels', 'annotations'].includes(name) ? [[name, merge(live[name], {}, ours)]] : [];
  });
  return Object.fromEntries(entries);
}

/** Git's items come first, and then those that others added. */
function mergeList(live: readonly unknown[], body: readonly unknown[], entries: string[], owned: unknown): unknown[] {
  const keyed = entries.filter((entry) => entry !== '.');
  if (keyed.length === 0) return [...body];
  const stated = body.map((item) => {
    const entry = keyed.find((each) => isItem(item, each)) ?? '';
    const [same, repeats] = [live, body].map((list) => list.filter((each) => isItem(each, entry)));
    return same?.length === 1 && repeats?.length === 1 ? merge(same[0], item, at(owned, entry)) : item;
  });
  const isStated = (item: unknown): boolean => body.some((each) => isItem(each, entryLike(keyed[0] ?? '', item)));
  return [...stated, ...live.filter((item) => !keyed.some((entry) => isItem(item, entry)) && !isStated(item))];
}

/**
 * Takes out of a merged object what the API server complains of and git does not state: a default that nobody owns, or
 * what another tool put in place of git's choice. Returns whether there was any.
 */
export function dropLeftovers(merged: KubeObject, body: KubeObject, faults: readonly (readonly string[])[]): boolean {
  const before = canonical(merged);
  // From the last, so that taking out a list's item does not move the next fault.
  for (const fault of faults.toReversed()) {
    const unstated = fault.findIndex((_, depth) => at(body, ...fault.slice(0, depth + 1)) === undefined);
    // Of two fields that exclude each other, the server may name git's.
    const around = isRecord(at(body, ...fault)) && fault.length < 3 ? fault : fault.slice(0, -1);
    const place = unstated >= 0 ? fault.slice(0, unstated + 1) : around;
    const [holder, name = ''] = [at(merged, ...place.slice(0, -1)), place.at(-1)];
    // The whole of `spec` or `metadata` has too much that is rightly others'.
    if (place.length < 2 || place[0] === 'metadata' || typeof holder !== 'object' || holder === null) continue;
    if (unstated < 0) Reflect.set(holder, name, structuredClone(at(body, ...place)));
    else if (Array.isArray(holder)) holder.splice(Number(name), 1);
    else Reflect.deleteProperty(holder, name);
  }
  return canonical(merged) !== before;
}

import type { KubeObject } from '../kube/object.ts';
import { at, canonical, isRecord } from '../lib/json.ts';
import type { FieldSet } from './fields.ts';
import { entryLike, isEmpty, isItem, leaves, setOf } from './fields.ts';
import { othersFields } from './ownership.ts';
/**
 * The whole object as an apply of `body` would leave it, given the fields that trueup owns. It is for what server-side
 * apply refuses and an update takes, and for asking the API server about a takeover before it has begun.
 */
export function afterApply(live: KubeObject, body: KubeObject, owned: FieldSet): KubeObject {
  const others = othersFields(live).flatMap(({ fieldsV1 = {} }) => leaves(fieldsV1));
  const theirs = setOf(others.filter((path) => path.at(-1) !== '.' && at(owned, ...path) === undefined));
  return structuredClone(merge(live, body, { ours: isEmpty(owned) ? undefined : owned, theirs })) as KubeObject;
}

/** The field sets of trueup and of all others, at one place in an object. */
interface Owners {
  readonly ours: unknown;
  readonly theirs: unknown;
}

function below({ ours, theirs }: Owners, entry: string): Owners {
  return { ours: at(ours, entry), theirs: at(theirs, entry) };
}

function merge(live: unknown, body: unknown, owners: Owners): unknown {
  // An owned field with nothing below it is replaced whole.
  if (isRecord(owners.ours) && isEmpty(owners.ours) && !owners.theirs) return body;
  if (Array.isArray(live) && Array.isArray(body)) return mergeList(live, body, owners);
  if (!isRecord(live) || !isRecord(body)) return body;
  const entries = [...new Set([...Object.keys(live), ...Object.keys(body)])].flatMap((name): [string, unknown][] => {
    const [actual, stated, inner] = [at(live, name), at(body, name), below(owners, `f:${name}`)];
    if (stated === null) return [];
    if (stated !== undefined) return [[name, merge(actual, stated, inner)]];
    if (inner.ours === undefined) return [[name, actual]];
    // trueup's own patches write annotations too, outside its apply.
    const isShared = inner.theirs !== undefined || name === 'metadata' || name === 'annotations';
    return isShared ? [[name, merge(actual, Array.isArray(actual) ? [] : {}, inner)]] : [];
  });
  return Object.fromEntries(entries);
}

/** Git's items come first, and then those that others added. */
function mergeList(live: readonly unknown[], body: readonly unknown[], owners: Owners): unknown[] {
  const keyed = Object.keys(owners.ours ?? {}).filter((entry) => entry !== '.');
  const sample = keyed[0] ?? Object.keys(owners.theirs ?? {})[0];
  if (sample === undefined) return [...body];
  const stated = body.map((item) => {
    const entry = keyed.find((each) => isItem(item, each)) ?? '';
    const [same, repeats] = [live, body].map((list) => list.filter((each) => isItem(each, entry)));
    return same?.length === 1 && repeats?.length === 1 ? merge(same[0], item, below(owners, entry)) : item;
  });
  const isStated = (item: unknown): boolean => body.some((each) => isItem(each, entryLike(sample, item)));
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

import { groupKind, type KubeObject } from '../kube/object.ts';
import { bytesOf } from '../kube/quantity.ts';
import { at, listAt, stringAt } from '../lib/json.ts';

// A StatefulSet's claim templates cannot change. So a bigger size goes to its PVCs, and the template stays as it is.

export const SIZE = ['spec', 'resources', 'requests', 'storage'] as const;

export interface Growth {
  readonly template: string;
  readonly size: unknown;
  /** Where the size stands in the StatefulSet. */
  readonly pointer: readonly string[];
}

/** Claim template → its bytes. */
export function pvcSizes(object: KubeObject): Record<string, number> | undefined {
  if (groupKind(object) !== 'apps/StatefulSet') return undefined;
  const templates = listAt(object, 'spec', 'volumeClaimTemplates');
  return Object.fromEntries(
    templates.map((each) => [stringAt(each, 'metadata', 'name') ?? '', bytesOf(at(each, ...SIZE))]),
  );
}

export function growthOf(desired: KubeObject, live: Readonly<Record<string, number>> | undefined): Growth[] {
  return listAt(desired, 'spec', 'volumeClaimTemplates').flatMap((each, index) => {
    const template = stringAt(each, 'metadata', 'name') ?? '';
    const size = at(each, ...SIZE);
    const pointer = ['spec', 'volumeClaimTemplates', String(index), ...SIZE];
    return bytesOf(size) > (live?.[template] ?? Number.NaN) ? [{ template, size, pointer }] : [];
  });
}

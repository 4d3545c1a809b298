import { unless } from '../cluster/errors.ts';
import { groupOf, keyGroup, keyRef, type ObjectKey } from '../kube/object.ts';
import { isBuiltInGroup } from '../stack/schema/health.ts';
import type { Clients } from './context.ts';

const DATA_KINDS = [
  { apiVersion: 'v1', kind: 'PersistentVolumeClaim' },
  { apiVersion: 'apps/v1', kind: 'StatefulSet' },
];

/** The UIDs of the objects whose deletion would take a PVC or a StatefulSet along, wherever one of `keys` could. */
export async function dataOwners(clients: Clients, keys: readonly ObjectKey[]): Promise<Set<string>> {
  const custom = keys.filter((key) => !isBuiltInGroup(keyGroup(key)));
  const owners = await unless([403], listOwners(clients, keys, custom.length > 0));
  // With no right to look, any custom resource may be an operator's database.
  return owners ?? new Set(custom.flatMap((key) => clients.cache.get(key)?.uid ?? []));
}

/** With `indirect`, custom owners are followed upwards: an operator may put a resource of its own in between. */
async function listOwners({ cluster }: Clients, keys: readonly ObjectKey[], indirect: boolean): Promise<Set<string>> {
  const all = new Set(keys.map((key) => keyRef(key, '').namespace));
  const lists = await Promise.all(
    (all.has(undefined) ? [undefined] : [...all]).flatMap((namespace) =>
      DATA_KINDS.map((kind) =>
        cluster.list({ ...kind, namespace }, { metadataOnly: true }, (each) => !!each.metadata.ownerReferences),
      ),
    ),
  );
  const owners = new Set<string>();
  const owned = lists.flat();
  for (const { metadata } of owned) {
    for (const owner of metadata.ownerReferences ?? []) {
      if (owners.has(owner.uid)) continue;
      owners.add(owner.uid);
      const isCustom = indirect && !isBuiltInGroup(groupOf(owner.apiVersion));
      const above = isCustom ? await cluster.get({ ...owner, namespace: metadata.namespace }) : undefined;
      if (above) owned.push(above);
    }
  }
  return owners;
}

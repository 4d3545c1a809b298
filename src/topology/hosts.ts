import { roleLabelPrefix } from '../kube/names.ts';
import type { NodeInfo } from '../kube/node.ts';
import { plainHash } from '../lib/hash.ts';
import { type NodeEntry, rolesOf, type Topology } from './model.ts';

/** Sorted. Answers are kept for as long as `nodes` lives, so pass the same array again and never change it. */
export function hostsOf(topology: Topology, unit: string, nodes: readonly NodeInfo[]): string[] {
  const known = topology.knownHosts.get(nodes) ?? new Map<string, readonly string[]>();
  topology.knownHosts.set(nodes, known);
  const hostsFor = (roles: readonly string[]): readonly string[] => {
    const key = JSON.stringify(roles);
    const hosts = known.get(key) ?? [...new Set(find(roles))].sort();
    known.set(key, hosts);
    return hosts;
  };
  const find = (roles: readonly string[]): readonly string[] => {
    const [only] = roles;
    if (only === undefined) return nodes.map((node) => node.name);
    if (roles.length > 1) return roles.flatMap((role) => hostsFor([role]));
    const entries = topology.roleEntries.get(only) ?? [];
    return nodes.filter((node) => entries.some((entry) => selects(entry, node))).map((node) => node.name);
  };
  return [...hostsFor(rolesOf(topology, unit))];
}

/** Every node → the sorted keys of the role labels that it must carry. Entries by label need none. */
export function nodeLabels(topology: Topology, stack: string, nodes: readonly NodeInfo[]): Map<string, string[]> {
  const named = topology.entries
    .filter((entry) => entry.by === 'name')
    .map((entry) => ({ entry, keys: entry.roles.map((role) => roleLabel(stack, role)) }));
  return new Map(
    nodes.map((node) => {
      const labels = named.flatMap(({ entry, keys }) => (selects(entry, node) ? keys : []));
      return [node.name, [...new Set(labels)].sort()];
    }),
  );
}

/** The key of a role's node label. A role that is no valid label name gets a hash, so that two never share a key. */
export function roleLabel(stack: string, role: string): string {
  if (/^[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/.test(role)) return roleLabelPrefix(stack) + role;
  const words = role.match(/[A-Za-z\d]+/g) ?? ['role'];
  return `${roleLabelPrefix(stack)}${words.join('-').slice(0, 52)}-${plainHash(role).slice(0, 10)}`;
}

export function selects(entry: NodeEntry, node: NodeInfo): boolean {
  if (entry.by === 'name') return entry.matches(node.name);
  return Object.entries(entry.labels).every(([key, value]) => node.labels[key] === value);
}

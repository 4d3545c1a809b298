import type { NodeInfo } from '../kube/node.ts';
import { at, canonical, listAt, recordAt, stringAt } from '../lib/json.ts';
import { roleLabel } from './hosts.ts';
import { rolesOf, type Topology } from './model.ts';

export type NodeSelectorTerm = {
  matchExpressions: { key: string; operator: 'In'; values: string[] }[];
};

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

/**
 * Where a service or job may run; undefined for anywhere. A role's label is there even if no entry by name has the
 * role yet, and terms are sorted, so that naming a node or reordering the file changes no pod template.
 */
export function affinityTerms(topology: Topology, stack: string, unit: string): NodeSelectorTerm[] | undefined {
  const selectors = rolesOf(topology, unit).flatMap((role) => {
    const written = (topology.roleEntries.get(role) ?? []).flatMap((entry) =>
      entry.by === 'labels' ? [entry.labels] : [],
    );
    return [{ [roleLabel(stack, role)]: 'true' }, ...written.sort((a, b) => (canonical(a) < canonical(b) ? -1 : 1))];
  });
  if (selectors.length === 0) return undefined;
  return [...new Map(selectors.map((labels) => [canonical(labels), labels])).values()].map(termOf);
}

function termOf(labels: Readonly<Record<string, string>>): NodeSelectorTerm {
  const sorted = Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1));
  return { matchExpressions: sorted.map(([key, value]) => ({ key, operator: 'In', values: [value] })) };
}

/** Changes a pod spec in place, so that it needs one of `terms` as well as the node affinity that it has. */
export function placePod(podSpec: Record<string, unknown>, terms: readonly NodeSelectorTerm[] | undefined): void {
  if (!terms) return;
  const affinity = recordAt(podSpec, 'affinity');
  const own = listAt(affinity, 'nodeAffinity', REQUIRED, 'nodeSelectorTerms');
  // Terms are alternatives, so "both" is every pair of them.
  const combined = own.length === 0 ? terms : own.flatMap((term) => narrow(term, terms));
  const nodeSelectorTerms = combined.map((term) => structuredClone(term));
  podSpec.affinity = {
    ...affinity,
    nodeAffinity: { ...recordAt(affinity, 'nodeAffinity'), [REQUIRED]: { nodeSelectorTerms } },
  };
}

function narrow(own: unknown, terms: readonly NodeSelectorTerm[]): unknown[] {
  if (isEmpty(own)) return [own];
  return terms.map((term) => ({
    ...recordAt(own),
    matchExpressions: [...listAt(own, 'matchExpressions'), ...term.matchExpressions],
  }));
}

/** Whether a pod's required node affinity holds on a node, as the scheduler judges it. */
export function fitsNode(podSpec: unknown, node: NodeInfo): boolean {
  const required = recordAt(podSpec, 'affinity', 'nodeAffinity', REQUIRED);
  if (!required) return true;
  return listAt(required, 'nodeSelectorTerms').some(
    (term) =>
      !isEmpty(term) &&
      listAt(term, 'matchExpressions').every((rule) => holds(rule, node.labels)) &&
      listAt(term, 'matchFields').every((rule) => holds(rule, { 'metadata.name': node.name })),
  );
}

/** An empty term matches no node. */
function isEmpty(term: unknown): boolean {
  return listAt(term, 'matchExpressions').length + listAt(term, 'matchFields').length === 0;
}

function holds(rule: unknown, facts: Readonly<Record<string, string>>): boolean {
  const actual = stringAt(facts, stringAt(rule, 'key') ?? '');
  const values = listAt(rule, 'values');
  switch (at(rule, 'operator')) {
    case 'In':
      return values.includes(actual);
    case 'NotIn':
      return !values.includes(actual);
    case 'Exists':
      return actual !== undefined;
    case 'DoesNotExist':
      return actual === undefined;
    case 'Gt':
      return integerOf(actual) > integerOf(values[0]);
    case 'Lt':
      return integerOf(actual) < integerOf(values[0]);
    default:
      return false;
  }
}

function integerOf(text: unknown): number {
  return typeof text === 'string' && /^[-+]?\d+$/.test(text) ? Number(text) : NaN;
}

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatProblem } from '../../../src/stack/problem.ts';
import { parseYaml } from '../../../src/stack/yaml.ts';
import {
  affinityTerms,
  checkCapacity,
  checkTopology,
  fitsNode,
  hostsOf,
  isDeployed,
  nodeLabels,
  placePod,
  readTopology,
  roleLabel,
} from '../../../src/topology/topology.ts';

const UNITS = new Map(
  Object.entries({
    db: 'StatefulSet',
    web: 'Deployment',
    agent: 'DaemonSet',
    train: 'Job',
    idle: 'Deployment',
    free: 'Deployment',
  }).map(([name, kind]) => [name, { kind }]),
);

function read(text) {
  const [{ value, placeOf }] = parseYaml(text, 'f', 'config');
  const { topology, problems } = readTopology(value, placeOf);
  const checked = checkTopology(topology, UNITS);
  return {
    topology,
    problems: [...problems, ...checked.problems].map(formatProblem),
    warnings: checked.warnings.map(formatProblem),
  };
}

const { topology, problems, warnings } = read(`nodes:
  db.a: {roles: [data]}
  node[2-3]|edge: {roles: [compute]}
  gpu: {labels: {gpu: true, zone: a}, roles: [ml]}
roles:
  data: [db, web]
  compute: [web, agent]
  ml: [train]
  spare: [idle, web]
replicas: {db: 2}`);
const NODES = [
  ...['node3', 'node2', 'node22', 'db.a', 'db-a', 'gpu', 'edges'].map((name) => ({ name, labels: {} })),
  { name: 'big', labels: { gpu: 'true', zone: 'a' } },
];
const rule = (key, operator, ...values) => ({ key, operator, values });
const requiring = (...nodeSelectorTerms) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
});

test('a role with no entry is a warning, and its only services are not deployed', () => {
  expect(problems).toEqual([]);
  expect(warnings).toEqual([
    'f:9:3  roles.spare: no entry of "nodes" has this role, so idle is not deployed. Give it to a node.',
  ]);
  expect([...UNITS.keys()].filter((unit) => !isDeployed(topology, unit))).toEqual(['idle']);
});

test.each([
  ['db', ['db.a']],
  ['web', ['db.a', 'node2', 'node3']],
  ['train', ['big']],
  ['idle', []],
  ['free', NODES.map((node) => node.name).sort()],
])('the hosts of %s are the nodes that its pods fit', (unit, hosts) => {
  expect(hostsOf(topology, unit, NODES)).toEqual(hosts);
  const spec = {};
  placePod(spec, affinityTerms(topology, 'shop', unit));
  const labels = nodeLabels(topology, 'shop', NODES);
  const labelled = NODES.map((node) => ({
    ...node,
    labels: { ...node.labels, ...Object.fromEntries(labels.get(node.name).map((key) => [key, 'true'])) },
  }));
  expect(
    labelled
      .filter((node) => fitsNode(spec, node))
      .map((node) => node.name)
      .sort(),
  ).toEqual(hosts);
});

test('another list of nodes has other hosts', () => {
  expect([hostsOf(topology, 'db', NODES), hostsOf(topology, 'db', [])]).toEqual([['db.a'], []]);
});

test('an entry by label goes into the affinity, and labels no node', () => {
  expect(affinityTerms(topology, 'shop', 'train')).toEqual([
    { matchExpressions: [rule('shop.trueup.dev/ml', 'In', 'true')] },
    { matchExpressions: [rule('gpu', 'In', 'true'), rule('zone', 'In', 'a')] },
  ]);
  expect(nodeLabels(topology, 'shop', NODES).get('big')).toEqual([]);
});

test('neither the order of entries nor a new name changes an affinity', () => {
  const terms = (nodes) =>
    JSON.stringify(affinityTerms(read(`nodes: {${nodes}}\nroles: {r: [web]}`).topology, 's', 'web'));
  expect(terms('p: {labels: {a: b, c: d}, roles: [r]}, q: {labels: {e: f}, roles: [r]}')).toBe(
    terms('n1: {roles: [r]}, q: {labels: {e: f}, roles: [r]}, p: {labels: {c: d, a: b}, roles: [r]}'),
  );
});

test('placement narrows the affinity that a pod has', () => {
  const [a, b, zone, name] = [
    rule('a', 'In', '1'),
    rule('b', 'In', '1'),
    rule('zone', 'Exists'),
    rule('metadata.name', 'In', 'n'),
  ];
  const spec = requiring({ matchExpressions: [zone], matchFields: [name] }, {});
  spec.affinity.podAffinity = {};
  placePod(spec, [{ matchExpressions: [a] }, { matchExpressions: [b] }]);
  const expected = requiring(
    { matchExpressions: [zone, a], matchFields: [name] },
    { matchExpressions: [zone, b], matchFields: [name] },
    {},
  );
  expect(spec).toEqual({ affinity: { ...expected.affinity, podAffinity: {} } });
});

test.each([
  [{ matchExpressions: [rule('zone', 'In', 'b', 'a'), rule('cores', 'Gt', '7'), rule('cores', 'Lt', '10')] }, true],
  [{ matchExpressions: [rule('zone', 'NotIn', 'a')] }, false],
  [{ matchExpressions: [rule('other', 'NotIn', 'a'), rule('constructor', 'DoesNotExist')] }, true],
  [{ matchExpressions: [rule('other', 'Exists')] }, false],
  [{ matchExpressions: [rule('zone', 'Lt', '1')] }, false],
  [{ matchFields: [rule('metadata.name', 'In', 'n')] }, true],
  [{ matchExpressions: [rule('zone', 'Exists')], matchFields: [rule('metadata.name', 'NotIn', 'n')] }, false],
  [{}, false],
])('%j fits: %j', (term, expected) => {
  expect(fitsNode(requiring(term), { name: 'n', labels: { zone: 'a', cores: '8' } })).toBe(expected);
});

test('more replicas than hosts', () => {
  expect(formatProblem(checkCapacity(topology, { name: 'db', replicas: 2 }, ['a']))).toMatch(
    /^f:10:12 {2}db has 2 replicas but 1 host\. .*shareNodes/,
  );
  expect(checkCapacity(topology, { name: 'db', replicas: 2, shareNodes: true }, ['a'])).toBeUndefined();
  expect(checkCapacity(topology, { name: 'db', replicas: 2 }, ['a', 'b'])).toBeUndefined();
});

test.each([
  ['nodes: {a: {roles: []}}', 'f:1:1  nodes: there is no "roles"'],
  ['roles: {r: [web]}', 'roles: there is no "nodes"'],
  ['nodes: [a]\nroles: {}', 'nodes: must be a map'],
  ['nodes: {a: [r]}\nroles: {r: []}', 'nodes.a: must be a map'],
  ['nodes: {a: {role: [r]}}\nroles: {r: []}', 'nodes.a.role: unknown key. Did you mean "roles"?'],
  ['nodes: {a: {roles: r}}\nroles: {r: []}', 'must be a list of names'],
  ['nodes: {a: {roles: [dta]}}\nroles: {data: []}', 'f:1:21  nodes.a.roles: unknown role "dta". Did you mean "data"?'],
  ['nodes: {a: {roles: [r]}}\nroles: {r: [wbe]}', 'f:2:13  roles.r: unknown service or job "wbe". Did you mean "web"?'],
  ['nodes: {"a[": {roles: [r]}}\nroles: {r: []}', 'bad pattern: missing closing ]'],
  [`nodes: {"${'a{1000}'.repeat(9)}": {roles: [r]}}\nroles: {r: []}`, 'repeats too much'],
  ['nodes: {a: {labels: {}, roles: [r]}}\nroles: {r: []}', 'at least one label'],
  ['nodes: {a: {labels: {a: b c}, roles: [r]}}\nroles: {r: []}', 'not a valid label'],
  ['replicas: {agent: 2}', 'a DaemonSet runs one pod on each'],
  ['replicas: {train: 2}', 'a job has no replicas'],
  ['replicas: {nope: 2}', 'unknown service'],
  ['replicas: {web: -1}', 'must be a whole number'],
])('%j is an error', (text, message) => {
  expect(read(text).problems).toEqual([expect.stringContaining(message)]);
});

test('a pattern that would backtrack for ever is answered', () => {
  const slow = read('nodes: {"(a+)+b": {roles: [r]}}\nroles: {r: [web]}').topology;
  expect(hostsOf(slow, 'web', [{ name: 'a'.repeat(253), labels: {} }])).toEqual([]);
});

test('any two roles get valid labels of their own', () => {
  const role = fc.oneof(fc.string({ unit: 'grapheme' }), fc.string({ maxLength: 200, size: 'max' }));
  const property = fc.property(role, (text) => {
    expect(roleLabel('shop', text)).toMatch(/^shop\.trueup\.dev\/[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/);
    expect(roleLabel('shop', text)).not.toBe(roleLabel('shop', `${text} `));
  });
  fc.assert(property, { seed: 1 });
});

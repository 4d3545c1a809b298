import { expect, test } from 'vitest';
import { maskSecrets } from '../../../src/render/mask.ts';
import { Renderer } from '../../../src/render/renderer.ts';
import { formatProblem } from '../../../src/stack/problem.ts';
import { APP, CONTEXT, configMap, problems, render, snapshotOf, web } from './render.ts';

const manifest = (apiVersion: string, kind: string, metadata: string) => ({
  'components/app/manifests/a.yaml': `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {${metadata}}\n`,
});
const warnings = async (files: Record<string, string>) => (await render(files)).warnings.map(formatProblem);

test.each([
  ['v1', 'SECRET', /a\.yaml:2:1 .*Write "Secret"/],
  ['v1', 'configmap', /Write "ConfigMap"/],
  ['apps/v1', 'Statefulset', /Write "StatefulSet"/],
  ['Apps/v1', 'Deployment', /a\.yaml:1:1 .*Write "apps\/v1"/],
  ['V1', 'Secret', /Write "v1"/],
])('%s %s is in the wrong case', async (apiVersion, kind, message) => {
  expect(await problems(manifest(apiVersion, kind, 'name: a'))).toEqual([expect.stringMatching(message)]);
});

test.each([
  ['v1', 'SECRET', '***'],
  ['v1', 'Secert', '***'],
  ['core/v1', 'Secret', '***'],
  ['v1', 'ConfigMap', 'plain'],
  ['example.com/v1', 'Secret', 'plain'],
])('the data of %s %s shows as %s', (apiVersion, kind, a) => {
  expect(maskSecrets({ apiVersion, kind, metadata: { name: 'a' }, data: { a: 'plain' } }).data).toEqual({ a });
});

test.each([
  ['v1', 'ConfigMap', 'name: My_Config', 'the name "My_Config" of this ConfigMap. It must be at most 253'],
  ['v1', 'Service', 'name: a.b', 'at most 63'],
  ['batch/v1', 'CronJob', `name: ${'a'.repeat(53)}`, 'at most 52'],
  ['batch/v1', 'Job', 'name: db_init, annotations: {helm.sh/hook: pre-install}', 'the name "db_init"'],
  [
    'apiextensions.k8s.io/v1',
    'CustomResourceDefinition',
    'name: a}\nspec: {group: g.io, names: {plural: as}',
    '"as.g.io"',
  ],
  ['v1', 'Secret', 'name: a, namespace: Prod', 'the namespace "Prod"'],
])('%s %s with %s is an error', async (apiVersion, kind, metadata, message) => {
  expect(await problems(manifest(apiVersion, kind, metadata))).toEqual([expect.stringContaining(message)]);
});

test.each([
  ['v1', 'Service', 'name: 1st'],
  ['example.com/v1', 'Widget', 'name: My_Widget'],
])('%s %s with %s gets a warning, as some cluster may take it', async (apiVersion, kind, metadata) => {
  expect(await warnings(manifest(apiVersion, kind, metadata))).toEqual([
    expect.stringContaining('most clusters refuse'),
  ]);
});

test.each([
  ['rbac.authorization.k8s.io/v1', 'ClusterRole', 'name: "system:My Role", namespace: Ignored'],
  ['example.com/v1', 'SECRET', 'name: a'],
  ['batch/v1', 'Job', `name: ${'a'.repeat(70)}, annotations: {helm.sh/hook: pre-install}`],
  ['v1', 'ConfigMap', 'name: a-, annotations: {trueup.dev/versioned: "true"}'],
])('%s %s with %s is fine', async (apiVersion, kind, metadata) => {
  expect(await warnings(manifest(apiVersion, kind, metadata))).toEqual([]);
});

test.each(['', '\n', '# services: {}\n', '---\n', 'services:\n'])(
  'the component.yaml %j gets a warning',
  async (text) => {
    expect(await warnings({ [APP]: text })).toEqual([expect.stringContaining(`${APP}  this file is empty`)]);
  },
);

test('a component.yaml that is absent, filled or empty on purpose gets none', async () => {
  for (const files of [{ 'components/app/manifests/a.yaml': configMap('a') }, web(), { [APP]: '{}' }])
    expect(await warnings(files)).toEqual([]);
});

test('a tag that a branch hides gets a warning', async () => {
  const stack = await new Renderer({}).render({ ...snapshotOf(web()), hiddenTag: 'refs/tags/prod' }, CONTEXT);
  expect(stack.warnings.map(formatProblem)).toEqual([expect.stringMatching(/^refs\/tags\/prod {2}a branch has/)]);
});

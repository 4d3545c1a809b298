import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { createRepo, tempFolder } from '../../support/git.ts';

// Each case runs in a process with a small heap, so what grows or never ends fails its test and spares the others.
const [{ text: library }] = buildSync({
  stdin: {
    resolveDir: fileURLToPath(new URL('../../..', import.meta.url)),
    contents: `export { Renderer } from './src/render/renderer.ts';
      export { openSource } from './src/source/open.ts';
      export { keyedHasher } from './src/lib/hash.ts';
      export { memorySnapshot } from './test/support/snapshot.ts';`,
  },
  bundle: true,
  platform: 'node',
  format: 'iife',
  globalName: 'library',
  define: { 'import.meta.url': JSON.stringify(import.meta.url) },
  write: false,
}).outputFiles;

const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

/** Runs the body of an async function that has `render`, and gives its result. */
function inOwnProcess(body: string) {
  const input = `${library}
    const renderer = new library.Renderer({});
    const context = { hash: library.keyedHasher('test'), liveNodes: false };
    const render = (files) => renderer.render(library.memorySnapshot({ 'trueup.yaml': 'name: shop', ...files }), context);
    (async () => { ${body} })().then((result) => console.log(JSON.stringify(result)));`;
  const options = { input, encoding: 'utf8', timeout: 110_000, maxBuffer: 2 ** 26 } as const;
  return JSON.parse(execFileSync(process.execPath, ['--max-old-space-size=400', '--expose-gc', '-'], options));
}

function outcome(files: Record<string, string>): { broken: number; messages: string[]; env: string[] } {
  return inOwnProcess(`
    const { broken, components } = await render(${JSON.stringify(files)});
    const env = components.get('app')?.objects[0]?.object.spec?.template.spec.containers[0].env ?? [];
    const messages = [...new Set([...broken.values()].flat().map(({ message }) => message))];
    return { broken: broken.size, messages, env: env.map(({ name }) => name) };`);
}

const APP = 'components/app/component.yaml';
const services = (lines: string[]) => ({ [APP]: `services:\n${lines.map((line) => `  ${line}\n`).join('')}` });
const likes = (count: number) => services(['s0: {image: a}', ...times(count, (i) => `s${i + 1}: {like: s${i}}`)]);
/** Names that sort as their numbers do. */
const padded = (index: number) => `c${String(index).padStart(5, '0')}`;
const components = (count: number, make: (index: number) => Record<string, string>) =>
  Object.fromEntries(
    times(count, (i) =>
      Object.entries(make(i)).map(([path, text]) => [`components/${padded(i)}/${path}`, text]),
    ).flat(),
  );

test('an exclude pattern of many stars is matched against a long name', () => {
  const files = {
    [APP]: `exclude: ["${'*a'.repeat(12)}*b"]`,
    [`components/app/manifests/${'a'.repeat(60)}.yaml`]: 'kind: Broken',
    [`components/app/manifests/${'a'.repeat(60)}b/left-out.yaml`]: '[',
  };
  expect(outcome(files).messages).toEqual([expect.stringContaining('leave the file out')]);
});

test('a chain of likes may have 32 links', () => {
  expect(outcome(likes(32)).messages).toEqual([]);
  expect(outcome(likes(33)).messages).toEqual([expect.stringMatching(/^services.s33.like: .*more than 32/)]);
});

test('a chain of thousands of likes is refused', () => {
  expect(outcome(likes(6000)).messages).toHaveLength(6000 - 32);
});

test('thousands of misspelt names are each reported', () => {
  const lines = times(3000, (i) => `the-service-number-${i}: {image: a, dependsOn: [the-servise-number-${i}]}`);
  const { messages } = outcome(services(lines));
  expect(messages).toHaveLength(3000);
  expect(messages[0]).toContain('Did you mean "the-service-number-0"?');
});

test('a chain of thousands of env references is put in order', () => {
  const env = times(20_000, (i) => `    ${padded(i)}: $(${padded(i + 1)})`);
  const ordered = outcome(services(['web:', '  image: a', '  env:', ...env])).env;
  expect(ordered).toEqual(times(20_000, padded).reverse());
});

test('an error reaches the far end of a chain of thousands of components that read one another', () => {
  const manifests = (i: number) => `
{apiVersion: v1, kind: ConfigMap, metadata: {name: ${padded(i)}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: ${padded(i)}}, spec: {template: {spec: {containers: [{name: a, image: a, envFrom: [configMapRef: {name: ${padded(i + 1)}}]}]}}}}`;
  const files = components(6000, (i) => ({ 'manifests/all.yaml': manifests(i) }));
  files[`components/${padded(5999)}/component.yaml`] = 'timeout: never';
  expect(outcome(files).broken).toBe(6000);
});

test('thousands of long cycles break all that is on them, with short messages', () => {
  const waits = (i: number) => (i === 0 ? padded(1) : `${padded(0)}, ${padded((i + 1) % 5000)}`);
  const { broken, messages } = outcome(components(5000, (i) => ({ 'component.yaml': `dependsOn: [${waits(i)}]` })));
  expect(broken).toBe(5000);
  expect(Math.max(...messages.map(({ length }) => length))).toBeLessThan(1000);
});

test('a chain of a thousand Kustomize bases is refused', () => {
  const bases = times(1000, (i) => [
    `components/app/manifests/b${i}/kustomization.yaml`,
    i < 999 ? `resources: [../b${i + 1}]` : 'resources: []',
  ]);
  expect(outcome(Object.fromEntries(bases)).messages).toEqual([expect.stringContaining('more than 32')]);
});

test.each([
  ['a Secret', 'manifests/a.yaml', 'apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  key: BIG'],
  [
    'a template',
    'manifests/a.yaml.hbs',
    'apiVersion: v1\nkind: Secret\nmetadata: {name: {{stack}} }\nstringData:\n  key: BIG',
  ],
  [
    'a small template in a large file',
    'component.yaml',
    '# BIG\nservices:\n  web:\n    image: "registry.example.com/{{stack}}:VERSION"',
  ],
])('old versions of %s are let go', (_name, path, text) => {
  const grownMiB = inOwnProcess(`
    const heapAfter = async (from, to) => {
      for (let version = from; version < to; version += 1) {
        const text = ${JSON.stringify(text)}.replace('BIG', 'x'.repeat(400_000) + version).replace('VERSION', version);
        const { broken } = await render({ 'components/app/${path}': text });
        if (broken.size > 0) throw new Error(JSON.stringify([...broken]));
      }
      gc();
      const { heapUsed, external } = process.memoryUsage();
      return (heapUsed + external) / 2 ** 20;
    };
    const before = await heapAfter(0, 25);
    return (await heapAfter(25, 75)) - before;`);
  // Keeping each of the 50 versions once would take 19 MiB.
  expect(grownMiB).toBeLessThan(5);
});

test.each([
  ['a remote', 'url'],
  ['a working folder', 'dir'],
] as const)('old versions of a Secret that is read from %s are let go', (_name, location) => {
  const repo = createRepo({ 'trueup.yaml': 'name: shop', 'components/app/manifests/a.yaml': '' });
  const grownMiB = inOwnProcess(`
    const { dir, location, cacheDir } = ${JSON.stringify({ dir: repo.dir, location: repo[location], cacheDir: tempFolder() })};
    const git = (...args) => require('node:child_process').execFileSync('git', args, { cwd: dir, stdio: 'pipe' });
    const source = library.openSource(location, { env: process.env, cacheDir });
    const heapAfter = async (from, to) => {
      for (let version = from; version < to; version += 1) {
        const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a' }, stringData: { key: 'x'.repeat(400_000) + version } };
        require('node:fs').writeFileSync(dir + '/components/app/manifests/a.yaml', JSON.stringify(secret));
        git('-c', 'user.name=a', '-c', 'user.email=a@example.com', 'commit', '--no-gpg-sign', '-am', 'next');
        git('push', 'origin', 'HEAD');
        const { components } = await renderer.render(await source.fetch(), context);
        if (components.get('app')?.objects.length !== 1) throw new Error('the Secret did not render');
      }
      // Buffers are freed only after the collection that finds them dead.
      gc();
      gc();
      const { heapUsed, external } = process.memoryUsage();
      return (heapUsed + external) / 2 ** 20;
    };
    const before = await heapAfter(0, 5);
    const after = await heapAfter(5, 30);
    await source.close();
    return after - before;`);
  // Keeping each of the 25 versions once would take 9 MiB.
  expect(grownMiB).toBeLessThan(4);
});

import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Renderer } from '../../../src/render/renderer.ts';
import { openSource } from '../../../src/source/open.ts';
import { createRepo } from '../../support/git.ts';
import { APP, brokenOf, CONTEXT, configMap, find, objectsOf, problems, render, web } from '../../unit/render/render.ts';

const MANIFEST = 'components/app/manifests/a.yaml';
const HEAD = 'apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\n';
const cloud = fileURLToPath(new URL('../../../samples/cloud', import.meta.url));
const sample = (save) =>
  Object.fromEntries(
    readdirSync(cloud, { recursive: true, encoding: 'utf8' })
      .filter((path) => statSync(join(cloud, path)).isFile())
      .map((path) => [path, save(readFileSync(join(cloud, path), 'utf8'))]),
  );

async function renderSource(location) {
  const source = openSource(location, { env: process.env });
  onTestFinished(() => source.close());
  return new Renderer({}).render(await source.fetch(), CONTEXT);
}

describe('encodings and line ends', () => {
  test.each([
    ['a BOM', (text) => `\uFEFF${text}`],
    ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['UTF-16 LE, a BOM and CRLF', (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le')],
    ['UTF-16 BE', (text) => Buffer.from(text, 'utf16le').swap16()],
  ])('every file of a sample, saved with %s, gives the same objects', async (_name, save) => {
    const clean = objectsOf(await render(sample(String)));
    expect(clean.length).toBeGreaterThan(10);
    expect(objectsOf(await render(sample(save)))).toEqual(clean);
  });

  test('empty documents, anchors, merge keys and trailing tabs change nothing', async () => {
    const messy = `---\n---\n# note\n---\n${HEAD}spec:\t\n  a: &a {x: 1}\t\n  b:\n    <<: *a\n    z: text\t\n---\n`;
    const { spec } = find(await render({ [MANIFEST]: messy }), 'Widget', 'a');
    expect(spec).toEqual({ a: { x: 1 }, b: { x: 1, z: 'text' } });
  });

  test.each([
    ['an image', Buffer.from('89504e470d0a1a0a00', 'hex')],
    ['binary data that is valid UTF-8', Buffer.from('080d0a120d', 'hex')],
    ['Latin-1 text', Buffer.from('café\r\n', 'latin1')],
    ['a script with a CR as content', Buffer.from("tr -d '\r'\n")],
  ])('%s is copied byte for byte', async (_name, bytes) => {
    const stack = await render({ ...web('files: {/f: f}'), 'components/app/files/f': bytes });
    const { data = {}, binaryData = {} } = find(stack, 'ConfigMap', 'web*');
    const copies = [
      ...Object.values(data).map((text) => Buffer.from(text)),
      ...Object.values(binaryData).map((text) => Buffer.from(text, 'base64')),
    ];
    expect(copies).toEqual([bytes]);
  });

  test.each([
    ['NFC', 'NFD'],
    ['NFD', 'NFC'],
  ])('a file named in %s is found by its name in %s', async (stored, typed) => {
    const { dir } = createRepo({
      'trueup.yaml': 'name: shop',
      ...web(`files: {/f: ${'été.txt'.normalize(typed)}}`),
      ['components/app/files/été.txt'.normalize(stored)]: 'summer',
      ['components/app/manifests/à/É.YAML'.normalize(stored)]: configMap('extra'),
    });
    const stack = await renderSource(dir);
    expect(Object.values(find(stack, 'ConfigMap', 'web*').data)).toEqual(['summer']);
    expect(find(stack, 'ConfigMap', 'extra').data).toEqual({ key: 'a' });
  });

  test.each([
    ['a: {{x}}', 5, 'in quotes'],
    ['\ta: 1', 5, 'Indent with spaces'],
    ['a: 1\n  a: 2', 6, 'duplicate key'],
    ['a: 1\n\u00a0\u00a0b: 2', 6, 'non-breaking'],
    ['a:\u00a01', 5, 'non-breaking'],
    ['a: 1\n  b:\u00a02\n  c: 3', '[67]', 'non-breaking'],
    ['-\u00a0a', 5, 'non-breaking'],
    ['a: 1\u00a0', 5, 'non-breaking'],
    ['a: 9007199254740993', 5, 'would be rounded'],
    ['a: [-0x7fffffffffffffff]', 5, 'would be rounded'],
    ['a: 123456789012345678901234', 5, 'would be rounded'],
  ])('%j is refused at its line', async (body, line, part) => {
    const found = await problems({ [MANIFEST]: `${HEAD}spec:\n  ${body}\n` });
    expect(found).toEqual([expect.stringMatching(`^${MANIFEST}:${line}:.*${part}`)]);
  });

  test('a non-breaking space in text, and a number that survives, are kept', async () => {
    const body =
      'a: 5\u00a0km\n  b: "\u00a0x"\n  c: |\n    \u00a0x\n  d: 10000000000000000\n  openAPIV3Schema: {maximum: 9223372036854775807}';
    const { spec } = find(await render({ [MANIFEST]: `${HEAD}spec:\n  ${body}\n` }), 'Widget', 'a');
    expect(spec).toEqual({
      a: '5\u00a0km',
      b: '\u00a0x',
      c: '\u00a0x\n',
      d: 1e16,
      openAPIV3Schema: { maximum: 2 ** 63 },
    });
  });

  test.each(['pod: {activeDeadlineSeconds: 9007199254740993}', 'env: {A: "{{mul 94906267 94906267}}"}'])(
    '%s is not rounded',
    async (keys) => {
      expect(await problems(web(keys))).toEqual([expect.stringMatching(`^${APP}:2:.*beyond ±2\\^53`)]);
    },
  );

  test.each([
    'topology.YAML',
    'environments/prod.YAML',
    'partials/a.HBS',
    'components/app/values.YAML',
    'components/app/files/a.HBS',
  ])('%s is not passed over', async (path) => {
    expect(await problems({ ...web(), [path]: 'a: 1' })).toEqual([expect.stringMatching(`^${path} .*not read`)]);
  });
});

describe.each(['a folder', 'git'])('paths in %s', (kind) => {
  const FILES = { 'trueup.yaml': 'name: shop', [MANIFEST]: configMap('a') };
  const faults = (repo) =>
    renderSource(kind === 'git' ? repo.url : repo.dir).then((stack) => brokenOf(stack).join('\n'), String);

  test.each([
    ['components/app/manifests/b.yaml', 'gone.yaml'],
    ['components/app/manifests/base', '../../../../outside'],
    ['components/app/manifests/v1.2', 'gone'],
    ['components/app/manifests/up', '..'],
    ['components/other', 'gone'],
  ])('the bad symlink %s is an error', async (path, target) => {
    const repo = createRepo(FILES);
    symlinkSync(target, join(repo.dir, path));
    repo.commit({});
    expect(await faults(repo)).toContain(`${path}  the symlink`);
  });

  test.each(['components/app/manifests/vendor', 'components/other'])('the submodule %s is an error', async (path) => {
    const repo = createRepo({ ...FILES, '.gitmodules': `[submodule "a"]\n\tpath = ${path}\n\turl = ./a\n` });
    mkdirSync(join(repo.dir, path));
    repo.git('update-index', '--add', '--cacheinfo', `160000,${repo.git('rev-parse', 'HEAD')},${path}`);
    repo.commit({});
    expect(await faults(repo)).toContain(`${path}  this is a git submodule`);
  });
});

test.each([web('files: {/f: ../../../../outside}'), { [APP]: 'manifests: ../../../outside' }])(
  'a path cannot leave the repository: %j',
  async (files) => {
    expect(await problems(files)).toEqual([expect.stringMatching(`^${APP}:.*repository`)]);
  },
);

import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ETCD_RELEASE, KUBERNETES_RELEASE, STORE } from '../../../src/sandbox/programs/catalogue.ts';
import { findPrograms, programCache } from '../../../src/sandbox/programs/find.ts';
import { locate, pathFolders } from '../../../src/source/locate.ts';

const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
const etcdFolder = `etcd-${ETCD_RELEASE}-linux-${architecture}`;
const ARCHIVE = `/etcd/${ETCD_RELEASE}/${etcdFolder}.tar.gz`;
const SUMS = `/etcd/${ETCD_RELEASE}/SHA256SUMS`;
const API_SERVER = `/k8s/${KUBERNETES_RELEASE}/bin/linux/${architecture}/kube-apiserver`;

const sha256 = (data: string | Buffer) => createHash('sha256').update(data).digest('hex');
const script = (body: string) => `#!/bin/sh\n${body}\n`;
const outputOf = (program: string) => execFileSync(program, { encoding: 'utf8' }).trim();

function writeProgram(file: string, body: string) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, script(body), { mode: 0o755 });
}

/** A machine with only basic tools on PATH, and a local server that holds both projects' releases. */
async function machine() {
  const root = mkdtempSync(join(tmpdir(), 'trueup-programs-'));
  const bin = join(root, 'bin');
  mkdirSync(bin);
  for (const name of ['tar', 'gzip', 'mkdir', 'chmod'])
    symlinkSync(locate(name, pathFolders(process.env)) ?? name, join(bin, name));
  writeProgram(join(root, etcdFolder, 'etcd'), 'echo released etcd');
  const archive = execFileSync('tar', ['-czf', '-', '-C', root, etcdFolder]);
  const files = new Map<string, string | Buffer>([
    [ARCHIVE, archive],
    [SUMS, `${sha256('other')}  etcd-other.zip\n${sha256(archive)}  ${etcdFolder}.tar.gz\n`],
    [API_SERVER, script('echo released server')],
    [`${API_SERVER}.sha256`, sha256(script('echo released server'))],
  ]);
  const requests: string[] = [];
  const server = createServer(({ url = '' }, response) => {
    requests.push(url);
    response.writeHead(files.has(url) ? 200 : 404).end(files.get(url));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
    rmSync(root, { recursive: true });
  });
  const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const env = { PATH: bin, TRUEUP_CACHE_DIR: join(root, 'cache') };
  const releases = { kubernetes: `${base}/k8s`, etcd: `${base}/etcd` };
  const find = (options = {}) => findPrograms(STORE, { env, releases, ...options });
  return { root, bin, env, cache: programCache(env), files, requests, find };
}

test('the setting comes before PATH, and PATH before the cache', async () => {
  const { root, bin, env, cache, requests, find } = await machine();
  const given = join(root, 'given');
  for (const folder of [given, bin, cache]) writeProgram(join(folder, 'etcd'), '');
  writeProgram(join(cache, 'kube-apiserver'), '');
  writeFileSync(join(bin, 'kube-apiserver'), 'not executable');
  expect((await find({ programsDir: given })).path('etcd')).toBe(join(given, 'etcd'));
  expect((await find({ env: { ...env, TRUEUP_PROGRAMS: given } })).path('etcd')).toBe(join(given, 'etcd'));
  expect((await find()).path('etcd')).toBe(join(bin, 'etcd'));
  expect((await find()).path('kube-apiserver')).toBe(join(cache, 'kube-apiserver'));
  await expect(find({ programsDir: join(root, 'typo') })).rejects.toThrow('typo does not exist. Check --programs');
  expect(requests).toEqual([]);
});

test.each([
  [{ TRUEUP_CACHE_DIR: '/a', XDG_CACHE_HOME: '/b', HOME: '/c' }, '/a'],
  [{ XDG_CACHE_HOME: '/b', HOME: '/c' }, '/b/trueup'],
  [{ XDG_CACHE_HOME: '', HOME: '/c' }, '/c/.cache/trueup'],
])('the cache for %j is in %s', (env, folder) => {
  expect(dirname(programCache(env))).toBe(folder);
});

describe('conda', () => {
  const installer = (root: string) => `echo "$@" > ${root}/arguments; mkdir -p "$4/bin"
for name in etcd kube-apiserver extra; do printf '#!/bin/sh\\necho conda\\n' > "$4/bin/$name"; chmod +x "$4/bin/$name"; done`;

  test.each(['micromamba', 'mamba', 'conda'])('%s installs from conda-forge alone', async (tool) => {
    const { root, bin, cache, requests, find } = await machine();
    writeProgram(join(bin, tool), installer(root));
    expect(outputOf((await find()).path('etcd'))).toBe('conda');
    const given = readFileSync(join(root, 'arguments'), 'utf8');
    expect(given).toContain('--override-channels -c conda-forge etcd kubernetes-server=1.34');
    expect(readdirSync(cache)).toEqual(['etcd', 'kube-apiserver']);
    expect(requests).toEqual([]);
  });

  test('every way that was tried is named when all fail', async () => {
    const { bin, cache, files, find } = await machine();
    writeProgram(join(bin, 'micromamba'), 'echo no such package; exit 1');
    writeProgram(join(bin, 'conda'), '');
    files.delete(SUMS);
    await expect(find()).rejects.toThrow(/no such package.*etcd was not among.*HTTP 404.*--programs/s);
    expect(readdirSync(cache)).toEqual([]);
  });
});

describe.runIf(process.platform === 'linux')('releases', () => {
  test('they are downloaded once', async () => {
    const { requests, find } = await machine();
    const programs = await find();
    expect(outputOf(programs.path('etcd'))).toBe('released etcd');
    expect(outputOf(programs.path('kube-apiserver'))).toBe('released server');
    await find();
    expect(requests).toEqual([SUMS, ARCHIVE, `${API_SERVER}.sha256`, API_SERVER]);
  });

  test('installs at the same time all end with whole programs', async () => {
    const { cache, find } = await machine();
    for (const programs of await Promise.all([find(), find(), find()]))
      expect(outputOf(programs.path('kube-apiserver'))).toBe('released server');
    expect(readdirSync(cache)).toEqual(['etcd', 'kube-apiserver']);
  });

  test.each([
    [API_SERVER, 'altered', 'kube-apiserver does not match its published checksum'],
    [ARCHIVE, 'altered', '.tar.gz does not match its published checksum'],
    [SUMS, 'abc  another-file\n', 'no checksum is published'],
    [`${API_SERVER}.sha256`, '', 'no checksum is published'],
  ])('nothing is kept when %s is wrong', async (path, content, message) => {
    const { cache, files, find } = await machine();
    files.set(path, content);
    await expect(find()).rejects.toThrow(message);
    expect(readdirSync(cache)).toEqual([]);
  });
});

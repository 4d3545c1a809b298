import { once } from 'node:events';
import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { inspect } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { createRepo, tempFolder, writeFiles } from '../../support/git.ts';
import { privateCa, serveRepo } from '../../support/git-server.ts';
import { packagedProgram } from '../../support/programs.ts';
import { serveSsh, sshKey } from '../../support/sshd.ts';
import { fileOf, open, setEnv, text } from './helpers.ts';

const read = async (url, access) => text(await open(url, { access }).fetch(), 'a');

test('a token file is read at every fetch, and the token shows nowhere', async () => {
  const server = await serveRepo(createRepo({ a: '1' }), 'x-access-token:s3cret-new');
  const spy = tempFolder();
  writeFiles(spy, { git: `#!/bin/sh\necho "$@" >>'${spy}/argv'\nPATH='${process.env.PATH}' exec git "$@"\n` });
  chmodSync(join(spy, 'git'), 0o755);
  setEnv({ PATH: `${spy}:${process.env.PATH}` });
  await expect(read(server.url, {})).rejects.toThrow('--git-token-file');

  const tokenFile = fileOf('s3cret-old\n');
  const source = open(server.url, { access: { tokenFile, token: 'the file wins' } });
  const error = await source.fetch().catch((cause) => cause);
  expect(error.message).toMatch(/Authentication failed.*--git-token-file/);
  writeFiles(dirname(tokenFile), { file: '\uFEFFs3cret-new\r\n' });
  expect(await text(await source.fetch(), 'a')).toBe('1');
  expect(inspect(error) + source.description + readFileSync(join(spy, 'argv'), 'utf8')).not.toContain('s3cret');

  await expect(read(server.url, { token: 's3cret-new', user: 'me' })).rejects.toThrow('--git-user');
  expect(server.logins).toContain('me:s3cret-new');
});

test('settings that cannot work name their flag and quote no secret', async () => {
  const { url } = await serveRepo(createRepo({ a: '1' }));
  for (const [access, flag] of [
    [{ tokenFile: 's3cret' }, '--git-token-file'],
    [{ tokenFile: fileOf('\n') }, '--git-token-file'],
    [{ token: 's3cret\nhost=other' }, 'TRUEUP_GIT_TOKEN'],
    [{ ca: fileOf('s3cret') }, '--git-ca'],
    [{ proxy: 'me:s3cret@127.0.0.1' }, '--git-proxy'],
  ] as const) {
    await expect(read(url, access)).rejects.toThrow(new RegExp(`^(?!.*s3cret).*${flag}`));
  }
});

test('a token follows a redirect on its own host, and none to another', async () => {
  const repo = createRepo({ a: '1' });
  const [own, other] = [await serveRepo(repo, 'me:s3cret'), await serveRepo(repo, 'me:s3cret')];
  const login = { user: 'me', token: 's3cret' };
  const old = own.url.replace('/remote', '/old/remote');
  expect(await read(old, login)).toBe('1');
  own.movedTo = other.url;
  for (const url of [old, own.url]) {
    await expect(read(url, login)).rejects.toThrow('final');
    await expect(read(url.replace('//', '//me:s3cret@'), {})).rejects.toThrow('final');
  }
  expect([...other.logins]).toEqual([]);
});

test('a private CA is trusted only when given, also through a proxy with a password', async () => {
  const ca = privateCa();
  const server = await serveRepo(createRepo({ a: '1' }), 'me:token', ca);
  const login = { user: 'me', token: 'token' };
  setEnv({ NO_PROXY: '127.0.0.1', no_proxy: '127.0.0.1' });
  await expect(read(server.url, login)).rejects.toThrow('--git-ca');
  setEnv({ GIT_SSL_NO_VERIFY: '1' });
  await expect(read(server.url, { ...login, ca: privateCa().file })).rejects.toThrow('--git-ca');
  expect([...server.logins]).toEqual([]);
  expect(await read(server.url, { ...login, ca: ca.file })).toBe('1');

  const tunnels = new Set();
  const proxy = createServer().on('connect', (request, socket) => {
    socket.on('error', () => {});
    if (request.headers['proxy-authorization'] !== `Basic ${btoa('me:s3cret')}`)
      return void socket.end('HTTP/1.1 407 Who\r\nProxy-Authenticate: Basic realm="p"\r\nConnection: close\r\n\r\n');
    tunnels.add(request.url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(connect(Number(new URL(server.url).port), '127.0.0.1').on('error', () => {})).pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  const { port } = proxy.address() as { port: number };
  const through = (password) =>
    read(server.url, { ...login, ca: ca.file, proxy: `http://me:${password}@127.0.0.1:${port}` });
  await expect(through('s3cret-not')).rejects.toThrow(/^(?!.*s3cret).*--git-proxy/);
  expect(await through('s3cret')).toBe('1');
  expect([...tunnels]).toEqual([new URL(server.url).host]);
});

test('SSH takes a key however it was saved, and only a host that is listed', async () => {
  const [key, stranger] = [await sshKey(), await sshKey()];
  const server = await serveSsh(createRepo({ a: '1' }), key.public);
  const scratch = join(tempFolder(), "it's 100% odd");
  writeFiles(scratch, { keep: '' });
  const mounted = fileOf(key.text.trim().replaceAll('\n', '\r\n'));
  chmodSync(mounted, 0o644);
  const good = { sshKey: mounted, knownHosts: fileOf(`${server.name} ${server.key}`) };
  const faults = [
    [{ knownHosts: fileOf(`${server.name} ${stranger.public}`) }, /verification failed.*--git-known-hosts/],
    [{ knownHosts: fileOf(`example.com ${server.key}`) }, /verification failed.*--git-known-hosts/],
    [{ knownHosts: undefined }, /verification failed.*--git-known-hosts/],
    [{ knownHosts: join(scratch, 'none') }, /--git-known-hosts.*ENOENT/],
    [{ sshKey: stranger.file }, /Permission denied.*--git-ssh-key/],
    [{ sshKey: `${key.file}.pub` }, /--git-ssh-key.*no private key/],
  ] as const;
  const cacheDir = tempFolder();
  const fetch = (access) => open(server.url, { access, cacheDir }).fetch();
  const PATH = `${process.env.PATH}:${dirname(await packagedProgram('ssh', 'openssh'))}`;
  setEnv({ PATH, TMPDIR: scratch, GIT_SSH_COMMAND: 'ssh -o StrictHostKeyChecking=no' });

  expect(await text(await fetch(good), 'a')).toBe('1');
  for (const [change, message] of faults) await expect(fetch({ ...good, ...change })).rejects.toThrow(message);
  expect(readdirSync(scratch)).toEqual(['keep']);
});

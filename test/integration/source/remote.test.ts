import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { UserError } from '../../../src/lib/errors.ts';
import { parseRemote } from '../../../src/source/git/remote.ts';
import { createRepo, tempFolder, writeFiles } from '../../support/git.ts';
import { serveRepo } from '../../support/git-server.ts';
import { mirrors, open, setEnv, text } from './helpers.ts';

test.each([
  ['https://me:s3cret@example.com:8443/a.git', 'https://example.com:8443/a.git'],
  ['https://s3cret@example.com/a', 'https://example.com/a'],
  ['https://me:s3@c#ret@example.com/a', 'https://example.com/a'],
  ['ssh://git:s3cret@example.com:22/a', 'ssh://git@example.com:22/a'],
  ['git@example.com:team/a.git', 'git@example.com:team/a.git'],
  ['file:///srv/a b@c.git', 'file:///srv/a b@c.git'],
])('%s is shown as %s', (location, url) => {
  expect(parseRemote(location).url).toBe(url);
});

test.each([
  'ext::s3cret',
  'ftp://me:s3cret@example.com/a',
  'ssh://-s3cret/a',
  '-s3cret:a',
  'me:s3cret@example.com/a',
  'https://me:1/s3cret@example.com/a',
  'https://me:s3cret%0a@example.com/a',
  'https://example.com/a?token=s3cret',
])('%s is refused and not quoted', (location) => {
  expect(() => parseRemote(location)).toThrow(/^(?!.*s3cret).*usable git URL/);
});

test.each(['--all', 'a:b', '+a', 'a b', 'a\nb', 'refs/*', '^a'])('the ref %j is refused', (ref) => {
  expect(() => open('file:///nowhere', { ref })).toThrow('is not valid');
});

test.each([
  ['me:s3cret%20%24%27%2F', "me:s3cret $'/"],
  ['s3cret', 's3cret:'],
])('the credentials %s reach the server and nothing else', async (userInfo, login) => {
  const server = await serveRepo(createRepo({ a: '1' }), login);
  const home = tempFolder();
  writeFiles(home, {
    git: `#!/bin/sh\necho "$@" >>'${home}/argv'\nPATH='${process.env.PATH}' exec git "$@"\n`,
    config: '',
  });
  chmodSync(join(home, 'git'), 0o755);
  setEnv({ PATH: `${home}:${process.env.PATH}`, GIT_CONFIG_GLOBAL: join(home, 'config'), GIT_CONFIG_NOSYSTEM: '1' });
  const cacheDir = tempFolder();
  const source = open(server.url.replace('//', `//${userInfo}@`), { cacheDir });
  expect(await text(await source.fetch(), 'a')).toBe('1');
  expect(source.description).toBe(server.url);

  const wrong = open(server.url.replace('//', `//${userInfo}x@`));
  const error = await wrong.fetch().catch((cause) => cause);
  expect(error.message).toContain('Authentication failed');
  const stored = readdirSync(mirrors(cacheDir)[0], { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'));
  const argv = readFileSync(join(home, 'argv'), 'utf8');
  expect(argv).toContain(server.url);
  expect([inspect(error), argv, ...stored].join()).not.toContain('s3cret');
});

test("with no credentials there is no prompt, and the user's helper is asked", async () => {
  const server = await serveRepo(createRepo({ a: '1' }), 'me:pass');
  const home = tempFolder();
  writeFiles(home, { config: '', store: `${new URL(server.url).origin.replace('//', '//me:pass@')}\n` });
  setEnv({ GIT_CONFIG_GLOBAL: join(home, 'config'), GIT_CONFIG_NOSYSTEM: '1', GIT_ASKPASS: '' });
  await expect(open(server.url).fetch()).rejects.toThrow(UserError);
  writeFiles(home, { config: `[credential]\nhelper = store --file ${home}/store\n` });
  for (const url of [server.url, server.url.replace('//', '//me@')]) {
    expect(await text(await open(url).fetch(), 'a')).toBe('1');
  }
});

test("the user's ssh command is used", async () => {
  const repo = createRepo({ a: '1' });
  setEnv({ GIT_SSH_COMMAND: 'f() { sh -c "$2"; }; f', GIT_SSH_VARIANT: 'simple' });
  expect(await text(await open(`git@localhost:${fileURLToPath(repo.url)}`).fetch(), 'a')).toBe('1');
});

test.each(['timeout', 'abort', 'close'])('a stalled fetch ends by %s, and drops its connection', async (how) => {
  const server = await serveRepo(createRepo({ a: '1' }));
  const source = open(server.url, { timeoutMs: how === 'timeout' ? 3000 : 600_000 });
  const controller = new AbortController();
  const connections = [];
  server.stalled = true;
  server.onRequest = (closed) => {
    connections.push(closed);
    if (how === 'abort') controller.abort();
    if (how === 'close') void source.close();
  };
  await expect(source.fetch(controller.signal)).rejects.toThrow(how === 'timeout' ? 'no answer for 3s' : 'aborted');
  expect(await Promise.all(connections)).toHaveLength(1);
  Object.assign(server, { stalled: false, onRequest: () => {} });
  expect(await text(await source.fetch(), 'a')).toBe('1');
});

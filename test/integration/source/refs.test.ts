import { expect, test } from 'vitest';
import { createRepo, tempFolder } from '../../support/git.ts';
import { serveRepo } from '../../support/git-server.ts';
import { mirrors, open, text } from './helpers.ts';

test.each(['url', 'dir'] as const)('a branch wins over a tag of its name, read by %s', async (where) => {
  const repo = createRepo({ a: '1' });
  const tagged = repo.git('rev-parse', 'HEAD');
  const branch = repo.commit({ a: '2' });
  repo.git('branch', 'prod');
  repo.git('push', 'origin', 'prod');
  const source = open(repo[where], { ref: 'prod' });
  expect(await source.fetch()).toMatchObject({ revision: branch, hiddenTag: undefined });

  repo.git('tag', '-a', '-m', 'Old', 'prod', tagged);
  repo.git('push', 'origin', '--tags');
  expect(await source.fetch()).toMatchObject({ revision: branch, hiddenTag: 'refs/tags/prod' });
  expect(source.refName?.()).toBe('prod');
  const tag = open(repo[where], { ref: 'refs/tags/prod' });
  expect(await tag.fetch()).toMatchObject({ revision: tagged, hiddenTag: undefined });
  expect(tag.refName?.()).toBe('prod');
});

test("the default branch is named when that is asked for, and a commit's id never is", async () => {
  const repo = createRepo({ a: '1' });
  const names = [];
  for (const options of [{}, { namesHead: true }, { namesHead: true, ref: repo.git('rev-parse', 'HEAD') }]) {
    const source = open(repo.url, options);
    await source.fetch();
    names.push(source.refName?.());
  }
  expect(names).toEqual([undefined, 'main', undefined]);
});

test('a SHA-256 remote is followed over HTTP, and read by a short or a full id', async () => {
  const repo = createRepo({ 'folder/a': '1' }, 'sha256');
  const { url } = await serveRepo(repo);
  const cacheDir = tempFolder();
  const source = open(url, { cacheDir });
  const first = await source.fetch();
  expect(first.revision).toMatch(/^[\da-f]{64}$/);
  repo.commit({ 'folder/a': '2' });
  expect(await text(await source.fetch(), 'folder/a')).toBe('2');
  expect(mirrors(cacheDir)).toHaveLength(1);
  for (const ref of [first.revision, first.revision.slice(0, 8)])
    expect(await text(await open(url, { ref }).fetch(), 'folder/a')).toBe('1');
});

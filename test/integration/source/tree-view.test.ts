import { chmodSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { UserError } from '../../../src/lib/errors.ts';
import { createRepo, tempFolder, writeFiles } from '../../support/git.ts';
import { open, paths, text } from './helpers.ts';

describe.each(['url', 'dir'] as const)('a snapshot of a repository by its %s', (by) => {
  function linked(files, links: Record<string, string>) {
    const repo = createRepo(files);
    for (const [path, target] of Object.entries(links)) symlinkSync(target, join(repo.dir, path));
    repo.commit({});
    return repo;
  }

  test('lists and reads any name and any bytes, with the ids that git gives', async () => {
    const binary = Buffer.from([0, 255, 10, 13, 128]);
    const files = { 'a b/é.yaml': 'é', 'a b/new\nline': 'n', 'a b.txt': '', bin: binary, 'run.sh': 'true' };
    const repo = createRepo(files);
    chmodSync(join(repo.dir, 'run.sh'), 0o755);
    repo.commit({});
    const snapshot = await open(repo[by]).fetch();
    expect(paths(snapshot)).toEqual(Object.keys(files).sort());
    expect(paths(snapshot, 'a b')).toEqual(['a b/new\nline', 'a b/é.yaml']);
    expect(await Promise.all(Object.keys(files).map((path) => snapshot.read(path)))).toEqual(
      Object.values(files).map((content) => Buffer.from(content)),
    );
    const id = repo.git('rev-parse', 'HEAD:run.sh');
    expect(snapshot.file('run.sh')).toEqual({ path: 'run.sh', id, size: 4, executable: true });
    expect([snapshot.file('a b'), snapshot.folderId('bin'), snapshot.list('a')]).toEqual([undefined, undefined, []]);
  });

  test('follows symlinks inside, and a folder changes with what they point to', async () => {
    const repo = linked({ 'base/a': '1', 'app/b': '2', 'other/c': '3' }, { 'app/dir': '../base', 'app/file': 'dir/a' });
    const source = open(repo[by]);
    const before = await source.fetch();
    expect(paths(before, 'app')).toEqual(['app/b', 'app/dir/a', 'app/file']);
    repo.commit({ 'base/a': 'new' });
    const after = await source.fetch();
    expect([await text(before, 'app/file'), await text(after, 'app/file')]).toEqual(['1', 'new']);
    expect(after.folderId('app')).not.toBe(before.folderId('app'));
    expect(after.folderId('other')).toBe(before.folderId('other'));
  });

  test('paths and symlinks that leave, dangle or loop are refused', async () => {
    const outside = tempFolder();
    writeFiles(outside, { file: 'private' });
    const links = { abs: join(outside, 'file'), gone: 'no', meta: '.git/HEAD', self: 'self', top: '.', up: '..' };
    const snapshot = await open(linked({ a: '' }, links)[by]).fetch();
    expect(paths(snapshot)).toEqual(['a', ...Object.keys(links).map((name) => `${name}/unreadable.yaml`)]);
    for (const path of Object.keys(links)) await expect(snapshot.read(path)).rejects.toThrow(`${path}: the symlink`);
    for (const path of ['../remote.git/HEAD', 'up/remote.git/HEAD', '.git/HEAD']) {
      await expect(snapshot.read(path)).rejects.toThrow(UserError);
    }
    await expect(snapshot.read(paths(snapshot, 'gone')[0])).rejects.toThrow('gone: the symlink');
  });

  test('symlinks that multiply are refused', async () => {
    const levels = Array.from({ length: 30 }, (_, n) => n);
    const files = Object.fromEntries([...levels, 30].map((n) => [`d${n}/f`, '']));
    const links = Object.fromEntries(levels.flatMap((n) => ['x', 'y'].map((to) => [`d${n}/${to}`, `../d${n + 1}`])));
    const fetched = open(linked(files, links)[by]).fetch();
    await expect(fetched.then((snapshot) => snapshot.list(''))).rejects.toThrow('over 100000 paths');
  });

  test('a submodule, an LFS pointer and a huge file never look missing', async () => {
    const repo = createRepo({
      '.gitmodules': '[submodule "sub"]\n\tpath = app/sub\n\turl = ../sub\n',
      'app/lfs.yaml': `version https://git-lfs.github.com/spec/v1\noid sha256:${'0'.repeat(64)}\nsize 1\n`,
      'app/huge.yaml': Buffer.alloc(16 * 1024 * 1024 + 1),
    });
    mkdirSync(join(repo.dir, 'app/sub'));
    repo.git('update-index', '--add', '--cacheinfo', `160000,${repo.git('rev-parse', 'HEAD')},app/sub`);
    repo.commit({});
    const snapshot = await open(repo[by]).fetch();
    expect(paths(snapshot, 'app')).toEqual(['app/huge.yaml', 'app/lfs.yaml', 'app/sub/unreadable.yaml']);
    await expect(snapshot.read('app/huge.yaml')).rejects.toThrow('16 MiB');
    await expect(snapshot.read('app/lfs.yaml')).rejects.toThrow('Git LFS');
    await expect(snapshot.read('app/sub/unreadable.yaml')).rejects.toThrow('app/sub: this is a git submodule');
    await expect(open(repo[by], { path: 'app/sub' }).fetch()).rejects.toThrow('submodule');
  });

  test('--path names the root, which must be a folder inside', async () => {
    const repo = createRepo({ 'deploy/a': '' });
    expect((await open(repo[by], { path: './deploy/' }).fetch()).root).toBe('deploy');
    await expect(open(repo[by], { path: 'nope' }).fetch()).rejects.toThrow('no folder "nope"');
    await expect(open(repo[by], { path: 'deploy/a' }).fetch()).rejects.toThrow('no folder');
    expect(() => open(repo[by], { path: 'deploy/../..' })).toThrow('leaves the source');
  });
});

import { chmodSync, copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { looseBlob } from '../../../src/source/git/loose.ts';
import { createRepo } from '../../support/git.ts';

test('only a small, loose and whole blob is read without git', () => {
  const repo = createRepo({ small: 'a\0b', other: 'c', large: 'x'.repeat(300_000) });
  const gitDir = repo.git('rev-parse', '--absolute-git-dir');
  const idOf = (path) => repo.git('rev-parse', `HEAD:${path}`);
  const fileOf = (path) => join(gitDir, 'objects', idOf(path).replace(/^../, '$&/'));
  expect(looseBlob(gitDir, idOf('small'))?.toString()).toBe('a\0b');
  expect(looseBlob(gitDir, idOf('large'))).toBeUndefined();
  expect(looseBlob(gitDir, idOf(''))).toBeUndefined();
  expect(looseBlob(gitDir, '0'.repeat(40))).toBeUndefined();
  chmodSync(fileOf('other'), 0o644);
  copyFileSync(fileOf('small'), fileOf('other'));
  expect(looseBlob(gitDir, idOf('other'))).toBeUndefined();
});

import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { tempFolder } from '../support/git.ts';

/** Runs one test that needs a Debian package and one that needs conda's, on a machine with no program at all. */
function npmTest(variables: NodeJS.ProcessEnv) {
  const files = ['pod-files', 'kustomize'].map((name) => `test/integration/render/${name}.test.ts`);
  const args = ['scripts/test.js', ...files, '-t', 'as it is, in busybox|nested kustomizations'];
  const env = { PATH: tempFolder(), TRUEUP_CACHE_DIR: tempFolder(), NO_COLOR: '1', ...variables };
  const cwd = fileURLToPath(new URL('../..', import.meta.url));
  return spawnSync(process.execPath, args, { cwd, env, encoding: 'utf8' });
}

const REMEDIES = [
  'Cannot install busybox: there is no apt-get. Install it (Debian: apt-get install busybox).',
  'kustomize is not installed. Put it on PATH, or install micromamba',
];

test('a test whose program cannot be installed is skipped, and the run says what to install', () => {
  const { status, stdout } = npmTest({});
  for (const remedy of REMEDIES) expect(stdout).toContain(`Some tests were skipped. ${remedy}`);
  expect(stdout).toMatch(/\n0 passed, 0 failed, \d+ skipped\n$/);
  expect(status).toBe(0);
});

test('with TRUEUP_TEST_REQUIRE_PROGRAMS, as in CI, such a test fails', () => {
  const { status, stdout, stderr } = npmTest({ TRUEUP_TEST_REQUIRE_PROGRAMS: '1' });
  for (const remedy of REMEDIES) expect(stderr).toContain(remedy);
  expect(stdout).toMatch(/\n0 passed, 2 failed, \d+ skipped\n$/);
  expect(status).toBe(1);
});

// Runs the tests from a fresh clone, passes its arguments to vitest, and ends with one line of totals.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const vitest = join(root, 'node_modules/vitest/vitest.mjs');

function succeeds(program, args) {
  return spawnSync(program, args, { cwd: root, stdio: 'inherit' }).status === 0;
}

/** What to install, from the tests that were skipped for want of a program. */
function remedies(files) {
  return new Set(files.flatMap((file) => file.assertionResults.flatMap((test) => test.meta?.missing ?? [])));
}

function count(files) {
  const totals = { passed: 0, failed: 0, skipped: 0 };
  for (const file of files) {
    const statuses = file.assertionResults.map((test) => test.status);
    for (const status of statuses) totals[status === 'passed' || status === 'failed' ? status : 'skipped'] += 1;
    // A file that does not load, or whose hook throws, has no failed test of its own.
    if (file.status === 'failed' && !statuses.includes('failed')) totals.failed += 1;
  }
  return totals;
}

const folder = mkdtempSync(join(tmpdir(), 'trueup-report-'));
const report = join(folder, 'report.json');
const reporters = ['--reporter=default', '--reporter=json', `--outputFile.json=${report}`];
const ran =
  (existsSync(vitest) || succeeds('npm', ['ci', '--include=dev'])) &&
  succeeds(process.execPath, [vitest, 'run', ...reporters, ...process.argv.slice(2)]);
const files = existsSync(report) ? JSON.parse(readFileSync(report, 'utf8')).testResults : [];
rmSync(folder, { recursive: true });

for (const remedy of remedies(files)) console.log(`Some tests were skipped. ${remedy}`);
const { passed, skipped, ...totals } = count(files);

// A failed set-up, a dead worker or an unhandled error shows only in the exit code.
const failed = ran ? totals.failed : Math.max(totals.failed, 1);
console.log(`${passed} passed, ${failed} failed${skipped > 0 ? `, ${skipped} skipped` : ''}`);
process.exitCode = failed > 0 ? 1 : 0;

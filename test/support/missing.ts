import { beforeAll, beforeEach, TestRunner } from 'vitest';

/** An install may be a large download, and may wait for another. */
export const INSTALL_MS = 900_000;

/**
 * Skips the running test, which needs something that is not on this machine and could not be installed.
 * scripts/test.js prints each `remedy` once, above its totals. CI asks for a failure instead, so that it tests everything.
 */
export function skipForMissing(remedy: string): never {
  const test = TestRunner.getCurrentTest();
  if (process.env.TRUEUP_TEST_REQUIRE_PROGRAMS || !test) throw new Error(remedy);
  Object.assign(test.meta, { missing: remedy });
  return test.context.skip(remedy);
}

/** For a program that every test of a file needs. The time that it takes to install counts against no test. */
export function everyTestNeeds(findOrInstall: () => Promise<unknown>): void {
  // Only a test can be skipped, so a failure is left for the second call to report.
  beforeAll(() => findOrInstall().catch(() => {}), INSTALL_MS);
  beforeEach(async () => {
    await findOrInstall();
  });
}

import { defineConfig } from 'vitest/config';

// These only catch a hang: a busy machine must not fail a test.
const timeouts = { testTimeout: 120_000, hookTimeout: 120_000, expect: { poll: { timeout: 90_000, interval: 100 } } };

export default defineConfig({
  test: {
    maxWorkers: 3,
    projects: [
      // Loading the sources again for each file would take nearly half the time, and no test mocks a module.
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], isolate: false, ...timeouts } },
      { test: { name: 'integration', include: ['test/integration/**/*.test.ts'], ...timeouts } },
      {
        test: {
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          globalSetup: 'test/support/global-setup.ts',
          ...timeouts,
        },
      },
    ],
  },
});

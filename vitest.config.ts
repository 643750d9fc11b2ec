import { defineConfig } from 'vitest/config';

/** These replace a module, so they cannot share the loaded source with others. */
const MOCKING = ['backends/steady-paths', 'guest/resident', 'protocol/output-log', 'workspace/survey'].map(
  (name) => `test/unit/${name}.test.ts`,
);

export default defineConfig({
  test: {
    projects: [
      // Loading the source anew for each file would take half as long again.
      {
        test: {
          name: 'unit',
          include: ['test/unit/**/*.test.ts'],
          exclude: MOCKING,
          isolate: false,
          testTimeout: process.env.FUZZ_RUNS ? 0 : 20_000,
        },
      },
      { test: { name: 'unit-mocking', include: MOCKING, testTimeout: 20_000 } },
      {
        test: {
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          globalSetup: 'test/e2e/support/setup.ts',
          setupFiles: 'test/e2e/support/cluster-images.ts',
          tags: [
            { name: 'full', description: 'Left out of the default tier, so that CI keeps within its time.' },
            { name: 'cluster', description: "Needs lea's images in the cluster's registry." },
          ],
          testTimeout: 120_000,
          hookTimeout: 120_000,
          expect: { poll: { timeout: 20_000, interval: 100 } },
        },
      },
    ],
    maxWorkers: 4,
  },
});

import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { LeftOutReporter } from './test/support/left-out.mjs';

const source = fileURLToPath(new URL('src/', import.meta.url));
const MINUTE = 60_000;

/** Suites that need more than Node, or more than a few seconds, each in the folder of its name. */
const SLOW_SUITES = { interop: 3 * MINUTE, runtimes: 5 * MINUTE, heavy: 30 * MINUTE };

const RUNTIMES = {
  globalSetup: ['test/support/install-package.ts'],
  // Its files wait on other processes, so two can run at once even on two cores. That takes a group of its own.
  maxWorkers: 2,
  sequence: { groupOrder: 1 },
};

const project = (name, timeout, files) => ({
  extends: true,
  test: { name, testTimeout: timeout, hookTimeout: timeout, ...files },
});

export default defineConfig({
  resolve: {
    alias: [
      { find: /^tensorwire$/, replacement: `${source}index.ts` },
      { find: /^tensorwire\/(\w+)$/, replacement: `${source}$1/index.ts` },
    ],
  },
  test: {
    reporters: ['default', new LeftOutReporter()],
    coverage: {
      include: ['src/**/*.ts'],
      exclude: ['src/kernel/binaries.ts', 'src/image/binary.ts'],
      reporter: ['text-summary', 'html', 'json-summary'],
      thresholds: { branches: 90 },
    },
    projects: [
      project('unit', MINUTE, {
        include: ['test/**/*.test.ts'],
        exclude: Object.keys(SLOW_SUITES).map((name) => `test/${name}/**`),
      }),
      ...Object.entries(SLOW_SUITES).map(([name, timeout]) =>
        project(name, timeout, {
          include: [`test/${name}/**/*.test.ts`],
          fileParallelism: name !== 'heavy',
          ...(name === 'runtimes' && RUNTIMES),
        }),
      ),
    ],
  },
});

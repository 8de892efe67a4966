// Names the tests that were left out because the folder of sample files is absent.

export const LEFT_OUT = 'needs the folder of sample files';

/** A vitest reporter that ends a run with the list of those tests. */
export class LeftOutReporter {
  onTestRunEnd(modules) {
    const names = modules.flatMap((module) =>
      Array.from(module.children.allTests('skipped'))
        .filter((test) => test.result().note === LEFT_OUT)
        .map((test) => `  ${module.relativeModuleId} > ${test.fullName}`),
    );
    if (names.length === 0) return;
    console.warn(`\nLEFT OUT, since the sample files are absent (set TENSORWIRE_SHARED):\n${names.join('\n')}\n`);
  }
}

// As much of vitest as the contract of a volume uses, for a page or an edge worker. The matchers are vitest's own.
import { chai, GLOBAL_EXPECT, JestAsymmetricMatchers, JestChaiExpect, JestExtend, setState } from '@vitest/expect';

for (const plugin of [JestExtend, JestChaiExpect, JestAsymmetricMatchers]) chai.use(plugin);

export const expect = Object.assign((value) => chai.expect(value), chai.expect);
globalThis[GLOBAL_EXPECT] = expect;
setState({ assertionCalls: 0 }, expect);

const tests = [];
export const test = (name, ...rest) => tests.push([name, rest.at(-1)]);
test.each = (rows) => (name, body) => {
  for (const row of rows) test(name.replace('%s', row[0]), () => body(...row));
};
export const onTestFinished = () => {};

/** Runs what was declared, and gives the number that passed and the errors of the rest. */
export async function runTests() {
  const report = { passed: 0, failed: {} };
  for (const [name, body] of tests.splice(0)) {
    try {
      await body();
      report.passed++;
    } catch (error) {
      report.failed[name] = String(error?.stack ?? error);
    }
  }
  return report;
}

// Finds what the heavier suites need. A missing tool fails its suite, with the way to get it.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { TestRunner, test } from 'vitest';
import { LEFT_OUT } from './left-out.mjs';
import { ROOT } from './root.ts';

export { ROOT };

const TOOLS = process.env.TENSORWIRE_TOOLS ?? join(homedir(), '.cache', 'tensorwire');
const SHARED = process.env.TENSORWIRE_SHARED ?? join(ROOT, '..', 'shared');

function required(path, cure) {
  if (!existsSync(path)) throw new Error(`THIS SUITE CANNOT RUN: ${path} is missing. ${cure}`);
  return path;
}

/** A program of one of the environments: python, python-legacy, runtimes or seaweedfs. */
export const tool = (environment, program) =>
  required(join(TOOLS, environment, 'bin', program), 'Run .ci/install-tools.');

/** Leaves out the running test. While tests are being collected, it adds one that stands for those on `subject`. */
function leaveOut(subject) {
  const running = TestRunner.getCurrentTest();
  if (running) running.context.skip(LEFT_OUT);
  else test(`the tests on ${subject}`, (context) => context.skip(LEFT_OUT));
}

export const HAS_SHARED = existsSync(SHARED);

/**
 * A file of the sample material, which is read in place. Where the whole folder is absent, the test that asks is left
 * out. Outside a test the path is given all the same, so read it only if HAS_SHARED.
 */
export function shared(...path) {
  if (HAS_SHARED) return required(join(SHARED, ...path), 'Set TENSORWIRE_SHARED to the folder that has it.');
  leaveOut(path.join('/'));
  return join(SHARED, ...path);
}

/** The exit status of a Python script that found no reference program. */
const NO_REFERENCE = 77;

/** Runs a Python file and returns what it printed. `legacy` is Python 3.9 with pyarrow 11 and numpy 1. */
export function python(script, args = [], { legacy = false, input = undefined } = {}) {
  try {
    return execFileSync(tool(legacy ? 'python-legacy' : 'python', 'python'), ['-B', script, ...args], {
      encoding: 'utf8',
      input,
      maxBuffer: 2 ** 30,
      env: { ...process.env, TENSORWIRE_SHARED: SHARED },
    });
  } catch (error) {
    if (error.status === NO_REFERENCE && !HAS_SHARED) leaveOut('reference');
    throw error;
  }
}

// Finds what the heavier suites need. A missing tool fails its suite, with the way to get it.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const TOOLS = process.env.TENSORWIRE_TOOLS ?? join(homedir(), '.cache', 'tensorwire');
const SHARED = process.env.TENSORWIRE_SHARED ?? join(ROOT, '..', 'shared');

function required(path, cure) {
  if (!existsSync(path)) throw new Error(`THIS SUITE CANNOT RUN: ${path} is missing. ${cure}`);
  return path;
}

/** A program of one of the environments: python, python-legacy, runtimes or seaweedfs. */
export const tool = (environment, program) =>
  required(join(TOOLS, environment, 'bin', program), 'Run .ci/install-tools.');

/** A file of the golden, public or reference material, which is read in place. */
export const shared = (...path) => required(join(SHARED, ...path), 'Set TENSORWIRE_SHARED to the folder that has it.');

/** Runs a Python file and returns what it printed. `legacy` is Python 3.9 with pyarrow 11 and numpy 1. */
export function python(script, args = [], { legacy = false, input = undefined } = {}) {
  return execFileSync(tool(legacy ? 'python-legacy' : 'python', 'python'), ['-B', script, ...args], {
    encoding: 'utf8',
    input,
    maxBuffer: 2 ** 30,
    env: { ...process.env, TENSORWIRE_SHARED: SHARED },
  });
}

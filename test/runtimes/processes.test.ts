import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { installed } from '../support/installed.ts';
import { tempFolder } from '../support/temp.ts';
import { tool } from '../support/tools.ts';
import { copySuite, useSuite } from './harness.ts';
import { LOSS_CASES } from './suite/channel-cases.js';

const NO_EVAL = '--disallow-code-generation-from-strings';
const THIS_NODE = `Node ${process.versions.node.split('.')[0]}`;
const DENO_FLAGS = ['--no-remote', '--no-lock', '--node-modules-dir=manual', '--allow-net=127.0.0.1', '-RWSE'];

const COMMANDS = {
  'Node 24': () => [tool('runtimes', 'node'), NO_EVAL],
  [THIS_NODE]: () => [process.execPath, NO_EVAL],
  Deno: () => [tool('runtimes', 'deno'), 'run', ...DENO_FLAGS],
  Bun: () => [tool('runtimes', 'bun'), '--no-install'],
};

async function runHost(runtime, script, argument) {
  const [program, ...flags] = COMMANDS[runtime]();
  const env = {
    PATH: process.env.PATH,
    HOME: tempFolder(),
    DENO_NO_UPDATE_CHECK: '1',
    DO_NOT_TRACK: '1',
    BUN_ENABLE_CRASH_REPORTING: '0',
  };
  const options = { cwd: copySuite(), env, timeout: 120_000 };
  const { stdout } = await promisify(execFile)(program, [...flags, `hosts/${script}`, argument], options);
  return JSON.parse(stdout);
}

const { origins, expected } = useSuite();

// Bun 1.3.11 crashes whenever a worker ends, even one that imports nothing.
const IN_BUN = { lacks: Object.keys(LOSS_CASES), keepsWorkers: true };

test.each([
  [THIS_NODE, 'worker_threads', {}],
  ['Node 24', 'worker_threads', {}],
  ['Deno', 'worker_threads', {}],
  ['Deno', 'web workers', {}],
  ['Bun', 'worker_threads', IN_BUN],
  ['Bun', 'web workers', IN_BUN],
])('%s, with %s, passes the shared suite with the same bytes', async (runtime, workers, host) => {
  const argument = JSON.stringify({ ...host, origins, webWorker: workers === 'web workers' });
  expect(await runHost(runtime, 'process.js', argument)).toEqual(expected(host.lacks));
});

test.each([THIS_NODE, 'Node 24', 'Bun'])('in %s, require gives the same exports as import', async (runtime) => {
  const { exports } = JSON.parse(readFileSync(join(installed().packageRoot, 'package.json'), 'utf8'));
  const entries = Object.keys(exports).filter((path) => exports[path].default);
  expect(entries).toContain('./image');
  const names = entries.map((path) => `tensorwire${path.slice(1)}`);
  expect(await runHost(runtime, 'process-require.cjs', names.join())).toEqual({ same: names, values: [1, 2] });
});

test('all write and read the same files, sockets, folders and datasets', async () => {
  const run = (runtime) => runHost(runtime, 'process-node-entries.js', tempFolder());
  const inThisNode = await run(THIS_NODE);
  for (const runtime of ['Node 24', 'Deno', 'Bun']) expect(await run(runtime), runtime).toEqual(inThisNode);
});

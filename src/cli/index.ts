#!/usr/bin/env node
import { run } from './run.js';

let interrupt: AbortController | undefined;

/** The first signal lets a command remove what it has half written. A second one ends the process as usual. */
function watchSignals(): AbortController {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM'] as const) process.once(name, () => controller.abort(name));
  return controller;
}

// Node sets up each of these at its first use, and `--help` needs only standard output.
process.exitCode = await run(process.argv.slice(2), {
  get stdin() {
    return process.stdin;
  },
  stdout: process.stdout,
  get stderr() {
    return process.stderr;
  },
  env: process.env,
  get signal() {
    interrupt ??= watchSignals();
    return interrupt.signal;
  },
});

#!/usr/bin/env node
import { run } from './run.js';

const interrupt = new AbortController();
// The first signal lets a command remove what it has half written. A second one ends the process as usual.
for (const name of ['SIGINT', 'SIGTERM'] as const) process.once(name, () => interrupt.abort(name));

process.exitCode = await run(process.argv.slice(2), {
  get stdin() {
    return process.stdin;
  },
  stdout: process.stdout,
  stderr: process.stderr,
  env: process.env,
  signal: interrupt.signal,
});

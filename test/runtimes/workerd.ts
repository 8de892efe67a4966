import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { build } from 'esbuild';
import { onTestFinished } from 'vitest';
import { tempFolder } from '../support/temp.ts';

const workerd = createRequire(import.meta.url)('workerd');

/** The newest date that the installed workerd knows. */
export const NEWEST_DATE = workerd.compatibilityDate;

const WRANGLER_CONDITIONS = ['workerd', 'worker', 'browser'];

const config = (modules, date) => `
using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "main", worker = (modules = [${modules.join(', ')}], compatibilityDate = "${date}")),
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
  ],
  sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
);`;

/** Bundles a worker as wrangler does, and serves it until the current test ends. It reaches only 127.0.0.1. */
export async function serveWorker(entry, { date = NEWEST_DATE, conditions = WRANGLER_CONDITIONS } = {}) {
  const folder = tempFolder();
  await build({
    entryPoints: [entry],
    outfile: join(folder, 'main.js'),
    bundle: true,
    format: 'esm',
    conditions,
    loader: { '.wasm': 'copy' },
    logLevel: 'error',
  });
  const binaries = readdirSync(folder).filter((name) => name.endsWith('.wasm'));
  const modules = [
    '(name = "main.js", esModule = embed "main.js")',
    ...binaries.map((name) => `(name = "${name}", wasm = embed "${name}")`),
  ];
  writeFileSync(join(folder, 'config.capnp'), config(modules, date));
  const child = spawn(workerd.default, ['serve', 'config.capnp', '--control-fd=3'], {
    cwd: folder,
    stdio: ['ignore', 'inherit', 'inherit', 'pipe'],
  });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
  });
  for await (const line of createInterface(child.stdio[3])) {
    return { url: `http://127.0.0.1:${JSON.parse(line).port}`, pid: child.pid };
  }
  throw new Error(`workerd did not start: it exited with ${(await exited)[0]}`);
}

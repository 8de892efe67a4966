// Node, Deno and Bun: process.js '{ origins, lacks, webWorker, keepsWorkers }'. It prints the results.
import process from 'node:process';
import { Worker as NodeWorker } from 'node:worker_threads';
import * as tw from '../suite/library.js';
import { runSuite } from '../suite/run.js';

const host = JSON.parse(process.argv[2]);

const startEcho = () =>
  host.webWorker
    ? new Worker(new URL('./web-echo.js', import.meta.url), { type: 'module' })
    : new NodeWorker(new URL('./node-echo.js', import.meta.url));

console.log(JSON.stringify(await runSuite(tw, { ...host, sharesMemory: true, startEcho })));
if (host.keepsWorkers) process.exit();

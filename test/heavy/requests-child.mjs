// Runs the storm of requests on the built package, and prints its outcomes and the memory in use after each pool.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { connect } from 'tensorwire/worker';
import { storm } from '../worker/storm.mjs';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');
const [heap, resident] = [[], []];

async function afterPool() {
  collectGarbage();
  await new Promise((resolve) => setTimeout(resolve, 20));
  heap.push(process.memoryUsage().heapUsed);
  resident.push(process.memoryUsage().rss);
}

const entry = new URL('../../dist/worker.js', import.meta.url).href;
const report = await storm({ connect }, entry, { pools: 10, requestsPerPool: 10_000, afterPool });
console.log(JSON.stringify({ ...report, heap, resident }));

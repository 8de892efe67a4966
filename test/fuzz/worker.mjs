// Runs the turns that run.mjs hands out, and keeps `progress` at the input in hand for its watchdog.
import { parentPort, workerData } from 'node:worker_threads';
import { TARGETS } from './targets.mjs';
import { judge, makeInput } from './trial.mjs';

const { seed, progress } = workerData;

async function runTurn({ parser, from, until, milliseconds }) {
  const target = TARGETS[parser];
  const deadline = performance.now() + milliseconds;
  // Most inputs end in an error, and its stack would take longer than the parsing.
  Error.stackTraceLimit = until - from === 1 ? 12 : 0;
  let accepted = 0;
  let index = from;
  do {
    progress[0] = index;
    try {
      if (await judge(target, makeInput(target, seed, index))) accepted++;
    } catch (error) {
      return { next: index + 1, accepted, problem: String(error?.stack ?? error) };
    }
  } while (++index < until && performance.now() < deadline);
  return { next: index, accepted };
}

parentPort.on('message', async (request) => {
  const { parser, inputAt } = request;
  parentPort.postMessage(
    inputAt === undefined ? await runTurn(request) : makeInput(TARGETS[parser], seed, inputAt).input,
  );
});
parentPort.postMessage(Object.keys(TARGETS));

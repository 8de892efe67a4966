// Runs the fuzzer against a copy of the library that has one fault planted in it.
import { bundleWorker } from './bundle.mjs';
import { CAPS, WatchedWorker } from './watched-worker.mjs';

/** About what one parser gets in the minute that CI fuzzes for. */
const INPUTS = 20_000;

/** Starts the fuzzer's worker on the library as it is, or with a fault. */
export async function startWorker(seed, fault = undefined) {
  const worker = new WatchedWorker(await bundleWorker(fault), seed, CAPS);
  await worker.start();
  return worker;
}

/** The first finding among a range of inputs, or nothing. */
export async function firstFinding(worker, parser, from = 0, until = INPUTS) {
  const { next, problem } = await worker
    .ask({ parser, from, until, milliseconds: Number.POSITIVE_INFINITY })
    .catch((error) => ({ next: worker.progress[0] + 1, problem: error.message }));
  return problem === undefined ? undefined : { index: next - 1, problem: problem.split('\n')[0] };
}

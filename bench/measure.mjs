// Timing for every suite: contenders take turns within one run, so that a slow moment of the machine hits them all.

const now = () => performance.now() * 1000;

async function timeSample(run, calls, isAsync) {
  const start = now();
  if (isAsync) for (let i = 0; i < calls; i++) await run();
  else for (let i = 0; i < calls; i++) run();
  return (now() - start) / calls;
}

export const lowerQuartile = (samples) => samples.toSorted((a, b) => a - b)[Math.floor(samples.length / 4)];

/**
 * Microseconds per call of each function in `contenders`: the lower quartile of `rounds` samples.
 * A sample repeats its function for about `sampleMs`. Functions may be asynchronous.
 */
export async function race(contenders, { rounds = 15, sampleMs = 20, warmupMs = 100 } = {}) {
  const runners = [];
  for (const [name, run] of Object.entries(contenders)) {
    const first = run();
    const isAsync = first instanceof Promise;
    await first;
    let calls = 1;
    let time = 0;
    for (const end = now() + warmupMs * 1000; time === 0 || now() < end; ) {
      time = await timeSample(run, calls, isAsync);
      calls = Math.max(1, Math.min(calls * 4, Math.round((sampleMs * 1000) / time)));
    }
    runners.push({ name, run, calls, isAsync, samples: [] });
  }
  for (let round = 0; round < rounds; round++) {
    for (const { run, calls, isAsync, samples } of runners) samples.push(await timeSample(run, calls, isAsync));
  }
  return Object.fromEntries(runners.map(({ name, samples }) => [name, lowerQuartile(samples)]));
}

/** How many times as fast as `against` we are. The target, if any, is the least that will do. */
export const speedup = (against, theirs, ours, target) => ({ kind: 'speedup', against, ratio: theirs / ours, target });

/** How many times the time of `against` we take. The target, if any, is the most that will do. */
export const cost = (against, theirs, ours, target) => ({ kind: 'cost', against, ratio: ours / theirs, target });

export const figure = (value) => Number(value.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 3 });

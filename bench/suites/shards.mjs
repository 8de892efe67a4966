// Random access in a shard of 1,000 batches, and what appending and the loader cost beside reading and writing in order.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadBatches } from 'tensorwire/dataset';
import { openTensors, saveTensors } from 'tensorwire/files';
import { readBatches, writeBatches } from 'tensorwire/node';
import { cost, figure, race } from '../measure.mjs';

const COUNT = 1000;
const WORDS = 16_384;
const FEW_ROUNDS = { rounds: 5, warmupMs: 0 };

function* batches(count) {
  const ids = new Int32Array(WORDS);
  for (let index = 0; index < count; index++) yield { ids: ids.fill(index) };
}

/** Each call takes the next of `count` batches. With several, what the last call read ahead does not serve it. */
function reader(open, first, count) {
  let turn = 0;
  return async () => {
    const index = first + (turn++ % count);
    const batch = await (await (await open()).at(index)).load();
    assert.equal(batch.tensor('ids').data[0], index);
  };
}

async function randomAccess(open, note) {
  const micros = await race({
    'batch 0': reader(open, 0, 1),
    'batch 600': reader(open, 600, 1),
    '0 to 7': reader(open, 0, 8),
    '600 to 607': reader(open, 600, 8),
  });
  const ratios = [
    cost('batches 0 to 7 in turn, for 600 to 607', micros['0 to 7'], micros['600 to 607'], 1.5),
    // It has no target, since an open file serves a repeated batch 0 from memory without any read.
    cost('batch 0 again and again, for batch 600', micros['batch 0'], micros['batch 600']),
  ];
  return { micros, ratios, note };
}

async function drain(source) {
  let count = 0;
  for await (const batch of source) {
    batch.release();
    count++;
  }
  assert.equal(count, COUNT);
}

const ROWS = {
  "batch 600 of 1,000, Arrow's file form": ({ file }) =>
    randomAccess(() => openTensors(file), 'each call opens the file anew, and loads 64 kB'),
  async 'batch 600 of 1,000, a stream once indexed'({ stream }) {
    const opened = await openTensors(stream);
    const start = performance.now();
    assert.equal(await opened.count(), COUNT);
    return randomAccess(() => opened, `the index took ${figure(performance.now() - start)} ms`);
  },
  async 'a shuffled epoch of 1,000 batches'({ file, stream }) {
    let epoch = 0;
    const shuffled = (path) => () => drain(loadBatches(path, { shuffle: true, epoch: epoch++ }));
    const contenders = {
      'file form': shuffled(file),
      stream: shuffled(stream),
      readBatches: () => drain(readBatches(stream)),
    };
    const micros = await race(contenders, FEW_ROUNDS);
    return { micros, ratios: [cost('readBatches, in order', micros.readBatches, micros.stream)] };
  },
  async 'appending 200 batches'({ stream, spare }) {
    const contenders = {
      append: () => writeBatches(stream, batches(200), { append: true }),
      'a new file': () => writeBatches(spare, batches(200), { overwrite: true }),
    };
    const micros = await race(contenders, FEW_ROUNDS);
    return { micros, ratios: [cost('a new file', micros['a new file'], micros.append)] };
  },
};

export default async function* rows({ wanted }) {
  const names = Object.keys(ROWS).filter(wanted);
  if (names.length === 0) return;
  const folder = mkdtempSync(join(tmpdir(), 'tensorwire-bench-'));
  const [file, stream, spare] = ['a.arrow', 'a.arrows', 'b.arrows'].map((name) => join(folder, name));
  try {
    for (const path of [file, stream]) await saveTensors(path, batches(COUNT));
    for (const name of names) yield { name, ...(await ROWS[name]({ file, stream, spare })) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

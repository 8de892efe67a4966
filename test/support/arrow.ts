import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DTYPES } from './random.js';
import { parseTagged } from './tagged.js';
import { python, ROOT } from './tools.js';

export const COLUMN_DTYPES = Object.keys(DTYPES).filter((dtype) => !/bfloat|float8|complex/.test(dtype));

/** Runs a command of arrow_peer.py, with `input` as JSON on its stdin. */
export const arrowPeer = (args, input = undefined, legacy = false) =>
  parseTagged(python(join(ROOT, 'test/interop/python/arrow_peer.py'), args, { legacy, input: JSON.stringify(input) }));

/** What pyarrow wrote, with the values: `samples` by pyarrow 23, and `blob-samples` by pyarrow 11. */
export const arrowFixture = (name) => parseTagged(readFileSync(join(ROOT, `test/fixtures/arrow/${name}.json`), 'utf8'));

/** A seeded batch of lone tensors and lists, under awkward names. */
export function randomBatch(random) {
  const names = ['z', '10', '2', '__proto__', '', '\ufeff画'].slice(random.int(0, 6));
  const list = () => Array.from({ length: random.int(0, 3) }, () => random.tensor());
  return new Map(names.map((name) => [name, random.pick([() => random.tensor(), list])()]));
}

/** A seeded batch that `toColumns` takes: a dense column and a ragged one of each dtype. */
export function randomColumns(random, rowCount = random.int(1, 11)) {
  const ragged = (dtype, rank) =>
    Array.from({ length: rowCount }, () => {
      const shape = Array.from({ length: rank }, () => random.int(0, 3));
      return random.tensor(dtype, shape);
    });
  return new Map(
    COLUMN_DTYPES.flatMap((dtype) => [
      [dtype, random.tensor(dtype, [rowCount, ...random.shape(3, 3)])],
      [`${dtype} rows`, ragged(dtype, random.int(1, 3))],
    ]),
  );
}

/** Reads seeded corruptions of `bytes`. Returns how many were refused; any error but ours is thrown. */
export function refusalsAmongMutants(random, bytes, count, read) {
  let refusals = 0;
  for (let i = 0; i < count; i++) {
    const mutant = Uint8Array.from(bytes);
    for (let left = random.int(1, 3); left > 0; left--) {
      const at = random.int(0, bytes.length - 1);
      mutant[at] = random.pick([0, 1, 0x7f, 0xff, mutant[at] + 4, mutant[at] - 1, random.int(0, 255)]);
    }
    try {
      read(mutant);
    } catch (error) {
      if (error.name !== 'TensorwireError') throw error;
      refusals++;
    }
  }
  return refusals;
}

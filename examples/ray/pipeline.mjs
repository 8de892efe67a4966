// Node writes shards, a Ray Data job transforms them, and Node reads the results.
//   node examples/ray/pipeline.mjs FOLDER [--address RAY_ADDRESS]
// PYTHON names an interpreter that has ray, pyarrow, pandas, numpy and xxhash.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { encode, tensor } from 'tensorwire';
import { readArrow, writeArrow } from 'tensorwire/arrow';

const SHARDS = 4;
const BATCHES_PER_SHARD = 3;
const [IMAGES, SIDE] = [8, 32];

/** Stands in for real data: images as height × width × channel, and for each a few boxes of x, y, width, height. */
function makeBatch(batch) {
  const pixels = Uint8Array.from({ length: IMAGES * SIDE * SIDE * 3 }, (_, i) => batch + i * 7);
  const boxes = Array.from({ length: IMAGES }, (_, image) => {
    const count = (batch + image) % 4;
    const values = Float32Array.from({ length: count * 4 }, (_, i) => image + i / 2);
    return tensor(values, [count, 4]);
  });
  return encode({ pixels: tensor(pixels, [IMAGES, SIDE, SIDE, 3]), boxes }, { meta: { batch } });
}

const [folder, ...rayArguments] = process.argv.slice(2);
if (!folder) {
  console.error('usage: node examples/ray/pipeline.mjs FOLDER [--address RAY_ADDRESS]');
  process.exit(2);
}
const [shards, results] = [resolve(folder, 'shards'), resolve(folder, 'results')];

mkdirSync(shards, { recursive: true });
for (let shard = 0; shard < SHARDS; shard++) {
  const batches = Array.from({ length: BATCHES_PER_SHARD }, (_, i) => makeBatch(shard * BATCHES_PER_SHARD + i));
  writeFileSync(join(shards, `shard-${shard}.arrow`), writeArrow(batches, { format: 'file', checksum: true }));
  for (const batch of batches) batch.release();
}

const job = fileURLToPath(new URL('transform.py', import.meta.url));
execFileSync(process.env.PYTHON ?? 'python3', ['-B', job, shards, results, ...rayArguments], { stdio: 'inherit' });

for (const name of readdirSync(results).sort()) {
  for (const result of readArrow(readFileSync(join(results, name)), { checksum: 'require' })) {
    const { dtype, shape } = result.tensor('pixels');
    const boxCount = result.list('areas').reduce((sum, areas) => sum + areas.shape[0], 0);
    console.log(`batch ${result.meta.batch}: pixels ${dtype}[${shape.join(', ')}], ${boxCount} box areas`);
  }
}

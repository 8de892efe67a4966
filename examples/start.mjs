// Reads a table that PyTorch wrote, packs it again, saves it, and times the round trip.
import { readFileSync } from 'node:fs';
import { decode, encode } from 'tensorwire';
import { readArrow } from 'tensorwire/arrow';
import { writeBatches } from 'tensorwire/node';

const [fromPyTorch] = readArrow(readFileSync(new URL('from-pytorch.arrows', import.meta.url)));
console.log('PyTorch wrote these tensors:');
for (const name of fromPyTorch.keys()) {
  const tensors = fromPyTorch.list(name).map(({ dtype, shape }) => `${dtype}[${shape.join(', ')}]`);
  console.log(`  ${name.padEnd(10)} ${tensors.join('  ')}`);
}

const batch = encode(fromPyTorch);
await writeBatches('batch.arrows', batch, { overwrite: true });
console.log(`\nPacked again into batch.arrows, ${batch.bytes.length} bytes that any Arrow reader opens.\n`);
batch.release();

function report(label, input) {
  let trips = 0;
  let bytes = 0;
  const start = performance.now();
  while (performance.now() - start < 400) {
    const sent = encode(input);
    decode(sent.bytes).release();
    bytes += sent.bytes.length;
    sent.release();
    trips++;
  }
  const ms = performance.now() - start;
  console.log(`${label}: ${((ms * 1000) / trips).toFixed(1)} µs a round trip, ${(bytes / ms / 1e6).toFixed(1)} GB/s`);
}

report('This batch', fromPyTorch);
report('32 images, 19 MB', {
  pixels: { data: new Float32Array(32 * 3 * 224 * 224).fill(0.5), shape: [32, 3, 224, 224] },
});

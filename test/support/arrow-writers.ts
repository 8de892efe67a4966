import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openTensors } from 'tensorwire/files';
import { expect } from 'vitest';

/** The batches that arrow_writers.py has polars rewrite. */
export const BATCHES = [
  { ids: BigInt64Array.of(1n, 2n, 3n), boxes: [Float32Array.of(1.5)] },
  { ids: new BigInt64Array(0) },
  { ids: BigInt64Array.of(4n) },
];

/** A tensor or a list of them, as expected.json has it. */
export function described(value) {
  if (Array.isArray(value)) return value.map(described);
  const { dtype, shape, data } = value;
  return { dtype, shape, hex: Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString('hex') };
}

export const expectedIn = (folder) => JSON.parse(readFileSync(join(folder, 'expected.json'), 'utf8'));

/** Checks one of the files that arrow_writers.py made against what numpy had. */
export async function checkWritten(source, expected) {
  const file = await openTensors(source);
  expect({
    tensors: Object.fromEntries(Array.from(await file.load(), ([name, value]) => [name, described(value)])),
    extras: Object.fromEntries(file.extras),
    skipped: file.skipped.map(({ name }) => name),
  }).toEqual(expected);
}

/** Checks that a file has the tensors of BATCHES. */
export async function checkBatches(path) {
  const found = [];
  for await (const batch of (await openTensors(path)).batches()) found.push((await batch.load()).tensor('ids').data);
  expect(found).toEqual(BATCHES.map(({ ids }) => ids));
}

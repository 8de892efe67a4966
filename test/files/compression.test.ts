import { statSync } from 'node:fs';
import { join } from 'node:path';
import { contiguous, encode, encodeBytes, slice, take } from 'tensorwire';
import { createDataset, openDataset } from 'tensorwire/dataset';
import { convertFile, openTensors, saveTensors, verifyFile } from 'tensorwire/files';
import { readBatches, writeBatches } from 'tensorwire/node';
import { openFile } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { collect } from '../support/batches.js';
import { contentsOf, lowEntropy, smoothImage, versionOf } from '../support/compressible.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tempFolder } from '../support/temp.js';

const compress = true;
const random = seeded(18);
const small = new Map([
  ['ids', lowEntropy(random, 'int64', [4, 5000])],
  ['noise', random.tensor('float32', [100])],
]);
const SMALL_BYTES = 160_400;

test('slices and rows fetch only the segments that they touch', async () => {
  const large = { weights: lowEntropy(random, 'float32', [700, 500]), photo: smoothImage(random, 900, 400) };
  const bytes = encodeBytes({ ...large, noise: small.get('noise') }, { compress, checksum: true });
  let fetched = 0;
  const source = {
    async read({ offset = 0, length = bytes.length } = {}) {
      fetched += Math.min(length, bytes.length - offset);
      return { bytes: bytes.slice(offset, offset + length), size: bytes.length };
    },
  };
  const equal = (found, wanted) => expect(contentsOf([['', found]])).toEqual(contentsOf([['', contiguous(wanted)]]));
  const file = await openTensors(source);
  for (const [name, whole] of Object.entries(large)) {
    fetched = 0;
    const rows = [650, 530, 531, 600];
    equal(await file.take(name, rows), take(whole, rows));
    // One segment is 256 KiB, and these shrink to under a third.
    expect(fetched).toBeLessThan(2 ** 18 / 3);
    for (let round = 0; round < 6; round++) {
      const start = random.int(0, whole.shape[0]);
      const slices = [[start, random.int(start, whole.shape[0])], ...(round % 2 ? [[5, 9]] : [])];
      equal(await file.read(name, slices), slice(whole, slices));
    }
    equal(await file.read(name), whole);
  }
  equal(await (await openFile(source)).read('photo', [[-2, null]]), slice(large.photo, [[898, 900]]));
  equal((await file.load()).tensor('noise'), small.get('noise'));
});

test.each(['a.arrows', 'a.arrow', 'a.lmdb'])('%s is saved, verified and converted', async (name) => {
  const [path, plain, again] = ['', 'plain-', 'again-'].map((prefix) => join(tempFolder(), prefix + name));
  await saveTensors(path, [small, small], { compress });
  await convertFile(path, plain);
  await convertFile(plain, again, { compress });
  expect([path, plain, again].map((file) => statSync(file).size < SMALL_BYTES)).toEqual([true, false, true]);
  for (const file of [path, plain, again]) {
    expect(await verifyFile(file)).toMatchObject({ count: 2, checksummedCount: 2 });
    const opened = await openTensors(file);
    expect(contentsOf(await (await opened.at(1)).load())).toEqual(contentsOf(small));
  }
});

test('verify finds a damaged frame, with or without a checksum', async () => {
  for (const checksum of [true, false]) {
    const bytes = Buffer.from(encodeBytes(small, { compress, checksum }));
    bytes[bytes.indexOf('28b52ffd', 0, 'hex')] ^= 1;
    await expect(verifyFile(bytes)).rejects.toThrow(refusal(checksum ? 'CHECKSUM_MISMATCH' : 'BAD_DATA', /batch 0/));
  }
});

test('writeBatches compresses inputs and Batches', async () => {
  const path = join(tempFolder(), 'a.arrows');
  await writeBatches(path, [small, encode(small), encode(small, { compress })], { compress });
  const batches = await collect(readBatches(path, { checksum: 'require' }));
  expect([batches.map(contentsOf), statSync(path).size < SMALL_BYTES]).toEqual([
    new Array(3).fill(contentsOf(small)),
    true,
  ]);
  await expect(collect(readBatches(path, { maxExpandedBytes: 9 }))).rejects.toThrow(refusal('LIMIT_EXCEEDED'));
});

test('a dataset compresses native records, and refuses to compress others', async () => {
  const path = join(tempFolder(), 'a.lmdb');
  const others = refusal('INVALID_ARGUMENT', /only to native records/);
  await expect(createDataset(path, { compress, values: 'pickle' })).rejects.toThrow(others);
  await expect(saveTensors(path, small, { compress, values: 'pyarrow' })).rejects.toThrow(others);
  await using writer = await createDataset(path, { compress });
  await writer.add({ ids: small.get('ids'), label: 7 });
  await writer.finish();
  using dataset = openDataset(path);
  expect([versionOf(dataset.getRaw('0')), dataset.get(0).meta]).toEqual([2, { label: 7 }]);
  expect(contentsOf(dataset.get(0))).toEqual(contentsOf(small).slice(0, 1));
});

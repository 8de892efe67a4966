// What a slice costs. The gigabyte file is sparse, with bytes only where it is read.
import { closeSync, ftruncateSync, openSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { memoryVolume, openFile, readObject, statObject, writeObject } from 'tensorwire/volume';
import { describe, expect, test } from 'vitest';
import { npyHead } from '../../src/formats/npy.js';
import { tagged } from '../support/tagged.js';
import { tempFolder } from '../support/temp.js';
import { counting, product, referenceSlice, serve, watched } from './support.js';

/** The reads of chunks that a slice makes, as "name length". */
async function readsFor(value, chunks, slices, checksum = 'auto') {
  const volume = memoryVolume();
  await writeObject(volume, value, { chunks });
  const reads = [];
  const counted = watched(volume, (_, name, { length }) => name === '.meta' || reads.push(`${name} ${length}`));
  expect(tagged(await readObject(counted, { slices, checksum }))).toEqual(tagged(referenceSlice(value, slices)));
  return reads;
}

describe('a slice fetches', () => {
  test('only its rows of only its chunks', async () => {
    expect(await readsFor(counting([100, 10]), [20, null], [[38, 43]])).toEqual(['1,0.dat 80', '2,0.dat 120']);
    expect(await readsFor(counting([100]), [10], [[5, null, 45]])).toEqual(['0.dat 4', '5.dat 4', '9.dat 4']);
    expect(await readsFor(counting([100]), [10], [[5, 5]])).toEqual([]);
  });

  test('near ranges together, and far ones apart', async () => {
    expect(await readsFor(counting([1000, 10]), undefined, [null, [3, 4]])).toEqual([`0,0.dat ${999 * 40 + 4}`]);
    expect(await readsFor(counting([10, 5000]), undefined, [[0, 10, 2]])).toEqual([`0,0.dat ${9 * 20_000}`]);
    expect(await readsFor(counting([3, 50_000]), undefined, [null, [7, 9]])).toEqual(Array(3).fill('0,0.dat 8'));
  });

  test('a run with gaps in pieces that fit a scratch buffer', async () => {
    const reads = await readsFor(
      counting([3000, 1024]),
      [null, null],
      [
        [null, null, -1],
        [0, 1],
      ],
    );
    expect(reads).toEqual([`0,0.dat ${2047 * 4096 + 4}`, `0,0.dat ${951 * 4096 + 4}`]);
  });

  test('whole chunks where a checksum is required', async () => {
    expect(await readsFor(counting([100]), [10], [[15, 16]], 'require')).toEqual([`1.dat ${128 + 40}`]);
  });
});

test('statObject touches no chunk', async () => {
  const volume = memoryVolume();
  await writeObject(volume, counting([4]), { chunks: [2] });
  const names = [];
  await statObject(watched(volume, (_, name) => names.push(name)));
  expect(names).toEqual(['.meta']);
});

test('ten rows of a 1 GiB npy file take two requests', async () => {
  const shape = [2 ** 18, 1024];
  const folder = tempFolder();
  const head = npyHead({ dtype: 'int32', shape });
  const rows = counting([10, ...shape.slice(1)]);
  const rowBytes = rows.data.byteLength / 10;
  writeFileSync(join(folder, 'a.npy'), head);
  const file = openSync(join(folder, 'a.npy'), 'r+');
  ftruncateSync(file, head.length + 4 * product(shape));
  writeSync(file, rows.data, 0, 10 * rowBytes, head.length + 50 * rowBytes);
  closeSync(file);
  const { url, requests } = await serve(folder);
  expect(tagged(await (await openFile(`${url}/a.npy`)).read('arr_0', [[50, 60]]))).toEqual(tagged(rows));
  expect(requests.map(({ bytes }) => bytes)).toEqual([32 * 1024, 10 * rowBytes]);
});

// Node's own Buffers and errors come from outside Jest's sandbox, where `instanceof` does not know them.
import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { decode, encodeBytes } from 'tensorwire';
import { createDataset, openDataset } from 'tensorwire/dataset';
import { openTensors, saveTensors } from 'tensorwire/files';
import { decodeFrames, decodeNpy, decodePickle, encodeFrames, encodePickle } from 'tensorwire/formats';
import { folderVolume, readBatches, writeBatches } from 'tensorwire/node';
import { readObject, writeObject } from 'tensorwire/volume';

const folder = mkdtempSync('files-');
const x = Float32Array.of(1, 2, 3);
const meta = { note: 'é', list: [1, { deep: true }] };

test('a message in a Buffer, with results that equal plain values', async () => {
  const path = join(folder, 'one.arrows');
  await writeBatches(path, decode(encodeBytes({ x }, { meta })));
  await writeBatches(join(folder, 'plain.arrows'), { x });
  const batches = [decode(readFileSync(path))];
  for await (const batch of readBatches(path)) batches.push(batch);
  const expected = [{ dtype: 'float32', shape: [3], data: x }, meta];
  expect(batches.map((batch) => [{ ...batch.tensor('x') }, batch.meta])).toEqual([expected, expected]);
});

test('a Buffer as a value, a key and a frame', async () => {
  const pickled = decodePickle(encodePickle({ bytes: Buffer.from('ab') }));
  expect([...pickled.get('bytes')]).toEqual([97, 98]);
  expect(decodeFrames(encodeFrames(x).map((frame) => Buffer.from(frame))).data).toEqual(x);
  const writer = await createDataset(join(folder, 'records.lmdb'), { values: 'native' });
  await writer.add({ x });
  await writer.finish();
  const dataset = openDataset(join(folder, 'records.lmdb'));
  expect(dataset.get(Buffer.from('0'), { into: Buffer.alloc(4096) }).tensor('x').data).toEqual(x);
  dataset.close();
});

test('a folder', async () => {
  const volume = folderVolume(join(folder, 'object'));
  await expect(readObject(volume)).rejects.toMatchObject({ code: 'NOT_FOUND' });
  await writeObject(volume, x, { meta });
  expect((await readObject(volume)).data).toEqual(x);
});

// Under jsdom Jest resolves packages as for a browser, which has no paths.
(globalThis.document ? test.skip : test)('a path', async () => {
  const path = join(folder, 'x.npy');
  await saveTensors(path, { x });
  expect(decodeNpy(readFileSync(path)).data).toEqual(x);
  const file = await openTensors(path);
  expect((await file.read(file.names[0])).data).toEqual(x);
});

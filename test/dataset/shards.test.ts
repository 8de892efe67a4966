import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Binary, LargeBinary, Table, tableFromIPC, tableToIPC, vectorFromArray } from 'apache-arrow';
import { encode } from 'tensorwire';
import { writeArrow } from 'tensorwire/arrow';
import { loadBatches } from 'tensorwire/dataset';
import { openTensors, saveTensors } from 'tensorwire/files';
import { writeBatches } from 'tensorwire/node';
import { describe, expect, test } from 'vitest';
import { collect, stamped, stampOf } from '../support/batches.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tempFolder } from '../support/temp.js';
import { datasetFile } from './support.js';

const range = (start, end) => Array.from({ length: end - start }, (_, i) => start + i);
const sample = (id) => encode({ ids: new Int32Array(1 + (id % 3)).fill(id) }, { meta: { id } });
const contents = async (loader) =>
  (await collect(loader)).map((batch) => [batch.meta, batch.tensor('ids').shape, [...batch.tensor('ids').data]]);

/** All the batches in one record batch, as apache-arrow lays it out. */
function byArrow(batches, form, type = new Binary()) {
  const table = tableFromIPC(writeArrow(batches));
  const column = (name) => vectorFromArray([...table.getChild(name)], type);
  return tableToIPC(new Table({ _metadata: column('_metadata'), _buffer: column('_buffer') }), form);
}

describe('loadBatches of shards', () => {
  test('gives what it gives for a dataset of the same records', async () => {
    const folder = tempFolder();
    const paths = ['a.arrows', 'empty.arrows', 'b.arrow', 'empty.arrow', 'c', 'd'].map((name) => join(folder, name));
    await writeBatches(paths[0], range(0, 4).map(sample));
    await writeBatches(paths[0], range(4, 7).map(sample), { append: true, compress: true });
    await writeBatches(paths[1], []);
    await saveTensors(paths[2], range(7, 15).map(sample));
    await saveTensors(paths[3], []);
    writeFileSync(paths[4], byArrow(range(15, 20).map(sample), 'file'));
    const streams = [byArrow(range(20, 23).map(sample), 'stream', new LargeBinary()), writeArrow([sample(23)])];
    writeFileSync(paths[5], Buffer.concat(streams));
    const random = seeded(6);
    for (let round = 0; round < 20; round++) {
      const worldSize = random.int(1, 4);
      const options = { shuffle: round > 1, seed: round, epoch: random.int(0, 3), dropLast: round % 3 === 1 };
      Object.assign(options, { worldSize, rank: random.int(0, worldSize - 1), batchSize: random.int(1, 5) });
      Object.assign(options, { startStep: random.int(0, 1), collate: { ids: { pad: -1 } } });
      const [ours, plain] = [paths, { length: 24, get: sample }].map((source) => loadBatches(source, options));
      expect([ours.length, await contents(ours)]).toEqual([plain.length, await contents(plain)]);
    }
  });

  test('takes one path or URL, and the Ray dialect', async () => {
    const path = join(tempFolder(), 'ray.arrow');
    await saveTensors(path, [stamped(5, 8), stamped(6, 8)], { format: 'ray' });
    for (const source of [path, pathToFileURL(path)]) {
      const loader = loadBatches(source, { batchSize: 2, map: (record) => ({ id: record.list('id')[0].data[0] }) });
      expect((await collect(loader))[0].meta).toEqual({ id: [5, 6] });
    }
  });

  test('notices a file that changed, was cut or is damaged', async () => {
    const path = join(tempFolder(), 'a.arrows');
    await writeBatches(path, [sample(0)]);
    const before = loadBatches(path);
    await writeBatches(path, [sample(1)], { append: true });
    await expect(collect(before)).rejects.toThrow(refusal('CHANGED', /batch 0 of .*a\.arrows/));
    expect(loadBatches(path).length).toBe(2);
    const bytes = readFileSync(path);
    writeFileSync(path, bytes.with(-72, 9));
    await expect(collect(loadBatches(path))).rejects.toThrow(refusal('CHECKSUM_MISMATCH', /batch 1 of/));
    writeFileSync(path, Buffer.concat([bytes.with(422, 9), writeArrow([])]));
    await expect(collect(loadBatches(path))).rejects.toThrow(refusal('BAD_DATA', /batch 0 of.*spans/));
    for (const size of [bytes.length - 30, 0]) {
      truncateSync(path, size);
      expect(() => loadBatches(path)).toThrow(refusal('TRUNCATED', /a\.arrows.*next append repairs/));
    }
  });

  test('says what it takes', async () => {
    const lmdb = await datasetFile([{ a: 1 }]);
    const file = await openTensors(writeArrow([sample(0)]));
    expect(() => loadBatches([])).toThrow(refusal('INVALID_ARGUMENT', /no paths/));
    expect(() => loadBatches([3])).toThrow(refusal('INVALID_ARGUMENT', /a shard must be a path/));
    expect(() => loadBatches(join(tempFolder(), 'none'))).toThrow(refusal('NOT_FOUND'));
    expect(() => loadBatches(lmdb)).toThrow(refusal('INVALID_ARGUMENT', /openDataset/));
    expect(() => loadBatches(file)).toThrow(refusal('INVALID_ARGUMENT', /await file\.count\(\)/));
  });
});

describe('count and at', () => {
  const batches = range(0, 60).map((id) => stamped(id, 40_000));

  async function counted(bytes) {
    const offsets = [];
    const file = await openTensors({
      async read({ offset, length }) {
        offsets.push(offset);
        return { bytes: bytes.subarray(offset, offset + length), size: bytes.length };
      },
    });
    return { file, offsets };
  }

  test('read only the footer and the one batch of our file form', async () => {
    const { file, offsets } = await counted(writeArrow(batches, { format: 'file' }));
    expect([await file.count(), offsets.splice(0).length]).toEqual([60, 2]);
    expect([stampOf(await (await file.at(36)).load()), offsets.length]).toEqual([36, 1]);
    await expect(file.at(60)).rejects.toThrow(refusal('NOT_FOUND'));
  });

  test('walk a stream once', async () => {
    const { file, offsets } = await counted(writeArrow(batches));
    expect(await file.count()).toBe(60);
    offsets.length = 0;
    expect([await file.count(), stampOf(await (await file.at(36)).load()), offsets.length]).toEqual([60, 36, 1]);
  });

  test("count the rows of another library's file, and not its record batches", async () => {
    const { file } = await counted(byArrow(batches.slice(0, 5), 'file'));
    expect([await file.count(), stampOf(await (await file.at(3)).load())]).toEqual([5, 3]);
  });

  test('reach past a damaged batch of the file form, and refuse one whose rows the footer cannot count', async () => {
    const bytes = Buffer.from(writeArrow(batches.slice(0, 2), { format: 'file' }));
    // The record batch's count of rows, and that of each column.
    for (const at of [64, 88, 104]) bytes[256 + at] = 0;
    const path = join(tempFolder(), 'a.arrow');
    writeFileSync(path, bytes);
    await expect(openTensors(path)).rejects.toThrow(refusal('BAD_DATA', /batch 0.*expected one row/));
    await expect(collect(loadBatches(path))).rejects.toThrow(refusal('BAD_DATA', /batch 0.*expected one row/));
    expect((await collect(loadBatches(path, { startStep: 1 })))[0].list('id')[0].data[0]).toBe(1);
  });
});

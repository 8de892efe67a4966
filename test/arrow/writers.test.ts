// Columns as other programs write them. test/interop/python/arrow_writers.py made the files.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Field, Float32, List, Table, tableFromIPC, tableToIPC, vectorFromArray } from 'apache-arrow';
import { zipSync } from 'fflate';
import { fromColumns, fromTable, readArrow } from 'tensorwire/arrow';
import { openTensors } from 'tensorwire/files';
import { encodeNpy } from 'tensorwire/formats';
import { openFile } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { BATCHES, checkBatches, checkWritten, described, expectedIn } from '../support/arrow-writers.js';
import { refusal } from '../support/errors.js';
import { lowerLimit } from '../support/limits.js';
import { assemble, u32 } from '../support/pickles.js';
import { tempFolder } from '../support/temp.js';
import { ROOT } from '../support/tools.js';

const FOLDER = join(ROOT, 'test/fixtures/arrow/writers');
const EXPECTED = expectedIn(FOLDER);
const bytesOf = (name) => readFileSync(join(FOLDER, name));

test.each(Object.keys(EXPECTED))('openTensors reads %s', (name) => checkWritten(join(FOLDER, name), EXPECTED[name]));

test('a folder of splits opens by URL', async () => {
  const fetch = async (url) => {
    const name = new URL(url.url ?? url).pathname;
    return /\.(arrow|json)$/.test(name) && name !== '/splits/state.json'
      ? new Response(bytesOf(name))
      : new Response(null, { status: 404 });
  };
  const file = await openTensors(new URL('http://localhost/splits/'), { fetch });
  expect(described(await file.read('test.label'))).toEqual(EXPECTED.splits.tensors['test.label']);
});

test.each(['ray.arrow', 'polars.arrow', 'pandas.arrow'])('fromColumns reads %s', (name) => {
  const { tensors } = EXPECTED[name];
  const read = fromColumns(bytesOf(name), { columns: Object.keys(tensors) });
  expect([...read.values()].map(described)).toEqual(Object.values(tensors));
});

test('a null among floats is NaN to fromColumns only where pandas wrote it, and never changes the input', async () => {
  const bytes = tableToIPC(new Table({ x: vectorFromArray([1, null], new Float32()) }));
  const before = bytes.slice();
  expect(() => fromColumns(bytes)).toThrow(refusal('UNSUPPORTED', /nulls/));
  expect((await (await openTensors(bytes)).read('x')).data).toEqual(Float32Array.of(1, Number.NaN));
  expect(bytes).toEqual(before);
  const table = tableFromIPC(bytesOf('pandas.arrow')).slice(0, 2);
  expect(fromColumns(table, { columns: ['float32'] }).tensor('float32').data).toEqual(Float32Array.of(1, Number.NaN));
  expect(() => fromColumns(table, { columns: ['float32'], copy: 'never' })).toThrow(refusal('COPY_REQUIRED'));
});

test('rows that break their stated shape are damage, and a garbled shape is named', () => {
  const column = (name, details) => {
    const table = new Table({
      x: vectorFromArray([[1, 2], [3], [4, 5, 6]], new List(new Field('item', new Float32()))),
    });
    table.schema.fields[0].metadata.set('ARROW:extension:name', name).set('ARROW:extension:metadata', details);
    return table;
  };
  expect(fromColumns(column('ray.data.arrow_tensor', '[2, 1]').slice(0, 1)).tensor('x').shape).toEqual([1, 2, 1]);
  expect(() => fromColumns(column('ray.data.arrow_tensor', '[2]'))).toThrow(refusal('BAD_DATA', /lists of 2.*has 1/));
  expect(() => fromColumns(column('ray.data.arrow_tensor', '\ufffd\x05'))).toThrow(refusal('UNSUPPORTED', /bytes/));
});

test.each(['views.arrow', 'views-lz4.arrows'])('our batches, after polars wrote %s', async (name) => {
  await checkBatches(join(FOLDER, name));
  const rows = readArrow(bytesOf(name), { checksum: 'require' });
  expect(rows.map((row) => row.tensor('ids').data)).toEqual(BATCHES.map(({ ids }) => ids));
});

test('binary_view in a Table, and its limit', () => {
  const bytes = bytesOf('views.arrow');
  expect(fromTable(tableFromIPC(bytes).slice(2)).tensor('ids').data).toEqual(BATCHES[2].ids);
  expect(() => readArrow(bytes, { maxBytes: 200 })).toThrow(refusal('LIMIT_EXCEEDED', /maxBytes/));
});

test('text past its limit is skipped, and the tensors are still read', async () => {
  lowerLimit('textBytes', 100);
  const file = await openTensors(bytesOf('polars.arrow'));
  expect([file.names, file.skipped]).toEqual([
    ['pairs', 'grid'],
    [{ name: 'text', reason: expect.stringMatching(/textBytes/) }],
  ]);
});

test.each([
  [{ _data_files: [{ filename: '../ray.arrow' }] }, /one plain file name/],
  [{ _data_files: ['data-00000-of-00002.arrow', 'other.arrow'] }, /other columns/],
  [{ _data_files: ['other.arrow', 'other.arrow'] }, /different names/],
  [{ _data_files: [], _indices_data_files: ['x'] }, /indices/],
  [{ step: 1 }, /_data_files/],
  [[], /an object/],
])('a folder whose state is %j is refused', async (state, message) => {
  const folder = tempFolder();
  cpSync(join(FOLDER, 'saved'), folder, { recursive: true });
  cpSync(join(FOLDER, 'polars.arrow'), join(folder, 'other.arrow'));
  writeFileSync(join(folder, 'state.json'), JSON.stringify(state));
  await expect(openTensors(folder)).rejects.toThrow(message);
});

test("numpy's strings are among the extras of an npy or npz file", async () => {
  const header = "{'descr': '<U1', 'fortran_order': False, 'shape': (2,), }\n";
  const text = assemble('\x93NUMPY\x01\0', header.length, 0, header, u32(97), u32(0xe9));
  expect([...(await openTensors(text, { name: 'classes.npy' })).extras]).toEqual([['classes', ['a', 'é']]]);
  const npz = zipSync({ 'classes.npy': text, 'x.npy': encodeNpy(Int8Array.of(1)) });
  expect(await openTensors(npz)).toMatchObject({ names: ['x'], extras: new Map([['classes', ['a', 'é']]]) });
  lowerLimit('textBytes', 10);
  expect(await openTensors(npz)).toMatchObject({ names: ['x'], skipped: [{ name: 'classes' }] });
});

test('openFile lists a safetensors dtype that we lack, and refuses only to read it', async () => {
  const header =
    '{"a":{"dtype":"F4","shape":[2],"data_offsets":[0,1]},"b":{"dtype":"U8","shape":[],"data_offsets":[1,2]}}';
  const file = await openFile(new Blob([assemble(u32(header.length), u32(0), header, 1, 7)]));
  expect(file.names.toSorted()).toEqual(['a', 'b']);
  expect((await file.read('b')).data).toEqual(Uint8Array.of(7));
  await expect(file.read('a')).rejects.toThrow(refusal('UNSUPPORTED', /"F4"/));
});

test('a column of 128-bit integers is skipped, and hides no other', async () => {
  const columns = { wide: vectorFromArray(new BigInt64Array(0)), x: vectorFromArray(new Float32Array(0)) };
  const bytes = Buffer.from(tableToIPC(new Table(columns)));
  bytes.set(u32(128), bytes.indexOf(assemble(1, u32(64))) + 1);
  const { names, skipped } = await openTensors(bytes);
  expect([names, skipped.map(({ name }) => name)]).toEqual([['x'], ['wide']]);
});

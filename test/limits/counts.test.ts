// Places where a small file can claim a great many things.
import { encode as encodeMsgpack } from '@msgpack/msgpack';
import { tableToIPC } from 'apache-arrow';
import { tensor } from 'tensorwire';
import { fromColumns, toColumns } from 'tensorwire/arrow';
import * as formats from 'tensorwire/formats';
import { statObject } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { inflateZstd } from '../../src/arrow/compression/zstd.js';
import { writeMessage } from '../../src/arrow-ipc/flat-writer.js';
import { schemaSlots } from '../../src/arrow-ipc/schema.js';
import { concatBytes } from '../../src/bytes.js';
import { IpcKind } from '../../src/codec/ipc.js';
import { streamEnd } from '../../src/codec/record.js';
import { entryAt } from '../../src/files/model.js';
import { openInput } from '../../src/files/open.js';
import { PartWriter } from '../../src/io/part-writer.js';
import { encodePickle } from '../../src/pickle/index.js';
import { pastLimit } from '../support/errors.js';
import { lowerLimit } from '../support/limits.js';
import { assemble, bytes, list, pickled } from '../support/pickles.js';
import { volumeOf } from '../volume/support.js';

const one = tensor(Uint8Array.of(1));
const named = (count, value) => new Map(Array.from({ length: count }, (_, i) => [`t${i}`, value]));
const fieldsOf = async (file) =>
  (await (await entryAt((await openInput(file, { name: 'x' })).opened, 0)).load()).fields;
const uint8 = (name) => ({ name, type: 'int', dtype: 'uint8', children: [] });

function arrowStream(fields, batch = undefined) {
  const out = new PartWriter();
  writeMessage(out, IpcKind.schema, schemaSlots(fields), 0);
  if (batch) writeMessage(out, IpcKind.recordBatch, batch, 0);
  out.copy(streamEnd());
  return concatBytes(out.finish());
}

test.each([
  ['safetensors', formats.encodeSafetensors, formats.decodeSafetensors],
  ['npz', formats.encodeNpz, formats.decodeNpz],
  ['a pyarrow blob', formats.encodePyarrow, formats.decodePyarrow],
  ['an envelope', (value) => concatBytes(formats.encodeEnvelope(value)), formats.decodeEnvelope],
])('tensors in %s, for the reader and the writer', (_, write, read) => {
  const beyond = write(named(21, one));
  lowerLimit('tensors', 20);
  expect(read(write(named(20, one))).size).toBe(20);
  expect(() => read(beyond)).toThrow(pastLimit('tensors'));
  expect(() => write(named(21, one))).toThrow(pastLimit('tensors'));
});

test('the fields of an Arrow schema', () => {
  const schema = (count) => arrowStream([...named(count, 0).keys()].map(uint8));
  lowerLimit('tensors', 20);
  expect(fromColumns(schema(20)).size).toBe(20);
  expect(() => fromColumns(schema(21), { columns: [] })).toThrow(pastLimit('tensors'));
});

test('the size of an Arrow schema, where each field counts as 64 bytes and its name', () => {
  // Fields that share one table take four bytes each.
  const file = Buffer.from(arrowStream([uint8('x'.repeat(1000)), uint8('y')]));
  const vector = file.indexOf(Buffer.of(2, 0, 0, 0)) + 4;
  file.writeUInt32LE(file.readUInt32LE(vector) - 4, vector + 4);
  lowerLimit('headerBytes', 2128);
  expect(fromColumns(file, { columns: [] }).size).toBe(0);
  lowerLimit('headerBytes', 2127);
  expect(() => fromColumns(file, { columns: [] })).toThrow(pastLimit('headerBytes'));
});

test('any number of rows with no values take no memory and no time', async () => {
  const hollow = { name: 'x', type: 'fixed_size_list', children: [uint8('item')] };
  const rows = 2 ** 52;
  const vectors = [[rows, 0, 0, 0], Array(6).fill(0)].map((vector) => ({ vector, perItem: 2 }));
  const file = arrowStream([hollow], [{ inline: [rows] }, ...vectors]);
  expect(fromColumns(file).tensor('x').shape).toEqual([rows, 0]);
  expect((await fieldsOf(file))[0].tensors[0].shape).toEqual([rows, 0]);
});

test('columns of empty lists count together, in the library and on the command line', async () => {
  const columns = (count) => tableToIPC(toColumns(named(count, Array(10).fill(new Uint8Array(0)))));
  const [within, beyond] = [columns(2), columns(3)];
  lowerLimit('tensors', 20);
  expect(fromColumns(within).size).toBe(2);
  expect(await fieldsOf(within)).toHaveLength(2);
  expect(() => fromColumns(beyond)).toThrow(pastLimit('tensors'));
  await expect(fieldsOf(beyond)).rejects.toThrow(pastLimit('tensors'));
});

test('the fields that the command line makes of a Python value', async () => {
  lowerLimit('tensors', 20);
  expect(await fieldsOf(encodePickle(named(20, null)))).toHaveLength(20);
  await expect(fieldsOf(encodePickle(named(21, null)))).rejects.toThrow(pastLimit('tensors'));

  // The key has 100 characters, and each of its members' names 102.
  const underLongKey = encodePickle({ ['k'.repeat(100)]: [one, ...Array(9).fill(null)] });
  lowerLimit('headerBytes', 1120);
  expect(await fieldsOf(underLongKey)).toHaveLength(10);
  lowerLimit('headerBytes', 1119);
  await expect(fieldsOf(underLongKey)).rejects.toThrow(pastLimit('headerBytes'));
});

test("the pickles of an object's .meta share one room to grow, even those that are left out", async () => {
  const swelling = pickled(list(bytes(new Uint8Array(1000)), '\x94', 'h\x00'.repeat(99)));
  const stat = async (count) => {
    const entries = Object.fromEntries(named(count, swelling));
    const meta = encodeMsgpack({ ...entries, '.pickled_keys': Object.keys(entries) });
    return statObject(await volumeOf({ '.meta': meta, '0,0.dat': formats.encodeEnvelope(one) }));
  };
  lowerLimit('pickleGrowthBytes', 100_000);
  expect((await stat(1)).meta).toEqual({});
  await expect(stat(2)).rejects.toThrow(pastLimit('pickleGrowthBytes'));
});

test('many tiny Zstandard frames inflate in order', () => {
  const frames = Array.from({ length: 1000 }, (_, i) => ['\x28\xb5\x2f\xfd\x20\x01\x09\x00\x00', i % 256]);
  expect(inflateZstd(assemble(frames), 1000)).toEqual(Uint8Array.from(frames, (_, i) => i));
});

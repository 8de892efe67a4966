import { zipSync } from 'fflate';
import { describe, expect, test, vi } from 'vitest';
import * as arrow from '../../src/arrow/index.js';
import { partsOf } from '../../src/codec/parts.js';
import * as formats from '../../src/formats/index.js';
import { readRayRow, writeRayRow } from '../../src/formats/ray-table.js';
import { decode, encode } from '../../src/index.js';
import { refuseUnknown } from '../../src/io/refuse-format.js';
import { arrowRows } from '../support/arrow-rows.js';
import { refusal } from '../support/errors.js';
import { assemble, int, pickled, u32 } from '../support/pickles.js';

const batch = { x: Float32Array.of(1, 2, 3) };
const join = (...parts) => new Uint8Array(Buffer.concat(parts));
const READERS = {
  decode: [decode, encode(batch).bytes.slice()],
  decodePickle: [formats.decodePickle, formats.encodePickle(batch)],
  decodeEnvelope: [formats.decodeEnvelope, join(...formats.encodeEnvelope(batch))],
  decodePyarrow: [formats.decodePyarrow, formats.encodePyarrow(batch)],
  decodeNpy: [formats.decodeNpy, formats.encodeNpy(batch.x)],
  decodeNpz: [formats.decodeNpz, formats.encodeNpz(batch)],
  decodeSafetensors: [formats.decodeSafetensors, formats.encodeSafetensors(batch)],
  decodeFrames: [(meta, options) => formats.decodeFrames([meta, batch.x], options), formats.encodeFrames(batch.x)[0]],
  readArrow: [arrow.readArrow, arrow.writeArrow(batch, { format: 'file' })],
};

describe.each(Object.entries(READERS))('%s', (_, [read, file]) => {
  test('refuses bytes after its input, and its input twice', () => {
    read(file);
    for (const more of [assemble('more'), new Uint8Array(64), file]) {
      expect(() => read(join(file, more))).toThrow(expect.objectContaining({ name: 'TensorwireError' }));
    }
  });

  test('takes null for its options', () => {
    expect(() => read(file, null)).not.toThrow();
  });
});

describe("in another writer's Arrow framing", () => {
  const parts = partsOf(READERS.decode[1]);
  const grown = (part) => join(part, new Uint8Array(1024));
  const lengthAt = (message, length, bytes) => Buffer.from(message).indexOf(assemble(u32(length), bytes));

  test('decode refuses bytes after the stream', () => {
    expect(decode(arrowRows([parts])).tensor('x').data).toEqual(batch.x);
    expect(() => decode(join(arrowRows([parts]), assemble('more')))).toThrow(refusal('BAD_DATA', /expected an Arrow/));
  });

  test('decode refuses bytes of a column that no row has, and bytes between its buffers', () => {
    const message = arrowRows([{ ...parts, payload: grown(parts.payload) }]);
    const [stated, used] = [parts.payload.length + 1024, parts.payload.length];
    // The payload's length comes twice: as that of its buffer, and then as the end of its row.
    const inHeader = lengthAt(message, Math.ceil(stated / 8) * 8, u32(0));
    message.set(u32(used), Buffer.from(message).lastIndexOf(assemble(u32(stated))));
    expect(() => decode(message)).toThrow(refusal('BAD_DATA', /row 0 spans 0 to/));
    message.set(u32(0), inHeader);
    expect(() => arrow.readArrow(message)).toThrow(refusal('BAD_DATA', /between the Arrow buffers/));
    expect(() => decode(message)).toThrow(refusal('BAD_DATA', /between the Arrow buffers/));
  });
});

test('a second pickle is named, and values left on the stack are refused', () => {
  const twice = join(pickled(int(1)), pickled(int(2)));
  expect(() => formats.decodePickle(twice)).toThrow(refusal('BAD_DATA', /8 bytes come after.*another pickle/));
  expect(() => formats.decodePickle(pickled(int(1), int(2)))).toThrow(refusal('BAD_DATA', /1 more values/));
});

test('an envelope has only zeros after its pickle, and no buffer to spare', () => {
  const envelope = (lengths, ...rest) => assemble(lengths.length + 1, 0, 0, 0, 0x90 + lengths.length, lengths, ...rest);
  expect(formats.decodeEnvelope(envelope([6], '\x80\x05N.\0\0'))).toBe(null);
  expect(() => formats.decodeEnvelope(envelope([6], '\x80\x05N.\0x'))).toThrow(refusal('BAD_DATA', /come after/));
  expect(() => formats.decodeEnvelope(envelope([4, 2], '\x80\x05N.ab'))).toThrow(refusal('BAD_DATA', /takes 0 out/));
});

test('decodePickle takes out-of-band buffers', () => {
  const pickle = pickled('\x97');
  expect(formats.decodePickle(pickle, { buffers: [Uint8Array.of(7).buffer] })).toEqual(Uint8Array.of(7));
  expect(() => formats.decodePickle(pickle, { buffers: 1 })).toThrow(refusal('INVALID_ARGUMENT'));
  expect(() => formats.decodePickle(pickle, { buffer: [] })).toThrow(refusal('INVALID_ARGUMENT', /"buffers"/));
});

test('the frames of a second tensor are refused', () => {
  const frames = formats.encodeFrames(batch.x);
  expect(() => formats.decodeFrames([...frames, ...frames])).toThrow(refusal('BAD_DATA', /2 more come after/));
});

test("a Ray row's buffer holds only its tensors", () => {
  const { metadata, buffer } = writeRayRow(batch);
  expect(() => readRayRow(metadata, join(buffer, Uint8Array.of(1)))).toThrow(refusal('BAD_DATA', /1 of the 13/));
});

test.each([
  [0, /starts with/],
  [1, /after it belong to no member/],
])('a zip whose directory leaves out member %i is refused', (dropped, message) => {
  const npy = formats.encodeNpy(batch.x);
  const zip = Buffer.from(zipSync({ 'a.npy': npy, 'b.npy': npy }, { level: 0 }));
  const [entryBytes, end] = [46 + 5, zip.subarray(-22)];
  const directory = zip.length - 22 - 2 * entryBytes;
  end.writeUint32LE(0x10001, 8);
  end.writeUint32LE(entryBytes, 12);
  const kept = zip.subarray(directory + (1 - dropped) * entryBytes).subarray(0, entryBytes);
  expect(() => formats.decodeNpz(join(zip.subarray(0, directory), kept, end))).toThrow(refusal('BAD_DATA', message));
});

test('a zip64 archive that is followed by a copy of itself is refused', () => {
  const zip = formats.encodeNpz(batch);
  const [body, end] = [zip.subarray(0, -22), Buffer.from(zip.subarray(-22))];
  const u64 = (value) => [u32(value), u32(0)];
  const sizes = [1, 1, end.readUint32LE(12), end.readUint32LE(16)].map(u64);
  const records = assemble(
    'PK\x06\x06',
    u64(44),
    new Uint8Array(12),
    sizes,
    'PK\x06\x07',
    u32(0),
    u64(body.length),
    u32(1),
  );
  const zip64 = join(body, records, end);
  expect(formats.decodeNpz(zip64).size).toBe(1);
  expect(() => formats.decodeNpz(join(zip64, zip64))).toThrow(refusal('BAD_DATA', /after the zip64 end record/));
});

const FOREIGN = [
  ['FEA1\0\0\0\0', /Feather version 1.*write_feather/],
  ['(dp0\nVa\np1\nI1\ns.', /protocol 0 or 1.*protocol=5/],
  ['}q\0X\x01\0\0\0aq\x01K\x01s.', /protocol 0 or 1/],
  ['(I1\nVa\np0\ntp1\n.', /protocol 0 or 1/],
  ['(K\x01X\x01\0\0\0aq\0tq\x01.', /protocol 0 or 1/],
  ['<!-- proxy -->\n<html>', /HTML.*URL/],
  ['cnumpy.core.multiarray\n_reconstruct\n', /protocol 0 or 1/],
  ['\x80\x04\x8c\x13joblib.numpy_pickle\x8c\x11NumpyArrayWrapper\x93)\x81}b\x03\xff\xff', /joblib.*pickle\.dump/],
  ['PAR1\x15\x04\x15\x30', /Parquet/],
  ['\x89HDF\r\n\x1a\n', /HDF5/],
  ['GGUF\x03\0\0\0', /GGUF/],
  ['\x08\x08\x12\x07pytorch', /ONNX/],
  ['version https://git-lfs.github.com/spec/v1\n', /Git LFS.*git lfs pull/],
  ['\n<!DOCTYPE html><title>404</title>', /HTML.*URL/],
];
const TORCH = [
  ['\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19.\x80\x02M\xe9\x03.', /torch\.save.*openTensors/],
  [`PK\x03\x04${'\0'.repeat(22)}\x0e\0\0\0model/data.pkl`, /torch\.save.*openTensors/],
];

test.each([...FOREIGN, ...TORCH])('every decoder names the format of %j', (start, message) => {
  const file = assemble(start, '\0'.repeat(64));
  for (const read of [...Object.values(READERS).map(([read]) => read), arrow.fromColumns]) {
    expect(() => read(file)).toThrow(message);
  }
});

test('a file that no reader recognises is named, or its first bytes are shown', () => {
  for (const [start, message] of FOREIGN) expect(() => refuseUnknown(assemble(start))).toThrow(message);
  expect(() => refuseUnknown(assemble('\x01\x02'))).toThrow(refusal('UNSUPPORTED', /starts with 01 02/));
  expect(() => refuseUnknown(assemble())).toThrow(refusal('TRUNCATED', /empty/));
});

test('each released function warns of an unknown option', () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  const { decode, decodePickle, ...released } = READERS;
  const calls = [
    ...Object.entries(released).map(([name, [read, file]]) => [name, read, file]),
    ...[formats.encodeNpz, formats.encodeSafetensors, arrow.toTable, arrow.writeArrow].map((f) => [f.name, f, batch]),
    ['fromTable', arrow.fromTable, arrow.toTable(batch)],
    ['fromColumns', arrow.fromColumns, arrow.toColumns(batch)],
  ];
  for (const [name, call, input] of calls) {
    call(input, { metadata: {} });
    expect(warn).toHaveBeenLastCalledWith(expect.stringContaining(`${name} has no option "metadata"`));
  }
  warn.mockRestore();
});

import { tableToIPC } from 'apache-arrow';
import { decode, encode, tensor } from 'tensorwire';
import { fromColumns, readArrow, toColumns, toTable, writeArrow } from 'tensorwire/arrow';
import { decodePyarrow, encodePyarrow, pyFloat, pyTuple } from 'tensorwire/formats';
import { describe, expect, test } from 'vitest';
import { inflateLz4 } from '../../src/arrow/compression/lz4.js';
import { inflateZstd } from '../../src/arrow/compression/zstd.js';
import { partsOf } from '../../src/codec/parts.js';
import { readPyarrow } from '../../src/formats/pyarrow/index.js';
import { arrowPeer, randomBatch, randomColumns } from '../support/arrow.js';
import { fromBase64, NUMPY_DTYPES, randomValue, toBase64 } from '../support/python-values.js';
import { DTYPES, seeded } from '../support/random.js';
import { tagged, taggedBatch } from '../support/tagged.js';

const random = seeded(5);
const times = (count, make) => Array.from({ length: count }, make);

describe('pyarrow 11', () => {
  const blobs = (values) => arrowPeer(['blobs'], values.map(encodePyarrow).map(toBase64), true);

  test('deserializes our blobs, and we read what it serializes', () => {
    const nest = (depth, wrap) => (depth === 0 ? 1 : wrap(nest(depth - 1, wrap)));
    const values = [
      ...NUMPY_DTYPES.flatMap((dtype) =>
        [
          [2, 3],
          [0, 2],
          [2, 0],
        ].map((shape) => random.tensor(dtype, shape)),
      ),
      ...['bool', 'float16'].map((dtype) => random.tensor(dtype, [])),
      ...times(300, () => randomValue(random, ['bool', 'int8', 'uint64', 'float32'])),
      nest(31, (item) => [item]),
      nest(20, (item) => ({ item })),
    ];
    const results = blobs(values);
    expect(results.map(({ value }) => value)).toEqual(values.map(tagged));
    expect(results.map(({ back }) => tagged(decodePyarrow(fromBase64(back))))).toEqual(values.map(tagged));
  });

  test("values have Python's types, which a rewrite keeps", () => {
    const typed = new Map([
      [
        [1, [2n ** 64n]],
        [2, pyFloat(2), pyTuple([null]), new Set([['a']])],
      ],
    ]);
    const [{ repr, back }] = blobs([typed]);
    expect(repr).toBe("{(1, (18446744073709551616,)): [2, 2.0, (None,), {('a',)}]}");
    expect(encodePyarrow(readPyarrow(fromBase64(back), { exact: true }))).toEqual(encodePyarrow(typed));
  });
});

describe('the Ray tensor table program', () => {
  test('reads what we write, for every dtype, in each form', () => {
    const shapes = [[3], [], [2, 1, 3]];
    const batches = Object.keys(DTYPES).map((dtype) => ({ [dtype]: shapes.map((s) => random.tensor(dtype, s)) }));
    const files = [
      writeArrow(batches, { dialect: 'ray' }),
      writeArrow(batches, { dialect: 'ray', format: 'file' }),
      tableToIPC(batches.map((batch) => toTable(batch, { dialect: 'ray' })).reduce((all, row) => all.concat(row))),
    ];
    for (const { value, back } of arrowPeer(['ray_tables'], files.map(toBase64))) {
      expect(value).toEqual(batches.map(tagged));
      expect(readArrow(fromBase64(back)).map(taggedBatch)).toEqual(value);
    }
  });

  test('PyTorch to Node, through encode, and back to PyTorch, bit for bit', () => {
    const { value, data } = arrowPeer(['from_torch'], Object.keys(DTYPES));
    const [received] = readArrow(fromBase64(data));
    const [returned] = arrowPeer(['native', 'torch'], [toBase64(encode(received, { checksum: true }).bytes)]);
    expect(value.$dict).toHaveLength(17);
    expect(returned.value).toEqual([value]);
  });
});

test('pyarrow validates a native message, and we read it however pyarrow writes it again', () => {
  const batches = times(20, (_, step) => encode(randomBatch(random), { meta: { step }, checksum: true }));
  const results = arrowPeer(
    ['rewrites'],
    batches.map(({ bytes }) => toBase64(bytes)),
  );
  for (const [step, { plain, other }] of results.entries()) {
    const read = [
      ...plain.map(fromBase64).map((bytes) => decode(bytes)),
      ...other.flatMap((data) => readArrow(fromBase64(data))),
    ];
    expect(read.map((batch) => [tagged(batch), batch.meta])).toEqual(Array(4).fill([tagged(batches[step]), { step }]));
  }
});

describe('tensorwire.py', () => {
  const doubles = [...new Float64Array(random.bytes(1600).buffer)].filter(Number.isFinite);
  const edges = [0, -0, 1e21, 1e20, 2 ** 60, 1e-6, 1e-7, 0.1, 5e-324, -1.5, 2 ** 53 - 1];
  const metas = [undefined, { doubles, edges }, '\ud800 é😀\n"\\\u007f\u2028', { b: [true, null], 7: {} }, 0, []];

  test.each([
    { kind: 'numpy', format: 'stream' },
    { kind: 'torch', format: 'file' },
  ])('reads a $format as $kind, and writes the same table and payload bytes', ({ kind, format }) => {
    const batches = times(60, (_, i) => encode(randomBatch(random), { meta: metas[i % metas.length] }));
    const input = [toBase64(writeArrow(batches, { format, checksum: true }))];
    const [{ value, stream, each }] = arrowPeer(['native', kind], input);
    const parts = (bytes) => Object.values(partsOf(bytes)).map(toBase64);
    expect(value).toEqual(batches.map(tagged));
    expect(each.map(fromBase64).map(parts)).toEqual(batches.map(({ bytes }) => parts(bytes)));
    expect(readArrow(fromBase64(stream), { checksum: 'require' }).map(tagged)).toEqual(value);
  });

  test('refuses every proper prefix, and every flipped bit of a table with a checksum', () => {
    const { bytes } = encode({ a: [Int16Array.of(1, 2)] }, { meta: 1, checksum: true });
    const { table, payload } = partsOf(bytes);
    const flips = [table, payload].flatMap((part) =>
      times(part.length * 8, (_, bit) => {
        const at = part.byteOffset - bytes.byteOffset + (bit >> 3);
        return bytes.with(at, bytes[at] ^ (1 << (bit & 7)));
      }),
    );
    const damaged = [...times(bytes.length, (_, length) => bytes.subarray(0, length)), ...flips];
    const results = arrowPeer(['native', 'numpy'], [bytes, ...damaged].map(toBase64));
    expect(results.map(({ refused }) => Boolean(refused))).toEqual([false, ...damaged.map(() => true)]);
  });

  test('writes over a file that it is reading, and leaves a file alone when it fails', () => {
    expect(arrowPeer(['native_overwrite'])).toEqual({
      values: [[9998, 9999]],
      mapped: 9999,
      files: ['batches.arrows'],
    });
  });

  test('takes any layout, and refuses meta that JavaScript would change', () => {
    const { metas, tensors, rows, data } = arrowPeer(['native_inputs']);
    const matching = (patterns) => patterns.map((pattern) => expect.stringMatching(pattern));
    expect(metas).toEqual(matching([/nan/, /inf/, /2\*\*53/, /key/, /bytes/, /set/, /100 deep/, /surrogate/]));
    expect(tensors).toEqual(matching([/got int/, /got str/, /got Series/, /dense/, /masked/]));
    expect(rows).toEqual([expect.stringMatching(/2 rows/), 5]);
    const expected = {
      big: tensor(Int16Array.of(0, 3, 1, 4, 2, 5), [3, 2]),
      scalar: tensor(Float32Array.of(2), []),
      conjugate: tensor(Float32Array.of(1, -2, 0, -3), [2, 1], 'complex64'),
      tuple: [tensor(Int16Array.of(3, 5, 0, 2), [2, 2])],
    };
    const meta = { b: 1, 10: [1e21, 1e-7], 2: 2 ** 53 - 1 };
    expect(writeArrow(decode(fromBase64(data)))).toEqual(encode(expected, { meta }).copyBytes());
  });
});

describe('columns', () => {
  test("pyarrow's tensor types read ours, and we read them back in pieces under LZ4", () => {
    const batches = times(15, () => randomColumns(random));
    const results = arrowPeer(
      ['columns'],
      batches.map((batch) => toBase64(tableToIPC(toColumns(batch)))),
    );
    expect(results.map(({ value }) => value)).toEqual(batches.map(tagged));
    expect(results.map(({ back }) => tagged(fromColumns(fromBase64(back))))).toEqual(batches.map(tagged));
  });

  test('we read its tensor columns, and its frames of many sizes and levels', () => {
    const { files, frames } = arrowPeer(['samples', '60']);
    for (const { data, value } of files) {
      expect(tagged(fromColumns(fromBase64(data), { columns: value.$dict.map(([name]) => name) }))).toEqual(value);
    }
    for (const { codec, data, value } of frames) {
      expect(tagged((codec === 'zstd' ? inflateZstd : inflateLz4)(fromBase64(data), value.$bytes.length))).toEqual(
        value,
      );
    }
    expect(frames).toHaveLength(130);
  });
});

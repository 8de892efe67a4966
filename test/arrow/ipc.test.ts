import { readFileSync } from 'node:fs';
import { tableToIPC } from 'apache-arrow';
import { encode, tensor } from 'tensorwire';
import { fromColumns, readArrow, toColumns, writeArrow } from 'tensorwire/arrow';
import { describe, expect, test } from 'vitest';
import { ipcSource } from '../../src/arrow/ipc-source.js';
import { writeMessage } from '../../src/arrow-ipc/flat-writer.js';
import { schemaSlots } from '../../src/arrow-ipc/schema.js';
import { concatBytes } from '../../src/bytes.js';
import { IpcKind } from '../../src/codec/ipc.js';
import { streamEnd } from '../../src/codec/record.js';
import { PartWriter } from '../../src/io/part-writer.js';
import { LIMITS } from '../../src/limits.js';
import { arrowFixture, refusalsAmongMutants } from '../support/arrow.js';
import { refusal } from '../support/errors.js';
import { fromBase64 } from '../support/python-values.js';
import { seeded } from '../support/random.js';

const batches = [{ a: Int8Array.of(1) }, { b: [Float64Array.of(2)] }];
const int16 = (name) => ({ name, type: 'int', dtype: 'int16', children: [] });
const ourError = expect.objectContaining({ name: 'TensorwireError' });

/** A stream with at most one record batch, whose rows are counted by its first node. */
function stream(fields, { bigEndian = 0, nodes = undefined, spans = [], body = [] } = {}) {
  const out = new PartWriter();
  writeMessage(out, IpcKind.schema, schemaSlots(fields).with(0, bigEndian), 0);
  if (nodes) {
    const vectors = [nodes, spans].map((vector) => ({ vector, perItem: 2 }));
    writeMessage(out, IpcKind.recordBatch, [{ inline: [nodes[0]] }, ...vectors], body.length);
    out.bytes(Uint8Array.from(body));
  }
  out.copy(streamEnd());
  return concatBytes(out.finish());
}

const nested = (depth, siblings = []) =>
  depth === 1 ? int16('leaf') : { name: 's', type: 'struct', children: [...siblings, nested(depth - 1, siblings)] };

test('under metadata V4, a run-end column has a validity buffer that pyarrow 23 leaves empty', () => {
  const bytes = readFileSync(new URL('../fixtures/arrow/run-end-v4.arrows', import.meta.url));
  expect(fromColumns(bytes, { columns: ['x'] }).tensor('x').data).toEqual(Int8Array.of(4, 5));
});

test.each(['stream', 'file'])('every proper prefix of a %s is refused', (format) => {
  const bytes = writeArrow(batches, { format });
  for (let length = 0; length < bytes.length; length++) {
    expect(() => readArrow(bytes.subarray(0, length))).toThrow(refusal('TRUNCATED'));
  }
});

test('text, zeros, and a body length raised by 16 are refused', () => {
  expect(() => readArrow(Buffer.from('id,label\n1,2\n'))).toThrow(refusal('BAD_DATA', /expected an Arrow message/));
  expect(() => readArrow(new Uint8Array(64))).toThrow(refusal('BAD_DATA', /expected an Arrow schema/));
  const bytes = writeArrow(batches);
  const view = new DataView(bytes.buffer);
  view.setUint32(232, view.getUint32(232, true) + 16, true);
  expect(() => readArrow(bytes)).toThrow(ourError);
});

test('streams may be laid end to end, if their columns agree', () => {
  const messages = batches.map((batch) => encode(batch).bytes);
  expect(readArrow(concatBytes(messages)).map((batch) => [...batch.keys()])).toEqual([['a'], ['b']]);
  expect(() => readArrow(concatBytes([messages[0], stream([])]))).toThrow(refusal('BAD_DATA', /other columns/));
  expect(() => readArrow(concatBytes([messages[0], Uint8Array.of(1)]))).toThrow(ourError);
});

test('a footer may not list a record batch twice', () => {
  const bytes = writeArrow(batches, { format: 'file' });
  const lastBlock = bytes.length - 10 - 24;
  bytes.copyWithin(lastBlock, lastBlock - 24, lastBlock);
  expect(() => readArrow(bytes)).toThrow(refusal('BAD_DATA', /within one that ends at/));
});

test('big-endian values and offsets are turned round', () => {
  const fields = [{ name: 'x', type: 'list', children: [int16('item')] }];
  const body = [0, 0, 0, 0, 0, 0, 0, 2, 1, 2, 0xff, 0xfe, 0, 0, 0, 0];
  const bytes = stream(fields, { bigEndian: 1, nodes: [1, 0, 2, 0], spans: [0, 0, 0, 8, 8, 0, 8, 4], body });
  expect(fromColumns(bytes).list('x')).toEqual([tensor(Int16Array.of(258, -2))]);
  expect(() => fromColumns(bytes, { copy: 'never' })).toThrow(refusal('COPY_REQUIRED', /big-endian/));
});

test.each([
  [[5, 0], [0, 0, 0, 8], /buffer of 10 bytes or more; got 8/],
  [[2 ** 50, 0], [0, 0, 0, 8], /buffer of 2251799813685248 bytes/],
  [[4, 0], [0, 0, 4, 8], /8 bytes at offset 4 of a body of 8/],
  [[4, 1], [0, 8, 0, 8], /overlap/],
  [[4, 5], [0, 0, 0, 8], /5 nulls/],
  [[4, 1], [0, 0, 0, 8], /buffer of 1 bytes or more; got 0/],
  [[4, 0], [0, 8], /1 arrays in 2 buffers, but a record batch has 1 in 1/],
])('nodes %j with buffers %j are refused', (nodes, spans, message) => {
  const bytes = stream([int16('x')], { nodes, spans, body: Array(8).fill(0xff) });
  expect(() => fromColumns(bytes)).toThrow(refusal('BAD_DATA', message));
});

describe('a schema', () => {
  test('may be as deep as the limit', () => {
    expect(ipcSource(stream([nested(LIMITS.arrowDepth)])).fields).toHaveLength(1);
    expect(() => ipcSource(stream([nested(LIMITS.arrowDepth + 1)]))).toThrow(refusal('LIMIT_EXCEEDED', /arrowDepth/));
  });

  test('may not share its tables to describe 2^60 fields', () => {
    const bytes = stream([nested(60, [int16('leaf')])]);
    const words = new Int32Array(bytes.buffer);
    // Each list of two children has its first pointed at the second.
    const lists = [...words.keys()].filter(
      (i) => words[i] === 2 && words[i + 1] > 8 && words[i + 1] < 40 && words[i + 2] > 64 && words[i + 2] < 200,
    );
    for (const i of lists) words[i + 1] = words[i + 2] + 4;
    expect(lists).toHaveLength(59);
    expect(() => ipcSource(bytes)).toThrow(refusal('BAD_DATA', /more fields than it has room for/));
  });
});

test('a damaged file gives values or our error', () => {
  const random = seeded(6);
  const reader = (value) => (bytes) => fromColumns(bytes, { columns: value.$dict.map(([name]) => name) });
  const cases = [
    ...arrowFixture('samples').files.map(({ data, value }) => [fromBase64(data), reader(value)]),
    [tableToIPC(toColumns({ x: [random.tensor('bool', [2, 3])] })), fromColumns],
    [writeArrow(batches, { format: 'file' }), readArrow],
    [writeArrow(batches, { dialect: 'ray' }), readArrow],
  ];
  for (const [bytes, read] of cases) expect(refusalsAmongMutants(random, bytes, 400, read)).toBeGreaterThan(80);
});

test('a file of apache-arrow, which has no leading schema, is read, but not with a copy of itself after it', () => {
  const file = tableToIPC(toColumns({ x: Int32Array.of(1, 2) }), 'file');
  expect(fromColumns(file).tensor('x').data).toEqual(Int32Array.of(1, 2));
  expect(() => fromColumns(Buffer.concat([file, file]))).toThrow(refusal('BAD_DATA', /leaves out \d+ bytes/));
});

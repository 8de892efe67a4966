import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Field, Int32, List, Schema, Table, tableFromArrays, tableToIPC, vectorFromArray } from 'apache-arrow';
import { cast, encode, permute, tensor } from 'tensorwire';
import { fromColumns, toColumns, toTable } from 'tensorwire/arrow';
import { describe, expect, test } from 'vitest';
import { concatBytes } from '../../src/bytes.js';
import { LIMITS } from '../../src/limits.js';
import { arrowFixture, randomColumns } from '../support/arrow.js';
import { refusal } from '../support/errors.js';
import { fromBase64 } from '../support/python-values.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';
import { ROOT } from '../support/tools.js';

const { files } = arrowFixture('samples');
const sample = fromBase64(files[0].data);
const matrix = tensor(Int16Array.of(1, -2, 3, 4), [2, 2]);

/** The table's one column, under other extension metadata. */
function relabelled(table, name, details) {
  const { type } = table.schema.fields[0];
  const metadata = new Map([
    ['ARROW:extension:name', name],
    ['ARROW:extension:metadata', details],
  ]);
  return { schema: new Schema([new Field('x', type, true, metadata)]), batches: table.batches };
}

function rowsOf(value, start, end) {
  if (Array.isArray(value)) return value.slice(start, end);
  const size = value.data.length / value.shape[0];
  return { ...value, shape: [end - start, ...value.shape.slice(1)], data: value.data.slice(start * size, end * size) };
}

describe('what pyarrow wrote', () => {
  test.each(files)('tensor columns, permuted, in pieces, sliced and compressed %#', ({ data, value }) => {
    expect(tagged(fromColumns(fromBase64(data), { columns: value.$dict.map(([name]) => name) }))).toEqual(value);
  });

  test.each([
    ['view', /string_view/],
    ['category', /dictionary/],
    ['either', /union/],
    ['gaps', /nulls/],
  ])('the column %s is refused by name', (name, reason) => {
    const message = new RegExp(`^column "${name}".*${reason.source}.*\`columns\``);
    expect(() => fromColumns(sample, { columns: ['half', name] })).toThrow(refusal('UNSUPPORTED', message));
  });
});

test('the frozen file opens', () => {
  expect(fromColumns(readFileSync(join(ROOT, 'test/fixtures/frozen/arrow/columns.arrows'))).toObject()).toEqual({
    x: { dtype: 'int16', shape: [2, 2], data: Int16Array.of(1, -2, 3, 4) },
    boxes: [
      { dtype: 'float32', shape: [1, 2], data: Float32Array.of(0.5, 1.5) },
      { dtype: 'float32', shape: [0, 2], data: new Float32Array(0) },
    ],
  });
});

test("seeded columns come back, and a slice gives its own rows, not its parent's first", () => {
  const random = seeded(4);
  for (let round = 0; round < 20; round++) {
    const batch = randomColumns(random, 11);
    const table = toColumns(batch);
    const [start, end] = [random.int(0, 9), random.int(10, 11)];
    const slice = tagged(new Map([...batch].map(([name, value]) => [name, rowsOf(value, start, end)])));
    expect(tagged(fromColumns(table))).toEqual(tagged(batch));
    expect(tagged(fromColumns(tableToIPC(table, 'file')))).toEqual(tagged(batch));
    expect(tagged(fromColumns(table.slice(start, end)))).toEqual(slice);
    expect(tagged(fromColumns(table.slice(0, start).concat(table.slice(start))))).toEqual(tagged(batch));
  }
});

test('nulls outside a slice do not matter', () => {
  const type = new List(new Field('item', new Int32(), true));
  const table = new Table({ x: vectorFromArray([[null], null, [1, 2], [3]], type) });
  expect(fromColumns(table.slice(2)).list('x')).toEqual([tensor(Int32Array.of(1, 2)), tensor(Int32Array.of(3))]);
  for (const row of [0, 1])
    expect(() => fromColumns(table.slice(row, row + 1))).toThrow(refusal('UNSUPPORTED', /nulls/));
});

test('no rows, no columns, any name, views and recipes', () => {
  const none = { x: tensor(new Float32Array(0), [0, 3]), y: tensor(new Uint8Array(0), [0], 'bool') };
  expect(fromColumns(toColumns(none)).toObject()).toEqual(none);
  expect(fromColumns(tableToIPC(toColumns(none))).toObject()).toEqual(none);
  expect(fromColumns(toColumns({ x: [Int8Array.of(1)] }).slice(0, 0)).get('x')).toEqual([]);
  expect(fromColumns(toColumns({})).size).toBe(0);
  const names = ['z', '10', '2', '__proto__', ''];
  const named = new Map(names.map((name) => [name, cast(permute(matrix, [1, 0]), 'int8')]));
  const expected = names.map((name) => [name, tensor(Int8Array.of(1, 3, -2, 4), [2, 2])]);
  expect([...fromColumns(tableToIPC(toColumns(named)))]).toEqual(expected);
});

describe('views and copies', () => {
  test("a column is a view on the caller's tensor, but never on a batch's pooled memory", () => {
    expect(fromColumns(toColumns({ matrix }), { copy: 'never' }).tensor('matrix').data.buffer).toBe(matrix.data.buffer);
    const batch = encode({ matrix });
    const table = toColumns(batch);
    batch.tensor('matrix').data.fill(0);
    expect(fromColumns(table).tensor('matrix')).toEqual(matrix);
  });

  test.each([0, 1])('bytes at offset %i', (offset) => {
    const bytes = concatBytes([new Uint8Array(offset), tableToIPC(toColumns({ matrix }))]).subarray(offset);
    const isView = (copy) => fromColumns(bytes, { copy }).tensor('matrix').data.buffer === bytes.buffer;
    expect(fromColumns(bytes).tensor('matrix')).toEqual(matrix);
    expect([isView('auto'), isView('always')]).toEqual([offset === 0, false]);
    if (offset) expect(() => isView('never')).toThrow(refusal('COPY_REQUIRED', /aligned/));
  });

  test.each([
    [0, 'flags', /bits/],
    [0, 'permuted', /permuted/],
    [1, 'half', /2 record batches/],
    [2, 'half', /compressed/],
  ])("copy: 'never' refuses file %i's %s", (place, name, reason) => {
    const read = () => fromColumns(fromBase64(files[place].data), { columns: [name], copy: 'never' });
    expect(read).toThrow(refusal('COPY_REQUIRED', reason));
  });
});

test('two columns of one name are refused, and the others can be read', () => {
  const bytes = Buffer.from(
    tableToIPC(tableFromArrays({ one: Int8Array.of(1), two: Int8Array.of(2), x: Int8Array.of(3) })),
  );
  bytes.write('one', bytes.indexOf('two'));
  expect(() => fromColumns(bytes)).toThrow(refusal('UNSUPPORTED', /several columns are named "one"/));
  expect(fromColumns(bytes, { columns: ['x'] }).tensor('x').data).toEqual(Int8Array.of(3));
});

test.each([
  ['arrow.fixed_shape_tensor', '{"shape":[3]}', refusal('BAD_DATA', /^column "x".*takes 3 values, but a row has 2/)],
  ['arrow.fixed_shape_tensor', '{"shape":[1,2],"permutation":[0,0]}', refusal('BAD_DATA', /permutation/)],
  ['arrow.fixed_shape_tensor', '{', refusal('BAD_DATA', /not JSON/)],
  ['arrow.fixed_shape_tensor', '', refusal('BAD_DATA', /shape/)],
  ['arrow.variable_shape_tensor', '{}', refusal('UNSUPPORTED', /not a tensor/)],
  ['geoarrow.point', '', refusal('UNSUPPORTED', /"geoarrow.point"/)],
])('the extension %s with %s is refused', (name, details, error) => {
  expect(() => fromColumns(relabelled(toColumns({ matrix }), name, details))).toThrow(error);
});

test('a row whose shape does not fit its values is refused', () => {
  const table = toColumns({ x: [matrix] });
  table.batches[0].data.children[0].children[1].children[0].values[0] = 3;
  expect(() => fromColumns(table)).toThrow(refusal('BAD_DATA', /takes 6 values, but the row has 4/));
});

test.each([
  [
    () => toColumns({ a: matrix, b: new Int8Array(3) }),
    refusal('INVALID_ARGUMENT', /"b": it has 3 rows, but "a" has 2/),
  ],
  [() => toColumns({ a: cast(matrix, 'bfloat16') }), refusal('UNSUPPORTED', /"a".*bfloat16/)],
  [() => toColumns({ a: tensor(new Int8Array(1), []) }), refusal('UNSUPPORTED', /0-d/)],
  [() => toColumns({ a: [] }), refusal('UNSUPPORTED', /empty list/)],
  [() => toColumns({ a: [matrix, matrix.data] }), refusal('UNSUPPORTED', /row 1 is int16\[4]/)],
  [() => toColumns({ '\ud800': matrix }), refusal('INVALID_ARGUMENT', /surrogate/)],
  [() => toColumns(encode({}, { meta: 1 })), refusal('UNSUPPORTED', /meta/)],
  [() => fromColumns(toTable({})), refusal('UNSUPPORTED', /readArrow/)],
  [() => fromColumns(sample, { columns: ['absent'] }), refusal('NOT_FOUND', /"absent"/)],
  [() => fromColumns(sample, { columns: 'half' }), refusal('INVALID_ARGUMENT', /array/)],
  [() => fromColumns(sample, { columns: ['half', 'half'] }), refusal('INVALID_ARGUMENT', /twice/)],
  [() => fromColumns(null), refusal('INVALID_ARGUMENT')],
])('a wrong call is refused %#', (call, error) => {
  expect(call).toThrow(error);
});

describe('limits', () => {
  test('the values in a column', () => {
    const wide = (length) => ({ x: tensor(new Int8Array(0), [0, length]) });
    const repeated = (length) => ({ data: new Int8Array(1), shape: [2, length], strides: [0, 0] });
    expect(fromColumns(toColumns(wide(LIMITS.arrowValues))).tensor('x').shape).toEqual([0, LIMITS.arrowValues]);
    for (const past of [wide(LIMITS.arrowValues + 1), { x: repeated(2 ** 30) }, { x: [repeated(2 ** 30)] }]) {
      expect(() => toColumns(past)).toThrow(refusal('LIMIT_EXCEEDED', /arrowValues/));
    }
  });

  test('the rows of a list column, each of which is a tensor', () => {
    const table = toColumns({ x: Array(1024).fill(new Int8Array(0)) });
    const full = new Table(Array(LIMITS.tensors / 1024).fill(table.batches[0]));
    expect(fromColumns(full).list('x').length).toBe(LIMITS.tensors);
    expect(() => fromColumns(full.concat(table.slice(0, 1)))).toThrow(refusal('LIMIT_EXCEEDED', /tensors/));
  });
});

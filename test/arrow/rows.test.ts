import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Binary, Table, tableFromArrays, tableFromIPC, tableToIPC, Utf8, vectorFromArray } from 'apache-arrow';
import { createCodec, decode, decodeStream, encode, permute, tensor } from 'tensorwire';
import { fromTable, readArrow, toTable, writeArrow } from 'tensorwire/arrow';
import { describe, expect, test } from 'vitest';
import { concatBytes } from '../../src/bytes.js';
import { poolOf } from '../../src/codec/codec.js';
import { randomBatch } from '../support/arrow.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { manifest, tagged, taggedBatch } from '../support/tagged.js';
import { ROOT } from '../support/tools.js';

const GOLDEN = manifest(join(ROOT, 'test/fixtures/golden/arrow-table'), 'arrow-table');
const golden = (name) => readFileSync(GOLDEN.find(({ path }) => path === name).file);
const frozen = (name) => readFileSync(join(ROOT, 'test/fixtures/frozen/arrow', name));
const numbered = (n) => ({ n: BigInt64Array.of(BigInt(n)) });
const numberOf = (batch) => Number(batch.tensor('n').data[0]);
const bufferOf = (table) => table.getChild('_buffer').get(0);
const FORMS = ['native', 'ray'].flatMap((dialect) => ['stream', 'file'].map((format) => ({ dialect, format })));

test.each(GOLDEN)('$path, which Python wrote', ({ file, expected }) => {
  const read = () => readArrow(readFileSync(file)).map(taggedBatch);
  if (expected.$refuse) expect(read).toThrow(expect.objectContaining({ name: 'TensorwireError' }));
  else expect(read()).toEqual(expected);
});

test('the frozen files open', () => {
  const x = { dtype: 'int16', shape: [2, 2], data: Int16Array.of(1, -2, 3, 4) };
  const boxes = [
    { dtype: 'float32', shape: [1, 2], data: Float32Array.of(0.5, 1.5) },
    { dtype: 'float32', shape: [0, 2], data: new Float32Array(0) },
  ];
  const contents = (batch) => [batch.toObject(), batch.meta];
  expect(readArrow(frozen('native.arrow'), { checksum: 'require' }).map(contents)).toEqual([
    [{ x, boxes }, { step: 7 }],
    [{}, undefined],
  ]);
  expect(readArrow(frozen('ray.arrows')).map(contents)).toEqual(Array(2).fill([{ x: [x], boxes }, undefined]));
});

describe.each(FORMS)('$dialect as a $format', (form) => {
  const comparable = form.dialect === 'ray' ? taggedBatch : tagged;

  test('seeded batches come back, also after apache-arrow has read and written them', () => {
    const random = seeded(3);
    const inputs = Array.from({ length: 40 }, () => randomBatch(random));
    const expected = inputs.map((input) => comparable(encode(input)));
    const bytes = writeArrow(inputs, form);
    const table = tableFromIPC(bytes);
    expect(readArrow(bytes).map(comparable)).toEqual(expected);
    expect(readArrow(tableToIPC(table, form.format)).map(comparable)).toEqual(expected);
    expect(inputs.map((_, row) => comparable(fromTable(table, { row })))).toEqual(expected);
    expect(inputs.map((input) => comparable(fromTable(toTable(input, form))))).toEqual(expected);
  });

  test('none is none, one batch counts as one, and each payload starts on a multiple of 64', () => {
    expect(readArrow(writeArrow([], form))).toEqual([]);
    expect(readArrow(writeArrow(numbered(4), form)).map(numberOf)).toEqual([4]);
    const read = readArrow(writeArrow([1, 2, 3].map(numbered), form));
    expect(read.map((batch) => batch.tensor('n').data.byteOffset % 64)).toEqual([0, 0, 0]);
  });

  test('a generator may release each batch', () => {
    function* batches() {
      for (const n of [1, 2, 3]) {
        using batch = encode(numbered(n));
        yield batch;
      }
    }
    expect(readArrow(writeArrow(batches(), form)).map(numberOf)).toEqual([1, 2, 3]);
  });

  test('tensors are views where they are aligned, and copies elsewhere', () => {
    for (let offset = 0; offset < 8; offset++) {
      const bytes = concatBytes([new Uint8Array(offset), writeArrow(numbered(9), form)]).subarray(offset);
      const isView = (copy) => readArrow(bytes, { copy })[0].tensor('n').data.buffer === bytes.buffer;
      expect(readArrow(bytes).map(numberOf)).toEqual([9]);
      expect([isView('auto'), isView('always')]).toEqual([offset === 0, false]);
      if (offset > 0) expect(() => isView('never')).toThrow(refusal('COPY_REQUIRED', /^row 0/));
    }
  });
});

test('a native stream is what the core reads and writes', async () => {
  const batch = encode(numbered(1), { meta: 'm' });
  expect(writeArrow(batch)).toEqual(batch.copyBytes());
  expect(decode(tableToIPC(toTable(batch))).meta).toBe('m');
  const numbers = [];
  for await (const read of decodeStream([writeArrow([1, 2].map(numbered))])) numbers.push(numberOf(read));
  expect(numbers).toEqual([1, 2]);
});

describe('memory', () => {
  test.each([false, true])("toTable(batch) is a view on the batch's memory (shared: %s)", (shared) => {
    const batch = createCodec({ shared }).encode(numbered(1));
    const table = toTable(batch);
    batch.tensor('n').data[0] = 2n;
    expect(bufferOf(table).buffer).toBe(batch.bytes.buffer);
    expect(numberOf(fromTable(table))).toBe(2);
  });

  test('any other input is copied to ordinary memory, and the pool is left alone', () => {
    const before = poolOf(undefined).stats();
    const input = { t: permute(tensor(Int8Array.of(1, 2, 3, 4), [2, 2]), [1, 0]) };
    for (const form of FORMS) {
      expect(bufferOf(toTable(input, form)).buffer.byteLength).toBeLessThan(1024);
      expect(readArrow(writeArrow(input, form), { copy: 'always' })[0].tensor('t').data).toEqual(
        Int8Array.of(1, 3, 2, 4),
      );
    }
    expect(poolOf(undefined).stats()).toEqual(before);
  });

  test('options that change a batch leave the original as it was', () => {
    const batch = encode(numbered(1), { meta: 1 });
    const before = batch.copyBytes();
    expect(fromTable(toTable(batch, { meta: 2 })).meta).toBe(2);
    expect(fromTable(toTable(batch, { checksum: true }), { checksum: 'require' }).meta).toBe(1);
    expect(batch.copyBytes()).toEqual(before);
    batch.release();
    expect(() => toTable(batch)).toThrow(refusal('RELEASED'));
  });
});

describe('a table of several rows', () => {
  const rows = [0, 1, 2, 3].map((n) => toTable(numbered(n), { dialect: n % 2 ? 'ray' : 'native' }));
  const column = (name) =>
    vectorFromArray(
      rows.map((row) => row.getChild(name).get(0)),
      new Binary(),
    );
  const joined = new Table({ _metadata: column('_metadata'), _buffer: column('_buffer') });

  test('never gives its first unasked', () => {
    expect(() => fromTable(joined)).toThrow(refusal('INVALID_ARGUMENT', /4 rows.*`row`/));
    expect(() => fromTable(joined.slice(0, 0))).toThrow(refusal('INVALID_ARGUMENT', /0 rows/));
    for (const row of [4, -1, 0.5])
      expect(() => fromTable(joined, { row })).toThrow(refusal('INVALID_ARGUMENT', /row/));
  });

  test("a slice gives its own rows, not its parent's first", () => {
    expect(joined.batches).toHaveLength(1);
    expect(numberOf(fromTable(joined.slice(2, 3)))).toBe(2);
    expect(numberOf(fromTable(joined.batches[0].slice(1), { row: 2 }))).toBe(3);
    expect(readArrow(tableToIPC(joined.slice(1, 3))).map(numberOf)).toEqual([1, 2]);
    const large = golden('large-binary-rows.arrows');
    expect(tagged(fromTable(tableFromIPC(large).slice(1, 2)))).toEqual(tagged(readArrow(large)[1]));
  });

  test('a null row is refused, and the others are read', () => {
    const table = joined.setChild('_buffer', vectorFromArray([null, ...[...column('_buffer')].slice(1)], new Binary()));
    expect(() => fromTable(table, { row: 0 })).toThrow(refusal('UNSUPPORTED', /row 0: column "_buffer": it has nulls/));
    expect(numberOf(fromTable(table, { row: 1 }))).toBe(1);
  });
});

test('checksums are verified, required or skipped', () => {
  const bytes = writeArrow([1, 2].map(numbered), { checksum: true });
  readArrow(bytes)[1].tensor('n').data[0] = 3n;
  expect(() => readArrow(bytes)).toThrow(refusal('CHECKSUM_MISMATCH', /^row 1/));
  expect(readArrow(bytes, { checksum: 'skip' }).map(numberOf)).toEqual([1, 3]);
  expect(() => readArrow(frozen('ray.arrows'), { checksum: 'require' })).toThrow(refusal('CHECKSUM_MISMATCH'));
});

test.each([
  [() => toTable(numbered(1), { dialect: 'ray', meta: 1 }), refusal('UNSUPPORTED', /meta/)],
  [() => writeArrow([encode({}, { meta: 1 })], { dialect: 'ray' }), refusal('UNSUPPORTED', /^batch 0.*meta/)],
  [() => writeArrow([], { dialect: 'ray', checksum: true }), refusal('UNSUPPORTED', /checksum/)],
  [() => writeArrow([], { dialect: 'torch' }), refusal('INVALID_ARGUMENT', /dialect/)],
  [() => writeArrow([], { format: 'feather' }), refusal('INVALID_ARGUMENT', /format/)],
  [() => writeArrow(new ReadableStream()), refusal('INVALID_ARGUMENT', /synchronous/)],
  [() => writeArrow([{}, { x: 'text' }]), refusal('INVALID_ARGUMENT', /^batch 1: tensor "x"/)],
  [() => fromTable(undefined), refusal('INVALID_ARGUMENT', /Table/)],
  [() => fromTable(tableFromArrays({ x: Int8Array.of(1) })), refusal('UNSUPPORTED', /"_buffer".*fromColumns/)],
  [() => fromTable(new Table({ _buffer: vectorFromArray(['a'], new Utf8()) })), refusal('UNSUPPORTED', /got string/)],
  [() => readArrow('text'), refusal('INVALID_ARGUMENT')],
  [() => readArrow(golden('compressed.arrow'), { copy: 'never' }), refusal('COPY_REQUIRED', /compressed/)],
])('a wrong call is refused %#', (call, error) => {
  expect(call).toThrow(error);
});

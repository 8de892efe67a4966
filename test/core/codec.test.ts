import { inspect } from 'node:util';
import { tableFromIPC } from 'apache-arrow';
import { allocate, cast, createCodec, decode, encode, permute, tensor } from 'tensorwire';
import { describe, expect, test } from 'vitest';
import { arrowRows } from '../support/arrow-rows.js';
import { randomBatch, referenceParts } from '../support/batches.js';
import { refusal } from '../support/errors.js';
import { DTYPES, seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';

const floats = (...values) => Float32Array.from(values);
const hex = (bytes) => Buffer.from(bytes).toString('hex');

describe('the message', () => {
  test.each([
    ['the pool', createCodec()],
    ['shared memory', createCodec({ shared: true })],
    ['ordinary memory', createCodec({ maxPoolBytes: 0 })],
  ])('in %s is what the specification says, as apache-arrow reads it', (_, codec) => {
    const random = seeded(1);
    for (let round = 0; round < 200; round++) {
      const input = randomBatch(random);
      const meta = round % 2 ? { round } : undefined;
      const batch = codec.encode(input, { meta });
      const table = tableFromIPC(batch.copyBytes());
      const expected = referenceParts(input, JSON.stringify(meta));
      expect(table.numRows).toBe(1);
      expect(hex(table.getChild('_metadata').get(0))).toBe(hex(expected.table));
      expect(hex(table.getChild('_buffer').get(0))).toBe(hex(expected.payload));
      for (const result of [batch, codec.decode(batch.bytes), codec.decode(batch.bytes, { copy: 'always' })]) {
        expect(tagged(result)).toEqual(tagged(input));
        expect(result.meta).toEqual(meta);
      }
      batch.bytes.fill(0xee);
      batch.release();
    }
  });

  test('is the same for equal input, however often it repeats and whatever the memory held', () => {
    const random = seeded(2);
    const codec = createCodec();
    for (let round = 0; round < 40; round++) {
      const input = randomBatch(random);
      const first = hex(createCodec({ maxPoolBytes: 0 }).encode(input, { meta: undefined }).bytes);
      for (let repeat = 0; repeat < 70; repeat++) {
        const batch = codec.encode(input);
        expect(hex(batch.bytes)).toBe(first);
        if (repeat % 23 === 0) expect(tagged(decode(batch.bytes))).toEqual(tagged(input));
        batch.bytes.fill(0xee);
        batch.release();
      }
    }
  });

  test('is read as another Arrow writer laid it out', () => {
    const random = seeded(3);
    for (let round = 0; round < 60; round++) {
      const input = randomBatch(random);
      const bytes = arrowRows([referenceParts(input, '[1]')], { large: round % 2 === 0, tableFirst: round % 3 === 0 });
      expect(tagged(decode(bytes))).toEqual(tagged(input));
      expect(decode(bytes).bytes).toBe(bytes);
      expect(hex(decode(bytes, { copy: 'always' }).bytes)).toBe(hex(encode(input, { meta: [1] }).bytes));
    }
  });

  test.each(Object.keys(DTYPES))('carries %s in its own array type', (dtype) => {
    const input = seeded(4).tensor(dtype, [2, 3]);
    const output = decode(encode({ input }).bytes).tensor('input');
    expect(output.data.constructor).toBe(DTYPES[dtype][0]);
    expect(tagged(output)).toEqual(tagged(input));
  });

  test('keeps empty and 0-d shapes, lone tensors and lists', () => {
    const t = tensor(floats(7), []);
    const boxes = [tensor(new Float32Array(8), [2, 4]), tensor(floats(), [0, 4]), tensor(floats(), [2 ** 40, 0, 3])];
    const batch = decode(encode({ boxes, a: t, b: [t], c: [] }).bytes);
    expect(batch.toObject()).toEqual({ boxes, a: t, b: [t], c: [] });
    expect([batch.tensor('b'), batch.list('a'), batch.list('c')]).toEqual([t, [t], []]);
    expect(() => batch.tensor('boxes')).toThrow(refusal('INVALID_ARGUMENT', /list of 3/));
    expect(() => batch.list('nope')).toThrow(refusal('NOT_FOUND', /"nope".*"boxes", "a"/));
  });

  test('keeps any name, in order', () => {
    const names = ['z', '10', '2', '__proto__', '__metadata__', '', '\ufeffa', 'a\0b', 'é'.repeat(100)];
    const batch = decode(encode(new Map(names.map((name, i) => [name, floats(i)]))).bytes);
    expect([...batch.keys()]).toEqual(names);
    expect([...batch.values()].map(({ data }) => data[0])).toEqual(names.map((_, i) => i));
    expect(Object.keys(batch.toObject()).sort()).toEqual(names.toSorted());
    const visited = [];
    batch.forEach((_, name, map) => void visited.push(map.has(name) && name));
    expect([visited, batch.size, batch.has('q'), batch.get('q')]).toEqual([names, names.length, false, undefined]);
    expect(() => batch.tensor('q')).toThrow(refusal('NOT_FOUND', /and 1 more/));
  });

  test("shows nothing of a subarray's neighbours", () => {
    const whole = new Uint8Array(64).fill(0xab);
    const part = whole.subarray(20, 23).fill(1);
    expect(encode({ part, view: { data: whole, shape: [3], offset: 20 } }).bytes).not.toContain(0xab);
  });

  test('prints as its tensors', () => {
    const batch = encode({ x: floats(1) }, { meta: 'note' });
    expect(inspect(batch)).toMatch(/'x' => .*float32[\s\S]*note/);
    batch.release();
    expect(inspect(batch)).toMatch(/released/);
  });
});

describe('a batch that repeats', () => {
  const usual = () => ({ a: tensor(floats(1, 2, 3, 4), [2, 2]), b: [tensor(Uint8Array.of(5))] });
  const settle = () => {
    for (let i = 0; i < 100; i++) decode(encode(usual()).bytes);
  };

  test.each([
    ['another name', { a: usual().a, c: usual().b }],
    ['another order', { b: usual().b, a: usual().a }],
    ['another shape', { ...usual(), a: tensor(floats(1, 2, 3, 4), [4, 1]) }],
    ['another rank', { ...usual(), a: tensor(floats(1, 2, 3, 4), [2, 2, 1]) }],
    ['another dtype', { ...usual(), b: [tensor(Uint8Array.of(1), [1], 'bool')] }],
    ['a lone tensor for a list', { ...usual(), b: usual().b[0] }],
    ['a longer list', { ...usual(), b: [...usual().b, ...usual().b] }],
  ])('is not confused with %s', (_, input) => {
    settle();
    expect(Object.entries(decode(encode(input).bytes).toObject())).toEqual(Object.entries(input));
  });

  test('still has its strides, length, alignment, end and checksum looked at', () => {
    settle();
    expect([...encode({ ...usual(), a: permute(usual().a, [1, 0]) }).tensor('a').data]).toEqual([1, 3, 2, 4]);
    expect(() => encode({ ...usual(), a: { ...usual().a, data: floats(1) } })).toThrow(refusal('INVALID_ARGUMENT'));
    const bytes = encode(usual()).copyBytes();
    expect(decode(Uint8Array.of(0, ...bytes).subarray(1)).toObject()).toEqual(usual());
    expect(() => decode(bytes, { checksum: 'require' })).toThrow(refusal('CHECKSUM_MISMATCH'));
    expect(() => decode(bytes.with(-1, 1))).toThrow(refusal('TRUNCATED'));
  });

  test('gives each result shapes of its own', () => {
    settle();
    const { bytes } = encode(usual());
    decode(bytes).tensor('a').shape.push(9);
    expect(decode(bytes).tensor('a').shape).toEqual([2, 2]);
  });

  test("does not pass on another writer's gaps", () => {
    const input = new Map([['gap', tensor(floats(1))]]);
    const expected = hex(encode(input).bytes);
    const { table } = referenceParts(input);
    table.writeUInt32LE(20, 24);
    table.writeUInt32LE(16, 56);
    const payload = new Uint8Array(floats(0, 0, 0, 0, 1).buffer);
    const spaced = decode(arrowRows([{ table, payload }]), { copy: 'always' });
    for (let i = 0; i < 100; i++) expect(decode(spaced.bytes).tensor('gap').data[0]).toBe(1);
    expect(hex(encode(input).bytes)).toBe(expected);
  });
});

describe('meta', () => {
  test.each([null, false, 0, -0, 1e21, 5e-324, '', '\ud800', [[], {}], JSON.parse('{"__proto__":{"a":[1]}}')])(
    '%j comes back equal',
    (meta) => expect(decode(encode({}, { meta }).bytes).meta).toEqual(meta),
  );

  test.each([
    [{ loss: Number.NaN }, /meta\["loss"\] is NaN/],
    [[1, Number.POSITIVE_INFINITY], /meta\[1\] is Infinity/],
    [{ id: 1n }, /1n/],
    [[undefined], /undefined/],
    [new Map(), /a Map/],
    [{ at: new Date() }, /a Date/],
    [floats(1), /Float32Array/],
    [() => 1, /a function/],
  ])('refuses what JSON would change: %#', (meta, message) => {
    expect(() => encode({}, { meta })).toThrow(refusal('INVALID_ARGUMENT', message));
  });

  test('follows a batch that is encoded again, unless replaced', () => {
    const batch = encode({ x: floats(1) }, { meta: { step: 7, absent: undefined } });
    expect(encode(batch).meta).toStrictEqual({ step: 7 });
    expect(encode(batch, { meta: null }).meta).toBe(null);
  });
});

describe('alignment', () => {
  const input = {
    flags: tensor(Uint8Array.of(1, 0, 1), [3], 'bool'),
    ids: tensor(BigInt64Array.of(2n ** 53n + 1n, -(2n ** 63n))),
  };

  test.each([0, 1, 2, 3, 4, 5, 6, 7, 8])('a message at byte offset %i', (offset) => {
    const message = encode(input).bytes;
    const bytes = new Uint8Array(message.length + 16).subarray(offset, offset + message.length);
    bytes.set(message);
    const aligned = offset % 8 === 0;
    expect(decode(bytes).toObject()).toEqual(input);
    expect(decode(bytes).tensor('ids').data.buffer === bytes.buffer).toBe(aligned);
    const never = () => decode(bytes, { copy: 'never' }).toObject();
    if (aligned) expect(never()).toEqual(input);
    else expect(never).toThrow(refusal('COPY_REQUIRED', /multiple of 8/));
    expect(decode(bytes, { copy: 'always' }).tensor('flags').data.byteOffset % 64).toBe(0);
  });

  test('any kind of bytes will do', () => {
    const bytes = encode(input).copyBytes();
    for (const form of [bytes.buffer, new DataView(bytes.buffer), Buffer.from(bytes)]) {
      expect(decode(form).toObject()).toEqual(input);
    }
  });
});

describe('a wrong call', () => {
  const detached = floats(1, 2);
  structuredClone(detached.buffer, { transfer: [detached.buffer] });

  test.each([
    [() => encode(undefined), /a batch is a record/],
    [() => encode([floats(1)]), /got an Array/],
    [() => encode(new (class {})()), /a batch is a record/],
    [() => encode(Promise.resolve({})), /a Promise/],
    [() => encode(new Map([[1, floats(1)]])), /name must be a string/],
    [() => encode({ '\ud800': floats(1) }), /lone surrogate/],
    [() => encode({ x: null }), /tensor "x": expected a typed array/],
    [() => encode({ x: [1, 2] }), /tensor "x"\[0\]/],
    [() => encode({ x: [floats(1), [floats(1)]] }), /tensor "x"\[1\]/],
    [() => encode({ x: { dtype: 'float32', shape: [3], data: floats(1, 2) } }), /takes 3 .* has 2/],
    [() => encode({ x: { dtype: 'float32', shape: [2], data: detached } }), /detached/],
    [() => encode({ x: { dtype: 'float32', shape: [-1, -2], data: floats(1, 2) } }), /axis 0/],
    [() => encode({ x: { dtype: 'float32', shape: [0.5, 4], data: floats(1, 2) } }), /axis 0/],
    [() => encode({ x: { dtype: 'float32', shape: ['2'], data: floats(1, 2) } }), /axis 0/],
    [() => encode({ x: { dtype: 'int32', shape: [1], data: floats(1) } }), /Int32Array; got a Float32Array/],
    [() => encode({ x: { dtype: 'float', shape: [1], data: floats(1) } }), /unknown dtype "float"/],
    [() => encode({}, { codec: {} }), /createCodec/],
    [() => decode('text'), /Uint8Array/],
    [() => decode(encode({}).bytes, { copy: true }), /copy must be one of/],
    [() => allocate({ x: 3 }), /tensor "x": expected \{ dtype, shape \}/],
    [() => allocate({ x: [{ dtype: 'int8', shape: 3 }] }), /tensor "x"\[0\]: a shape/],
    [() => createCodec({ maxPoolBytes: -1 }), /maxPoolBytes/],
  ])('is named: %#', (call, message) => expect(call).toThrow(refusal('INVALID_ARGUMENT', message)));

  test('that fails halfway gives its memory back', () => {
    const codec = createCodec();
    const bad = { x: [floats(1), cast(floats(300), 'uint8')] };
    expect(() => codec.encode(bad)).toThrow(refusal('CAST_OVERFLOW', /tensor "x"\[1\]/));
    expect(codec.stats().usedBytes).toBe(0);
  });

  test('a getter may itself encode and decode', () => {
    const busy = {
      dtype: 'float32',
      shape: [1],
      get data() {
        return decode(encode({ inner: [floats(8, 9), floats(5)] }).bytes).list('inner')[1].data;
      },
    };
    const expected = { a: tensor(floats(1, 2)), busy: tensor(floats(5)) };
    expect(encode({ a: expected.a, busy }).toObject()).toEqual(expected);
  });
});

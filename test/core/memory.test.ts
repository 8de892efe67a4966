import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { allocate, createCodec, decode, encode } from 'tensorwire';
import { expect, test, vi } from 'vitest';
import { stamped, stampOf } from '../support/batches.js';
import { refusal } from '../support/errors.js';

const MIB = 2 ** 20;
const bytesSpec = (length) => ({ x: { dtype: 'uint8', shape: [length] } });

test('random sequences of encode, allocate, keep and release keep the promises', () => {
  const size = fc.oneof(fc.nat(300), fc.nat(40_000), fc.nat(300_000));
  const step = fc.tuple(fc.constantFrom('encode', 'allocate', 'copy', 'release', 'release', 'forget'), size, fc.nat());
  const property = fc.property(fc.array(step, { maxLength: 80, size: 'max' }), fc.boolean(), (steps, shared) => {
    const codec = createCodec({ maxPoolBytes: MIB, shared });
    const live = [];
    const forgotten = [];
    for (const [id, [action, byteLength, choice]] of steps.entries()) {
      const input = stamped(id + 1, byteLength);
      if (action === 'encode') live.push([id + 1, codec.encode(input)]);
      else if (action === 'copy') live.push([id + 1, codec.decode(encode(input).copyBytes(), { copy: 'always' })]);
      else if (action === 'allocate') {
        const words = { dtype: 'uint32', shape: [input.words.length] };
        const batch = codec.allocate({ id: { dtype: 'uint32', shape: [1] }, words });
        expect(stampOf(batch)).toBe(0);
        for (const { data } of batch.values()) data.fill(id + 1);
        live.push([id + 1, batch]);
      } else if (live.length > 0) {
        const [[stamp, batch]] = live.splice(choice % live.length, 1);
        expect(stampOf(batch)).toBe(stamp);
        if (action === 'release') batch.release();
        else forgotten.push([stamp, batch.tensor('words').data]);
      }
      expect(codec.stats().poolBytes).toBeLessThanOrEqual(MIB);
    }
    for (const [stamp, batch] of live) expect(stampOf(batch)).toBe(stamp);
    for (const [stamp, data] of forgotten) expect(data.every((word) => word === stamp)).toBe(true);
    for (const [, batch] of live) batch.release();
    if (forgotten.length === 0) expect(codec.stats().usedBytes).toBe(0);
  });
  fc.assert(property, { seed: 1, numRuns: 120 });
});

test('a small result outlasts a 64 MiB batch', () => {
  const small = encode(stamped(5, 16));
  const view = small.tensor('words').data;
  encode(stamped(6, 64 * MIB)).release();
  expect([...view]).toEqual([5, 5, 5, 5]);
});

test('after release every accessor throws, and a second release frees nothing more', () => {
  const codec = createCodec();
  const batch = codec.encode(stamped(1, 64));
  const copy = batch.copyBytes();
  batch.release();
  const next = codec.encode(stamped(2, 64));
  batch.release();
  codec.encode(stamped(3, 64));
  expect([stampOf(next), stampOf(decode(copy))]).toEqual([2, 1]);
  const uses = [() => batch.bytes, () => batch.meta, () => batch.size, () => [...batch], () => batch.tensor('id')];
  for (const use of [...uses, () => batch.copyBytes(), () => encode(batch)]) expect(use).toThrow(refusal('RELEASED'));
});

test('`using` releases', () => {
  const codec = createCodec();
  {
    using batch = codec.encode(stamped(1, 64));
    expect(codec.stats().usedBytes).toBeGreaterThanOrEqual(batch.bytes.length);
  }
  expect(codec.stats().usedBytes).toBe(0);
});

test("releasing a decoded view leaves the caller's bytes alone", () => {
  const source = encode(stamped(1, 64));
  decode(source.bytes).release();
  encode(stamped(2, 64));
  expect(stampOf(source)).toBe(1);
});

test('allocate zeroes what an earlier batch wrote, unless told not to', () => {
  const codec = createCodec();
  const dirty = () => {
    using batch = codec.allocate(bytesSpec(100));
    batch.tensor('x').data.fill(7);
  };
  dirty();
  using clean = codec.allocate(bytesSpec(100), { meta: 1 });
  expect(Buffer.from(clean.bytes)).toEqual(Buffer.from(encode({ x: new Uint8Array(100) }, { meta: 1 }).bytes));
  dirty();
  expect(codec.allocate(bytesSpec(100), { zero: false }).tensor('x').data[99]).toBe(7);
});

test('memory is shared only on request', () => {
  expect(allocate(bytesSpec(1)).bytes.buffer).toBeInstanceOf(ArrayBuffer);
  const batch = allocate(bytesSpec(1), { codec: createCodec({ shared: true }) });
  expect(batch.bytes.buffer).toBeInstanceOf(SharedArrayBuffer);
  expect(batch.copyBytes().buffer).toBeInstanceOf(ArrayBuffer);
});

test('a caller who releases stays pooled among kept batches, at any size within the budget', () => {
  const codec = createCodec({ maxPoolBytes: 8 * MIB });
  const kept = [];
  for (let i = 0; i < 3000; i++) {
    const batch = codec.allocate(bytesSpec(i % 30 === 0 ? 100 : (i * 7919) % (i * 1000)), { zero: false });
    if (i % 30 === 0) kept.push(batch);
    else batch.release();
  }
  expect(codec.stats()).toMatchObject({ pooled: 3000, unpooled: 0 });
});

test('full slabs come back into use when their batches are released', () => {
  const codec = createCodec({ maxPoolBytes: MIB });
  const fill = () => Array.from({ length: 200 }, () => codec.allocate(bytesSpec(10_000)));
  for (const batch of fill()) batch.release();
  const { pooled, unpooled } = codec.stats();
  expect(unpooled).toBeGreaterThan(0);
  fill();
  expect(codec.stats()).toMatchObject({ slabs: 4, poolBytes: MIB, pooled: pooled * 2 });
});

test('slabs of forgotten batches are collected, but not one that a view still needs', async () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const codec = createCodec({ maxPoolBytes: MIB });
  const view = codec.encode(stamped(9, 16)).tensor('words').data;
  for (let i = 0; i < 200; i++) codec.encode(stamped(i, 10_000));
  expect(codec.stats().slabs).toBe(4);
  await vi.waitFor(() => {
    collect();
    expect(codec.stats().slabs).toBe(1);
  }, 10_000);
  const { pooled } = codec.stats();
  codec.encode(stamped(1, 10_000));
  expect([codec.stats().pooled, ...view]).toEqual([pooled + 1, 9, 9, 9, 9]);
});

test('a runtime with no memory to give gets ordinary batches, and is not asked again at once', () => {
  encode({});
  const memory = vi.spyOn(WebAssembly, 'Memory').mockImplementation(function refuse() {
    throw new RangeError('out of memories');
  });
  try {
    const codec = createCodec({ maxPoolBytes: 0 });
    const starved = createCodec();
    expect([1, 2].map((id) => stampOf(starved.encode(stamped(id, 64))))).toEqual([1, 2]);
    expect([starved.stats().unpooled, codec.stats().slabs, memory.mock.calls.length]).toEqual([2, 0, 1]);
  } finally {
    memory.mockRestore();
  }
});

import { decode, encode, permute, schema, tensor } from 'tensorwire';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { refusal } from '../support/errors.js';

const longs = (...shape) => tensor(new BigInt64Array(shape.reduce((a, b) => a * b, 1)), shape);
const received = (tensors, meta) => decode(encode(tensors, { meta }).copyBytes());
const Request = schema(
  {
    ids: { dtype: 'int64', shape: ['n', 'seq'] },
    mask: { dtype: ['int64', 'bool'], shape: ['n', 'seq'] },
    boxes: { dtype: 'int64', shape: [null, 4], list: true, optional: true },
  },
  { meta: z.object({ id: z.string(), tags: z.array(z.string()).default([]) }) },
);
const good = { ids: longs(2, 16), mask: longs(2, 16) };

test("gives the named tensors with no copy, and the validator's meta", () => {
  const batch = received({ ...good, boxes: [longs(1, 4), longs(0, 4)], other: longs(1) }, { id: 'a' });
  const { tensors, meta } = Request.parse(batch);
  expect([Object.keys(tensors), tensors.boxes.length, meta]).toEqual([
    ['ids', 'mask', 'boxes'],
    2,
    { id: 'a', tags: [] },
  ]);
  expect(tensors.ids.data).toBe(batch.tensor('ids').data);
  expect(Request.parse(received(good, { id: 'a' })).tensors).toStrictEqual(good);
  expect(schema({}).parse(batch)).toEqual({ tensors: {}, meta: { id: 'a' } });
});

test.each([
  [{ ...good, mask: longs(2, 12) }, '"mask" has 12 along axis 1, but "ids" set seq to 16'],
  [{ ...good, mask: new Int8Array(1) }, '"mask" is int8, but must be int64 or bool'],
  [{ ...good, ids: longs(32) }, '"ids" has the shape [32], but must have [n, seq]'],
  [{ ...good, ids: [good.ids, good.ids] }, '"ids" is a list of 2, but must be one tensor'],
  [{ ...good, boxes: [longs(1, 4), longs(1, 5)] }, '"boxes"[1] has 5 along axis 1, but must have 4'],
  [{ ...good, boxes: longs(4) }, '"boxes"[0] has the shape [4], but must have [any, 4]'],
  [{}, '"ids" is missing; "mask" is missing'],
])('says what is wrong (%#)', (tensors, message) => {
  const batch = received(tensors, { id: 'a' });
  expect(() => Request.parse(batch)).toThrow(expect.objectContaining({ code: 'BAD_DATA', message }));
});

test('names the place in meta, and keeps the message short', () => {
  const batch = received(good, { id: 'a', tags: Array(20).fill(1) });
  expect(() => Request.parse(batch)).toThrow(refusal('BAD_DATA', /^meta\["tags"]\[0]: .*; and 12 more$/));
  expect(Request['~standard'].validate(batch).issues[1].path).toEqual(['meta', 'tags', 1]);
});

test('is a Standard Schema, which takes any value', () => {
  const { version, validate } = schema({ x: { dtype: 'int64', shape: [2, 2] } })['~standard'];
  expect([version, validate(new Map([['x', longs(2, 2)]]))]).toEqual([1, { value: { tensors: { x: longs(2, 2) } } }]);
  expect(validate(null).issues[0].message).toMatch(/a batch is a record/);
  expect(validate({ x: 'text' }).issues).toEqual([{ message: expect.stringMatching(/is not a Tensor/), path: ['x'] }]);
  expect(validate({ x: permute(longs(2, 2), [1, 0]) }).issues[0].message).toMatch(/contiguous\(\)/);
});

test('a validator that waits works through validate, and parse says so', async () => {
  const Slow = schema({}, { meta: z.number().refine(async (id) => id > 0) });
  expect(await Slow['~standard'].validate(received({}, 1))).toEqual({ value: { tensors: {}, meta: 1 } });
  expect((await Slow['~standard'].validate(received({}, 0))).issues).toHaveLength(1);
  expect(() => Slow.parse(received({}, 1))).toThrow(refusal('INVALID_ARGUMENT', /asynchronous/));
});

test.each([
  [{ x: { dtype: 'long', shape: [] } }, undefined, /^the rule for "x": unknown dtype/],
  [{ x: { dtype: 'int8', shape: [-1] } }, undefined, /shape must have a length, a name or null/],
  [{ x: { dtype: 'int8' } }, undefined, /shape must/],
  [{ x: { dtype: 'int8', shape: [], optinal: true } }, undefined, /did you mean "optional"/],
  [{ x: { dtype: 'int8', shape: [], list: 3 } }, undefined, /true or false/],
  [null, undefined, /a record from names to rules/],
  [{}, { meta: { id: 'string' } }, /meta must be a Standard Schema/],
])('a wrong schema is refused when it is made (%#)', (rules, options, message) => {
  expect(() => schema(rules, options)).toThrow(refusal('INVALID_ARGUMENT', message));
});

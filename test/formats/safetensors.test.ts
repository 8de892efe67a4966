import { tensor } from 'tensorwire';
import { decodeSafetensors, encodeSafetensors } from 'tensorwire/formats';
import { expect, test } from 'vitest';
import { parseSafetensorsHead, safetensorsHeadLength } from '../../src/formats/safetensors.js';
import { tensorMap } from '../../src/tensor/fixed-map.js';
import { refusal } from '../support/errors.js';

function lengthField(length) {
  return new Uint8Array(BigUint64Array.of(BigInt(length)).buffer);
}

function file(header, payload = []) {
  const text = Buffer.from(header);
  return new Uint8Array(Buffer.concat([lengthField(text.length), text, Uint8Array.from(payload)]));
}

const entry = (begin, end, more = '') =>
  `{"dtype":"U8","shape":[${end - begin}],"data_offsets":[${begin},${end}]${more}}`;
const one = Uint8Array.of(1);

test('keeps names in order, whatever JavaScript makes of them', () => {
  const names = ['z', '10', '2', '__proto__', '', '"\\\n', '\ufeff画像'];
  const map = decodeSafetensors(encodeSafetensors(new Map(names.map((name, i) => [name, Uint8Array.of(i)]))));
  expect([...map].map(([name, { data }]) => [name, data[0]])).toEqual(names.map((name, i) => [name, i]));
});

test('aligns every tensor without changing the order of the names', () => {
  const bytes = encodeSafetensors({ a: new Uint8Array(3), b: new Int16Array(1), c: new Float64Array(2) });
  expect([...decodeSafetensors(bytes, { copy: 'never' }).keys()]).toEqual(['a', 'b', 'c']);
});

test('reads a header whose length is 2 mod 8', () => {
  const header = '{"x":{"dtype":"I32","shape":[1],"data_offsets":[0,4]}}'.padEnd(58);
  expect(decodeSafetensors(file(header, [1, 1, 0, 0])).tensor('x').data).toEqual(Int32Array.of(257));
});

test('takes white space, escapes, unknown fields and null metadata', () => {
  const unknown = ',"x":[1.5e3,-2,true,null,"]",{"a":{}}]';
  const map = decodeSafetensors(file(`{ "__metadata__" : null,\r\n\t"\\u0061" : ${entry(0, 1, unknown)} }  `, [5]));
  expect([[...map], map.meta]).toEqual([[['a', tensor(Uint8Array.of(5))]], undefined]);
});

test('carries meta, from the option or from a TensorMap', () => {
  const meta = JSON.parse('{"__proto__":"kept","é":"\\""}');
  const first = decodeSafetensors(encodeSafetensors({ one }, { meta }));
  expect(Object.entries(decodeSafetensors(encodeSafetensors(first)).meta)).toEqual(Object.entries(meta));
  expect(decodeSafetensors(encodeSafetensors(first, { meta: {} })).meta).toEqual({});
});

test('takes a list of one as its member', () => {
  expect(encodeSafetensors({ a: [one] })).toEqual(encodeSafetensors({ a: one }));
});

test.each([
  ['the reserved name', { __metadata__: one }, {}, 'UNSUPPORTED', /__metadata__/],
  ['a list', { a: [one, one] }, {}, 'UNSUPPORTED', /"a" is a list of 2/],
  ['an empty list', { a: [] }, {}, 'UNSUPPORTED', /"a" is a list of 0/],
  ['a lone surrogate', { '\ud800': one }, {}, 'INVALID_ARGUMENT', /surrogate/],
  ['a number in meta', {}, { meta: { step: 7 } }, 'UNSUPPORTED', /"step" is 7/],
  ['meta that is a list', tensorMap([], ['a']), {}, 'UNSUPPORTED', /object of strings/],
])('will not write %s', (_, input, options, code, message) => {
  expect(() => encodeSafetensors(input, options)).toThrow(refusal(code, message));
});

test.each([
  ['an overlap', `{"a":${entry(0, 2)},"b":${entry(1, 3)}}`, 3, /"b" overlaps/],
  ['a hole', `{"a":${entry(0, 1)},"b":${entry(2, 3)}}`, 3, /"b" comes after a hole/],
  ['bytes after the last tensor', `{"a":${entry(0, 1)}}`, 2, /last tensor ends/],
  ['a name twice', `{"a":${entry(0, 1)},"\\u0061":${entry(1, 2)}}`, 2, /"a" twice/],
  ['a field twice', `{"a":${entry(0, 1, ',"dtype":"I8"')}}`, 1, /"dtype" twice/],
  ['a missing field', '{"a":{"dtype":"U8","shape":[]}}', 1, /"a": expected a dtype/],
  ['a span of the wrong size', '{"a":{"dtype":"I16","shape":[2],"data_offsets":[0,2]}}', 2, /takes 4 bytes/],
  ['a negative length', '{"a":{"dtype":"U8","shape":[-1],"data_offsets":[0,0]}}', 0, /whole number/],
  ['a fraction', '{"a":{"dtype":"U8","shape":[1.0],"data_offsets":[0,1]}}', 1, /whole number/],
  ['a number in the metadata', '{"__metadata__":{"a":1}}', 0, /__metadata__: .*a string/],
  ['an escaped lone surrogate', `{"\\ud800":${entry(0, 0)}}`, 0, /well-formed/],
  ['a string with no end', '{"a', 0, /closing quote/],
  ['a word for a value', `{"a":${entry(0, 0, ',"x":NaN')}}`, 0, /expected a value/],
  ['a last comma', `{"a":${entry(0, 0)},}`, 0, /no comma after the last/],
  ['text after the object', '{}x', 0, /expected the end/],
  ['an empty header', '', 0, /found the end/],
  ['bad UTF-8', Uint8Array.of(0x7b, 0xff), 0, /UTF-8/],
])('refuses %s', (_, header, payloadBytes, message) => {
  expect(() => decodeSafetensors(file(header, new Uint8Array(payloadBytes)))).toThrow(refusal('BAD_DATA', message));
});

test('refuses an unknown dtype by name', () => {
  const header = '{"a":{"dtype":"F8_E8M0","shape":[],"data_offsets":[0,1]}}';
  expect(() => decodeSafetensors(file(header, [0]))).toThrow(refusal('UNSUPPORTED', /"a".*F8_E8M0/));
});

test('locates tensors past 4 GiB from the head alone', () => {
  const head = file(`{"a":${entry(0, 2 ** 32)},"b":${entry(2 ** 32, 2 ** 32 + 1)}}`);
  const { tensors } = parseSafetensorsHead(head, head.length + 2 ** 32 + 1);
  expect(tensors[1]).toMatchObject({ name: 'b', byteOffset: head.length + 2 ** 32, byteLength: 1 });
});

test('holds its limits', () => {
  expect(safetensorsHeadLength(lengthField(100_000_000))).toBe(100_000_008);
  expect(() => safetensorsHeadLength(lengthField(100_000_001))).toThrow(refusal('LIMIT_EXCEEDED', /headerBytes/));

  const ranked = (rank) => file(`{"a":{"dtype":"U8","shape":[${Array(rank).fill(1)}],"data_offsets":[0,1]}}`, [0]);
  expect(decodeSafetensors(ranked(64)).tensor('a').shape).toHaveLength(64);
  expect(() => decodeSafetensors(ranked(65))).toThrow(refusal('LIMIT_EXCEEDED', /rank/));

  const nested = (depth) => file(`{"a":${entry(0, 0, `,"x":${'['.repeat(depth)}${']'.repeat(depth)}`)}}`);
  expect(decodeSafetensors(nested(100)).size).toBe(1);
  expect(() => decodeSafetensors(nested(101))).toThrow(refusal('LIMIT_EXCEEDED', /nesting/));

  const hollow = (length) => file(`{"a":{"dtype":"U8","shape":[0,${length}],"data_offsets":[0,0]}}`);
  expect(decodeSafetensors(hollow(2 ** 53 - 1)).tensor('a').shape).toEqual([0, 2 ** 53 - 1]);
  expect(() => decodeSafetensors(hollow(2 ** 53))).toThrow(refusal('LIMIT_EXCEEDED', /elements/));
});

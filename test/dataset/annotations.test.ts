import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { pyFloat } from 'tensorwire/formats';
import { expect, test } from 'vitest';
import { readAnnotations } from '../../src/dataset/annotations.js';
import { LIMITS } from '../../src/limits.js';
import { PyFloat } from '../../src/pickle/python-value.js';
import { bytesSource } from '../../src/sync-source.js';
import { refusal } from '../support/errors.js';

const read = (content, chunkBytes = undefined) => [...readAnnotations(bytesSource(Buffer.from(content)), chunkBytes)];
const utf16 = (text) => Buffer.from(text, 'utf16le');
const CHUNKS = [1, 2, 7, 1000];

function plain(value) {
  if (value instanceof PyFloat) return value.value;
  if (value instanceof Map) return Object.fromEntries([...value].map(([name, item]) => [name, plain(item)]));
  return Array.isArray(value) ? value.map(plain) : typeof value === 'bigint' ? Number(value) : value;
}

test('agrees with JSON.parse, wherever the chunks end', () => {
  const items = fc.array(fc.jsonValue({ stringUnit: 'binary', maxDepth: 3 }));
  const property = fc.property(items, fc.integer({ min: 1, max: 40 }), fc.nat(2), (values, chunkBytes, indent) => {
    const text = JSON.stringify(values, null, indent);
    expect(plain(read(text, chunkBytes))).toEqual(JSON.parse(text));
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
});

test('numbers keep the type that Python gives them', () => {
  const text = '[1, 1.0, 1e2, -0, -0.0, 9007199254740991, 9007199254740993, -9007199254740992, NaN, -Infinity]';
  const floats = [Number.NaN, Number.NEGATIVE_INFINITY].map(pyFloat);
  const expected = [1, pyFloat(1), pyFloat(100), 0, pyFloat(-0), 2 ** 53 - 1, 2n ** 53n + 1n, -(2n ** 53n), ...floats];
  for (const chunkBytes of CHUNKS) expect(read(text, chunkBytes)).toStrictEqual(expected);
});

const ARRAY = '[{"a": "左😀"},\r\n {"a": "\\u00e9\\n"}]\r\n';
const LINES = '{"a": "左😀"}\r\n\r\n{"a": "\\u00e9\\n"}';

test.each([
  ['CRLF', ARRAY],
  ['a BOM', `\ufeff${ARRAY}`],
  ['JSON Lines', LINES],
  ['UTF-16LE with a BOM', utf16(`\ufeff${LINES}`)],
  ['UTF-16BE with a BOM', utf16(`\ufeff${ARRAY}`).swap16()],
  ['UTF-16LE', utf16(ARRAY)],
  ['UTF-16BE', utf16(LINES).swap16()],
])('reads %s', (_, content) => {
  for (const chunkBytes of CHUNKS) expect(plain(read(content, chunkBytes))).toEqual([{ a: '左😀' }, { a: 'é\n' }]);
});

test.each([
  ['', 'TRUNCATED', /empty/],
  ['[{"a": 1},\n{"a": "cut', 'TRUNCATED', /line 2, column 11: .* the end of the file/],
  ['[{"a": 1}', 'TRUNCATED', /expected "," or "]"/],
  ['[{"a": 1},\n]', 'BAD_DATA', /line 2, column 1: .* no comma after the last/],
  ['[{"a": 1,}]', 'BAD_DATA', /no comma after the last/],
  ['```json\n[]\n```', 'BAD_DATA', /Markdown fence/],
  ['// notes\n[]', 'BAD_DATA', /no comments/],
  ["[{'a': 1}]", 'BAD_DATA', /column 3: .* straight double quotes/],
  ['[{"a": None}]', 'BAD_DATA', /json\.dump/],
  ['[{"a" 1}]', 'BAD_DATA', /expected ":"/],
  ['[01]', 'BAD_DATA', /column 3/],
  ['["a\tb"]', 'BAD_DATA', /must be escaped/],
  ['["C:\\images"]', 'BAD_DATA', /valid escapes/],
  ['[]\n[]', 'BAD_DATA', /line 2, column 1: expected the end of the file/],
  ['img_name,segment_id\n', 'BAD_DATA', /expected a JSON array of records, or one JSON object a line/],
  [Buffer.from('[\n"caf\xe9 noir"]', 'latin1'), 'BAD_DATA', /bytes \d+ to \d+ are not valid UTF-8; save/],
  [utf16('["half of \ud83d a pair"]'), 'BAD_DATA', /not valid UTF-16LE/],
  [Buffer.from('fffe00005b000000', 'hex'), 'UNSUPPORTED', /UTF-32/],
  [Buffer.from('80054e2e', 'hex'), 'UNSUPPORTED', /pickle/],
  [gzipSync('[]'), 'UNSUPPORTED', /compressed/],
])('names the cause in %j', (content, code, message) => {
  for (const chunkBytes of [3, 1000]) expect(() => read(content, chunkBytes)).toThrow(refusal(code, message));
});

test.each([
  ['annotationLength', (size) => `"${'x'.repeat(size - 2)}"`],
  ['nesting', (size) => '['.repeat(size) + ']'.repeat(size)],
  ['intDigits', (size) => `-${'9'.repeat(size)}`],
])('the %s limit', (limit, item) => {
  expect(read(`[${item(LIMITS[limit])}]`)).toHaveLength(1);
  expect(() => read(`[${item(LIMITS[limit] + 1)}]`)).toThrow(refusal('LIMIT_EXCEEDED', new RegExp(limit)));
});

import { deflateRawSync, crc32 as zlibCrc } from 'node:zlib';
import { decodeNpz, decodeSafetensors, encodeNpy, encodeNpz, encodeSafetensors } from 'tensorwire/formats';
import { expect, test } from 'vitest';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';

/** Little-endian fields, each given as [width, value]. */
function fields(...pairs) {
  const bytes = pairs.map(([width, value]) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer, 0, width));
  return Buffer.concat(bytes);
}

/** A zip by the specification. Whatever a member states, such as `size` or `offset`, goes in unchecked. */
function zip(members, { wide = false, comment = '', count = members.length } = {}) {
  const body = [];
  const directory = [];
  let at = 0;
  for (const member of members) {
    const { name, localName = name, content = encodeNpy(Uint8Array.of(1)), method = 0, flags = 0 } = member;
    const { stored = method === 8 ? deflateRawSync(content) : content, size = content.length, offset = at } = member;
    const sizes = wide ? [0xffffffff, 0xffffffff] : [stored.length, size];
    const common = fields([2, 45], [2, flags], [2, method], [4, 0], [4, zlibCrc(content)], ...sizes.map((n) => [4, n]));
    const extra = wide ? fields([2, 9], [2, 0], [2, 1], [2, 24], [8, size], [8, stored.length], [8, offset]) : fields();
    const local = [fields([4, 0x04034b50]), common, fields([2, localName.length], [2, 0]), Buffer.from(localName)];
    body.push(Buffer.concat([...local, stored]));
    const rest = fields([2, name.length], [2, extra.length], [2, 0], [8, 0], [4, wide ? 0xffffffff : offset]);
    directory.push(fields([4, 0x02014b50], [2, 45]), common, rest, Buffer.from(name), extra);
    at += body.at(-1).length;
  }
  const { length } = Buffer.concat(directory);
  const end64 = fields([4, 0x06064b50], [8, 44], [4, 45], [8, 0], [8, count], [8, count], [8, length], [8, at]);
  const locator = fields([4, 0x07064b50], [4, 0], [8, at + length], [4, 1]);
  const counts = wide ? 0xffffffff : count * 0x10001;
  const end = fields(
    [4, 0x06054b50],
    [4, 0],
    [4, counts],
    [4, length],
    [4, wide ? 0xffffffff : at],
    [2, comment.length],
  );
  return Buffer.concat([...body, ...directory, ...(wide ? [end64, locator] : []), end, Buffer.from(comment)]);
}

test.each([false, true])('keeps names in order, and gives equal bytes for equal input (compress: %s)', (compress) => {
  const names = ['z', '10', '2', '__proto__', '', 'a/b', '../c', 'd.npy', '画像'];
  const batch = new Map(names.map((name, i) => [name, Float64Array.of(i)]));
  const file = encodeNpz(batch, { compress });
  const map = decodeNpz(file, { copy: compress ? 'auto' : 'never' });
  expect([...map].map(([name, { data }]) => [name, data[0]])).toEqual(names.map((name, i) => [name, i]));
  expect(encodeNpz(batch, { compress })).toEqual(file);
});

test('compresses, and gives back data longer than one step of the inflater', () => {
  const x = seeded(3)
    .bytes(1_000_000)
    .map((byte, i) => (i < 400_000 ? byte : byte & 3));
  const file = encodeNpz({ x }, { compress: true });
  expect(file.length).toBeLessThan(700_000);
  expect(Buffer.compare(decodeNpz(file).tensor('x').data, x)).toBe(0);
  expect(() => decodeNpz(file, { copy: 'never' })).toThrow(refusal('COPY_REQUIRED', /compressed/));
});

test('an archive may be empty', () => expect(decodeNpz(encodeNpz({})).size).toBe(0));

test('reads zip64 records, a comment and a folder', () => {
  const members = [{ name: 'a/', content: Buffer.alloc(0) }, { name: 'a/b.npy', method: 8 }, { name: 'c' }];
  const file = zip(members, { wide: true, comment: `PK\x05\x06${'x'.repeat(30)}` });
  expect([...decodeNpz(file).keys()]).toEqual(['a/b', 'c']);
});

test('picks the good members of an archive that has a refused one', () => {
  const file = zip([{ name: 'a.npy' }, { name: 'notes.txt', content: Buffer.from('hello') }, { name: 'b.npy' }]);
  expect(() => decodeNpz(file)).toThrow(refusal('BAD_DATA', /member "notes.txt".*names option.*"a", "notes.txt", "b"/));
  expect([...decodeNpz(file, { names: ['b', 'a'] }).keys()]).toEqual(['b', 'a']);
  expect(() => decodeNpz(file, { names: ['c'] })).toThrow(refusal('NOT_FOUND', /"c"; the names are "a"/));
  expect(() => decodeNpz(file, { names: 'a' })).toThrow(refusal('INVALID_ARGUMENT', /array/));
  const many = zip([...'abcdefghij'].map((name) => ({ name })));
  expect(() => decodeNpz(many, { names: ['z'] })).toThrow(refusal('NOT_FOUND', /"h" and 2 more/));
});

test('finds a flipped bit by its CRC', () => {
  const file = encodeNpz({ x: new Uint8Array(64) });
  file[200] ^= 1;
  expect(() => decodeNpz(file)).toThrow(refusal('CHECKSUM_MISMATCH', /member "x"/));
});

const zeros = encodeNpy(new Uint8Array(1_000_000));
const trailed = Buffer.concat([deflateRawSync(zeros.subarray(0, 100)), Buffer.alloc(1_000_000)]);

test.each([
  ['a name twice', [{ name: 'a.npy' }, { name: 'a' }], 'BAD_DATA', /"a" occurs twice/],
  ['members that share bytes', [{ name: 'a' }, { name: 'b', offset: 0 }], 'BAD_DATA', /runs past/],
  ['two names for one member', [{ name: 'a', localName: 'b' }], 'BAD_DATA', /another name/],
  ['encryption', [{ name: 'a', flags: 1 }], 'UNSUPPORTED', /encrypted/],
  ['bzip2', [{ name: 'a', method: 12 }], 'UNSUPPORTED', /found 12/],
  ['a size that deflate cannot reach', [{ name: 'a', method: 8, size: 2 ** 30 }], 'BAD_DATA', /cannot hold/],
  ['more bytes than stated', [{ name: 'a', method: 8, content: zeros, size: 200 }], 'BAD_DATA', /found more/],
  ['fewer bytes than stated', [{ name: 'a', method: 8, size: 200 }], 'BAD_DATA', /expected 200 bytes, found 129/],
  ['junk after the stream', [{ name: 'a', method: 8, content: zeros, stored: trailed }], 'BAD_DATA', /stops giving/],
  ['a bad block', [{ name: 'a', method: 8, stored: Buffer.alloc(9, 0xff) }], 'BAD_DATA', /damaged/],
])('refuses %s', (_, members, code, message) => {
  expect(() => decodeNpz(zip(members))).toThrow(refusal(code, message));
});

test('refuses a directory with members that it does not count', () => {
  expect(() => decodeNpz(zip([{ name: 'a' }], { count: 0 }))).toThrow(refusal('BAD_DATA', /more than the 0/));
});

test('caps what it inflates, over all members and before it starts', () => {
  const file = zip(['a', 'b'].map((name) => ({ name, method: 8, content: zeros })));
  expect(decodeNpz(file, { maxBytes: 2 * zeros.length }).size).toBe(2);
  expect(() => decodeNpz(file, { maxBytes: 2 * zeros.length - 1 })).toThrow(refusal('LIMIT_EXCEEDED', /maxBytes/));
  const claiming = (size) => zip([{ name: 'a', method: 8, size }]);
  expect(() => decodeNpz(claiming(2 ** 31 - 1))).toThrow(refusal('BAD_DATA', /cannot hold/));
  expect(() => decodeNpz(claiming(2 ** 31))).toThrow(refusal('LIMIT_EXCEEDED', /2147483647/));
});

test('caps the number of members', () => {
  expect(() => decodeNpz(zip([], { wide: true, count: 2 ** 20 }))).toThrow(refusal('TRUNCATED'));
  expect(() => decodeNpz(zip([], { wide: true, count: 2 ** 20 + 1 }))).toThrow(refusal('LIMIT_EXCEEDED', /tensors/));
});

test('will not write two names that numpy takes for one', () => {
  const x = new Uint8Array(1);
  expect(() => encodeNpz({ a: x, 'a.npy': x })).toThrow(refusal('UNSUPPORTED', /"a.npy".*from "a"/));
  expect(() => encodeNpz({ 'a.npy': x, a: x })).toThrow(refusal('UNSUPPORTED', /"a".*from "a.npy"/));
});

test('will not drop meta unasked', () => {
  const batch = decodeSafetensors(encodeSafetensors({ x: new Uint8Array(1) }, { meta: { format: 'pt' } }));
  expect(() => encodeNpz(batch)).toThrow(refusal('UNSUPPORTED', /no place for meta/));
  expect(decodeNpz(encodeNpz(new Map(batch))).size).toBe(1);
});

test('will not write a name that numpy would not find again', () => {
  const named = (name) => encodeNpz({ [name]: new Uint8Array(1) });
  expect(() => named('a\0b')).toThrow(refusal('UNSUPPORTED', /NUL/));
  expect(decodeNpz(named('a'.repeat(65_531))).size).toBe(1);
  expect(() => named('a'.repeat(65_532))).toThrow(refusal('UNSUPPORTED', /65535/));
});

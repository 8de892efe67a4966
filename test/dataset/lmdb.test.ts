import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { TensorwireError } from 'tensorwire';
import { describe, expect, test } from 'vitest';
import { looksLikeLmdb } from '../../src/dataset/lmdb/header.js';
import { LmdbReader } from '../../src/dataset/lmdb/reader.js';
import { bytesSource } from '../../src/sync-source.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { opened, rawBytes, rawFile, utf8 } from './support.js';

const reader = (bytes) => new LmdbReader(bytesSource(bytes));
const hex = (bytes) => Buffer.from(bytes).toString('hex');
const walk = (lmdb) => Array.from(lmdb.entries(), (entry) => [hex(entry.key), hex(lmdb.read(entry))]);
const PAGE = 4096;
/** The second meta page is the newer one. */
const META = PAGE;

describe('what is written reads back', () => {
  test.each([
    [4096, 511],
    [512, 40],
    [16384, 511],
    [65536, 200],
  ])('random pairs in pages of %i bytes', async (pageSize, longestKey) => {
    const random = seeded(pageSize);
    const pairs = new Map();
    while (pairs.size < 600) {
      const size = random.pick([0, random.int(0, 60), random.int(0, Math.min(pageSize, 5000))]);
      pairs.set(hex(random.bytes(random.int(1, longestKey))), random.bytes(size));
    }
    const lmdb = reader(
      await rawBytes(
        [...pairs].map(([key, value]) => [Buffer.from(key, 'hex'), value]),
        pageSize,
      ),
    );
    const sorted = [...pairs.keys()].sort();
    expect(walk(lmdb)).toEqual(sorted.map((key) => [key, hex(pairs.get(key))]));
    for (const key of sorted) {
      expect(hex(lmdb.read(lmdb.find(Buffer.from(key, 'hex'))))).toBe(hex(pairs.get(key)));
      expect(lmdb.find(Buffer.from(`${key}00`, 'hex')) !== undefined).toBe(pairs.has(`${key}00`));
    }
    expect(lmdb.find(new Uint8Array(0))).toBeUndefined();
  });

  test('no branch page is left with one child, which LMDB aborts on', async () => {
    // Seven such keys fill a leaf, and eight children a branch.
    for (let leaves = 8; leaves <= 10; leaves++) {
      const bytes = await rawBytes(Array.from({ length: 7 * leaves }, (_, i) => [String(i).padStart(511, '0'), '']));
      const children = [];
      for (let at = 2 * PAGE; at < bytes.length; at += PAGE) {
        if (bytes.readUInt16LE(at + 10) === 1) children.push((bytes.readUInt16LE(at + 12) - 16) / 2);
      }
      expect(children).toEqual({ 8: [8], 9: [7, 2, 2], 10: [8, 2, 2] }[leaves]);
      expect(walk(reader(bytes))).toHaveLength(7 * leaves);
    }
  });

  test.each([
    [2029, 0],
    [2030, 1],
    [4080, 1],
    [4081, 2],
  ])('a value of %i bytes takes %i overflow pages', async (size, pages) => {
    const value = seeded(size).bytes(size);
    const lmdb = reader(await rawBytes([['k', value]]));
    expect(lmdb.header.main.overflowPages).toBe(pages);
    expect(walk(lmdb)).toEqual([['6b', hex(value)]]);
  });

  test('an empty file has two pages and no keys', async () => {
    const bytes = await rawBytes([]);
    expect(bytes.length).toBe(2 * PAGE);
    expect(walk(reader(bytes))).toEqual([]);
    expect(reader(bytes).find(utf8('a'))).toBeUndefined();
  });

  test('more values than the buffers and the page cache hold, small and large', async () => {
    const filled = (i) => Buffer.alloc(i % 9000 === 1 ? 20_000_000 : 1900, `${i},`);
    const count = 18_100;
    const dataset = opened(await rawFile(Array.from({ length: count }, (_, i) => [String(i), filled(i)])));
    let equal = 0;
    for (let i = 0; i < count; i++) equal += Number(filled(i).equals(dataset.getRaw(String(i))));
    expect(equal).toBe(count);
  });
});

describe('a bad file is named for what it is', () => {
  /** Page 2 holds the value of "big", 3 and 4 are leaves, and 5 is the root. */
  const sample = () =>
    rawBytes([...['a', 'c', 'd'].map((key) => [key, new Uint8Array(1900)]), ['big', new Uint8Array(3000)]]);
  const node = (bytes, page, index) => page * PAGE + bytes.readUInt16LE(page * PAGE + 16 + 2 * index);

  test('every proper prefix is truncated', async () => {
    const bytes = await sample();
    for (let length = 0; length < bytes.length; length += length < 200 ? 1 : 509) {
      expect(() => reader(bytes.subarray(0, length))).toThrow(refusal('TRUNCATED', /truncated: expected at least/));
    }
  });

  test.each([
    ['version 2', 24, 'dec0efbe02000000', /version 2 \(as the npm lmdb/],
    ['version 3', 24, 'dec0efbe03000000', /version 3 \(as LMDB 1\.0 .*lib_version=0/],
    ['32-bit', 12, 'dec0efbe01000000', /32-bit/],
    ['big-endian', 16, 'beefc0de00000001', /big-endian/],
  ])('%s', (_, at, signature, message) => {
    const bytes = Buffer.alloc(2 * PAGE);
    bytes.write(signature, at, 'hex');
    expect(looksLikeLmdb(bytes.subarray(0, 32))).toBe(true);
    expect(() => reader(bytes)).toThrow(refusal('UNSUPPORTED', message));
  });

  test('another kind of file', () => {
    expect([looksLikeLmdb(new Uint8Array(32)), looksLikeLmdb(new Uint8Array(3))]).toEqual([false, false]);
    expect(() => reader(seeded(1).bytes(9000))).toThrow(refusal('BAD_DATA', /not an LMDB file/));
  });

  test.each([
    ['a page size', (b) => b.writeUInt32LE(4000, 40), /page size .* found 4000/],
    ['the second meta page', (b) => b.fill(0, META, META + 32), /meta page at byte 4096/],
    ['a depth', (b) => b.writeUInt16LE(33, META + 94), /depth of 33/],
    ['a depth too small', (b) => b.writeUInt16LE(1, META + 94), /expected leaf page 5/],
    ['the root', (b) => b.writeUInt32LE(6, META + 128), /from page 6; expected pages from 2 to 5/],
    ['the count of entries', (b) => b.writeUInt32LE(5, META + 120), /expected 5 entries, found 4/],
    ['the count of pages', (b) => b.writeUInt32LE(0, META + 112), /expected 0 overflow pages, found 1/],
    ['a page number', (b) => b.writeUInt32LE(9, 3 * PAGE), /expected leaf page 3, found a page numbered 9/],
    ['a page with no nodes', (b) => b.writeUInt16LE(16, 3 * PAGE + 12), /page 3 has its free space from 16/],
    ['a node offset', (b) => b.writeUInt16LE(4094, 3 * PAGE + 16), /node 0 of page 3 is at byte 4094/],
    ['a value size', (b) => b.writeUInt32LE(2000, node(b, 3, 0)), /node 0 of page 3 has 2009 bytes/],
    ['node flags', (b) => b.writeUInt16LE(4, node(b, 3, 0) + 4), /unknown flags 4/],
    ['key order', (b) => b.write('z', node(b, 3, 0) + 8), /key 1 of page 3 is out of order/],
    ['a key past its leaf', (b) => b.write('e', node(b, 3, 2) + 8), /page 3 has keys outside/],
    ['a key before its leaf', (b) => b.write('b', node(b, 4, 0) + 8), /page 4 has keys outside/],
    ['a page used twice', (b) => b.writeUInt32LE(3, node(b, 5, 1)), /page 3 is used twice/],
    ['a cycle', (b) => b.writeUInt32LE(5, node(b, 5, 0)), /expected leaf page 5/],
    ['an overflow count', (b) => b.writeUInt32LE(0, 2 * PAGE + 12), /needs 1 pages, and has 0/],
    ['an overflow size', (b) => b.writeUInt32LE(2 ** 32 - 1, node(b, 3, 1)), /1048577 pages from page 2/],
  ])('damage to %s', async (_, damage, message) => {
    const bytes = await sample();
    damage(bytes);
    expect(() => walk(reader(bytes))).toThrow(refusal('BAD_DATA', new RegExp(`damaged: .*${message.source}`)));
  });

  test('duplicate keys and named databases are refused by name', async () => {
    const bytes = await sample();
    bytes.writeUInt16LE(2, node(bytes, 3, 0) + 4);
    expect(() => walk(reader(bytes))).toThrow(refusal('UNSUPPORTED', /named database/));
    bytes.writeUInt16LE(4, META + 92);
    expect(() => reader(bytes)).toThrow(refusal('UNSUPPORTED', /MDB_DUPSORT/));
  });

  test('random damage gives values or a typed error', async () => {
    const random = seeded(7);
    const pairs = Array.from({ length: 60 }, (_, i) => [`key ${i}`, random.bytes(random.pick([5, 100, 700]))]);
    const whole = await rawBytes(pairs, 512);
    let refused = 0;
    for (let round = 0; round < 2000; round++) {
      const bytes = Uint8Array.from(whole);
      for (let i = 0; i < 4; i++)
        bytes[512 * random.int(0, whole.length / 512 - 1) + random.int(0, 151)] = random.word();
      try {
        const lmdb = reader(bytes);
        for (const [key] of pairs) lmdb.find(utf8(key));
        for (const entry of lmdb.entries()) lmdb.read(entry);
      } catch (error) {
        if (!(error instanceof TensorwireError)) throw error;
        refused++;
      }
    }
    expect(refused).toBeGreaterThan(500);
  });

  test('a file may lack its last pages if they are free', async () => {
    const list = Buffer.from(BigUint64Array.of(2n, 4n, 3n).buffer);
    const bytes = await rawBytes([['transact', list]]);
    // The one tree becomes the free tree, and the main tree an empty one.
    bytes.copy(bytes, META + 46, META + 94, META + 136);
    bytes.fill(0, META + 88, META + 128);
    bytes.writeUInt32LE(4, META + 136);
    expect(walk(reader(bytes))).toEqual([]);
    bytes.writeUInt32LE(5, META + 136);
    expect(() => reader(bytes)).toThrow(refusal('TRUNCATED', /expected at least 24576 bytes, found 12288/));
  });

  test('a file that is written to or cut while it is open', async () => {
    const path = await rawFile([['big', new Uint8Array(3000)]]);
    const dataset = opened(path);
    expect(dataset.getRaw('big')).toHaveLength(3000);
    const bytes = readFileSync(path);
    bytes.writeUInt32LE(3, META + 144);
    writeFileSync(path, bytes);
    expect(() => dataset.getRaw('big')).toThrow(refusal('CHANGED', /another process/));
    truncateSync(path, 2 * PAGE + 100);
    expect(() => dataset.getRaw('big')).toThrow(refusal('CHANGED', /was cut to 8292 bytes/));
  });
});

test('a map of 2 TiB opens, and opening reads only the meta pages', async () => {
  const bytes = await rawBytes([['a', 'b']]);
  for (const meta of [0, META]) bytes.writeBigUInt64LE(2n ** 41n, meta + 32);
  const ends = [];
  const lmdb = new LmdbReader({
    size: bytes.length,
    read(offset, length) {
      ends.push(offset + length);
      return bytes.subarray(offset, offset + length);
    },
  });
  expect(Math.max(...ends)).toBeLessThan(2 * PAGE);
  expect(walk(lmdb)).toEqual([['61', '62']]);
});

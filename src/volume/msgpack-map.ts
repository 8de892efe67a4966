// msgpack maps with text keys. https://github.com/msgpack/msgpack/blob/master/spec.md
import { decode, encode } from '@msgpack/msgpack';
import { ByteReader } from '../byte-reader.js';
import { concatBytes, unshared } from '../bytes.js';
import { fail } from '../errors.js';
import { checkLimit } from '../limits.js';

const MAP_32 = 0xdf;
const FIRST_SIZED_MARKER = 0xc0;
const [NEVER, BYTES, ARRAY, MAP] = [-1, 0, 1, 2];

/** For each marker from 0xc0: the width of its length, its further fixed bytes, and what the length counts. */
// biome-ignore format: a row for each family
const MARKERS: readonly (readonly [width: number, fixed: number, counts: number])[] = [
  [0, 0, BYTES], [0, 0, NEVER], [0, 0, BYTES], [0, 0, BYTES], // nil, unused, false, true
  [1, 0, BYTES], [2, 0, BYTES], [4, 0, BYTES], // bin
  [1, 1, BYTES], [2, 1, BYTES], [4, 1, BYTES], // ext
  [0, 4, BYTES], [0, 8, BYTES], // float
  [0, 1, BYTES], [0, 2, BYTES], [0, 4, BYTES], [0, 8, BYTES], // uint
  [0, 1, BYTES], [0, 2, BYTES], [0, 4, BYTES], [0, 8, BYTES], // int
  [0, 2, BYTES], [0, 3, BYTES], [0, 5, BYTES], [0, 9, BYTES], [0, 17, BYTES], // fixext
  [1, 0, BYTES], [2, 0, BYTES], [4, 0, BYTES], // str
  [2, 0, ARRAY], [4, 0, ARRAY], [2, 0, MAP], [4, 0, MAP],
];

/** Moves past one marker and its bytes, and returns how many values it contains. */
function skipValue(reader: ByteReader): number {
  const marker = reader.u8();
  if (marker < 0x80 || marker >= 0xe0) return 0;
  if (marker < 0xa0) return (marker & 0xf) * (marker < 0x90 ? MAP : ARRAY);
  const [width, fixed, counts] = MARKERS[marker - FIRST_SIZED_MARKER] ?? [0, marker & 0x1f, BYTES];
  if (counts === NEVER)
    fail('BAD_DATA', `${reader.subject} has the unused marker 0xc1 before offset ${reader.position}`);
  const length = reader.take(width).reduce((sum, byte) => sum * 256 + byte, 0);
  if (counts === BYTES) reader.skip(fixed + length);
  return length * counts;
}

/** The library allocates every array at its stated length, at any depth, so this walk first proves each length. */
function checkBounds(bytes: Uint8Array, subject: string): void {
  const reader = new ByteReader(bytes, subject);
  const awaited = [1];
  let valueCount = 1;
  while (awaited.length > 0) {
    awaited[awaited.length - 1]--;
    const inner = skipValue(reader);
    valueCount += inner;
    checkLimit('metaValues', valueCount, `the number of values in ${subject}`);
    if (inner > 0) checkLimit('nesting', awaited.push(inner) - 1, `the depth of ${subject}`);
    while (awaited.at(-1) === 0) awaited.pop();
  }
  if (reader.remaining > 0) fail('BAD_DATA', `${subject} has ${reader.remaining} bytes after its map`);
}

/** Reads a map that takes up all the bytes. Integers that were stored in 64 bits come as bigints. */
export function decodeMap(bytes: Uint8Array, subject: string): Map<string, unknown> {
  checkBounds(bytes, subject);
  if (bytes[0] >> 4 !== 0x8 && bytes[0] >> 1 !== MAP_32 >> 1) fail('BAD_DATA', `${subject} is not a msgpack map`);
  let map: Map<string, unknown>;
  try {
    map = new Map(Object.entries(decode(unshared(bytes), { useBigInt64: true }) as object));
  } catch (cause) {
    return fail('BAD_DATA', `${subject} has a key or an extension that cannot be read`, cause);
  }
  if (map.size !== skipValue(new ByteReader(bytes, subject)) / MAP) fail('BAD_DATA', `${subject} has a key twice`);
  return map;
}

/** Writes a map. Entries keep their order, which the keys of an object would not. */
export function encodeMap(entries: readonly (readonly [string, unknown])[], subject: string): Uint8Array {
  const head = new Uint8Array([MAP_32, 0, 0, 0, 0]);
  new DataView(head.buffer).setUint32(1, entries.length);
  const bytes = concatBytes([head, ...entries.flat().map((item) => encode(item, { initialBufferSize: 64 }))]);
  checkBounds(bytes, subject);
  return bytes;
}

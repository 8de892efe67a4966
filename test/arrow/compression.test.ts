import { readFileSync } from 'node:fs';
import { fromColumns } from 'tensorwire/arrow';
import { describe, expect, test } from 'vitest';
import { compressionOf, Inflater } from '../../src/arrow/compression/inflater.js';
import { inflateLz4 } from '../../src/arrow/compression/lz4.js';
import { inflateZstd } from '../../src/arrow/compression/zstd.js';
import { LIMITS } from '../../src/limits.js';
import { arrowFixture, refusalsAmongMutants } from '../support/arrow.js';
import { refusal } from '../support/errors.js';
import { fromBase64 } from '../support/python-values.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';

const { files, frames } = arrowFixture('samples');
const hex = (text) => Uint8Array.from(Buffer.from(text.replaceAll(' ', ''), 'hex'));
const latin1 = (bytes) => Buffer.from(bytes).toString('latin1');
const SKIPPABLE = '5a2a4d18 02000000 ffff';

describe.each(frames)('$codec frame %#', ({ codec, data, value }) => {
  const bytes = fromBase64(data);
  const { length } = value.$bytes;
  const inflate = codec === 'zstd' ? inflateZstd : inflateLz4;

  test('inflates to what pyarrow was given, and to no other length', () => {
    expect(tagged(inflate(bytes, length))).toEqual(value);
    for (const other of [length - 1, length + 1, 2 ** 40])
      expect(() => inflate(bytes, other)).toThrow(refusal('BAD_DATA'));
    expect(() => inflate(bytes.subarray(0, -1), length)).toThrow(refusal('TRUNCATED'));
  });

  test('when damaged, gives bytes or our error', () => {
    expect(refusalsAmongMutants(seeded(length), bytes, 300, (mutant) => inflate(mutant, length))).toBeGreaterThan(0);
  });
});

describe('LZ4', () => {
  const frame = (block) => hex(`04224d18 6040 82 ${block} 00000000`);

  test('frames may follow each other, and have sizes, checksums and stored blocks', () => {
    const full = '04224d18 7c40 0200000000000000 95 02000080 6162 53fc9949 00000000 53fc9949';
    const linked = '04224d18 4040 c0 01000080 63 05000000 00 0100 10 64 00000000';
    expect(latin1(inflateLz4(hex(full + SKIPPABLE + linked), 8))).toBe('abcccccd');
  });

  test.each([
    ['a match before the start', frame('06000000 10 61 0200 10 62'), refusal('BAD_DATA', /LZ4 block/)],
    ['a match of no distance', frame('06000000 10 61 0000 10 62'), refusal('BAD_DATA', /LZ4 block/)],
    ['literals past the block', frame('02000000 60 61'), refusal('BAD_DATA', /LZ4 block/)],
    ['a stored block that is too long', frame('07000080 61616161616161'), refusal('BAD_DATA', /runs past/)],
    ['a dictionary', hex('04224d18 6140'), refusal('UNSUPPORTED', /dictionary/)],
    ['another magic', hex('02214c18'), refusal('BAD_DATA', /no frame/)],
  ])('%s is refused', (_, bytes, error) => {
    expect(() => inflateLz4(bytes, 6)).toThrow(error);
  });
});

describe('Zstandard', () => {
  /** A frame with a window of 128 KiB and one compressed block. */
  const frame = (block) => {
    const bytes = hex(block);
    return Uint8Array.of(...hex('28b52ffd 00 38'), bytes.length * 8 + 5, 0, 0, ...bytes);
  };

  test('frames may follow each other, and have a checksum, no size, and raw and repeated blocks', () => {
    const first = '28b52ffd 04 00 100000 6162 1b0000 63 91044781';
    expect(latin1(inflateZstd(hex(`${first} ${SKIPPABLE} 28b52ffd 20 01 090000 64`), 6))).toBe('abcccd');
  });

  test('one code for each table, and repeated literals', () => {
    // Two literals, then two sequences that each take one of them and repeat it three times.
    expect(latin1(inflateZstd(frame('11 61 02 54 01 00 00 01'), 8))).toBe('aaaaaaaa');
  });

  test.each([
    ['98,047 sequences in 10 bytes', '08 61 ffffff 54 00 02 2a 01'],
    ['a match before the start', '08 61 01 54 01 03 00 08'],
    ['more literals than there are', '08 61 01 54 02 00 00 01'],
    ['a table that never came', '08 61 01 fc 01'],
    ['an unknown code', '08 61 01 54 40 00 00 01'],
    ['a distance of 64 MiB, before the start', '08 61 01 54 01 1a 00 00000004'],
    ['a block past 128 KiB', '08 61 01 54 01 00 34 ffff01'],
  ])('%s is refused', (_, block) => {
    expect(() => inflateZstd(frame(block), 4)).toThrow(refusal('BAD_DATA', /damaged block/));
  });

  test('a dictionary is refused, and so is the reserved flag', () => {
    expect(() => inflateZstd(hex('28b52ffd 28 00 010000'), 0)).toThrow(refusal('UNSUPPORTED', /reserved/));
    expect(() => inflateZstd(hex('28b52ffd 21 07 00 010000'), 0)).toThrow(refusal('UNSUPPORTED', /dictionary/));
  });
});

describe('the optional checksums, which pyarrow leaves out and other writers add,', () => {
  const { frames: summed, text } = arrowFixture('summed-frames');

  test.each(summed)('are verified: $command of $length bytes', ({ command, length, data }) => {
    const inflate = command.startsWith('zstd') ? inflateZstd : inflateLz4;
    const bytes = fromBase64(data);
    const expected = text.slice(0, length);
    expect(latin1(inflate(bytes, length))).toBe(expected);
    // After another frame, it is inflated to an odd offset.
    expect(latin1(inflate(Buffer.concat([bytes, bytes]), 2 * length))).toBe(expected.repeat(2));
    for (let at = 0; at < bytes.length; at++) {
      let found = expected;
      try {
        found = latin1(inflate(bytes.with(at, bytes[at] ^ 1), length));
      } catch (error) {
        expect(error.name).toBe('TensorwireError');
      }
      expect(found).toBe(expected);
    }
  });
});

describe('the Feather files of pyarrow 0.17, which name their codec in the metadata,', () => {
  const feather = (codec) => readFileSync(new URL(`../fixtures/arrow/pyarrow-0.17-${codec}.feather`, import.meta.url));

  test.each(['lz4', 'zstd'])('are inflated: %s', (codec) => {
    expect(fromColumns(feather(codec)).tensor('x').data).toEqual(BigInt64Array.of(42n, 7n, -1n));
  });

  test('are refused for any other codec', () => {
    const bytes = feather('zstd');
    bytes.write('GZIP', bytes.indexOf('ZSTD'));
    expect(() => fromColumns(bytes)).toThrow(refusal('UNSUPPORTED', /"GZIP"/));
  });
});

describe('the cap on inflated bytes', () => {
  test('counts all the buffers that are read, and no others', () => {
    const read = (maxBytes) => fromColumns(fromBase64(files[2].data), { columns: ['fixed', 'swapped'], maxBytes });
    const needed = 2 * 3 * 24 * 4;
    expect(read(needed).size).toBe(2);
    expect(() => read(needed - 1)).toThrow(refusal('LIMIT_EXCEEDED', /maxBytes limit of 575/));
    expect(() => read(-1)).toThrow(refusal('INVALID_ARGUMENT', /maxBytes/));
  });

  test('has a default, and a stated length is not believed', () => {
    const inflate = (length, ...rest) =>
      new Inflater().inflate(
        Uint8Array.of(...new Uint8Array(BigInt64Array.of(BigInt(length)).buffer), ...rest),
        compressionOf(0),
      );
    expect(() => inflate(LIMITS.inflatedBytes)).toThrow(refusal('BAD_DATA', /cannot hold/));
    expect(() => inflate(LIMITS.inflatedBytes + 1)).toThrow(refusal('LIMIT_EXCEEDED'));
    expect(() => inflate(-2)).toThrow(refusal('BAD_DATA', /-2/));
    expect(inflate(-1, 7)).toEqual(Uint8Array.of(7));
    expect(() => compressionOf(2)).toThrow(refusal('UNSUPPORTED'));
  });
});

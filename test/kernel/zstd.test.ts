import { decompress } from 'fzstd';
import { expect, test } from 'vitest';
import { compressTensor, judgeTensor } from '../../src/kernel/compress-tensor.js';
import { expandTensor } from '../../src/kernel/expand-tensor.js';
import { KernelInstance } from '../../src/kernel/instance.js';
import { SCRATCH_END, SEGMENT_BYTES } from '../../src/kernel/memory-map.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { compressFrame, frameLength, mutantOf, patternedBytes, WatchedReader } from '../support/zstd.js';

const same = (a, b) => Buffer.compare(a, b) === 0;

test('another reader and ours both give back what each frame was made of', () => {
  const random = seeded(1);
  const reader = new WatchedReader();
  for (let round = 0; round < 250; round++) {
    const plain = patternedBytes(random, frameLength(random));
    const frame = compressFrame(plain);
    expect(frame.length, `round ${round}`).toBeLessThanOrEqual(plain.length + 16);
    expect([same(decompress(frame), plain), same(reader.expand(frame, plain.length), plain)]).toEqual([true, true]);
    expect(reader.expand(frame, plain.length - 1)).toBeUndefined();
  }
  expect(reader.isUntouched).toBe(true);
});

test('a byte that occurs once in a long plane gets a code, wherever it lies', () => {
  const random = seeded(2);
  const common = random.bytes(20_000).map((byte) => 60 + (byte & 3));
  for (let rare = 0; rare < 256; rare++) {
    const plain = common.with(random.int(0, common.length - 1), rare);
    expect(same(decompress(compressFrame(plain)), plain), `byte ${rare}`).toBe(true);
  }
});

test('mutated frames are refused or read, and nothing is written outside the result', () => {
  const random = seeded(3);
  const reader = new WatchedReader();
  let refused = 0;
  for (let round = 0; round < 100; round++) {
    const plain = patternedBytes(random, random.int(1, 9000));
    const frame = compressFrame(plain);
    for (let i = 0; i < 100; i++) if (!reader.expand(mutantOf(random, frame), plain.length)) refused++;
  }
  expect([refused > 5000, reader.isUntouched]).toEqual([true, true]);
});

/** The frames of a tensor as docs/format.md defines them, before they are coded. */
function referencePlanes(source, planes, rowBytes) {
  const bytes = source.map((byte, at) =>
    rowBytes > 0 && at % SEGMENT_BYTES >= rowBytes ? byte - source[at - rowBytes] : byte,
  );
  const result = [];
  for (let start = 0; start < bytes.length; start += SEGMENT_BYTES) {
    const segment = bytes.subarray(start, start + SEGMENT_BYTES);
    for (let plane = 0; plane < planes; plane++) {
      result.push(new Uint8Array(segment.length / planes).map((_, i) => segment[i * planes + plane]));
    }
  }
  return result;
}

test.each([
  [1, 0, 300_001],
  [1, 16, 4000],
  [1, 1353, 1353 * 400],
  [1, 32_768, 32_768 * 9],
  [2, 0, 131_073],
  [4, 0, 1001],
  [8, 0, 32_771],
])('%i planes with a row of %i, for %i items, are as specified and expand again', (planes, rowBytes, items) => {
  const random = seeded(items);
  const source = random.bytes(items * planes).map((byte, at) => (byte & 7) + 20 * (at % planes));
  const stored = new Uint8Array(source.length);
  const coding = compressTensor(source, planes, rowBytes, stored);
  const expected = referencePlanes(source, planes, rowBytes);
  let end = 0;
  const agree = coding.frameLengths.map((length, i) => {
    end += length;
    return same(decompress(stored.slice(end - length, end)), expected[i]);
  });
  expect([agree, end]).toEqual([expected.map(() => true), coding.storedBytes]);
  const pooled = [false, true].map((shared) => new KernelInstance(source.length + 64, shared).bytes);
  for (const memory of [new Uint8Array(SCRATCH_END + source.length + 64), ...pooled]) {
    const room = memory.subarray(SCRATCH_END, SCRATCH_END + source.length + 64);
    expandTensor(stored, planes, coding, room.subarray(0, source.length));
    expect(same(room, Buffer.concat([source, Buffer.alloc(64)]))).toBe(true);
  }
});

test('noise is stored as it is, and a smooth image takes the row difference', () => {
  const random = seeded(4);
  const noise = random.bytes(64_000);
  const image = noise.slice();
  for (let at = 640; at < image.length; at++) image[at] = image[at - 640] + random.int(-2, 2);
  const labels = noise.map((byte) => byte & 3);
  const paddedAtTheEnd = noise.slice().fill(0, 50_000);
  const judged = [noise, image, labels, paddedAtTheEnd].map((bytes) => judgeTensor(bytes, 1, 640));
  expect(judged.slice(0, 3)).toEqual([undefined, 640, 0]);
  expect([judged[3] !== undefined, judgeTensor(noise, 4, 0), judgeTensor(new Uint8Array(64), 1, 0)]).toEqual([
    true,
    undefined,
    undefined,
  ]);
  expect(compressTensor(noise, 2, 0, new Uint8Array(noise.length))).toBeUndefined();
});

test('one plane of eight that shrinks is enough, and noise is seldom taken for more', () => {
  const random = seeded(18);
  const noise = () => Uint8Array.from({ length: 4096 }, () => random.int(0, 255));
  for (let plane = 0; plane < 8; plane++) {
    const oneSkewed = noise().map((byte, at) => (at % 8 === plane ? byte & 31 : byte));
    expect(judgeTensor(oneSkewed, 8, 0)).toBe(0);
  }
  const verdicts = Array.from({ length: 200 }, (_, turn) => judgeTensor(noise(), 2 ** (turn % 4), 0));
  expect(verdicts.filter((verdict) => verdict !== undefined).length).toBeLessThan(5);
});

test('a frame that is not exactly its plane is refused', () => {
  const frame = compressFrame(new Uint8Array(100));
  const expand = (stored, length) =>
    expandTensor(stored, 1, { rowBytes: 0, frameLengths: [stored.length] }, new Uint8Array(length));
  expect(() => expand(frame, 101)).toThrow(refusal('BAD_DATA', /holds 101; got 14 with 100/));
  expect(() => expand(frame, 99)).toThrow(refusal('BAD_DATA', /stated size/));
  expect(() => expand(Uint8Array.of(...frame, 0), 100)).toThrow(refusal('BAD_DATA', /frame of 15 bytes/));
  expect(() => expand(new Uint8Array(3000), 100)).toThrow(refusal('BAD_DATA', /cannot take a frame of 3000/));
});

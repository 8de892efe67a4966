import { expect, test } from 'vitest';
import { inflateZstd } from '../../src/arrow/compression/zstd.js';
import { seeded } from '../support/random.js';
import { realCompress, realExpand } from '../support/real-zstd.js';
import { compressFrame, frameLength, mutantOf, patternedBytes, WatchedReader } from '../support/zstd.js';

const inputsOf = (random, count) => Array.from({ length: count }, () => patternedBytes(random, frameLength(random)));
const differing = (found, expected) => found.flatMap((bytes, i) => (Buffer.compare(bytes, expected[i]) ? i : []));

test('the real library reads every frame that we write', () => {
  const inputs = inputsOf(seeded(1), 400);
  expect(differing(realExpand(inputs.map(compressFrame)), inputs)).toEqual([]);
});

test('we read its frames at the levels 1 to 19', () => {
  const random = seeded(2);
  // The last input repeats itself from 1 MB back, and is too large for the memory that is kept for such work.
  const far = random.bytes(1_000_000);
  const inputs = [new Uint8Array(0), ...inputsOf(random, 19 * 10 + 2), Buffer.concat(Array(8).fill(far))];
  const found = realCompress(random, inputs).map((frame, i) => inflateZstd(frame, inputs[i].length));
  expect(differing(found, inputs)).toEqual([]);
});

test('a mutated frame that both accept holds the same bytes for both', () => {
  const random = seeded(3);
  const inputs = Array.from({ length: 190 }, () => patternedBytes(random, random.int(1, 1500)));
  const frames = [...realCompress(random, inputs), ...inputs.map(compressFrame)];
  const mutants = frames.flatMap((frame) => Array.from({ length: 40 }, () => mutantOf(random, frame)));
  const reader = new WatchedReader();
  const both = realExpand(mutants)
    .map((theirs, i) => [reader.expand(mutants[i], 2 ** 18)?.slice(), theirs])
    .filter(([ours, theirs]) => ours && theirs);
  expect(both.length).toBeGreaterThan(1000);
  expect(both.filter(([ours, theirs]) => Buffer.compare(ours, theirs))).toEqual([]);
});

import { expect, test } from 'vitest';
import { seeded } from '../support/random.js';
import { realCompress } from '../support/real-zstd.js';
import { compressFrame, mutantOf, patternedBytes, WatchedReader } from '../support/zstd.js';

test('ten million mutated frames give no trap, hang or write outside the result', () => {
  const random = seeded(1);
  // One in twenty is long enough for the reader's loop over four streams.
  const lengthOf = (i) => (i % 20 === 0 ? random.int(4096, 12_000) : random.int(1, 600));
  const inputs = Array.from({ length: 1000 }, (_, i) => patternedBytes(random, lengthOf(i)));
  const reader = new WatchedReader();
  const counts = { read: 0, refused: 0 };
  [...realCompress(random, inputs), ...inputs.map(compressFrame)].forEach((frame, i) => {
    const { length } = inputs[i % inputs.length];
    for (let round = 0; round < 5000; round++) {
      const room = round % 4 === 0 ? random.int(0, length * 2) : length;
      counts[reader.expand(mutantOf(random, frame), room) ? 'read' : 'refused']++;
    }
  });
  console.log(counts);
  expect([counts.read + counts.refused, counts.read > 100_000, reader.isUntouched]).toEqual([10_000_000, true, true]);
});

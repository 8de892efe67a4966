import { expect, test } from 'vitest';
import { xxh3 } from '../../src/kernel/checksum.js';
import { Xxh3 } from '../../src/kernel/running-checksum.js';
import { seeded } from '../support/random.js';
import { MEMORIES, movedTo } from './reference.js';

const pattern = Uint8Array.from({ length: 100_000 }, (_, i) => i * 7 + (i >> 8));

// From Python's xxhash.xxh3_64_intdigest: a length for each branch of the algorithm.
test.each([
  [0, 3244421341483603138n],
  [2, 10417732058219796014n],
  [7, 1151874939260527526n],
  [12, 3484761015474835680n],
  [100, 7907055600811180334n],
  [200, 8963557101830269290n],
  [500, 556819714657243560n],
  [1024, 8196241419045363124n],
  [1025, 15687186444030048173n],
  [100_000, 12852405237750994943n],
])('the hash of %i bytes is that of the reference, wherever they lie', (length, expected) => {
  for (const memory of MEMORIES) expect(xxh3(movedTo(memory, pattern.subarray(0, length)))).toBe(expected);
});

test('hashes that are fed in turns, in parts of any size, agree with one call at every point', () => {
  const random = seeded(1);
  const feeds = Array.from({ length: 40 }, () => ({ hash: new Xxh3(), start: random.int(0, 9), length: 0 }));
  for (let round = 0; round < 12; round++) {
    for (const feed of feeds) {
      const end = feed.start + feed.length;
      const part = pattern.subarray(end, end + random.pick([0, 1, 63, 64, 240, 1023, 1024, 1025, 2048, 40_000]));
      feed.hash.update(movedTo(random.pick(MEMORIES), part));
      feed.length += part.length;
      expect(feed.hash.digest()).toBe(xxh3(pattern.subarray(feed.start, feed.start + feed.length)));
    }
  }
});

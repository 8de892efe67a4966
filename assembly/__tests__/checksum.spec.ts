import { hashBlocks, hashFinish, hashStart } from '../checksum';
import { filledBytes, patternBytes } from './memory';

function hashOf(length: usize, blocksFirst: usize = 0): u64 {
  const statePtr = filledBytes(64);
  const ptr = patternBytes(length);
  hashStart(statePtr);
  hashBlocks(statePtr, ptr, blocksFirst);
  return hashFinish(statePtr, ptr + 1024 * blocksFirst, length - 1024 * blocksFirst, <f64>length);
}

// The expected values are from Python's xxhash.
describe('XXH3-64', () => {
  it('hashes short input in each of its ranges', () => {
    expect(hashOf(0)).toBe(3244421341483603138);
    expect(hashOf(2)).toBe(10417732058219796014);
    expect(hashOf(7)).toBe(1151874939260527526);
    expect(hashOf(12)).toBe(3484761015474835680);
    expect(hashOf(100)).toBe(7907055600811180334);
    expect(hashOf(200)).toBe(8963557101830269290);
  });

  it('hashes stripes and blocks', () => {
    expect(hashOf(500)).toBe(556819714657243560);
    expect(hashOf(1024)).toBe(8196241419045363124);
    expect(hashOf(100000)).toBe(12852405237750994943);
  });

  it('gives the same hash when blocks are taken in first', () => {
    expect(hashOf(1025, 1)).toBe(15687186444030048173);
    expect(hashOf(100000, 50)).toBe(12852405237750994943);
  });
});

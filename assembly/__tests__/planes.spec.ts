import { addRows, joinBytes, splitBytes, subtractRows } from '../planes';
import { xxh64 } from '../zstd/xxh64';
import { filledBytes, patternBytes } from './memory';

describe('byte planes', () => {
  it('puts even bytes before odd ones, and back', () => {
    const ptr = patternBytes(70);
    const splitPtr = filledBytes(71, 9);
    const joinedPtr = filledBytes(71, 9);
    splitBytes(ptr, splitPtr, 70);
    for (let i: usize = 0; i < 70; i++) expect(load<u8>(splitPtr + (i & 1) * 35 + (i >> 1))).toBe(load<u8>(ptr + i));
    joinBytes(splitPtr, joinedPtr, 70);
    expect(memory.compare(ptr, joinedPtr, 70)).toBe(0);
    expect(load<u8>(splitPtr + 70) + load<u8>(joinedPtr + 70)).toBe(18);
  });

  it('subtracts the row above, and adds it again', () => {
    const ptr = patternBytes(100);
    const differencePtr = patternBytes(100);
    subtractRows(ptr + 20, differencePtr + 20, 60, 20);
    for (let i: usize = 20; i < 80; i++) expect(load<u8>(differencePtr + i)).toBe(140);
    addRows(differencePtr + 20, 60, 20);
    expect(memory.compare(ptr, differencePtr, 80)).toBe(0);
  });
});

// The expected values are from Python's xxhash.
describe('XXH64', () => {
  it('hashes stripes and each kind of tail', () => {
    expect(xxh64(patternBytes(0), 0)).toBe(17241709254077376921);
    expect(xxh64(patternBytes(15), 15)).toBe(199630294186231855);
    expect(xxh64(patternBytes(109), 109)).toBe(4570497250938451831);
  });
});

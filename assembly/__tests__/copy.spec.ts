import { splitChannels } from '../channels';
import { copyStrided } from '../copy';
import { planShuffle, Shuffle, shuffle } from '../shuffle';
import { canTranspose, transpose } from '../transpose';
import { filledBytes, patternBytes } from './memory';

const SOURCE_BYTES: usize = 1 << 17;
const UNTOUCHED: u8 = 0xa5;

/** A source with room on both sides of its origin, and a dense target of three axes, innermost first. */
class Copy {
  srcPtr: usize = patternBytes(SOURCE_BYTES) + SOURCE_BYTES / 2;
  dstPtr: usize;

  constructor(
    public size: i32,
    public counts: i32[],
    public strides: i32[],
  ) {
    this.dstPtr = filledBytes(size * counts[0] * counts[1] * counts[2] + 16, UNTOUCHED);
  }

  run(): Copy {
    const workPtr = filledBytes(512);
    let dstStride = this.size;
    for (let axis = 0; axis < 3; axis++) {
      const axisPtr = workPtr + 268 + 12 * axis;
      store<i32>(axisPtr, this.counts[axis]);
      store<i32>(axisPtr, this.strides[axis] * this.size, 4);
      store<i32>(axisPtr, dstStride, 8);
      dstStride *= this.counts[axis];
    }
    copyStrided(workPtr, 3, this.size, this.srcPtr, this.dstPtr);
    return this;
  }

  /** Whether the target is what a plain loop gives, with nothing written past it. */
  isRight(): bool {
    let ptr = this.dstPtr;
    for (let k = 0; k < this.counts[2]; k++) {
      for (let j = 0; j < this.counts[1]; j++) {
        for (let i = 0; i < this.counts[0]; i++, ptr += this.size) {
          const offset = i * this.strides[0] + j * this.strides[1] + k * this.strides[2];
          if (memory.compare(ptr, this.srcPtr + offset * this.size, this.size) != 0) return false;
        }
      }
    }
    return load<u8>(ptr) == UNTOUCHED;
  }
}

function copiesEverySize(counts: i32[], strides: i32[]): void {
  for (let size = 1; size <= 16; size *= 2) expect(new Copy(size, counts, strides).run().isRight()).toBe(true);
}

describe('transpose', () => {
  it('turns planes whose sides are no multiple of a block', () => {
    for (let size = 1; size <= 8; size *= 2) {
      const copy = new Copy(size, [37, 19, 1], [19, 1, 0]);
      transpose(size, copy.srcPtr, 19 * size, copy.dstPtr, 37 * size, 19, 37);
      expect(copy.isRight()).toBe(true);
    }
  });

  it('needs a whole block of a power-of-two size', () => {
    expect(canTranspose(4, 4, 4)).toBe(true);
    expect(canTranspose(4, 3, 4)).toBe(false);
    expect(canTranspose(1, 8, 15)).toBe(false);
    expect(canTranspose(3, 99, 99)).toBe(false);
  });
});

describe('splitChannels', () => {
  it('splits RGB and RGBA', () => {
    for (let pixelBytes = 3; pixelBytes <= 4; pixelBytes++) {
      const copy = new Copy(1, [41, 3, 1], [pixelBytes, 1, 0]);
      expect(splitChannels(pixelBytes, copy.srcPtr, copy.dstPtr, 41, 41)).toBe(true);
      expect(copy.isRight()).toBe(true);
    }
  });

  it('declines to read past the end of memory', () => {
    const dstPtr = filledBytes(96);
    expect(splitChannels(4, (memory.size() << 16) - 127, dstPtr, 32, 32)).toBe(false);
  });
});

describe('shuffle', () => {
  it('does the pixels that whole vectors cover', () => {
    const plan = changetype<Shuffle>(filledBytes(256));
    const copy = new Copy(1, [3, 20, 1], [-1, 4, 0]);
    expect(planShuffle(plan, 1, 3, -1, 4)).toBe(true);
    expect(shuffle(plan, copy.srcPtr, copy.dstPtr, 21)).toBe(20);
    store<u8>(copy.dstPtr + 60, UNTOUCHED);
    expect(copy.isRight()).toBe(true);
  });

  it('declines pixels that are large or far apart', () => {
    const plan = changetype<Shuffle>(filledBytes(256));
    expect(planShuffle(plan, 8, 3, 8, 32)).toBe(false);
    expect(planShuffle(plan, 1, 1, 0, 100)).toBe(false);
  });
});

describe('copyStrided', () => {
  it('merges contiguous axes', () => copiesEverySize([5, 6, 7], [1, 5, 30]));
  it('moves runs of any length', () => {
    for (let run = 2; run < 40; run++) copiesEverySize([run, 3, 2], [1, 100, 41]);
  });
  it('transposes, also backwards', () => {
    copiesEverySize([33, 2, 18], [36, 18, 1]);
    copiesEverySize([33, 18, 2], [-36, -1, 18]);
  });
  it('splits and joins channels', () => {
    for (let channels = 2; channels <= 9; channels++) {
      copiesEverySize([50, channels, 2], [channels, 1, 500]);
      copiesEverySize([channels, 50, 2], [200, 1, 50]);
    }
  });
  it('mirrors and repeats', () => {
    copiesEverySize([70, 3, 2], [-1, 0, 70]);
    copiesEverySize([70, 3, 2], [0, 0, 0]);
  });
  it('copies a single element', () => copiesEverySize([1, 1, 1], [9, 9, 9]));
});

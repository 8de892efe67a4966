// Inputs for the Zstandard tests, and a run of the reader that notices any write outside its result.
import { KernelInstance, scratchInstance } from '../../src/kernel/instance.js';
import { FIRST_SEGMENT_PTR, SCRATCH_END, ZSTD_WORK_PTR } from '../../src/kernel/memory-map.js';

/** Ways to fill a stretch, chosen to reach each kind of block, tree and sequence. */
const STRETCHES = [
  (random, bytes) => bytes.set(random.bytes(bytes.length)),
  (random, bytes) => bytes.fill(random.int(0, 255)),
  // Each value is half as likely as the one before, which needs codes longer than the limit.
  (random, bytes) => {
    const first = random.pick([0, 100, 224]);
    for (let i = 0; i < bytes.length; i++) bytes[i] = first + Math.clz32(random.word());
  },
  (random, bytes) => {
    const [first, spread] = [random.int(0, 255), random.pick([1, 2, 7, 40, 200])];
    for (let i = 0; i < bytes.length; i++) bytes[i] = first + random.int(0, spread) - random.int(0, spread);
  },
  (random, bytes) => {
    for (let at = 0; at < bytes.length; at += random.int(1, 70)) bytes.fill(random.int(0, 3), at, at + 70);
  },
  // Repeats of earlier bytes, near and far, with a few changes.
  (random, bytes) => {
    let distance = random.int(1, 20);
    for (let i = 0; i < bytes.length; i++) {
      if (random.int(0, 40) === 0) distance = random.int(1, random.pick([4, 20, i + 1]));
      bytes[i] = i < distance || random.int(0, 30) === 0 ? random.int(0, 60) : bytes[i - distance];
    }
  },
];

/** Bytes of one to three stretches. */
export function patternedBytes(random, length) {
  const bytes = new Uint8Array(length);
  const cuts = [0, ...Array.from({ length: random.int(0, 2) }, () => random.int(0, length)), length];
  cuts.sort((a, b) => a - b);
  for (let i = 1; i < cuts.length; i++) random.pick(STRETCHES)(random, bytes.subarray(cuts[i - 1], cuts[i]));
  return bytes;
}

/** Mostly short, and often near a length at which the format changes. */
export const frameLength = (random) =>
  random.int(0, 2) > 0
    ? random.int(1, 3000)
    : random.pick([1024, 4096, 16384, 65536, 131072, 200000]) + random.int(-3, 3);

export function compressFrame(plain) {
  const { bytes, kernels } = scratchInstance();
  const framePtr = SCRATCH_END + plain.length;
  bytes.set(plain, SCRATCH_END);
  return bytes.slice(framePtr, framePtr + kernels.compressFrame(SCRATCH_END, plain.length, framePtr));
}

/** A copy with a few bits or bytes changed, mostly in the headers and tables at the start, or cut short. */
export function mutantOf(random, frame) {
  const mutant = frame.slice(0, random.int(0, 15) === 0 ? random.int(0, frame.length) : frame.length);
  for (let changes = random.int(1, 3); changes > 0; changes--) {
    const at = random.int(4, Math.min(mutant.length - 1, random.pick([16, 64, mutant.length])));
    mutant[at] = random.pick([mutant[at] ^ (1 << random.int(0, 7)), mutant[at] + 1, random.word(), 0, 255]);
  }
  return mutant;
}

const ROOM_BYTES = 2 ** 19;
const RESULT_SLACK = 16;
const UNTOUCHED = 0xa5;

/** Expands frames in a memory of its own, whose result ends at the very end of that memory but for the stated slack. */
export class WatchedReader {
  #instance = new KernelInstance(ROOM_BYTES, false);
  #constants = this.#instance.bytes.slice(0, ZSTD_WORK_PTR);
  #longestResult = 0;

  constructor() {
    this.#instance.bytes.fill(UNTOUCHED, FIRST_SEGMENT_PTR - 2 ** 16);
  }

  /** The output, or undefined for a frame that is refused. A write past the slack is a trap. */
  expand(frame, room) {
    const { bytes, words, kernels } = this.#instance;
    const resultPtr = bytes.length - RESULT_SLACK - room;
    this.#longestResult = Math.max(this.#longestResult, room);
    bytes.set(frame, FIRST_SEGMENT_PTR);
    bytes.fill(UNTOUCHED, resultPtr - 8, resultPtr);
    const fault = kernels.expandFrame(FIRST_SEGMENT_PTR, frame.length, resultPtr, room);
    for (let at = resultPtr - 8; at < resultPtr; at++) if (bytes[at] !== UNTOUCHED) throw new Error('wrote before it');
    bytes.fill(UNTOUCHED, FIRST_SEGMENT_PTR, FIRST_SEGMENT_PTR + frame.length);
    if (fault !== 0 || words[ZSTD_WORK_PTR / 4] !== frame.length) return undefined;
    return bytes.subarray(resultPtr, resultPtr + words[ZSTD_WORK_PTR / 4 + 1]);
  }

  /** Whether all memory but the work area and the results is as it was. */
  get isUntouched() {
    const { bytes } = this.#instance;
    const between = bytes.subarray(FIRST_SEGMENT_PTR - 2 ** 16, bytes.length - RESULT_SLACK - this.#longestResult);
    return between.every((byte) => byte === UNTOUCHED) && this.#constants.every((byte, at) => bytes[at] === byte);
  }
}

// Compresses one tensor, a segment at a time. docs/format.md describes segments, planes and the row difference.
import { type Coding, isRowLength, otherSegment } from './expand-tensor.js';
import { type KernelInstance, scratchInstance } from './instance.js';
import { FIRST_SEGMENT_PTR, SECOND_SEGMENT_PTR, SEGMENT_BYTES } from './memory-map.js';

/** A smaller tensor cannot repay the headers of its frames. */
const LEAST_BYTES = 128;
const SAMPLED_PIECES = 8;
const PIECE_BYTES = 128;
/** How much more skewed the row difference must be, since a sample's skew is itself noisy. */
const LEAST_ROW_GAIN = 1.1;

/** Splits the bytes in the first segment area into planes, and returns where those lie. */
function splitPlanes({ kernels }: KernelInstance, length: number, planes: number): number {
  let ptr = FIRST_SEGMENT_PTR;
  for (let left = planes; left > 1; left /= 2) {
    kernels.splitBytes(ptr, otherSegment(ptr), length);
    ptr = otherSegment(ptr);
  }
  return ptr;
}

/** Copies evenly spread pieces of `source` to `ptr`, and returns their length. */
function sample({ bytes }: KernelInstance, source: Uint8Array, planes: number, ptr: number): number {
  const stride = Math.floor(source.length / planes / SAMPLED_PIECES) * planes;
  const pieceBytes = Math.min(stride, PIECE_BYTES);
  for (let piece = 0; piece < SAMPLED_PIECES; piece++) {
    const start = piece * stride + Math.floor(((stride - pieceBytes) / planes) * (piece / 7)) * planes;
    bytes.set(source.subarray(start, start + pieceBytes), ptr + piece * pieceBytes);
  }
  return SAMPLED_PIECES * pieceBytes;
}

/**
 * Judges from a sample whether `source` is worth compressing. Returns the row difference to use, which is `rowBytes`
 * or 0, or undefined for bytes that should be stored as they are.
 */
export function judgeTensor(source: Uint8Array, planes: number, rowBytes: number): number | undefined {
  if (source.length < LEAST_BYTES) return undefined;
  const instance = scratchInstance();
  const { kernels } = instance;
  const planeBytes = sample(instance, source, planes, FIRST_SEGMENT_PTR) / planes;
  const planesPtr = splitPlanes(instance, planeBytes * planes, planes);
  // The mean over the planes is about as steady as one long sample, and so each plane needs only a short one.
  let skew = 0;
  for (let plane = 0; plane < planes; plane++)
    skew += kernels.skewOf(planesPtr + plane * planeBytes, planeBytes) / planes;
  if (planes === 1 && isRowLength(rowBytes) && rowBytes < source.length) {
    const length = sample(instance, source.subarray(0, -rowBytes), 1, FIRST_SEGMENT_PTR);
    sample(instance, source.subarray(rowBytes), 1, SECOND_SEGMENT_PTR);
    kernels.subtractRows(SECOND_SEGMENT_PTR, SECOND_SEGMENT_PTR, length, SECOND_SEGMENT_PTR - FIRST_SEGMENT_PTR);
    const rowSkew = kernels.skewOf(SECOND_SEGMENT_PTR, length);
    if (rowSkew > skew * LEAST_ROW_GAIN && !kernels.isNoise(rowSkew)) return rowBytes;
  }
  return kernels.isNoise(skew) ? undefined : 0;
}

/**
 * Writes the frames of `source` at the start of `target`. Returns undefined if they and their lengths would take as
 * much room as `source`.
 */
export function compressTensor(
  source: Uint8Array,
  planes: number,
  rowBytes: number,
  target: Uint8Array,
): (Coding & { storedBytes: number }) | undefined {
  const instance = scratchInstance();
  const { bytes, kernels } = instance;
  const frameLengths: number[] = [];
  let storedBytes = 0;
  // The first row of each segment has zeros above it, so that a reader can start at any segment.
  bytes.fill(0, FIRST_SEGMENT_PTR - rowBytes, FIRST_SEGMENT_PTR);
  for (let done = 0; done < source.length; done += SEGMENT_BYTES) {
    const length = Math.min(SEGMENT_BYTES, source.length - done);
    bytes.set(source.subarray(done, done + length), FIRST_SEGMENT_PTR);
    if (rowBytes > 0) kernels.subtractRows(FIRST_SEGMENT_PTR, SECOND_SEGMENT_PTR, length, rowBytes);
    const planesPtr = rowBytes > 0 ? SECOND_SEGMENT_PTR : splitPlanes(instance, length, planes);
    const planeBytes = length / planes;
    for (let plane = 0; plane < planes; plane++) {
      // Engines copy into shared memory quickly only where both sides are aligned alike.
      const framePtr = otherSegment(planesPtr) + ((target.byteOffset + storedBytes) & 7);
      const frameBytes = kernels.compressFrame(planesPtr + plane * planeBytes, planeBytes, framePtr);
      if (storedBytes + frameBytes + 4 * frameLengths.push(frameBytes) >= source.length) return undefined;
      target.set(bytes.subarray(framePtr, framePtr + frameBytes), storedBytes);
      storedBytes += frameBytes;
    }
  }
  return { rowBytes, frameLengths, storedBytes };
}

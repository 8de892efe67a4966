// Expands one compressed tensor, a segment at a time. docs/format.md describes segments, planes and the row difference.
import { fail } from '../errors.js';
import { instanceOf, scratchInstance } from './instance.js';
import {
  FIRST_SEGMENT_PTR,
  LONGEST_ROW_BYTES,
  MOST_FRAME_GROWTH,
  SECOND_SEGMENT_PTR,
  SEGMENT_BYTES,
  SHORTEST_ROW_BYTES,
} from './memory-map.js';
import { expandFrame } from './zstd.js';

/** How a tensor is compressed. */
export interface Coding {
  /** The distance to the byte that was subtracted from each byte, or 0. */
  rowBytes: number;
  /** For each segment in turn, the length of each plane's frame. */
  frameLengths: readonly number[];
}

/** Whether the format allows a row difference over this distance. */
export const isRowLength = (bytes: number): boolean => bytes >= SHORTEST_ROW_BYTES && bytes <= LONGEST_ROW_BYTES;

/** Fills `target` from the frames in `stored`. The coding must have the right number of frames and a valid row. */
export function expandTensor(stored: Uint8Array, planes: number, coding: Coding, target: Uint8Array): void {
  const own = instanceOf(target.buffer);
  const instance = own ?? scratchInstance();
  const { bytes, kernels } = instance;
  const { rowBytes, frameLengths } = coding;
  // The first row of each segment has zeros above it.
  bytes.fill(0, SECOND_SEGMENT_PTR - rowBytes, SECOND_SEGMENT_PTR);
  for (let done = 0, read = 0, frame = 0; done < target.length; done += SEGMENT_BYTES) {
    const length = Math.min(SEGMENT_BYTES, target.length - done);
    const planeBytes = length / planes;
    for (let plane = 0; plane < planes; plane++) {
      const frameBytes = frameLengths[frame++];
      // Engines copy out of shared memory quickly only where both sides are aligned alike.
      const framePtr = FIRST_SEGMENT_PTR + ((stored.byteOffset + read) & 7);
      if (frameBytes > planeBytes + MOST_FRAME_GROWTH) {
        fail('BAD_DATA', `a plane of ${planeBytes} bytes cannot take a frame of ${frameBytes}`);
      }
      bytes.set(stored.subarray(read, read + frameBytes), framePtr);
      read += frameBytes;
      const planePtr = SECOND_SEGMENT_PTR + plane * planeBytes;
      const [used, expanded] = expandFrame(instance, framePtr, frameBytes, planePtr, planeBytes);
      if (used !== frameBytes || expanded !== planeBytes) {
        fail(
          'BAD_DATA',
          `expected a frame of ${frameBytes} bytes that holds ${planeBytes}; got ${used} with ${expanded}`,
        );
      }
    }
    let ptr = SECOND_SEGMENT_PTR;
    for (let left = planes; left > 1; left /= 2) {
      // The last step writes straight to a target that the kernels can reach.
      const otherPtr = own && left === 2 ? target.byteOffset + done : otherSegment(ptr);
      kernels.joinBytes(ptr, otherPtr, length);
      ptr = otherPtr;
    }
    if (rowBytes > 0) kernels.addRows(ptr, length, rowBytes);
    if (!own || planes === 1) target.set(bytes.subarray(ptr, ptr + length), done);
  }
}

/** Each step reads one of the two segment areas and writes the other. */
export const otherSegment = (ptr: number): number => FIRST_SEGMENT_PTR + SECOND_SEGMENT_PTR - ptr;

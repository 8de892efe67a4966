// Runs the Zstandard reader of assembly/zstd, and words its refusals.
import { type ErrorCode, fail } from '../errors.js';
import type { KernelInstance } from './instance.js';
import { ZSTD_WORK_PTR } from './memory-map.js';

/** In the order of FrameFault in assembly/zstd/read-frame.ts, from 1. */
const FAULTS: readonly [ErrorCode, string][] = [
  ['BAD_DATA', 'does not start as one'],
  ['UNSUPPORTED', 'has its reserved flag set'],
  ['UNSUPPORTED', 'needs a dictionary; compress it without one'],
  ['TRUNCATED', 'ends early'],
  ['BAD_DATA', 'has a damaged block'],
  ['BAD_DATA', 'does not have its stated size'],
  ['CHECKSUM_MISMATCH', 'does not match its checksum'],
];

/** Expands the frame at `srcPtr` into at most `dstBytes`. Returns the frame's length and the output's. */
export function expandFrame(
  { kernels, words }: KernelInstance,
  srcPtr: number,
  srcBytes: number,
  dstPtr: number,
  dstBytes: number,
): [frameBytes: number, expandedBytes: number] {
  const fault = FAULTS[kernels.expandFrame(srcPtr, srcBytes, dstPtr, dstBytes) - 1];
  if (fault) fail(fault[0], `a Zstandard frame ${fault[1]}`);
  return [words[ZSTD_WORK_PTR / 4], words[ZSTD_WORK_PTR / 4 + 1]];
}

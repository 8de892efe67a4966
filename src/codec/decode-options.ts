// The options of every function that decodes our own messages.
import { oneOf, wholeNumber } from '../errors.js';
import { LIMITS } from '../limits.js';
import { CHECKSUM_MODES, type ChecksumMode } from './checksums.js';
import { type CopyMode, copyMode } from './copy-mode.js';

export interface DecodeOptions {
  /** 'auto' gives views on the bytes where they are aligned, and otherwise makes one copy into the pool. */
  copy?: CopyMode;
  /** 'auto' verifies a checksum where there is one. */
  checksum?: ChecksumMode;
  /** The most that the tensors of a compressed message may expand to: 1 GiB by default. */
  maxExpandedBytes?: number;
}

export type CheckedOptions = Required<DecodeOptions>;

/** Checks the options, and fills in their defaults. */
export function checkDecodeOptions({ copy, checksum, maxExpandedBytes: limit }: DecodeOptions = {}): CheckedOptions {
  const maxExpandedBytes = limit === undefined ? LIMITS.expandedBytes : wholeNumber('maxExpandedBytes', limit);
  return { copy: copyMode(copy), checksum: oneOf('checksum', checksum, CHECKSUM_MODES), maxExpandedBytes };
}

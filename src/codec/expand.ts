// Turns a compressed message into a batch.

import { fail, within } from '../errors.js';
import { expandTensor } from '../kernel/expand-tensor.js';
import type { Allocator } from '../kernel/pool.js';
import { arrayOn } from '../tensor/dtype.js';
import type { Contents } from '../tensor/tensor-map.js';
import type { Tensor } from '../tensor/types.js';
import { type Lease, MessageBatch } from './batch.js';
import { addChecksums, hasChecksums, verifySums } from './checksums.js';
import { readCodings } from './codings.js';
import { mustCopy } from './copy-mode.js';
import type { CheckedOptions } from './decode-options.js';
import { frameMessage, takeBlock } from './frame.js';
import { PAYLOAD_WORD, TABLE_AT, TENSOR_ALIGNMENT, VERSION_WORD } from './layout.js';
import type { Parts } from './message.js';
import { ownParts } from './parts.js';
import { readEntries } from './table.js';

/** The expanded message, but for the tensors that are views on the caller's bytes. */
export interface Expansion {
  message: Uint8Array;
  lease: Lease | undefined;
  contents: Contents;
  /** Those views, each with its place in the expanded payload. */
  outside: [view: Uint8Array, byteOffset: number][];
  checksum: boolean;
}

/** Its `bytes` are the expanded message, so that what is written to a tensor is sent on with it. */
export class ExpandedBatch extends MessageBatch {
  readonly #outside: Expansion['outside'];
  readonly #checksum: boolean;

  constructor({ message, lease, contents, outside, checksum }: Expansion) {
    super(message, lease, contents);
    this.#outside = outside;
    this.#checksum = checksum;
  }

  override get bytes(): Uint8Array<ArrayBuffer> {
    const message = super.bytes;
    const { payload } = ownParts(message);
    for (const [view, byteOffset] of this.#outside) {
      if (view.length === 0) fail('RELEASED', 'the bytes that the batch was decoded from were transferred away');
      payload.set(view, byteOffset);
    }
    if (this.#checksum) addChecksums(message);
    return message;
  }
}

/** Checks a compressed message, and expands it into memory from `allocator`. */
export function expandParts(allocator: Allocator, { table, payload }: Parts, options: CheckedOptions): Expansion {
  const { copy, checksum, maxExpandedBytes } = options;
  const { scratch, plainTable, records, alignment, expandedBytes } = readCodings(table, payload.length);
  verifySums(table, payload, checksum);
  mustCopy(copy, 'the payload', 'is compressed');
  if (expandedBytes > maxExpandedBytes) {
    const limit = `maxExpandedBytes of ${maxExpandedBytes}`;
    fail('LIMIT_EXCEEDED', `the message expands to ${expandedBytes} bytes, past ${limit}`);
  }
  const lease = takeBlock(allocator, plainTable.length, expandedBytes);
  try {
    const message = frameMessage(lease, plainTable.length, expandedBytes);
    // The flags and the checksums are those of the stored bytes.
    message.set(plainTable.fill(0, VERSION_WORD * 4 + 2, PAYLOAD_WORD * 4), TABLE_AT);
    const expanded = ownParts(message).payload;
    const mayView = copy === 'auto' && payload.byteOffset % alignment === 0;
    const outside: Expansion['outside'] = [];
    const tensors = records.map(({ info, shape, byteOffset, items, storedAt, storedEnd, coding }, index) => {
      const stored = payload.subarray(storedAt, storedEnd);
      const end = byteOffset + (items << info.itemShift);
      let place = expanded.subarray(byteOffset, end);
      if (coding) within(`tensor ${index}`, () => expandTensor(stored, 1 << info.itemShift, coding, place));
      else if (!mayView || items === 0) place.set(stored);
      else {
        outside.push([stored, byteOffset]);
        place = stored;
      }
      expanded.fill(0, end, end + TENSOR_ALIGNMENT);
      return { dtype: info.name, shape, data: arrayOn(info, place.buffer, place.byteOffset, items) } as Tensor;
    });
    const contents = readEntries(scratch, tensors);
    return { message, lease, contents, outside, checksum: checksum !== 'skip' && hasChecksums(table) };
  } catch (error) {
    lease?.release();
    throw error;
  }
}

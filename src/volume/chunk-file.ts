// A chunk is an envelope of one array. Ours all have heads of one length, so that a slice needs no chunk's head:
//   u32 15, then msgpack [u32 length of the pickle and its padding, u64 length of the elements]
//   the pickle, zeros, and PART_MARK where the tensor is split; Python ignores what follows a pickle's end
import { alignUp, concatBytes, encodeUtf8, startsWith } from '../bytes.js';
import { fail } from '../errors.js';
import {
  decodeEnvelope,
  envelopeHeadLength,
  envelopeLength,
  locateEnvelopeTensor,
  PART_MARK,
} from '../formats/envelope.js';
import type { RangeReader } from '../io/range-reader.js';
import type { StoredTensor } from '../io/stored-tensor.js';
import { Xxh3 } from '../kernel/running-checksum.js';
import { checkLimit, LIMITS } from '../limits.js';
import { pickleParts } from '../pickle/index.js';
import type { PyValue } from '../pickle/python-value.js';
import type { Tensor } from '../tensor/types.js';

const HEADER_BYTES = 15;
const PICKLE_AT = 4 + HEADER_BYTES;
const HEAD_ALIGNMENT = 64;
/** More than the head of any envelope that holds one array. */
const FOREIGN_HEAD_BYTES = 4096;

/** A chunk's bytes before its elements. `length` is that of the first chunk's head, which is the longest. */
export function chunkHead(chunk: Tensor, isPart: boolean, length?: number): Uint8Array {
  const pickle = concatBytes(pickleParts(chunk, []));
  const head = new Uint8Array(length ?? alignUp(PICKLE_AT + pickle.length + PART_MARK.length, HEAD_ALIGNMENT));
  const view = new DataView(head.buffer);
  head.set([HEADER_BYTES, 0, 0, 0, 0x92, 0xce, 0, 0, 0, 0, 0xcf]);
  view.setUint32(6, head.length - PICKLE_AT);
  view.setBigUint64(11, BigInt(chunk.data.byteLength));
  head.set(pickle, PICKLE_AT);
  if (isPart) head.set(encodeUtf8(PART_MARK), head.length - PART_MARK.length);
  return head;
}

/** The checksum of a file that is given in parts. */
export function checksumOf(parts: readonly Uint8Array[]): bigint {
  const hash = new Xxh3();
  for (const part of parts) hash.update(part);
  return hash.digest();
}

/** Fails unless the parts have this checksum. */
export function verifyChunk(parts: readonly Uint8Array[], expected: bigint): void {
  const actual = checksumOf(parts);
  if (actual !== expected)
    fail('CHECKSUM_MISMATCH', `expected checksum ${expected.toString(16)}, found ${actual.toString(16)}`);
}

/** A chunk that had to be read and decoded whole. */
export interface WholeChunk {
  stored?: undefined;
  envelope: Uint8Array;
  value: PyValue;
}

/** An array that can be read by ranges, or else the value, which had to be read whole. */
export type OpenedChunk = { stored: StoredTensor; isPart: boolean; value?: undefined } | WholeChunk;

/** Opens an envelope of which `.meta` has told nothing that can be relied on. */
export async function openChunk(reader: RangeReader, signal: AbortSignal | undefined): Promise<OpenedChunk> {
  const head = await reader.readAhead(0, FOREIGN_HEAD_BYTES, signal);
  if (head.length < FOREIGN_HEAD_BYTES) reader.size ??= head.length;
  const stored = envelopeHeadLength(head) <= head.length ? locateEnvelopeTensor(head) : undefined;
  if (stored) {
    reader.expectSize(envelopeLength(head));
    return { stored, isPart: startsWith(head, encodeUtf8(PART_MARK), stored.byteOffset - PART_MARK.length) };
  }
  const checkSize = (size: number): void =>
    checkLimit('messageBytes', size, 'the size of an envelope that is read whole');
  checkSize(reader.size ?? 0);
  const bytes = head.length === reader.size ? head : await reader.upTo(0, LIMITS.messageBytes + 1, signal);
  checkSize(bytes.length);
  return { envelope: bytes, value: decodeEnvelope(bytes) };
}

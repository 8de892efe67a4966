// MaxFrame's envelope, which has no magic:
//   u32      the length of the header
//   header   a msgpack array of lengths: the pickle's, then each buffer's
//   pickle   any value; its arrays refer to the buffers in turn
//   buffers

import { decodeMulti, encode as encodeMsgpack } from '@msgpack/msgpack';
import { ByteReader } from '../byte-reader.js';
import { alignUp, type Bytes, readAscii } from '../bytes.js';
import { fail } from '../errors.js';
import { totalLength } from '../io/source.js';
import type { CopyOptions, StoredTensor } from '../io/stored-tensor.js';
import { checkLimit } from '../limits.js';
import { warnUnknownOptions } from '../options.js';
import { placed } from '../pickle/arrays.js';
import { decodePickle, outOfBand, type PickleOptions, pickleGraph } from '../pickle/decode.js';
import { pickleParts } from '../pickle/encode.js';
import { Call, OutOfBand } from '../pickle/graph.js';
import { checkedByteLength, numericArray, numpyDescrOf, pickledArrayOf } from '../pickle/numpy.js';
import type { PyInput, PyValue } from '../pickle/python-value.js';
import { decodeFile } from './decode-file.js';

const PREFIX_BYTES = 4;
const FIRST_BUFFER_ALIGNMENT = 64;
const BUFFER_ALIGNMENT = 16;
/** msgpack allocates an array at its stated length, so it is given only the numbers, and may make nothing else. */
const NUMBERS_ONLY = { maxArrayLength: 0, maxMapLength: 0, maxStrLength: 0, maxBinLength: 0, maxExtLength: 0 };

/** A volume puts this after the pickle and its padding, in a chunk that is only part of a tensor. */
export const PART_MARK = 'tensorwire:part';

function withoutPartMark(pickle: Uint8Array): Uint8Array {
  const end = pickle.length - PART_MARK.length;
  return end > 0 && readAscii(pickle, end, PART_MARK.length) === PART_MARK ? pickle.subarray(0, end) : pickle;
}

const total = (lengths: readonly number[]): number => lengths.reduce((sum, length) => sum + length, 0);

function readArrayMarker(header: ByteReader): number {
  const marker = header.u8();
  if (marker >> 4 === 0x9) return marker & 0xf;
  if (marker === 0xdc) return header.view.getUint16(header.skip(2));
  if (marker === 0xdd) return header.view.getUint32(header.skip(4));
  return fail('BAD_DATA', `the envelope's header must be a msgpack array; it starts with 0x${marker.toString(16)}`);
}

/** The lengths in the header, of which there is at least one. The reader is left at the pickle. */
function readLengths(reader: ByteReader): number[] {
  const headerBytes = reader.u32();
  checkLimit('headerBytes', headerBytes, "the length of the envelope's header");
  const header = new ByteReader(reader.take(headerBytes), "the envelope's header");
  const count = readArrayMarker(header);
  checkLimit('tensors', count - 1, 'the number of buffers in the envelope');
  const problem = `the envelope's header must hold the ${count} lengths that it states, and at least one`;
  const lengths: unknown[] = [];
  try {
    for (const item of decodeMulti(header.take(header.remaining), NUMBERS_ONLY)) if (lengths.push(item) > count) break;
  } catch (cause) {
    fail('BAD_DATA', problem, cause);
  }
  const whole = lengths.every((length) => Number.isSafeInteger(length) && (length as number) >= 0);
  if (!whole || count === 0 || lengths.length !== count) fail('BAD_DATA', problem);
  return lengths as number[];
}

/** `decodeEnvelope`, with the options of the pickle reader. */
export function readEnvelope(bytes: Uint8Array, { exact, lenient, copy }: PickleOptions = {}): PyInput {
  const reader = new ByteReader(bytes, 'the envelope');
  const lengths = readLengths(reader);
  const expected = reader.position + total(lengths);
  if (bytes.length !== expected) {
    const code = bytes.length < expected ? 'TRUNCATED' : 'BAD_DATA';
    fail(code, `the envelope's header describes ${expected} bytes, but there are ${bytes.length}`);
  }
  const [pickle, ...buffers] = lengths.map((length) => reader.take(length));
  return decodePickle(withoutPartMark(pickle), { buffers, exact, lenient, copy, padded: true });
}

/**
 * The value in an envelope. No pickled code is run, and a class that is not plain data is refused by name.
 * Bytes, and arrays that are aligned, little-endian and in C order, are views on `bytes`; other arrays are copies.
 *
 * @example
 * const value = decodeEnvelope(await readFile('0,0.dat'));
 */
export function decodeEnvelope(bytes: Bytes, options?: CopyOptions): PyValue {
  const { copy } = warnUnknownOptions('decodeEnvelope', options, ['copy']);
  return decodeFile(bytes, [], (file) => readEnvelope(file, { copy }) as PyValue);
}

/**
 * An envelope, as parts to be written in order. Tensors become numpy arrays, out of band and aligned.
 * Contiguous tensors and large bytes are among the parts as views: leave them unchanged until they are written.
 *
 * @example
 * await writeFile('0,0.dat', encodeEnvelope({ ids: Int32Array.of(1, 2, 3) }));
 */
export function encodeEnvelope(value: PyInput): Uint8Array[] {
  const buffers: Uint8Array[] = [];
  const pickle = pickleParts(value, buffers);
  checkLimit('tensors', buffers.length, 'the number of buffers in the envelope');
  const pickleBytes = totalLength(pickle);
  // Padding counts as the tail of what precedes it: pickle stops at STOP, and numpy at the last element.
  const last = buffers.length - 1;
  const lengths = buffers.map(({ length }, index) => (index < last ? alignUp(length, BUFFER_ALIGNMENT) : length));
  let padding = 0;
  let header: Uint8Array;
  // Padding can make the header longer, and so call for more.
  for (;;) {
    header = encodeMsgpack([pickleBytes + padding, ...lengths]);
    const end = PREFIX_BYTES + header.length + pickleBytes + padding;
    if (buffers.length === 0 || end % FIRST_BUFFER_ALIGNMENT === 0) break;
    padding += alignUp(end, FIRST_BUFFER_ALIGNMENT) - end;
  }
  const head = new Uint8Array(PREFIX_BYTES + header.length);
  new DataView(head.buffer).setUint32(0, header.length, true);
  head.set(header, PREFIX_BYTES);
  const parts = [head, ...pickle];
  buffers.forEach((buffer, index) => {
    if (padding > 0) parts.push(new Uint8Array(padding));
    if (buffer.length > 0) parts.push(buffer);
    padding = lengths[index] - buffer.length;
  });
  return parts;
}

/**
 * For an envelope whose value is one out-of-band array: where its elements lie, and the size that the file must have.
 * Undefined for any other value, and where `head`, the start of the file, ends before the pickle does.
 */
export function locateEnvelopeTensor(head: Uint8Array): { stored: StoredTensor; size: number } | undefined {
  const reader = new ByteReader(head, 'the envelope');
  if (head.length < PREFIX_BYTES || PREFIX_BYTES + reader.view.getUint32(0, true) > head.length) return undefined;
  const [pickleBytes, ...lengths] = readLengths(reader);
  if (lengths.length === 0 || pickleBytes > reader.remaining) return undefined;
  const root = pickleGraph(withoutPartMark(reader.take(pickleBytes)), { padded: true }, lengths.length);
  const pickled = root instanceof Call ? pickledArrayOf(root) : undefined;
  if (!(pickled?.data instanceof OutOfBand) || /^.?[US]/.test(numpyDescrOf(pickled.dtype))) return undefined;
  const array = numericArray(pickled);
  const byteLength = checkedByteLength(array, outOfBand(pickled.data, lengths));
  const byteOffset = reader.position + total(lengths.slice(0, pickled.data.index));
  return { stored: placed(array.layout, byteOffset, byteLength), size: reader.position + total(lengths) };
}

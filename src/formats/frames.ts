// Tensor frames: two byte strings that the transport keeps apart, as a ZeroMQ multipart message does.
// Frame 0 is a pickle of (dtype name, shape). Frame 1 is the elements, little-endian and in C order.

import { asBytes, type Bytes } from '../bytes.js';
import { describeValue, fail, quote } from '../errors.js';
import { type CopyOptions, copyMode, denseAt, readStored } from '../io/stored-tensor.js';
import { asTensor } from '../kernel/as-tensor.js';
import { warnOnce, warnUnknownOptions } from '../options.js';
import { shapeOf } from '../pickle/arrays.js';
import { pickleGraph } from '../pickle/decode.js';
import { encodePickle } from '../pickle/encode.js';
import { mismatch, sequenceOf } from '../pickle/graph.js';
import { Op } from '../pickle/opcodes.js';
import { PyTuple } from '../pickle/python-value.js';
import { isDType } from '../tensor/dtype.js';
import { byteLengthOf, bytesOf } from '../tensor/raw.js';
import { formatShape } from '../tensor/shape.js';
import type { Tensor, TensorInput } from '../tensor/types.js';
import { decodeFile } from './decode-file.js';

/**
 * The two frames of a tensor. `data` is a view on a contiguous tensor's own bytes, so leave those unchanged, and their
 * Batch unreleased, for as long as a socket may hold the frame. Any other input is flattened into new memory.
 *
 * @example
 * await socket.send(encodeFrames(Float32Array.of(1, 2, 3)));
 */
export function encodeFrames(input: TensorInput): [meta: Uint8Array, data: Uint8Array] {
  const tensor = asTensor(input);
  return [encodePickle(new PyTuple([tensor.dtype, new PyTuple(tensor.shape)])), bytesOf(tensor)];
}

/** Python's reader ignores further frames, so they pass with a warning, unless they are those of another tensor. */
function checkFurtherFrames(frames: readonly Bytes[]): void {
  const problem = `decodeFrames reads 2 frames, and ${frames.length - 2} more come after them; pass each pair alone`;
  if (frames.length > 3 && asBytes(frames[2], 'frame 2')[0] === Op.PROTO) fail('BAD_DATA', problem);
  warnOnce('decodeFrames frames', () => problem);
}

/**
 * Reads the tensor in `[meta, data]`: a view on `data` where that is aligned, else a copy.
 *
 * @example
 * const tensor = decodeFrames(await socket.receive());
 */
export function decodeFrames(frames: readonly Bytes[], options?: CopyOptions): Tensor {
  if (!Array.isArray(frames) || frames.length < 2) {
    const single = ArrayBuffer.isView(frames) || frames instanceof ArrayBuffer;
    const got = Array.isArray(frames) ? `${frames.length}` : single ? 'a single buffer' : describeValue(frames);
    fail('INVALID_ARGUMENT', `expected an array of two frames, [meta, data]; got ${got}`);
  }
  const { copy } = warnUnknownOptions('decodeFrames', options, ['copy']);
  if (frames.length > 2) checkFurtherFrames(frames);
  const meta = decodeFile(asBytes(frames[0], 'frame 0'), ['a pickle'], pickleGraph);
  const [dtype, lengths] = sequenceOf(meta, "frame 0's (dtype, shape)", 2);
  if (typeof dtype !== 'string') return mismatch("frame 0's dtype", 'a name', dtype);
  if (!isDType(dtype)) fail('UNSUPPORTED', `frame 0 names the dtype ${quote(dtype)}, which has no counterpart here`);
  const shape = shapeOf(lengths);
  const byteLength = byteLengthOf({ dtype, shape });
  const data = asBytes(frames[1], 'frame 1');
  if (data.length !== byteLength) {
    const expected = `${dtype}${formatShape(shape)} takes ${byteLength} bytes`;
    fail(data.length < byteLength ? 'TRUNCATED' : 'BAD_DATA', `${expected}, but frame 1 has ${data.length}`);
  }
  return readStored(data, denseAt(0, dtype, shape), copyMode(copy));
}

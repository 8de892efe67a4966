// One row of the Ray tensor table.
//   _buffer     every tensor's bytes, in order and with no padding
//   _metadata   a pickled object with the attributes
//                 features            { name: [(torch dtype, shape, byte offset), ...] }
//                 total_buffer_size   where the last tensor ends

import { alignUp, concatBytes, newBytes } from '../bytes.js';
import { isBatch } from '../codec/batch.js';
import { mustCopy } from '../codec/copy-mode.js';
import { fail, withContext } from '../errors.js';
import { type CopyOptions, checkNoMeta, copyMode } from '../io/stored-tensor.js';
import { writeSource } from '../kernel/write.js';
import { checkLimit } from '../limits.js';
import { shapeOf } from '../pickle/arrays.js';
import { Budget, VALUE_BYTES } from '../pickle/budget.js';
import { pickleGraph } from '../pickle/decode.js';
import { Call, countOf, entriesOf, lookUp, mismatch, type Pickled, sequenceOf } from '../pickle/graph.js';
import { Op } from '../pickle/opcodes.js';
import { torchDTypeOf } from '../pickle/torch.js';
import { PickleWriter } from '../pickle/writer.js';
import { tensorLabel } from '../tensor/batch-input.js';
import { type DType, dtypeInfo } from '../tensor/dtype.js';
import { tensorMap } from '../tensor/fixed-map.js';
import { denseData, type Source } from '../tensor/input.js';
import { byteLengthOf } from '../tensor/raw.js';
import { resolveBatch } from '../tensor/resolve-batch.js';
import { formatShape } from '../tensor/shape.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import type { BatchInput, Tensor } from '../tensor/types.js';

const COPY_ALIGNMENT = 16;

interface Feature {
  name: string;
  index: number;
  dtype: DType;
  shape: number[];
  byteOffset: number;
}

function readFeature(node: Pickled, name: string, index: number): Feature {
  try {
    const [torchDType, lengths, offset] = sequenceOf(node, 'its (dtype, shape, offset)', 3);
    const [dtype, shape] = [torchDTypeOf(torchDType), shapeOf(lengths)];
    return { name, index, dtype, shape, byteOffset: countOf(offset, 'its offset') };
  } catch (error) {
    throw withContext(error, tensorLabel(name, index));
  }
}

/** Each name's tensors and where they lie, from `_metadata` and the length of `_buffer`. */
export function describeRayRow(metadata: Uint8Array, bufferBytes: number): [string, Feature[]][] {
  checkLimit('headerBytes', metadata.length, 'the length of _metadata');
  // The class does not matter, be it named or written out in full: only the object's attributes are read.
  const root = pickleGraph(metadata);
  if (!(root instanceof Call) || root.state === undefined) return mismatch('_metadata', 'a batch description', root);
  const state = entriesOf(root.state, 'the state of _metadata');
  const entries = entriesOf(lookUp(state, 'features'), 'the features of _metadata');
  const totalBytes = countOf(lookUp(state, 'total_buffer_size'), 'the total_buffer_size of _metadata');
  checkLimit('tensors', entries.length / 2, 'the number of names');
  const budget = new Budget(metadata.length);
  const lists: [string, Feature[]][] = [];
  const features: Feature[] = [];
  for (let at = 0; at < entries.length; at += 2) {
    const name = entries[at];
    if (typeof name !== 'string') return mismatch('a name in _metadata', 'text', name);
    const nodes = sequenceOf(entries[at + 1], 'the tensors of a name');
    checkLimit('tensors', features.length + nodes.length, 'the number of tensors');
    for (let index = 0; index < nodes.length; index++) {
      const feature = readFeature(nodes[index], name, index);
      budget.spend((feature.shape.length + 4) * VALUE_BYTES);
      features.push(feature);
    }
    lists.push([name, features.slice(features.length - nodes.length)]);
  }
  checkExtents(features, totalBytes, bufferBytes);
  return lists;
}

/** Python takes each tensor to run up to the next, so anything else is damage. It also rules out overlaps. */
function checkExtents(features: Feature[], totalBytes: number, bufferBytes: number): void {
  if (totalBytes > bufferBytes) {
    fail('TRUNCATED', `_metadata describes ${totalBytes} bytes, but _buffer has ${bufferBytes}`);
  }
  features.forEach((feature, place) => {
    const { name, index, dtype, shape, byteOffset } = feature;
    const room = (features[place + 1]?.byteOffset ?? totalBytes) - byteOffset;
    if (room === byteLengthOf(feature)) return;
    const expected = `${dtype}${formatShape(shape)} takes ${byteLengthOf(feature)} bytes`;
    fail('BAD_DATA', `${tensorLabel(name, index)}: ${expected}, but has ${room} at offset ${byteOffset}`);
  });
  // A row with no bytes has one to spare, since Python's reader refuses an empty buffer.
  const spare = totalBytes === 0 ? bufferBytes - 1 : bufferBytes - totalBytes + (features[0]?.byteOffset ?? totalBytes);
  if (spare > 0) fail('BAD_DATA', `${spare} of the ${bufferBytes} bytes of _buffer belong to no tensor`);
}

/**
 * The tensors of a row, each name with a list. Aligned tensors are views on `buffer`; the others, or all of them
 * under `copy: 'always'`, are copied to one block of ordinary memory.
 */
export function readRayRow(metadata: Uint8Array, buffer: Uint8Array, options: CopyOptions = {}): TensorMap {
  const copy = copyMode(options.copy);
  const lists = describeRayRow(metadata, buffer.length);
  const { buffer: memory, byteOffset: base } = buffer;
  const staysInPlace = ({ name, index, dtype, shape, byteOffset }: Feature): boolean => {
    if ((base + byteOffset) % dtypeInfo(dtype).array.BYTES_PER_ELEMENT === 0) return copy !== 'always';
    const obstacle = `is not aligned for ${dtype} at offset ${byteOffset} of _buffer`;
    return !shape.includes(0) && !mustCopy(copy, tensorLabel(name, index), obstacle);
  };

  let copiedBytes = 0;
  for (const [, features] of lists) {
    for (const each of features) if (!staysInPlace(each)) copiedBytes += alignUp(byteLengthOf(each), COPY_ALIGNMENT);
  }
  const copies = newBytes(copiedBytes);
  let copiedEnd = 0;
  const tensorOf = (feature: Feature): Tensor => {
    const { dtype, shape, byteOffset } = feature;
    const { array } = dtypeInfo(dtype);
    const byteLength = byteLengthOf(feature);
    const length = byteLength / array.BYTES_PER_ELEMENT;
    if (staysInPlace(feature)) return { dtype, shape, data: new array(memory, base + byteOffset, length) } as Tensor;
    const start = copiedEnd;
    copies.set(buffer.subarray(byteOffset, byteOffset + byteLength), start);
    copiedEnd += alignUp(byteLength, COPY_ALIGNMENT);
    return { dtype, shape, data: new array(copies.buffer, start, length) } as Tensor;
  };
  return tensorMap(lists.map(([name, features]) => [name, features.map(tensorOf)]));
}

/** A SimpleNamespace has the attributes that Python's reader wants, and needs no module of ours there. */
function writeDescription(lists: readonly (readonly [string, Source[]])[]) {
  const writer = new PickleWriter();
  writer.global('types', 'SimpleNamespace');
  writer.pushObject(Op.EMPTY_TUPLE);
  writer.pushObject(Op.REDUCE);
  writer.pushObject(Op.EMPTY_DICT);
  writer.push(Op.MARK);
  writer.text('features');
  writer.pushObject(Op.EMPTY_DICT);
  let totalBytes = 0;
  for (const [name, sources] of lists) {
    writer.text(name);
    writer.pushObject(Op.EMPTY_LIST);
    writer.push(Op.MARK);
    for (const source of sources) {
      writer.global('torch', source.dtype);
      writer.shape(source.shape);
      writer.int(totalBytes);
      writer.pushObject(Op.TUPLE3);
      totalBytes += byteLengthOf(source);
      checkLimit('messageBytes', totalBytes, 'the size of the tensors');
    }
    writer.opcode(Op.APPENDS);
    writer.opcode(Op.SETITEM);
  }
  writer.text('total_buffer_size');
  writer.int(totalBytes);
  writer.opcode(Op.SETITEMS);
  writer.opcode(Op.BUILD);
  const metadata = concatBytes(writer.finish());
  checkLimit('headerBytes', metadata.length, 'the length of _metadata');
  return { metadata, totalBytes };
}

/** One view on all the sources, if they already lie end to end. */
function joinedInPlace(sources: readonly Source[], totalBytes: number): Uint8Array | undefined {
  const first = denseData(sources[0]);
  if (!first) return undefined;
  let end = first.byteOffset;
  for (const source of sources) {
    const data = denseData(source);
    if (data?.buffer !== first.buffer || data.byteOffset !== end) return undefined;
    end += data.byteLength;
  }
  return new Uint8Array(first.buffer, first.byteOffset, totalBytes);
}

function concatSources(sources: readonly Source[], totalBytes: number): Uint8Array {
  const buffer = newBytes(totalBytes);
  let end = 0;
  for (const source of sources) {
    const start = end;
    end += byteLengthOf(source);
    writeSource(source, buffer.subarray(start, end));
  }
  return buffer;
}

/**
 * The two values of a row. `buffer` is new memory, except that for a Batch with no padding between its tensors it is
 * a view, which lasts until that Batch is released.
 */
export function writeRayRow(input: BatchInput): { metadata: Uint8Array; buffer: Uint8Array } {
  checkNoMeta(input, 'the Ray dialect');
  const lists = resolveBatch(input).map(([name, value]) => [name, Array.isArray(value) ? value : [value]] as const);
  const sources = lists.flatMap(([, list]) => list);
  checkLimit('tensors', Math.max(lists.length, sources.length), 'the number of tensors or names');
  const { metadata, totalBytes } = writeDescription(lists);
  // Python's reader refuses an empty buffer, and ignores bytes past the stated size.
  if (totalBytes === 0) return { metadata, buffer: new Uint8Array(1) };
  const inPlace = isBatch(input) ? joinedInPlace(sources, totalBytes) : undefined;
  return { metadata, buffer: inPlace ?? concatSources(sources, totalBytes) };
}

// Plain, slow versions of what the kernels do, and a way to run the kernels in every kind of memory.
import { KernelInstance } from '../../src/kernel/instance.js';
import { SCRATCH_END } from '../../src/kernel/memory-map.js';
import { writeSource } from '../../src/kernel/write.js';
import { resolveInput } from '../../src/tensor/input.js';
import { DTYPES } from '../support/random.js';

export const bytesOf = (data) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
export const countOf = (shape) => shape.reduce((count, length) => count * length, 1);

/** Calls `visit(index, position)` for each index in C order. The index array is reused. */
export function forEachIndex(shape, visit) {
  const index = shape.map(() => 0);
  for (let position = 0, count = countOf(shape); position < count; position++) {
    visit(index, position);
    for (let axis = shape.length - 1; axis >= 0 && ++index[axis] === shape[axis]; axis--) index[axis] = 0;
  }
}

/** A new tensor whose element at each index is `[data, position]` as `locate` gives it. */
export function gather(dtype, shape, locate) {
  const [array, size] = DTYPES[dtype];
  const bytes = new Uint8Array(countOf(shape) * size);
  forEachIndex(shape, (index, position) => {
    const [source, at] = locate(index);
    for (let i = 0; i < size; i++) bytes[position * size + i] = source[at * size + i];
  });
  return { dtype, shape, data: new array(bytes.buffer) };
}

export function flatten({ dtype, shape, data, strides, offset }) {
  const bytes = bytesOf(data);
  return gather(dtype, shape, (index) => [bytes, index.reduce((at, i, axis) => at + i * strides[axis], offset)]);
}

const ROOM = 96 * 2 ** 20;
export const INSTANCES = { unshared: new KernelInstance(ROOM, false), shared: new KernelInstance(ROOM, true) };
export const MEMORIES = ['heap', 'unshared', 'shared'];

/** The same array at the very end of an instance, where a read past it would trap. */
export function movedTo(memory, data) {
  if (memory === 'heap') return data;
  const { buffer } = INSTANCES[memory];
  const moved = new data.constructor(buffer, buffer.byteLength - data.byteLength, data.length);
  bytesOf(moved).set(bytesOf(data));
  return moved;
}

const GUARD = 64;

/** The bytes that an input gives in one kind of memory. Throws if a neighbouring byte changes. */
export function written(input, memory = 'unshared', misalignment = 0) {
  const source = resolveInput(input);
  const start = GUARD + misalignment;
  const end = start + countOf(source.shape) * DTYPES[source.dtype][1];
  const area =
    memory === 'heap'
      ? new Uint8Array(end + GUARD)
      : new Uint8Array(INSTANCES[memory].buffer, SCRATCH_END, end + GUARD);
  area.fill(0xa5);
  writeSource(source, area.subarray(start, end));
  if ([...area.subarray(0, start), ...area.subarray(end)].some((byte) => byte !== 0xa5)) {
    throw new Error('a byte outside the target changed');
  }
  return area.slice(start, end);
}

/** Quicker than `toEqual` on large arrays: -1, or where the two first differ. */
export function firstDifference(actual, expected) {
  const [a, b] = [actual, expected].map(bytesOf);
  if (Buffer.compare(a, b) === 0) return -1;
  const at = a.findIndex((byte, i) => byte !== b[i]);
  return at < 0 ? a.length : at;
}

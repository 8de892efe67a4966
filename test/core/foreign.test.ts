import { runInNewContext } from 'node:vm';
import { Float16Array as Float16Polyfill } from '@petamoriken/float16';
import '@tensorflow/tfjs-backend-cpu';
import * as tf from '@tensorflow/tfjs-core';
import ndarray from 'ndarray';
import { Tensor as OrtTensor } from 'onnxruntime-common';
import { decode, encode, tensor } from 'tensorwire';
import { expect, test } from 'vitest';
import { refusal } from '../support/errors.js';

function read(input) {
  const { dtype, shape, data } = encode({ input }).tensor('input');
  return [dtype, shape, [...data]];
}

const six = () => Float32Array.of(0, 1, 2, 3, 4, 5);
const refuses = (input, message) => expect(() => read(input)).toThrow(refusal('INVALID_ARGUMENT', message));

test('onnxruntime, there and back', () => {
  const ort = new OrtTensor('float32', six(), [2, 3]);
  expect(read(ort)).toEqual(['float32', [2, 3], [0, 1, 2, 3, 4, 5]]);
  expect(read(structuredClone(ort))).toEqual(read(ort));
  expect(read(new OrtTensor('bool', [true, false]))).toEqual(['bool', [2], [1, 0]]);
  expect(read(new OrtTensor('int64', BigInt64Array.of(-1n), []))).toEqual(['int64', [], [-1n]]);
  expect(read(new OrtTensor('float16', Uint16Array.of(0x3c00)))).toEqual(['float16', [1], [0x3c00]]);
  const { dtype, shape, data } = encode({ ort }).tensor('ort');
  expect(new OrtTensor(dtype, data, shape)).toEqual(ort);

  refuses(OrtTensor.fromGpuBuffer({}, { dataType: 'float32', dims: [1] }), /"gpu-buffer", not on the CPU/);
  refuses(new OrtTensor(['text']), /typed array/);
  refuses(new OrtTensor('int4', Uint8Array.of(1), [2]), /unknown dtype "int4"/);
});

test('tfjs, there and back', () => {
  tf.env().set('PROD', true);
  const matrix = tf.tensor(six(), [2, 3]);
  expect(read(tf.transpose(matrix))).toEqual(['float32', [3, 2], [0, 3, 1, 4, 2, 5]]);
  expect(read(tf.tensor([true, false]))).toEqual(['bool', [2], [1, 0]]);
  expect(read(tf.complex([1, 2], [3, 4]))).toEqual(['complex64', [2], [1, 3, 2, 4]]);
  const { dtype, shape, data } = encode({ matrix }).tensor('matrix');
  expect(tf.tensor(data.slice(), shape, dtype).arraySync()).toEqual(matrix.arraySync());
  matrix.dispose();
  refuses(matrix, /disposed/);
});

test('scijs ndarray, with negative strides and an offset', () => {
  const matrix = ndarray(six(), [2, 3]);
  expect(read(matrix.step(-1, -2))).toEqual(['float32', [2, 2], [5, 3, 2, 0]]);
  expect(read(matrix.transpose(1, 0).lo(1, 0))).toEqual(['float32', [2, 2], [1, 4, 2, 5]]);
  expect(read(matrix.pick(1, 1))).toEqual(['float32', [], [4]]);
  expect(read(ndarray(BigInt64Array.of(1n)))[0]).toBe('int64');
  for (const bytes of [Uint8ClampedArray.of(1), Buffer.of(1)])
    expect(read(ndarray(bytes))).toEqual(['uint8', [1], [1]]);
  refuses(ndarray([1, 2]), /typed array; got an Array/);
});

test('objects of other libraries, by structure', () => {
  const inner = { type: 'int32', dims: [1, 2], data: Int32Array.of(4, 5) };
  expect(read(new Proxy({}, { get: (_, key) => inner[key] }))).toEqual(['int32', [1, 2], [4, 5]]);
  expect(read({ data: new Uint8ClampedArray(6), width: 2, height: 1, channels: 3 })[1]).toEqual([1, 2, 3]);
  expect(read({ data: new Uint8ClampedArray(8), width: 2, height: 1 })[1]).toEqual([1, 2, 4]);

  const stdlibDType = { toString: () => 'float32' };
  expect(read({ data: six(), shape: [2], strides: [-2], offset: 3, dtype: stdlibDType })[2]).toEqual([3, 1]);
  expect(read({ data: six(), shape: [], strides: [0], offset: 2, dtype: 'float32' })[2]).toEqual([2]);

  expect(read({ data: six(), shape: [3, 2], stride: [1, 3] })[2]).toEqual([0, 3, 1, 4, 2, 5]);
  const wrapper = { buffer: Uint8Array.of(9, 1, 0).buffer, byteOffset: 1, length: 2, BYTES_PER_ELEMENT: 1 };
  expect(read({ data: wrapper, shape: [2], stride: [1] })).toEqual(['bool', [2], [1, 0]]);
  refuses({ data: { ...wrapper, chars: 1 }, shape: [2], stride: [1] }, /typed array/);
  refuses({ data: { ...wrapper, BYTES_PER_ELEMENT: 8 }, shape: [2] }, /typed array/);

  const npy = { data: six(), shape: [2, 3], dtype: 'f2', fortranOrder: true };
  expect(read(npy)).toEqual(['float32', [2, 3], [0, 2, 4, 1, 3, 5]]);
  expect(read({ ...npy, dtype: '<f4', fortranOrder: false })[2]).toEqual([0, 1, 2, 3, 4, 5]);
});

test('half floats are bits, from either array', () => {
  // Node 20 has no Float16Array; one is told by its tag.
  const half =
    globalThis.Float16Array?.of(1) ??
    Object.defineProperty(Uint16Array.of(0x3c00), Symbol.toStringTag, { value: 'Float16Array' });
  expect(read(half)).toEqual(['float16', [1], [0x3c00]]);
  expect(read(tensor(Uint16Array.of(0x3c00), [1], 'float16'))).toEqual(read(half));
  expect(() => tensor(half, [1], 'bfloat16')).toThrow(refusal('INVALID_ARGUMENT', /Float16Array/));
});

test('the Float16Array polyfill, which is a Proxy, is float16 too', () => {
  const half = Float16Polyfill.of(9, 1, 2).subarray(1);
  const forms = [half, tensor(half), { data: half, shape: [2] }, { data: half, dims: [2], type: 'float16' }];
  for (const form of forms) expect(read(form)).toEqual(['float16', [2], [0x3c00, 0x4000]]);
});

test('an array that has lost its memory is refused, not taken as empty', () => {
  const memory = new WebAssembly.Memory({ initial: 1 });
  const { buffer } = memory;
  const [floats, bytes, pixels] = [Float32Array, Uint8Array, Uint8ClampedArray].map((Kind) => new Kind(buffer, 0, 4));
  const fields = new DataView(buffer);
  memory.grow(1);
  for (const input of [floats, { data: floats, shape: [4] }, { data: pixels, width: 1, height: 1 }]) {
    refuses(input, /"input": data is detached/);
  }
  for (const input of [bytes, floats, fields, buffer]) {
    expect(() => decode(input)).toThrow(refusal('INVALID_ARGUMENT', /detached/));
  }
});

test('arrays and records of another realm', () => {
  expect([...encode(runInNewContext('({ x: new Int16Array([3]) })')).tensor('x').data]).toEqual([3]);
});

test('a view must stay within its data', () => {
  refuses({ data: six(), shape: [4], strides: [2] }, /elements 0 to 6, but the data has 6/);
  refuses({ data: six(), shape: [2], strides: [-1] }, /elements -1 to 0/);
  refuses({ data: six(), shape: [2], strides: [1, 1] }, /1 whole strides/);
  refuses({ data: six(), shape: [2], offset: 0.5 }, /offset/);
  refuses(new DataView(six().buffer), /a DataView/);
  expect(tensor(six(), undefined, 'complex64').shape).toEqual([3]);
});

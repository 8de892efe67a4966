import { expect, test } from 'vitest';
import { held, partsOfTensors } from '../../src/files/lazy-tensor.js';
import { writeParts } from '../../src/node/atomic.js';

const BLOCK = new Uint8Array(2 ** 26);

test('a flush that fails in the background fails the write', async () => {
  const lost = new Error('the disk lost a write');
  const handle = { writev: async ([part]) => ({ bytesWritten: part.length }), datasync: () => Promise.reject(lost) };
  for (const count of [1, 3]) await expect(writeParts(handle, Array(count).fill([BLOCK]))).rejects.toBe(lost);
  await writeParts(handle, [[BLOCK.subarray(1)]]);
});

test('a read that fails ahead of its turn is thrown in its turn, or not at all', async () => {
  const first = held({ dtype: 'uint8', shape: [1], data: Uint8Array.of(7) });
  const tensors = [first, { ...first, read: () => Promise.reject(new Error('damaged')) }];
  const [finished, stopped] = [partsOfTensors(tensors), partsOfTensors(tensors)];
  for (const parts of [finished, stopped]) expect((await parts.next()).value).toEqual([Uint8Array.of(7)]);
  await new Promise((resolve) => setImmediate(resolve));
  await expect(finished.next()).rejects.toThrow('damaged');
  expect((await stopped.return()).done).toBe(true);
});

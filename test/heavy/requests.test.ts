import { expect, test } from 'vitest';
import { reportOf } from '../support/child.js';

const MIB = 2 ** 20;

test('100,000 requests with aborts, errors and killed workers get their own answer or an error, and leak nothing', async () => {
  const { outcomes, wrong, listeners, heap, resident } = await reportOf(new URL('requests-child.mjs', import.meta.url));
  const { answered, aborted, failed, lost } = outcomes;
  expect([wrong, listeners, answered + aborted + failed + lost]).toEqual([[], 0, 100_000]);
  expect(Math.min(answered, aborted, failed)).toBeGreaterThan(5000);
  // Each of the 20 workers that are killed takes at most its 4 requests with it.
  expect(lost).toBeGreaterThanOrEqual(10);
  expect(lost).toBeLessThanOrEqual(80);
  expect(heap.at(-1) - heap[1]).toBeLessThan(MIB);
  expect(resident.at(-1) - resident[1]).toBeLessThan(64 * MIB);
});

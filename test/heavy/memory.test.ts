import { expect, test } from 'vitest';
import { reportOf } from '../support/child.js';

const run = (...args) => reportOf(new URL('memory-child.mjs', import.meta.url), ...args);

test.each([
  ['alone', 0],
  ['keeping', 100],
])('a million encodes with release, %s, hold memory flat and stay in the pool', async (option, keptCount) => {
  const { resident, kept, stats } = await run('released', option);
  expect([kept, stats.slabs, stats.pooled, stats.unpooled]).toEqual([keptCount, 1, 1_000_000 + keptCount, 0]);
  expect(resident.at(-1) - resident[2]).toBeLessThan(20e6);
});

test.each(['unshared', 'shared', 'yielding'])(
  '20 GB with no release, %s, stay right and under 1 GB',
  async (option) => {
    const { bytes, kept, peak } = await run('forgotten', option);
    expect(bytes).toBeGreaterThanOrEqual(20e9);
    expect(kept).toBeGreaterThan(15);
    expect(peak).toBeLessThan(1e9);
  },
);

test.each(['web', 'socket'])('a 5 GB %s stream passes through in under 200 MB', async (option) => {
  const { bytes, peak } = await run('stream', option);
  expect(bytes).toBeGreaterThan(5e9);
  expect(peak).toBeLessThan(200e6);
});

test('a channel for each job leaves its shared memory to be collected', async () => {
  const { bytes, peak } = await run('channels');
  expect(bytes).toBeGreaterThan(2.4e9);
  expect(peak).toBeLessThan(1e9);
});

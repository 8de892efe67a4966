import { expect, test } from 'vitest';
import { reportOf } from '../support/child.js';

const SECONDS = 600;
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

test('ten minutes through the codec, a channel and a stream: every batch checks out and memory levels off', async () => {
  const { counts, residentMB } = await reportOf(new URL('soak-child.mjs', import.meta.url), String(SECONDS));
  for (const count of Object.values(counts)) expect(count).toBeGreaterThan(10_000);
  // The first quarter fills the pools.
  expect(mean(residentMB.slice(-5))).toBeLessThan(mean(residentMB.slice(5, 10)) * 1.15);
  expect(Math.max(...residentMB)).toBeLessThan(1500);
});

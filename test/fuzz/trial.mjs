// One input, from its number to its verdict.
import { getHeapStatistics } from 'node:v8';
import { seeded } from '../support/random.ts';
import { checkRefusal, checkValue } from './check.mjs';

/** Buffers lie outside the heap, and cost nothing until they are touched, so no other cap would notice them. */
const MOST_BUFFER_BYTES = 2 ** 28;
const MARGIN_BYTES = 16;

function mix(word) {
  const first = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}

/** Inside a larger buffer, so that a read past either end goes unstopped and shows, and now and then unaligned. */
function placed(bytes, random) {
  const start = MARGIN_BYTES + random.pick([0, 0, 0, 0, 0, 1, 4]);
  const view = new Uint8Array(start + bytes.length + MARGIN_BYTES).subarray(start, start + bytes.length);
  view.set(bytes);
  return view;
}

/** The seed and the index decide all: the input, and the options that it is read with. */
export function makeInput(target, seed, index) {
  const random = seeded(mix(mix(seed) + index));
  return { input: target.mutate(random).map((bytes) => placed(bytes, random)), random };
}

/** Whether the input was accepted. Anything but a sound value or a fit refusal is thrown. */
export async function judge(target, { input, random }) {
  const before = getHeapStatistics().external_memory;
  let isAccepted = true;
  try {
    const result = target.parse(input, random);
    checkValue((result instanceof Promise ? await result : result) ?? null, input);
  } catch (error) {
    checkRefusal(error);
    isAccepted = false;
  }
  const grown = getHeapStatistics().external_memory - before;
  if (grown > MOST_BUFFER_BYTES) throw new Error(`it allocated ${grown} bytes of buffers`);
  return isAccepted;
}

// One input, from its number to its verdict.
import { getHeapStatistics } from 'node:v8';
import { seeded } from '../support/random.ts';
import { checkRefusal, checkValue, demand } from './check.mjs';
import { difference, fingerprint, holdsBytes } from './fingerprint.mjs';
import { bufferOf, join, oneIn } from './mutate.mjs';

/** Buffers lie outside the heap, and cost nothing until they are touched, so no other cap would notice them. */
const MOST_BUFFER_BYTES = 2 ** 28;
/** Far more than an input of a few kilobytes can earn, and more than the garbage that waits for the collector. */
const MOST_HEAP_BYTES = 2 ** 26;
const MARGIN_BYTES = 16;

function mix(word) {
  const first = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}

/** Inside a larger buffer, so that a read past either end goes unstopped and shows, and now and then unaligned. */
function placed(bytes, random) {
  const start = MARGIN_BYTES + random.pick([0, 0, 0, 0, 0, 1, 4]);
  const whole = new Uint8Array(start + bytes.length + MARGIN_BYTES);
  const filler = random.int(0, 255);
  whole.fill(filler, 0, start).fill(filler, start + bytes.length);
  whole.set(bytes, start);
  return whole.subarray(start, start + bytes.length);
}

/** The seed and the index decide all: the input, and the options that it is read with. */
export function makeInput(target, seed, index) {
  const random = seeded(mix(mix(seed) + index));
  return { input: target.mutate(random), choices: random.word(), random };
}

/** Reads an input once, and gives the result's fingerprint or the refusal. Anything else is thrown. */
async function read(target, input, choices, random) {
  const copies = input.map((bytes) => placed(bytes, random));
  const before = getHeapStatistics();
  const outcome = {};
  try {
    const pending = target.parse(copies, seeded(choices), random);
    const result = (pending instanceof Promise ? await pending : pending) ?? null;
    checkValue(result, copies);
    outcome.value = fingerprint(result);
  } catch (error) {
    checkRefusal(error);
    outcome.refusal = error;
  }
  const after = getHeapStatistics();
  const [buffers, heap] = ['external_memory', 'used_heap_size'].map((name) => after[name] - before[name]);
  demand(buffers <= MOST_BUFFER_BYTES, `it allocated ${buffers} bytes of buffers`);
  demand(heap <= MOST_HEAP_BYTES, `it allocated ${heap} bytes of heap`);
  demand(
    copies.every((copy, place) => bufferOf(copy).equals(input[place])),
    'reading changed the input',
  );
  return outcome;
}

function checkReference(target, input, value) {
  let expected;
  try {
    expected = target.reference?.(input.map(bufferOf));
  } catch (error) {
    demand(false, `the reference refuses it: ${error.message}`);
  }
  if (expected === undefined) return;
  const right = fingerprint(expected);
  demand(value === right, `the reference reads it otherwise: ${difference(value, right)}`);
}

/** The input with more after one of its parts: bytes that no format takes for padding, or the part once more. */
function lengthened(target, input, value, random) {
  const place = random.int(0, (target.partsRead ?? input.length) - 1);
  // Two streams with no data rightly read as one does.
  const mayRepeat = !target.joins || holdsBytes(value);
  const isRepeated = mayRepeat && input[place].length > 0 && oneIn(random, 3);
  const added = isRepeated
    ? input[place]
    : random.bytes(random.pick([1, 2, 8, 16, 64])).map((byte) => 0x41 + (byte & 15));
  return input.with(place, join([input[place], added]));
}

const lengthsOf = (input) => input.map(({ length }) => length).join('+');

/** Whether the input was accepted. Anything but a right value or a fit refusal is thrown. */
export async function judge(target, { input, choices, random }) {
  const { value, refusal } = await read(target, input, choices, random);
  if (target.isSound && refusal?.code !== 'COPY_REQUIRED')
    demand(!refusal, `valid input is refused: ${refusal?.message}`);
  if (value === undefined) return false;
  checkReference(target, input, value);
  const again = await read(target, input, choices, random);
  if (again.refusal?.code !== 'COPY_REQUIRED') {
    demand(!again.refusal, `it is accepted one way, and refused another: ${again.refusal?.message}`);
    demand(again.value === value, `two ways of reading it differ: ${difference(value, again.value)}`);
  }
  if (!target.hasSlack?.(input)) {
    const longer = lengthened(target, input, value, random);
    const outcome = await read(target, longer, choices, random);
    demand(
      outcome.value !== value,
      `added bytes are ignored: ${lengthsOf(input)} bytes read as ${lengthsOf(longer)} do`,
    );
  }
  return true;
}

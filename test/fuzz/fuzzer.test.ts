// The fuzzer itself: that it notices each kind of fault, and that its mutants get past the outer checks.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TensorwireError } from 'tensorwire';
import { expect, test } from 'vitest';
import { tempFolder } from '../support/temp.js';
import { littleEndian } from './mutate.mjs';
import { TARGETS } from './targets.mjs';
import { judge, makeInput } from './trial.mjs';
import { WatchedWorker } from './watched-worker.mjs';

test.each(Object.entries(TARGETS))('some mutants for %s are accepted, and more refused', async (_, target) => {
  let accepted = 0;
  for (let index = 0; index < 200; index++) if (await judge(target, makeInput(target, 1, index))) accepted++;
  expect(accepted).toBeGreaterThan(2);
  expect(accepted).toBeLessThan(target.isSound ? 201 : 150);
  expect(makeInput(target, 1, 7).input).toEqual(makeInput(target, 1, 7).input);
});

// The bytes are those of Python's int.to_bytes(9, 'little', signed=True).
test.each([
  [2n ** 64n, '000000000000000001'],
  [2n ** 63n, '000000000000008000'],
  [-(2n ** 64n) - 1n, 'fffffffffffffffffe'],
  [-1, 'ffffffffffffffffff'],
])('a field of nine bytes holds all of %s', (value, hex) => {
  expect(Buffer.from(littleEndian(value, 9)).toString('hex')).toBe(hex);
});

const throwing = (error) => () => {
  throw error;
};

test.each([
  ['another exception', throwing(new RangeError('out of bounds')), /out of bounds/],
  ['a message with an escape', throwing(new TensorwireError('BAD_DATA', '\x1b[2J')), /not fit to print/],
  ['a short tensor', () => new Map([['x', { dtype: 'int8', shape: [2], data: new Int8Array(1) }]]), /does not match/],
  ['a view past the input', ([bytes]) => [new Uint8Array(bytes.buffer, bytes.byteOffset, 5)], /outside the input/],
  ['a huge buffer', () => new Uint8Array(2 ** 30), /allocated/],
  ['a changed input', ([bytes]) => bytes.fill(1).length, /changed the input/],
  ['an option that changes the result', (_, __, vary) => vary.word(), /two ways of reading it differ/],
  ['an unread end', ([bytes]) => bytes[0], /added bytes are ignored/],
  ['a wrong value', ([bytes]) => bytes.length, /reads it otherwise: 4 +against +5/, { reference: () => 5 }],
  ['accepting bad input', ([bytes]) => bytes.length, /reference refuses/, { reference: throwing(new Error('bad')) }],
  ['refusing good input', throwing(new TensorwireError('BAD_DATA', 'bad')), /valid input/, { isSound: true }],
])('%s is a finding', async (_, parse, message, more = {}) => {
  const target = { mutate: () => [new Uint8Array(4)], parse, ...more };
  await expect(judge(target, makeInput(target, 1, 0))).rejects.toThrow(message);
});

test.each([
  ['a hang', 'for (;;);', 200, /more than 200 ms/],
  ['a growing heap', 'for (const kept = []; ; ) kept.push(new Map());', 30_000, /memory limit/],
])('the watchdog ends %s', async (_, fault, inputMs, message) => {
  const file = join(tempFolder(), 'worker.cjs');
  const port = "require('node:worker_threads').parentPort";
  writeFileSync(file, `${port}.on('message', () => { ${fault} }).postMessage('ready');`);
  const worker = new WatchedWorker(file, 1, { inputMs, heapMegabytes: 16, processMegabytes: Number.POSITIVE_INFINITY });
  await worker.start();
  await expect(worker.ask({})).rejects.toThrow(message);
});

import { createReadStream, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isByteInput, openBytes, openStream } from '../../src/io/byte-source.js';
import { fileSource, openPath } from '../../src/node/file-source.js';
import { refusal } from '../support/errors.js';
import { tempFolder } from '../support/temp.js';
import { serve } from './support.js';

const FILE = new Uint8Array(100_000).map((_, index) => index % 251);

function saved() {
  const path = join(tempFolder(), 'file');
  writeFileSync(path, FILE);
  return path;
}

async function joined(blocks) {
  const parts = [];
  for await (const block of blocks) parts.push(block);
  return Buffer.concat(parts);
}

test.each(
  Object.entries({
    bytes: (options) => openBytes(FILE, options),
    'an ArrayBuffer': (options) => openBytes(FILE.buffer, options),
    'a Blob': (options) => openBytes(new Blob([FILE]), options),
    'a Response': (options) => openBytes(new Response(FILE), options),
    'a URL': async (options) => openBytes(new URL(`${(await serve(join(saved(), '..'))).url}/file`), options),
    'a FileSource': (options) => openBytes(fileSource(saved()), options),
    'a path': (options) => openPath(saved(), options),
    'a stream': (options) => openStream(createReadStream(saved(), { highWaterMark: 999 }), options),
  }),
)('%s reads as every other source does', async (kind, open) => {
  const controller = new AbortController();
  let counted = 0;
  const source = await open({ signal: controller.signal, onRead: (count) => (counted += count) });
  expect(source.size).toBe(kind === 'a stream' ? Number.POSITIVE_INFINITY : FILE.length);
  expect(source.head.subarray(0, 16)).toEqual(FILE.subarray(0, 16));
  expect(await source.readExactly(50_000, 3)).toEqual(FILE.subarray(50_000, 50_003));
  expect(await source.read(99_998, 9)).toEqual(FILE.subarray(99_998));
  expect(await source.read(100_001, 9)).toEqual(new Uint8Array(0));
  await expect(source.readExactly(99_998, 3)).rejects.toThrow(refusal('TRUNCATED'));
  expect((await joined(source.blocks(0, undefined, 40_000))).equals(FILE)).toBe(true);
  expect(counted).toBeGreaterThanOrEqual(FILE.length);
  controller.abort('enough');
  await expect(source.read(0, 1)).rejects.toBe('enough');
  await expect(source.readExactly(0, 1)).rejects.toBe('enough');
  expect(await source.withSignal(undefined).read(1, 1)).toEqual(Uint8Array.of(1));
});

test('a stream gives up what it was told to forget, and hands on the rest', async () => {
  const source = await openStream(createReadStream(saved(), { highWaterMark: 1000 }));
  await source.read(0, 2500);
  source.forget(2000);
  expect((await joined(source.rest())).equals(FILE.subarray(2000))).toBe(true);
});

test('a Response that failed, was read or was cut is refused, as is what is no source', async () => {
  const used = new Response('x');
  await used.text();
  const cut = new Response(new ReadableStream({ pull: (stream) => stream.error(new TypeError('terminated')) }));
  await expect(openBytes(new Response('', { status: 404 }))).rejects.toThrow(refusal('NOT_FOUND', /404/));
  await expect(openBytes(new Response('', { status: 403 }))).rejects.toThrow(refusal('IO', /403/));
  await expect(openBytes(used)).rejects.toThrow(refusal('INVALID_ARGUMENT', /already been read/));
  await expect(openBytes(cut)).rejects.toThrow(refusal('IO', /to its end/));
  for (const wrong of [null, 'a/path', {}, process.stdout]) {
    expect(isByteInput(wrong)).toBe(false);
    await expect(openBytes(wrong)).rejects.toThrow(refusal('INVALID_ARGUMENT'));
  }
});

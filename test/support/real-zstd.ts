// The real Zstandard library, by way of Python.
import { join } from 'node:path';
import { python, ROOT } from './tools.js';

const text = (bytes) => Buffer.from(bytes).toString('base64');
const run = (command, items) =>
  JSON.parse(python(join(ROOT, 'test/interop/python/zstd_peer.py'), [command], { input: JSON.stringify(items) })).map(
    (result) => (result === null ? undefined : Uint8Array.from(Buffer.from(result, 'base64'))),
  );

/** A frame of each input, at the levels 1 to 19 in turn, with random settings. */
export const realCompress = (random, inputs) =>
  run(
    'compress',
    inputs.map((bytes, i) => ({
      data: text(bytes),
      level: 1 + (i % 19),
      checksum: random.int(0, 3) === 0,
      flushes: random.pick([0, 0, 1, 5]),
    })),
  );

/** What each frame holds, or undefined where it is refused. */
export const realExpand = (frames) => run('expand', frames.map(text));

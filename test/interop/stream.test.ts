import { createReadStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { decodeStream, encodeStream } from 'tensorwire';
import { expect, test } from 'vitest';
import { collect, randomBatch, referenceParts } from '../support/batches.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';
import { tempFolder } from '../support/temp.js';
import { python, ROOT } from '../support/tools.js';

test.each([false, true])(
  'pyarrow (legacy: %s) reads our stream batch by batch, and we read its own',
  async (legacy) => {
    const random = seeded(1);
    const inputs = Array.from({ length: 20 }, () => randomBatch(random));
    const [ours, theirs] = ['ours', 'theirs'].map((name) => join(tempFolder(), name));
    await writeFile(ours, encodeStream(inputs, { checksum: true }));
    const seen = JSON.parse(python(join(ROOT, 'test/interop/python/stream_peer.py'), [ours, theirs], { legacy }));
    expect(seen).toEqual(inputs.map((input) => [1, referenceParts(input).payload.toString('hex')]));
    const batches = decodeStream(createReadStream(theirs, { highWaterMark: 37 }), { checksum: 'require' });
    expect((await collect(batches)).map(tagged)).toEqual(inputs.map(tagged));
  },
);

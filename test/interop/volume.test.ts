import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileSource, folderVolume } from 'tensorwire/node';
import { openFile, readObject, statObject, writeObject } from 'tensorwire/volume';
import { describe, expect, test } from 'vitest';
import { DTYPES, seeded } from '../support/random.js';
import { manifest, tagged } from '../support/tagged.js';
import { tempFolder } from '../support/temp.js';
import { python, ROOT, shared } from '../support/tools.js';
import { counting, randomSlices, referenceSlice } from '../volume/support.js';

const SCRIPT = join(ROOT, 'test/interop/python/volumes.py');

describe.each([
  ['numpy 2', false],
  ['numpy 1', true],
])('%s', (_, legacy) => {
  test('reassembles our chunks, and the one-file handler reads what is not split', async () => {
    const random = seeded(1);
    const root = tempFolder();
    const dtypes = Object.keys(DTYPES).filter((dtype) => !legacy || !/bfloat16|float8/.test(dtype));
    const cases = dtypes.flatMap((dtype) =>
      [0, 1, 2].map((round) => {
        const value = random.tensor(dtype, random.shape(4, 7));
        return [value, round === 0 ? undefined : value.shape.map(() => random.pick([null, 2, 3]))];
      }),
    );
    cases.push([{ weights: counting([2, 3]), name: 'x' }], [counting([300, 70]), [256, 66]]);
    const expected = [];
    for (const [index, [value, chunks]] of cases.entries()) {
      const info = await writeObject(folderVolume(join(root, `${index}`)), value, {
        chunks,
        meta: { step: index, tags: [{ a: 0.5 }] },
      });
      expected.push({ value: tagged(value), nsplits: info.nsplits ?? null, extra: [index, [{ a: 0.5 }]] });
    }
    const folders = cases.map((_case, index) => join(root, `${index}`));
    expect(JSON.parse(python(SCRIPT, ['read', ...folders], { legacy }))).toEqual(expected);
  });

  test('writes objects in every order, whole and in chunks, whose slices we read', async () => {
    const random = seeded(2);
    const root = tempFolder();
    const value = counting([30, 20, 10]);
    python(SCRIPT, ['write', root], { legacy });
    expect(readdirSync(root)).toHaveLength(11);
    for (const name of readdirSync(root)) {
      const volume = folderVolume(join(root, name));
      const own = name.endsWith('-split')
        ? { nsplits: [[7, 0, 23], [20], [4, 6]], meta: { step: 7, tags: ['a'] } }
        : { nsplits: [[30], [20], [10]], meta: {} };
      expect(await statObject(volume), name).toEqual({ dtype: 'int32', shape: value.shape, checksums: false, ...own });
      for (const slices of [[], ...Array.from({ length: 15 }, () => randomSlices(random, value.shape))]) {
        expect(tagged(await readObject(volume, { slices })), name).toEqual(tagged(referenceSlice(value, slices)));
      }
    }
  });
});

async function expectEntry({ expected, optional }, read) {
  const outcome = await read().then(tagged, (error) => error);
  if (expected?.$refuse || (optional && outcome instanceof Error)) expect(outcome.name).toBe('TensorwireError');
  else expect(outcome).toEqual(expected);
}

test.each(manifest(shared('golden'), 'envelope'))('readObject on $path', (entry) =>
  expectEntry(entry, () => readObject(folderVolume(dirname(entry.file)))),
);

describe.each(['golden', 'public'])('openFile on the %s file', (folder) => {
  test.each(manifest(shared(folder), 'npy', 'safetensors'))('$path', (entry) =>
    expectEntry(entry, async () => {
      const file = await openFile(fileSource(entry.file));
      if (entry.format === 'npy') return file.read('arr_0');
      const read = folder === 'golden' ? file.readList : file.read;
      return new Map(await Promise.all(file.names.map(async (name) => [name, await read(name)])));
    }),
  );
});

// Objects in each released version of the layout. Every later release must open them; never write them again.
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { folderVolume } from 'tensorwire/node';
import { readObject, statObject, writeObject } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { refusal } from '../support/errors.js';
import { tempFolder } from '../support/temp.js';
import { ROOT } from '../support/tools.js';

const FROZEN = join(ROOT, 'test/fixtures/frozen/volume');
const frozen = (name) => folderVolume(join(FROZEN, name));

test('a split tensor', async () => {
  expect(await statObject(frozen('split'))).toEqual({
    dtype: 'int16',
    shape: [3, 3],
    nsplits: [
      [2, 1],
      [2, 1],
    ],
    meta: { step: 7, rate: 0.5, tags: ['a', { b: null }] },
    checksums: true,
  });
  expect((await readObject(frozen('split'), { checksum: 'require' })).data).toEqual(
    Int16Array.of(1, 2, 3, 4, 5, 6, 7, 8, -9),
  );
  expect(
    (
      await readObject(frozen('split'), {
        slices: [
          [1, 3],
          [1, 3],
        ],
      })
    ).data,
  ).toEqual(Int16Array.of(5, 6, 8, -9));
});

test('a tensor in one file', async () => {
  expect(await readObject(frozen('unsplit'))).toEqual({
    dtype: 'bfloat16',
    shape: [1, 1, 2],
    data: Uint16Array.of(0x3f80, 0xc000),
  });
});

test('a value that is no tensor', async () => {
  const ids = { dtype: 'int64', shape: [1], data: BigInt64Array.of(2n ** 53n + 1n) };
  expect(await readObject(frozen('value'))).toEqual(new Map(Object.entries({ name: 'x', ids })));
  expect(await statObject(frozen('value'))).toEqual({ meta: { note: 'é' }, checksums: true });
});

test('an interrupted write, whose chunk the next write removes', async () => {
  await expect(readObject(frozen('incomplete'))).rejects.toThrow(refusal('TRUNCATED', /incomplete/));
  const folder = tempFolder();
  cpSync(join(FROZEN, 'incomplete'), folder, { recursive: true });
  expect(readdirSync(folder).sort()).toEqual(['.meta', '0.dat']);
  await writeObject(folderVolume(folder), 1, { overwrite: true });
  expect(readdirSync(folder).sort()).toEqual(['.meta', '0,0.dat']);
});

test('an overwrite that stopped while it moved its chunks into place, after which the next write clears up', async () => {
  expect(await statObject(frozen('staged'))).toMatchObject({ shape: [4], nsplits: [[2, 2]], meta: { step: 8 } });
  expect((await readObject(frozen('staged'), { checksum: 'require' })).data).toEqual(Int16Array.of(5, 6, 7, -8));
  const folder = tempFolder();
  cpSync(join(FROZEN, 'staged'), folder, { recursive: true });
  expect(readdirSync(folder)).toHaveLength(7);
  await writeObject(folderVolume(folder), 1, { overwrite: true });
  expect(readdirSync(folder).sort()).toEqual(['.meta', '0,0.dat']);
});

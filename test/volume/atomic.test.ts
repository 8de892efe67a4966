import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { join } from 'node:path';
import { folderVolume, writeBatches } from 'tensorwire/node';
import { readObject, writeObject } from 'tensorwire/volume';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { refusal } from '../support/errors.js';
import { tempFolder } from '../support/temp.js';
import { bytes, counting } from './support.js';

vi.mock('node:fs/promises', async (original) => {
  const real = await original();
  return { ...real, rename: vi.fn(real.rename), link: vi.fn(real.link), readdir: vi.fn(real.readdir) };
});
vi.mock('node:timers/promises', () => ({ setTimeout: async () => {} }));
afterEach(() => vi.resetAllMocks());

const failure = (code) => Object.assign(new Error(code), { code, syscall: 'rename' });

describe('a file that Windows will not replace while it is open', () => {
  function holdingOld() {
    const folder = tempFolder();
    writeFileSync(join(folder, 'a'), 'old');
    return { folder, replace: () => folderVolume(folder).write('a', [bytes(110, 101, 119)], { overwrite: true }) };
  }
  const contentsOf = (folder) =>
    readdirSync(folder)
      .sort()
      .map((name) => readFileSync(join(folder, name), 'utf8'));

  test('is replaced once it is free', async () => {
    const { folder, replace } = holdingOld();
    for (const code of ['EPERM', 'EACCES', 'EBUSY']) fs.rename.mockRejectedValueOnce(failure(code));
    await replace();
    expect(contentsOf(folder)).toEqual(['new']);
  });

  test('stays, and the new one is kept under a name that the error gives and no later write removes', async () => {
    const { folder, replace } = holdingOld();
    fs.rename.mockRejectedValue(failure('EPERM'));
    const error = await replace().catch((reason) => reason);
    expect(error).toEqual(refusal('IO', /in use or protected \(EPERM\); the new file is kept as/));
    expect(contentsOf(folder)).toEqual(['old', 'new']);
    expect(readFileSync(JSON.parse(/kept as (.*)/.exec(error.message)[1]), 'utf8')).toBe('new');
    expect(readdirSync(folder).filter((name) => name.startsWith('.tensorwire'))).toEqual([]);
  });

  test('is not waited for after another error', async () => {
    const { folder, replace } = holdingOld();
    fs.rename.mockRejectedValueOnce(failure('EIO'));
    await expect(replace()).rejects.toThrow(refusal('IO', /EIO/));
    expect(contentsOf(folder)).toEqual(['old']);
  });
});

test('an overwrite works on a disk that has no links', async () => {
  const folder = tempFolder();
  fs.link.mockRejectedValue(failure('ENOTSUP'));
  await writeObject(folderVolume(folder), 1);
  await writeObject(folderVolume(folder), counting([4]), { chunks: [2], overwrite: true });
  expect(await readObject(folderVolume(folder))).toEqual(counting([4]));
  expect(readdirSync(folder).sort()).toEqual(['.meta', '0.dat', '1.dat']);
});

test('a large folder is listed once in many writes, and still is now and then', async () => {
  const folder = tempFolder();
  fs.readdir.mockResolvedValue(Array.from({ length: 640 }, (_, index) => `shard-${index}`));
  for (let index = 0; index < 12; index++) await writeBatches(join(folder, `${index}`), []);
  expect(fs.readdir).toHaveBeenCalledTimes(2);
});

import { readdirSync } from 'node:fs';
import { folderVolume } from 'tensorwire/node';
import { memoryVolume, readObject, statObject, writeObject } from 'tensorwire/volume';
import { describe, expect, test } from 'vitest';
import { quickCopyOf, volumeOn } from '../../src/volume/volume.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tempFolder } from '../support/temp.js';
import { fakeS3 } from './fake-s3.js';
import { bytes, counting, flipping, listedVolume, referenceSlice, rewrite, watched } from './support.js';

const OLD = counting([6, 2]);
const NEW = counting([4, 2], 100);
const FAULT = new Error('the store failed');
const OVERWRITE = { chunks: [2, null], overwrite: true };
const FINISHED = ['.meta', '0,0.dat', '1,0.dat'];

const STORES = {
  memory: () => {
    // It cannot be listed, so the other stores show that no staged chunk stays.
    return { volume: memoryVolume(), names: undefined };
  },
  'a folder': () => {
    const folder = tempFolder();
    return { volume: folderVolume(folder, { sync: false }), names: () => readdirSync(folder).sort() };
  },
  S3: () => {
    const { volume, files } = fakeS3();
    return { volume, names: () => [...files.keys()].map((key) => decodeURIComponent(key.slice(3))).sort() };
  },
  'a store with three methods': () => {
    const volume = listedVolume();
    return { volume, names: () => [...volume.names].sort() };
  },
};

/**
 * Breaks the change with this number: it `fails`, or takes effect and only its answer is `lost`, or the writer is
 * `killed` there, so that no later call has any effect.
 */
function breakingAt(volume, count, how) {
  const broken =
    (call, isChange = true) =>
    async (...args) => {
      if (how === 'killed' && count < 0) throw FAULT;
      if (!isChange || count-- !== 0) return call(...args);
      if (how === 'lost') await call(...args);
      throw FAULT;
    };
  const copy = quickCopyOf(volume);
  return volumeOn({
    file: (name) => ({ read: broken((options) => volume.read(name, options), false) }),
    write: broken(volume.write),
    delete: broken((name) => volume.delete(name)),
    copy: copy && broken(copy),
  });
}

const tryWrite = (volume, value, options) =>
  writeObject(volume, value, options).then(
    () => true,
    (error) => void expect(error).toBe(FAULT),
  );

describe.each(Object.keys(STORES))('on %s', (store) => {
  test.each(['fails', 'lost', 'killed'])('an overwrite leaves one whole object at every step (%s)', async (how) => {
    const { volume, names } = STORES[store]();
    const seen = [];
    for (let count = 0, isDone = false; !isDone; count++) {
      await writeObject(volume, OLD, { ...OVERWRITE, meta: { first: 0 } });
      if (names) expect(names()).toEqual([...FINISHED, '2,0.dat']);
      isDone = await tryWrite(breakingAt(volume, count, how), NEW, { ...OVERWRITE, meta: { first: 100 } });
      const { first } = (await statObject(volume)).meta;
      expect(await readObject(volume, { checksum: 'require' })).toEqual(first === 0 ? OLD : NEW);
      seen.push(first);
    }
    expect(seen.join(' ')).toMatch(/^(0 ){3,4}(100 ){7,8}100$/);
    if (names) expect(names()).toEqual(FINISHED);
  });

  test('a source that throws, or an abort, leaves the old object and nothing else', async () => {
    const { volume, names } = STORES[store]();
    await writeObject(volume, NEW, OVERWRITE);
    const controller = new AbortController();
    function* rows(interrupt) {
      yield* [OLD, OLD];
      interrupt();
      yield OLD;
    }
    await expect(
      writeObject(
        volume,
        rows(() => JSON.parse('{')),
        OVERWRITE,
      ),
    ).rejects.toThrow(SyntaxError);
    const aborted = writeObject(
      volume,
      rows(() => controller.abort('enough')),
      { ...OVERWRITE, signal: controller.signal },
    );
    await expect(aborted).rejects.toBe('enough');
    expect(await readObject(volume)).toEqual(NEW);
    if (names) expect(names()).toEqual(FINISHED);
  });
});

test('one killed overwrite after another never loses the object, and the last leaves no litter', async () => {
  const random = seeded(3);
  const volume = listedVolume();
  let current = OLD;
  await writeObject(volume, current);
  for (let round = 1; round < 150; round++) {
    const value = counting(random.pick([[5], [3, 2], [2, 1, 2]]), round);
    const chunks = value.shape.map((length) => random.int(1, length));
    await tryWrite(breakingAt(volume, random.int(0, 24), 'killed'), value, { chunks, overwrite: true });
    const found = await readObject(volume);
    expect([current, value]).toContainEqual(found);
    current = found;
    expect(new Set([...volume.names].map((name) => /^staged-\w+/.exec(name)?.[0])).size).toBeLessThanOrEqual(3);
  }
  await writeObject(volume, NEW, OVERWRITE);
  expect([...volume.names].sort()).toEqual(FINISHED);
});

test('a new object may be made from slices of the one that it replaces', async () => {
  const volume = listedVolume();
  await writeObject(volume, OLD, OVERWRITE);
  async function* reversed() {
    for (let row = 5; row >= 0; row--) yield readObject(volume, { indices: [row] });
  }
  await writeObject(volume, reversed(), OVERWRITE);
  expect(await readObject(volume)).toEqual(referenceSlice(OLD, [[null, null, -1]]));
});

test.each([false, true])('a long stream that is killed leaves nothing for good (over an object: %s)', async (over) => {
  const volume = listedVolume();
  if (over) await writeObject(volume, OLD);
  function* rows() {
    yield counting([400]);
  }
  await tryWrite(breakingAt(volume, 300, 'killed'), rows(), { chunks: [1], overwrite: true });
  expect(volume.names.size).toBeGreaterThan(290);
  await writeObject(volume, NEW, OVERWRITE);
  expect([...volume.names].sort()).toEqual(FINISHED);
});

test('a staged chunk that was damaged is not put in place, and the error says how things stand', async () => {
  const volume = listedVolume();
  await writeObject(volume, OLD);
  const damaging = watched(
    volume,
    (verb, name) => verb === 'read' && /^staged/.test(name) && rewrite(volume, name, flipping(-1)),
  );
  await expect(writeObject(damaging, NEW, OVERWRITE)).rejects.toThrow(refusal('CHECKSUM_MISMATCH', /write it again/));
});

test('a damaged .overwrite blocks no write', async () => {
  const volume = listedVolume();
  await writeObject(volume, OLD);
  await volume.write('.overwrite', [bytes(0xc1)]);
  await writeObject(volume, NEW, OVERWRITE);
  expect([...volume.names].sort()).toEqual(FINISHED);
});

describe('of two writers that overwrite', () => {
  /** Runs a whole other write just before the first write whose name matches. */
  async function overlapping(pattern) {
    const volume = listedVolume();
    await writeObject(volume, counting([1]));
    const pending = [() => writeObject(volume, OLD, OVERWRITE)];
    const slow = watched(volume, (verb, name) => verb === 'write' && pattern.test(name) && pending.pop()?.());
    await expect(writeObject(slow, NEW, OVERWRITE)).rejects.toThrow(refusal('CHANGED', /another writer/));
    return volume;
  }

  test('the one that is still staging gives way', async () => {
    const volume = await overlapping(/^staged/);
    expect([await readObject(volume), [...volume.names].sort()]).toEqual([OLD, [...FINISHED, '2,0.dat']]);
  });

  test('one that is moving its chunks into place leaves an error, not a mix', async () => {
    await expect(readObject(await overlapping(/^1,0/))).rejects.toThrow(refusal('TRUNCATED', /incomplete/));
  });
});

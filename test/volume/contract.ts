// What every store must do. `make()` gives `{ volume, writer }` on a new, empty folder. They are the same volume,
// except that a read-only store is filled through another. It also runs in a page and in workerd, so uses nothing of Node's.
import { encodeSafetensors } from 'tensorwire/formats';
import { openFile, readObject, statObject, writeObject } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { bytes, counting, flipping, randomSlices, referenceSlice, rewrite } from './support.js';

const TEN = bytes(0, 1, 2, 3, 4, 5, 6, 7, 8, 9);
const ESCAPES = ['', '.', '..', '.. ', '../x', 'a/b', '/x', '..\\x', 'C:x', 'a\0b', 'a\nb', '\ud800', 7, undefined];

const bitsOf = ({ data, ...rest }) => ({
  ...rest,
  bytes: new Uint8Array(data.buffer, data.byteOffset, data.byteLength),
});

function readingContract(make) {
  test('reads a file whole and by ranges, which the end of the file cuts short', async () => {
    const { volume, writer } = await make();
    await writer.write('a', [TEN.subarray(0, 3), TEN.subarray(3, 3), TEN.subarray(3)]);
    expect(await volume.read('a')).toEqual({ bytes: TEN, size: 10, version: expect.any(String) });
    for (const [offset, length] of [
      [0, 1],
      [2, 5],
      [9, 1],
      [0, 10],
      [7, 100],
      [4, undefined],
      [3, 0],
    ]) {
      const expected = TEN.slice(offset, offset + (length ?? 10));
      expect(await volume.read('a', { offset, length })).toMatchObject({ bytes: expected, size: 10 });
    }
    for (const offset of [10, 11]) expect((await volume.read('a', { offset, length: 4 })).bytes).toEqual(bytes());
  });

  test('reads into several buffers', async () => {
    const { volume, writer } = await make();
    await writer.write('a', [TEN]);
    const targets = [new Uint8Array(2), new Uint8Array(0), new Uint8Array(7).fill(99)];
    expect(await volume.readInto('a', targets, { offset: 3 })).toMatchObject({ bytesRead: 7, size: 10 });
    expect(targets).toEqual([bytes(3, 4), bytes(), bytes(5, 6, 7, 8, 9, 99, 99)]);
  });

  test('reads an empty file', async () => {
    const { volume, writer } = await make();
    await writer.write('a', []);
    expect(await volume.read('a')).toMatchObject({ bytes: bytes(), size: 0 });
    expect(await volume.read('a', { length: 8 })).toMatchObject({ bytes: bytes(), size: 0 });
  });

  test('refuses a missing file and a bad range', async () => {
    const { volume } = await make();
    await expect(volume.read('absent')).rejects.toThrow(refusal('NOT_FOUND', /absent/));
    await expect(volume.read('a', { offset: -1 })).rejects.toThrow(refusal('INVALID_ARGUMENT', /offset/));
    await expect(volume.read('a', { length: 1.5 })).rejects.toThrow(refusal('INVALID_ARGUMENT', /length/));
  });

  test('keeps odd names apart, and lets none leave the root', async () => {
    const { volume, writer } = await make();
    const names = ['0,0.dat', '.meta', 'a b', 'a+b', 'a%20b', '%2e%2e', '..%2fx', 'a?b=c', 'a#b', "é日&'(*)"];
    for (const [index, name] of names.entries()) await writer.write(name, [bytes(index)]);
    for (const [index, name] of names.entries()) expect((await volume.read(name)).bytes).toEqual(bytes(index));
    for (const name of ESCAPES) {
      for (const call of [() => volume.read(name), () => writer.write(name, [TEN]), () => writer.delete(name)]) {
        await expect(call()).rejects.toThrow(refusal('INVALID_ARGUMENT', /plain file name/));
      }
    }
  });

  test('gives a new version to new contents, so that a change between two reads is noticed', async () => {
    const { volume, writer } = await make();
    const fileFrom = (first) => [encodeSafetensors({ x: counting([20_000], first) })];
    await writer.write('a', fileFrom(0));
    const file = await openFile({ read: (range) => volume.read('a', range) });
    expect((await file.read('x', [[-1, null]])).data).toEqual(Int32Array.of(19_999));
    await writer.write('a', fileFrom(1), { overwrite: true });
    await expect(file.read('x')).rejects.toThrow(refusal('CHANGED'));
    await writer.delete('a');
    await expect(file.read('x')).rejects.toThrow(refusal('CHANGED'));
  });

  test("rejects with an aborted signal's reason", async () => {
    const { volume, writer } = await make();
    await writer.write('a', [TEN]);
    const signal = AbortSignal.abort('enough');
    await expect(volume.read('a', { signal })).rejects.toBe('enough');
    await expect(writer.write('b', [TEN], { signal })).rejects.toBe('enough');
    await expect(writer.delete('a', { signal })).rejects.toBe('enough');
    await expect(readObject(volume, { signal })).rejects.toBe('enough');
    await expect(volume.read('b')).rejects.toThrow(refusal('NOT_FOUND'));
    expect((await volume.read('a')).bytes).toEqual(TEN);
  });

  test('holds a tensor in chunks, and names a damaged or missing one', async () => {
    const { volume, writer } = await make();
    const random = seeded(1);
    const value = random.tensor('float32', [9, 7, 5]);
    await expect(readObject(volume)).rejects.toThrow(refusal('NOT_FOUND', /holds no object/));
    const info = await writeObject(writer, value, { chunks: [4, 4, null], meta: { step: 7 } });
    expect(info).toEqual({
      dtype: 'float32',
      shape: [9, 7, 5],
      nsplits: [[4, 4, 1], [4, 3], [5]],
      meta: { step: 7 },
      checksums: true,
    });
    expect(await statObject(volume)).toEqual(info);
    for (const slices of [[], ...Array.from({ length: 10 }, () => randomSlices(random, value.shape))]) {
      expect(bitsOf(await readObject(volume, { slices }))).toEqual(bitsOf(referenceSlice(value, slices)));
    }
    await rewrite(writer, '1,1,0.dat', flipping(-1));
    await expect(readObject(volume)).rejects.toThrow(refusal('CHECKSUM_MISMATCH', /"1,1,0.dat"/));
    await writer.delete('1,1,0.dat');
    await expect(readObject(volume)).rejects.toThrow(refusal('NOT_FOUND', /"1,1,0.dat"/));
    await expect(writeObject(writer, 'text')).rejects.toThrow(refusal('ALREADY_EXISTS'));
    await writeObject(writer, 'text', { overwrite: true });
    expect(await readObject(volume)).toBe('text');
    await expect(volume.read('0,0,0.dat')).rejects.toThrow(refusal('NOT_FOUND'));
  });
}

function writingContract(make) {
  test('replaces a file only with overwrite', async () => {
    const { volume } = await make();
    await volume.write('a', [bytes(1)]);
    await expect(volume.write('a', [bytes(2)])).rejects.toThrow(refusal('ALREADY_EXISTS'));
    expect((await volume.read('a')).bytes).toEqual(bytes(1));
    await volume.write('a', [bytes(3, 4)], { overwrite: true });
    expect((await volume.read('a')).bytes).toEqual(bytes(3, 4));
  });

  test('lets one of several writers create a file', async () => {
    const { volume } = await make();
    const results = await Promise.allSettled([0, 1, 2, 3].map((index) => volume.write('a', [bytes(index)])));
    const winners = [...results.keys()].filter((index) => results[index].status === 'fulfilled');
    expect(winners).toEqual([...(await volume.read('a')).bytes]);
  });

  test('deletes, and takes a missing file as deleted', async () => {
    const { volume } = await make();
    await volume.delete('a');
    await volume.write('a', [TEN]);
    await volume.delete('a');
    await expect(volume.read('a')).rejects.toThrow(refusal('NOT_FOUND'));
  });

  test.each([
    ['a small file', 5],
    ['a large one', 4 * 2 ** 20 + 1],
  ])('writes %s from one shared buffer that is reused', async (_, length) => {
    const { volume } = await make();
    const part = new Uint8Array(new SharedArrayBuffer(length + 2), 1, length);
    async function* parts() {
      for (const value of [65, 66, 67]) yield part.fill(value);
      part.fill(0);
    }
    await volume.write('a', parts());
    const { bytes: stored } = await volume.read('a');
    const runs = [0, 1, 2].map((index) => stored.subarray(index * length, (index + 1) * length));
    const ends = runs.map((run, index) => run.findIndex((byte) => byte !== 65 + index));
    expect([stored.length, ends]).toEqual([3 * length, [-1, -1, -1]]);
  });

  test.each([
    ['a small write', 5],
    ['a large one', 6 * 2 ** 20],
  ])('keeps the old file when %s fails or is aborted', async (_, length) => {
    const { volume } = await make();
    await volume.write('a', [TEN]);
    const controller = new AbortController();
    async function* parts(interrupt) {
      yield new Uint8Array(length);
      interrupt();
      yield TEN;
    }
    const broken = parts(() => JSON.parse('{'));
    await expect(volume.write('a', broken, { overwrite: true })).rejects.toThrow(SyntaxError);
    const aborted = parts(() => controller.abort('enough'));
    await expect(volume.write('a', aborted, { overwrite: true, signal: controller.signal })).rejects.toBe('enough');
    for (const wrong of [TEN, TEN.buffer, undefined]) {
      await expect(volume.write('a', wrong, { overwrite: true })).rejects.toThrow(refusal('INVALID_ARGUMENT'));
    }
    expect((await volume.read('a')).bytes).toEqual(TEN);
  });

  test('heeds an abort while the producer is stuck', { timeout: 5000 }, async () => {
    const { volume } = await make();
    const controller = new AbortController();
    async function* stuck() {
      yield TEN;
      await new Promise(() => controller.abort('enough'));
    }
    await expect(volume.write('a', stuck(), { signal: controller.signal })).rejects.toBe('enough');
    await expect(volume.read('a')).rejects.toThrow(refusal('NOT_FOUND'));
  });
}

export function volumeContract(make, { readOnly = false } = {}) {
  readingContract(make);
  if (!readOnly) return writingContract(make);
  test('refuses to write or delete', async () => {
    const { volume } = await make();
    await expect(writeObject(volume, 1)).rejects.toThrow(refusal('UNSUPPORTED', /read-only/));
    await expect(volume.delete('a')).rejects.toThrow(refusal('UNSUPPORTED', /read-only/));
  });
}

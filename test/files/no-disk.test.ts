import { convertFile, openTensors, saveTensors } from 'tensorwire/files';
import { expect, test, vi } from 'vitest';
import { refusal } from '../support/errors.js';

vi.mock('../../src/files/disk.js', () => import('../../src/files/no-disk.js'));

test('without a file system, a path is refused and streams still work', async () => {
  const x = Int8Array.of(1, 2);
  const { readable, writable } = new TransformStream();
  const [, file] = await Promise.all([
    saveTensors(writable, { x }, { format: 'npz' }),
    openTensors(new Response(readable)),
  ]);
  expect((await file.read('x')).data).toEqual(x);
  for (const work of [
    () => openTensors('a.npy'),
    () => saveTensors('a.npy', { x }),
    () => convertFile('a.npy', 'b.npy'),
  ]) {
    await expect(work()).rejects.toThrow(refusal('UNSUPPORTED', /a path needs a file system/));
  }
});

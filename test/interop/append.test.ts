import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { saveTensors } from 'tensorwire/files';
import { writeBatches } from 'tensorwire/node';
import { expect, onTestFinished, test } from 'vitest';
import { stamped } from '../support/batches.js';
import { refusal } from '../support/errors.js';
import { tempFolder } from '../support/temp.js';
import { python, ROOT, tool } from '../support/tools.js';

const PEER = join(ROOT, 'test/interop/python/append_peer.py');
const TAKEN = refusal('ALREADY_EXISTS', /being appended to by process or thread/);
const append = (path, id, options) => writeBatches(path, stamped(id, 8), { append: true, ...options });

test('Node and Python keep each other out, and pyarrow reads what both appended', async () => {
  const path = join(tempFolder(), 'a.arrows');
  function* holding() {
    yield stamped(1, 8);
    expect(python(PEER, ['hold', path, '7'])).toMatch(/being appended to by process or thread/);
  }
  await writeBatches(path, holding(), { append: true });

  const child = spawn(tool('python', 'python'), ['-B', PEER, 'hold', path, '2']);
  onTestFinished(() => void child.kill('SIGKILL'));
  await once(child.stdout, 'data');
  await expect(append(path, 8)).rejects.toThrow(TAKEN);
  child.kill('SIGKILL');
  await once(child, 'close');
  await append(path, 3, { compress: true });
  expect(python(PEER, ['hold', path, '4'], { input: '' })).toBe('4\n');
  expect(JSON.parse(python(PEER, ['list', path]))).toEqual([1, 2, 3, 4]);
});

test.runIf(process.platform === 'linux')('the lock of a Worker that was ended is free', async () => {
  const path = join(tempFolder(), 'a.arrows');
  const worker = new Worker(new URL('../heavy/append-child.mjs', import.meta.url), { argv: [path, 1], stdout: true });
  await once(worker.stdout, 'data');
  await expect(append(path, 0)).rejects.toThrow(TAKEN);
  await worker.terminate();
  await expect.poll(() => append(path, 0).then(() => 'appended')).toBe('appended');
});

test("Python's read and ShardDataset open Arrow's file form beside a stream that was appended to", async () => {
  const [file, stream] = ['a.arrow', 'b.arrows'].map((name) => join(tempFolder(), name));
  await saveTensors(file, [stamped(1, 8), stamped(2, 70_000)]);
  for (const id of [3, 4]) await append(stream, id);
  expect(python(PEER, ['shards', file, stream])).toBe('[[1, 2, 3, 4], [4, 3, 2, 1]]\n');
});

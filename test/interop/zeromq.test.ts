import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { tensor } from 'tensorwire';
import { decodeFrames, encodeFrames } from 'tensorwire/formats';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Request } from 'zeromq';
import { ROOT, tool } from '../support/tools.js';

const EXAMPLE = join(ROOT, 'examples', 'zeromq');
let worker: ReturnType<typeof spawn> | undefined;
let endpoint: string;

beforeAll(async () => {
  const args = ['-B', join(EXAMPLE, 'worker.py'), 'tcp://127.0.0.1:*'];
  worker = spawn(tool('python', 'python'), args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const lines = createInterface({ input: worker.stdout });
  [endpoint] = await Promise.race([once(lines, 'line'), once(lines, 'close')]);
  expect(endpoint, 'the endpoint that the worker prints').toMatch(/^tcp:\/\/127\.0\.0\.1:\d+$/);
});

afterAll(() => worker?.kill());

test('the example client and PyTorch trade frames', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [join(EXAMPLE, 'client.mjs'), endpoint]);
  expect(stdout.trim().split('\n')).toEqual([
    'step 1: float32[8, 3, 112, 112], mean 1',
    'step 2: float32[8, 3, 112, 112], mean 2',
    'step 3: float32[8, 3, 112, 112], mean 3',
    `photos: float32[2, 3, 8, 8], mean ${127.5 / 256}`,
  ]);
});

test('the worker answers a bad request with an error, and the next with its values', async () => {
  const socket = new Request({ receiveTimeout: 30_000, linger: 0 });
  onTestFinished(() => socket.close());
  socket.connect(endpoint);
  const ask = async (frames) => {
    await socket.send(frames);
    return socket.receive();
  };
  const [meta, data] = encodeFrames(tensor(Float64Array.of(1, 2, 3, 4, 5, 6, 7, 8), [1, 2, 4]));
  expect((await ask([meta, new Uint8Array(0)])).map(String)).toEqual([expect.stringContaining('RuntimeError')]);
  expect(decodeFrames(await ask([meta, data]))).toEqual(tensor(Float64Array.of(3.5, 5.5), [1, 1, 2]));
});

import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { encodeNpy } from 'tensorwire/formats';
import { folderVolume } from 'tensorwire/node';
import { httpVolume, memoryVolume, readObject, writeObject } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { LIMITS } from '../../src/limits.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';
import { tempFolder } from '../support/temp.js';
import { ROOT } from '../support/tools.js';
import { counting, serve, watched } from '../volume/support.js';

const CHILD = join(ROOT, 'test/heavy/volume-child.mjs');

async function expectTenRows(folder, value, start) {
  const { url, requests } = await serve(folder);
  const rowLength = value.data.length / value.shape[0];
  const rows = await readObject(httpVolume(url), { slices: [[start, start + 10]] });
  expect(tagged(rows)).toEqual(tagged(counting(value.shape.with(0, 10), start * rowLength)));
  expect(requests.length).toBeLessThanOrEqual(4);
  expect(requests.reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThanOrEqual(2 * rows.data.byteLength + 128_000);
}

test('ten rows of 1 GiB cost at most twice their bytes plus 128 kB, in at most 4 requests', async () => {
  const data = new Int32Array(2 ** 28);
  for (let i = 0; i < data.length; i++) data[i] = i;
  for (const shape of [[2 ** 28], [2 ** 18, 1024], [1024, 512, 512], [64, 2048, 2048]]) {
    const folder = tempFolder();
    const value = { dtype: 'int32', shape, data };
    const { nsplits } = await writeObject(folderVolume(folder), value);
    for (const start of [0, nsplits[0][0] - 5, shape[0] - 10]) await expectTenRows(folder, value, start);
    rmSync(folder, { recursive: true });
  }
  const folder = tempFolder();
  const value = { dtype: 'int32', shape: [2 ** 18, 1024], data };
  await writeObject(folderVolume(folder), value, { chunks: [null, null] });
  await expectTenRows(folder, value, 200_000);
  rmSync(join(folder, '.meta'));
  await expectTenRows(folder, value, 200_000);
});

test('a 5 GB tensor is written, and read by slices, in under 500 MB resident', () => {
  const report = JSON.parse(execFileSync(process.execPath, [CHILD, 'huge', tempFolder()], { encoding: 'utf8' }));
  console.log(`5 GB on a folder: ${Math.round(report.peakBytes / 1e6)} MB resident at most`);
  expect(report).toMatchObject({ shape: [1_250_000, 1000], wrong: 0, checked: 1_250_000_000 + 1_250_000 });
  expect(report.peakBytes).toBeLessThan(500e6);
});

test('a writer that is killed leaves one whole version, and the next write clears up', async () => {
  const random = seeded(1);
  const folder = tempFolder();
  const volume = folderVolume(folder);
  const outcomes = new Set();
  for (let round = 0; round < 20; round++) {
    const child = spawn(process.execPath, [CHILD, 'rewrite', folder], { stdio: ['ignore', 'pipe', 'inherit'] });
    const exited = once(child, 'exit');
    await once(child.stdout, 'data');
    // The child rests after each version, so that an early kill tends to find a whole one.
    await sleep(round % 4 === 0 ? 0 : random.int(50, 150));
    child.kill('SIGKILL');
    await exited;
    for (const slices of [[], [[1, null, 2]]]) {
      const outcome = await readObject(volume, { slices }).then(
        ({ data }) => new Set(data).size,
        (error) => error.code,
      );
      outcomes.add(outcome);
    }
  }
  expect(outcomes).toEqual(new Set([1]));
  await writeObject(volume, 1, { overwrite: true });
  expect(readdirSync(folder).sort()).toEqual(['.meta', '0,0.dat']);
});

/** Kills its process just before the nth call that renames or removes a file. */
const killerAt = (count) => `
  import fs from 'node:fs';
  import { syncBuiltinESMExports } from 'node:module';
  let left = ${count};
  for (const name of ['rename', 'unlink']) {
    const call = fs.promises[name];
    fs.promises[name] = (...args) => (left-- === 0 && process.kill(process.pid, 'SIGKILL'), call(...args));
  }
  syncBuiltinESMExports();`;

test('convert --to volume -f that is killed at any step leaves one whole object, and the next clears up', async () => {
  const folder = tempFolder();
  const [input, output] = [join(folder, 'in.npy'), join(folder, 'out')];
  const [before, after] = [counting([6, 2]), counting([4, 2], 100)];
  writeFileSync(input, encodeNpy(after));
  const command = [join(ROOT, 'dist/cli.js'), 'convert', input, output, '--to', 'volume', '-f'];
  const outcomes = new Set();
  for (let step = 0; ; step++) {
    await writeObject(folderVolume(output), before, { chunks: [2, null], overwrite: true });
    const killer = `data:text/javascript,${encodeURIComponent(killerAt(step))}`;
    const { signal } = spawnSync(process.execPath, ['--import', killer, ...command]);
    if (!signal) break;
    const found = await readObject(folderVolume(output));
    expect([tagged(before), tagged(after)]).toContainEqual(tagged(found));
    outcomes.add(found.shape[0]);
    execFileSync(process.execPath, command, { stdio: 'ignore' });
    expect(readdirSync(folder, { recursive: true }).sort()).toEqual(['in.npy', 'out', 'out/.meta', 'out/0,0.dat']);
  }
  expect(outcomes).toEqual(new Set([6, 4]));
});

test('a value that is no tensor may be as large as a message', async () => {
  const reached = watched(memoryVolume(), () => Promise.reject('reached'));
  await expect(writeObject(reached, new Uint8Array(LIMITS.messageBytes - 100))).rejects.toBe('reached');
  await expect(writeObject(reached, new Uint8Array(LIMITS.messageBytes))).rejects.toThrow(refusal('LIMIT_EXCEEDED'));
});

test("another writer's .meta and envelope are refused past their limits, by their size alone", async () => {
  const sparse = (name, start, size) => {
    const folder = tempFolder();
    writeFileSync(join(folder, name), Uint8Array.from(start));
    truncateSync(join(folder, name), size);
    return folderVolume(folder);
  };
  const envelope = sparse('0,0.dat', [2, 0, 0, 0, 0x91, 1], LIMITS.messageBytes + 1);
  await expect(readObject(envelope)).rejects.toThrow(refusal('LIMIT_EXCEEDED', /messageBytes/));
  await expect(readObject(sparse('.meta', [0x80], LIMITS.headerBytes))).rejects.toThrow(
    refusal('BAD_DATA', /after its map/),
  );
  await expect(readObject(sparse('.meta', [0x80], LIMITS.headerBytes + 1))).rejects.toThrow(refusal('LIMIT_EXCEEDED'));
});

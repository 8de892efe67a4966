import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readBatches, writeBatches } from 'tensorwire/node';
import { expect, test } from 'vitest';
import { stampOf } from '../support/batches.js';
import { seeded } from '../support/random.js';
import { tempFolder } from '../support/temp.js';
import { python, ROOT, tool } from '../support/tools.js';

const CHILD = join(ROOT, 'test/heavy/append-child.mjs');
const PEER = join(ROOT, 'test/interop/python/append_peer.py');
const WRITERS = [
  (path, first) => spawn(process.execPath, [CHILD, path, first, 'writeBatches']),
  (path, first) => spawn(tool('python', 'python'), ['-B', PEER, 'endless', path, first]),
  (path, first) => spawn(process.execPath, [CHILD, path, first, 'saveTensors']),
];

/** Kills a writer soon after its first batch, and gives the batches that it reported as written. */
async function killed(child, afterMs) {
  let [printed, errors] = ['', ''];
  child.stdout.on('data', (chunk) => (printed += chunk));
  child.stderr.on('data', (chunk) => (errors += chunk));
  const closed = once(child, 'close');
  await Promise.race([once(child.stdout, 'data'), closed]);
  await sleep(afterMs);
  child.kill('SIGKILL');
  expect(await closed, printed + errors).toEqual([null, 'SIGKILL']);
  return printed.split('\n').slice(0, -1).map(Number);
}

/** The whole batches, each checked, and whether a part of another follows them. */
async function found(path) {
  const ids = [];
  try {
    for await (using batch of readBatches(path, { checksum: 'require' })) ids.push(stampOf(batch, 1000));
  } catch (error) {
    if (error.code !== 'TRUNCATED') throw error;
    return { ids, isCut: true };
  }
  return { ids, isCut: false };
}

test('a hundred kills during appends, in Node and Python, lose no finished batch', async () => {
  const random = seeded(100);
  const folder = tempFolder();
  const path = join(folder, 'a.arrows');
  const tally = { kills: 0, cutTails: 0, batches: 0 };
  // A new file for every ten kills keeps the checks short.
  for (let file = 0; file < 10; file++) {
    let kept = [];
    for (let turn = 0; turn < 10; turn++) {
      const first = ++tally.kills * 10_000;
      const finished = await killed(WRITERS[tally.kills % 3](path, String(first)), random.int(0, 12));
      const { ids, isCut } = await found(path);
      // The kill may come between a batch's write and its report.
      const expected = [...kept, ...finished];
      expect([expected, [...expected, first + finished.length]]).toContainEqual(ids);
      kept = ids;
      if (isCut) tally.cutTails++;
    }
    await writeBatches(path, [], { append: true });
    expect([JSON.parse(python(PEER, ['list', path])), readdirSync(folder)]).toEqual([kept, ['a.arrows']]);
    tally.batches += kept.length;
    rmSync(path);
  }
  console.log(tally);
  expect(tally.cutTails).toBeGreaterThan(0);
});

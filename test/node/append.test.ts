import { execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { PassThrough } from 'node:stream';
import { Binary, LargeBinary, Table, tableFromIPC, tableToIPC, vectorFromArray } from 'apache-arrow';
import { encode, encodeStream } from 'tensorwire';
import { writeArrow } from 'tensorwire/arrow';
import { openTensors, saveTensors } from 'tensorwire/files';
import { readBatches, writeBatches } from 'tensorwire/node';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { collect, randomBatch, referenceParts, stamped, stampOf } from '../support/batches.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tempFolder } from '../support/temp.js';

const APPEND = { append: true };
const small = (...ids) => ids.map((id) => stamped(id, 8));
const stamps = async (path) => (await collect(readBatches(path))).map((batch) => stampOf(batch));
const streamOf = async (batches) => Buffer.concat(await collect(encodeStream(batches, { checksum: true })));
const lockOf = (path) => join(dirname(path), '.a.arrows.lock');

function fileWith(bytes) {
  const path = join(tempFolder(), 'a.arrows');
  if (bytes) writeFileSync(path, bytes);
  return path;
}

/** A stream that apache-arrow laid out. */
function byArrow(batches, type = new Binary()) {
  const parts = batches.map((batch) => {
    const tensors = Object.entries(batch).map(([name, data]) => [
      name,
      { dtype: 'uint32', shape: [data.length], data },
    ]);
    return referenceParts(new Map(tensors));
  });
  const column = (name) =>
    vectorFromArray(
      parts.map((part) => part[name]),
      type,
    );
  return Buffer.from(tableToIPC(new Table({ _buffer: column('payload'), _metadata: column('table') })));
}

/** Appends batch 1, runs `meanwhile`, and appends batch 2. */
function appendAround(path, meanwhile) {
  async function* batches() {
    yield stamped(1, 8);
    await meanwhile();
    yield stamped(2, 8);
  }
  return writeBatches(path, batches(), APPEND);
}

let warn;
beforeEach(() => {
  warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
});
afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

describe('appending', () => {
  test('in any steps, by either function, gives the bytes of one write', async () => {
    const random = seeded(18);
    const [path, all] = [fileWith(), []];
    for (let step = 0; step < 20; step++) {
      const some = Array.from({ length: random.int(0, 3) }, () => randomBatch(random));
      if (step === 7) some.push(stamped(7, 300_000));
      await random.pick([writeBatches, saveTensors])(path, some, APPEND);
      all.push(...some);
      expect(readFileSync(path).equals(await streamOf(all))).toBe(true);
    }
    expect(tableFromIPC(readFileSync(path)).numRows).toBe(all.length);
    expect([readdirSync(dirname(path)), warn.mock.calls]).toEqual([['a.arrows'], []]);
  });

  test('leaves a whole stream between batches, and after a failure or an abort', async () => {
    const path = fileWith();
    await appendAround(path, async () => expect(await stamps(path)).toEqual([1]));
    await expect(writeBatches(path, [stamped(3, 8), { x: 1 }], APPEND)).rejects.toThrow(/"x"/);
    const stop = new AbortController();
    async function* stalling() {
      yield stamped(4, 8);
      stop.abort('enough');
      await new Promise(() => {});
    }
    await expect(saveTensors(path, stalling(), { ...APPEND, signal: stop.signal })).rejects.toBe('enough');
    expect([await stamps(path), existsSync(lockOf(path))]).toEqual([[1, 2, 3, 4], false]);
  });

  test('takes back a batch that the disk has no room for', async () => {
    const path = fileWith(await streamOf(small(1)));
    const handle = await open(path);
    const handles = Object.getPrototypeOf(handle);
    await handle.close();
    const { writev } = handles;
    vi.spyOn(handles, 'writev')
      .mockImplementationOnce(function (parts, offset) {
        return writev.call(this, [parts[0].subarray(0, 100)], offset);
      })
      .mockRejectedValueOnce(Object.assign(new Error('full'), { code: 'ENOSPC' }));
    await expect(writeBatches(path, small(2), APPEND)).rejects.toThrow(refusal('IO', /disk is full/));
    expect(await stamps(path)).toEqual([1]);
  });

  test('a file to itself ends, with each batch twice', async () => {
    const path = fileWith(await streamOf([stamped(1, 100_000), stamped(2, 8)]));
    await writeBatches(path, readBatches(path), APPEND);
    expect(await stamps(path)).toEqual([1, 2, 1, 2]);
  });

  test("goes on from another library's stream, closed or not", async () => {
    for (const bytes of [byArrow(small(1, 2)), byArrow(small(1, 2)).subarray(0, -8)]) {
      const path = fileWith(bytes);
      await writeBatches(path, small(3), APPEND);
      expect([await stamps(path), tableFromIPC(readFileSync(path)).numRows]).toEqual([[1, 2, 3], 3]);
    }
  });

  test('refuses what it cannot mean', async () => {
    const path = fileWith(await streamOf(small(1)));
    const beside = (name) => join(dirname(path), name);
    for (const write of [writeBatches, saveTensors]) {
      const both = write(path, small(2), { append: true, overwrite: true });
      await expect(both).rejects.toThrow(refusal('INVALID_ARGUMENT', /only one/));
      await expect(write(beside('no/a.arrows'), [], APPEND)).rejects.toThrow(refusal('NOT_FOUND'));
    }
    await expect(saveTensors(beside('a.arrow'), [], APPEND)).rejects.toThrow(refusal('UNSUPPORTED', /file form/));
    await expect(saveTensors(beside('a.npz'), small(2), APPEND)).rejects.toThrow(refusal('INVALID_ARGUMENT', /npz/));
    const toStream = saveTensors(new WritableStream(), [], { ...APPEND, format: 'native' });
    await expect(toStream).rejects.toThrow(refusal('INVALID_ARGUMENT', /only to a path/));
    await writeBatches(new PassThrough(), [], APPEND);
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/appends only to a path/)]]);
    expect([await stamps(path), readdirSync(dirname(path))]).toEqual([[1], ['a.arrows']]);
    execFileSync('mkfifo', [beside('pipe')]);
    await expect(writeBatches(beside('pipe'), [], APPEND)).rejects.toThrow(refusal('INVALID_ARGUMENT', /pipe/));
  });

  test('under .arrow goes on from a stream that writeBatches left there', async () => {
    const path = join(tempFolder(), 'a.arrow');
    await writeBatches(path, small(1), APPEND);
    await saveTensors(path, small(2), { ...APPEND, meta: 'second' });
    expect((await (await openTensors(path)).at(1)).meta).toBe('second');
  });
});

describe('the tail', () => {
  test('is repaired wherever the file was cut, and every whole batch stays', async () => {
    const ends = await Promise.all([[], [1], [1, 2]].map(async (ids) => (await streamOf(small(...ids))).length - 8));
    const whole = await streamOf(small(1, 2));
    const near = [0, ...ends].flatMap((end) => [-1, 0, 1, 4, 5, 7, 8, 41, 223, 224, 239, 243].map((by) => end + by));
    const path = fileWith();
    for (const size of near.filter((size) => size >= 0 && size <= whole.length)) {
      writeFileSync(path, whole.subarray(0, size));
      await writeBatches(path, small(9), APPEND);
      const kept = [1, 2].filter((id) => ends[id] <= size);
      expect(readFileSync(path).equals(await streamOf(small(...kept, 9))), `cut at ${size}`).toBe(true);
    }
    expect(warn).toHaveBeenCalledWith(expect.stringMatching(/removed an unfinished batch of 8 bytes/));
  });

  test('is repaired where the cut batch happens to end like a stream', async () => {
    const whole = await streamOf([stamped(1, 8), { x: new BigInt64Array(64).fill(2n ** 32n - 1n) }]);
    const path = fileWith(whole.subarray(0, -72));
    await writeBatches(path, [], APPEND);
    expect(await stamps(path)).toEqual([1]);
  });

  test('is left alone unless it is an unfinished batch', async () => {
    const [whole, long] = [await streamOf(small(1, 2, 3)), await streamOf([stamped(1, 5000)])];
    const cases = {
      'file form': [writeArrow(small(1), { format: 'file' }), 'UNSUPPORTED'],
      'native dialect': [writeArrow(small(1), { dialect: 'ray' }), 'UNSUPPORTED'],
      'both of type binary': [byArrow(small(1), new LargeBinary()), 'UNSUPPORTED'],
      'ends early': [byArrow(small(1)).subarray(0, -20), 'TRUNCATED'],
      'at offset 0': [Buffer.from('notes'), 'BAD_DATA'],
      'expected a message': [whole.subarray(-8), 'BAD_DATA'],
      'more follows': [Buffer.concat([whole, whole]), 'BAD_DATA'],
      'more follows the end': [Buffer.concat([whole, Buffer.of(0)]), 'BAD_DATA'],
      'expected an Arrow message': [Buffer.concat([whole.subarray(0, -8), Buffer.from('notes')]), 'BAD_DATA'],
      'another follows': [Buffer.concat([long.subarray(0, 600), whole]), 'BAD_DATA'],
    };
    for (const [message, [bytes, code]] of Object.entries(cases)) {
      const path = fileWith(bytes);
      await expect(writeBatches(path, small(9), APPEND)).rejects.toThrow(refusal(code, new RegExp(message)));
      expect([readFileSync(path).equals(bytes), readdirSync(dirname(path))]).toEqual([true, ['a.arrows']]);
    }
  });

  test('is never cut because of a damaged header', async () => {
    const whole = await streamOf(small(1, 2));
    const path = fileWith();
    const recordBytes = (whole.length - 200) / 2;
    // The third byte of each word, so that a length points past the end of the file.
    for (const record of [0, 1]) {
      for (let at = 2; at < 240; at += 4) {
        const damaged = Buffer.from(whole);
        damaged[192 + record * recordBytes + at] ^= 1;
        writeFileSync(path, damaged);
        await writeBatches(path, [], APPEND).catch((error) => expect(error.name).toBe('TensorwireError'));
        expect(readFileSync(path).equals(damaged), `byte ${at} of record ${record}`).toBe(true);
      }
    }
  });
});

describe('the lock', () => {
  const TAKEN = refusal('ALREADY_EXISTS', /being appended to/);

  test('refuses a second writer, by any name, and one that would replace the file', async () => {
    const path = fileWith();
    const link = join(tempFolder(), 'link.arrows');
    symlinkSync(path, link);
    await appendAround(path, async () => {
      await expect(writeBatches(link, small(7), APPEND)).rejects.toThrow(TAKEN);
      await expect(saveTensors(path, small(8), { overwrite: true })).rejects.toThrow(TAKEN);
    });
    expect(await stamps(path)).toEqual([1, 2]);
  });

  test('lets in at least one of many that start together, and never two at once', async () => {
    const path = fileWith();
    const ids = [1, 2, 3, 4, 5, 6];
    const outcomes = await Promise.allSettled(ids.map((id) => writeBatches(path, small(id, id), APPEND)));
    const winners = ids.filter((_, i) => outcomes[i].status === 'fulfilled');
    for (const { reason } of outcomes) if (reason) expect(reason).toEqual(TAKEN);
    expect(winners.length).toBeGreaterThan(0);
    expect((await stamps(path)).sort()).toEqual(winners.flatMap((id) => [id, id]));
  });

  test("is taken from a writer that has ended, and from another machine's after a minute", async () => {
    const path = fileWith();
    let own;
    await appendAround(path, () => ([own] = readdirSync(lockOf(path))));
    const [machine, id, started] = own.split('-');
    const leave = (name, ageSeconds = 0) => {
      mkdirSync(lockOf(path), { recursive: true });
      writeFileSync(join(lockOf(path), name), '.');
      utimesSync(join(lockOf(path), name), new Date(), new Date(Date.now() - ageSeconds * 1000));
    };
    leave(`${machine}-999999999-1-00`);
    // Its id went to a later thread.
    if (started !== '0') leave(`${machine}-${id}-${Number(started) - 1}-00`);
    await writeBatches(path, small(3), APPEND);
    leave('0000000000000000-1-1-00', 50);
    await expect(writeBatches(path, small(7), APPEND)).rejects.toThrow(refusal('ALREADY_EXISTS', /in a minute/));
    leave('0000000000000000-1-1-00', 70);
    await writeBatches(path, small(4), APPEND);
    expect(await stamps(path)).toEqual([1, 2, 3, 4]);
    leave(`${machine}-999999999-1-00`);
    await writeBatches(path, small(5), { overwrite: true });
    expect(readdirSync(dirname(path))).toEqual(['a.arrows']);
  });

  test('stops a writer whose claim or file was taken away', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const later = (change) => () => [change(), vi.setSystemTime(Date.now() + 2000)];
    const [unlocked, moved, grown] = [fileWith(), fileWith(), fileWith()];
    const unlock = later(() => rmSync(lockOf(unlocked), { recursive: true }));
    await expect(appendAround(unlocked, unlock)).rejects.toThrow(refusal('CHANGED', /lock/));
    const move = later(() => renameSync(moved, `${moved}.old`));
    await expect(appendAround(moved, move)).rejects.toThrow(refusal('CHANGED', /moved/));
    expect([await stamps(unlocked), await stamps(`${moved}.old`)]).toEqual([[1], [1]]);
    const grow = () => writeFileSync(grown, encode(stamped(7, 5000)).copyBytes(), { flag: 'a' });
    await expect(appendAround(grown, grow)).rejects.toThrow(refusal('CHANGED', /another program/));
  });
});

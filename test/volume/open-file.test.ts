import { openAsBlob, writeFileSync } from 'node:fs';
import { open as openHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { Binary, LargeBinary, Table, tableToIPC, vectorFromArray } from 'apache-arrow';
import { encode } from 'tensorwire';
import { writeArrow } from 'tensorwire/arrow';
import { encodeNpy, encodeSafetensors } from 'tensorwire/formats';
import { fileSource } from 'tensorwire/node';
import { openFile } from 'tensorwire/volume';
import { describe, expect, onTestFinished, test } from 'vitest';
import { partsOf } from '../../src/codec/parts.js';
import { collect } from '../support/batches.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';
import { tempFolder } from '../support/temp.js';
import { bytes, counting, randomSlices, referenceSlice, serve } from './support.js';

const open = (file, options = {}) => openFile(new Blob([file]), options);
const native = (input, meta = undefined) => encode(input, { meta }).copyBytes();

/** Messages as rows of record batches, laid out by apache-arrow. */
function arrowFile(groups, form, type = new Binary()) {
  const tables = groups.map((messages) => {
    const parts = messages.map(partsOf);
    const column = (key) =>
      vectorFromArray(
        parts.map((part) => part[key]),
        type,
      );
    return new Table({ _buffer: column('payload'), _metadata: column('table') });
  });
  return tableToIPC(new Table(tables.flatMap(({ batches }) => batches)), form);
}

const WRITERS = {
  native: (value) => native({ first: bytes(1), arr_0: value }),
  safetensors: (value) => encodeSafetensors({ first: bytes(1), arr_0: value }),
  npy: encodeNpy,
};

describe.each(Object.keys(WRITERS))('a %s file', (format) => {
  const value = counting([300, 20, 7]);
  const file = WRITERS[format](value);

  test('gives the same slices by URL, Blob, path and a source of its own', async () => {
    const random = seeded(1);
    const folder = tempFolder();
    writeFileSync(join(folder, 'a'), file);
    const { url } = await serve(folder);
    const own = {
      read: async ({ offset, length }) => ({ bytes: file.slice(offset, offset + length), size: file.length }),
    };
    for (const input of [`${url}/a`, new URL(`${url}/a`), new Blob([file]), fileSource(join(folder, 'a')), own]) {
      const opened = await openFile(input);
      expect(opened).toMatchObject({ format, byteLength: file.length, meta: undefined });
      expect(opened.names).toEqual(format === 'npy' ? ['arr_0'] : ['first', 'arr_0']);
      expect(opened.info('arr_0')).toEqual({ dtype: 'int32', shape: [300, 20, 7], byteLength: 168_000 });
      for (const slices of [undefined, ...Array.from({ length: 8 }, () => randomSlices(random, value.shape))]) {
        expect(tagged(await opened.read('arr_0', slices))).toEqual(tagged(referenceSlice(value, slices ?? [])));
      }
      expect(await collect(opened.batches())).toHaveLength(1);
    }
  });

  test('gives ten rows in two requests', async () => {
    const { url, requests } = await serve(new Map([['a', file]]));
    await (await openFile(`${url}/a`)).read('arr_0', [[200, 210]]);
    expect(requests.map((request) => request.bytes)).toEqual([32 * 1024, 10 * 560]);
  });

  test('keeps empty and 0-d shapes, and has no second batch', async () => {
    for (const shape of [[], [0, 4]])
      expect(await (await open(WRITERS[format](counting(shape)))).read('arr_0')).toEqual(counting(shape));
    await expect(open(file, { batch: 1 })).rejects.toThrow(refusal('NOT_FOUND', /batch 1/));
  });

  const readAll = async (damaged) => {
    for await (const batch of (await open(damaged)).batches())
      for (const name of batch.names) await batch.readList(name);
  };

  test('that is cut short anywhere is refused', async () => {
    const small = WRITERS[format](counting([3]));
    for (let length = 0; length < small.length; length++) {
      await expect(readAll(small.subarray(0, length)), `at ${length}`).rejects.toThrow(refusal('TRUNCATED'));
    }
  });

  test('gives values or a typed error under random damage', async () => {
    const random = seeded(2);
    const small = WRITERS[format](counting([3, 2]));
    for (const good of format === 'native' ? [small, arrowFile([[small, small]], 'file')] : [small]) {
      for (let round = 0; round < 300; round++) {
        const damaged = good.with(random.int(0, good.length - 1), random.pick([0, 255, 128, random.int(0, 255)]));
        await readAll(damaged).catch((error) => expect(error.name).toBe('TensorwireError'));
      }
    }
  });
});

test('an npy file in Fortran order and big-endian is sliced in C order', async () => {
  const random = seeded(3);
  const value = counting([90, 400]);
  const header = "{'descr': '>i4', 'fortran_order': True, 'shape': (90, 400), }\n";
  const data = Buffer.alloc(value.data.byteLength);
  for (const item of value.data) data.writeInt32BE(item, 4 * ((item % 400) * 90 + Math.floor(item / 400)));
  const file = await open(
    Buffer.concat([Buffer.from('\x93NUMPY\x01\0', 'latin1'), bytes(header.length, 0), Buffer.from(header), data]),
  );
  for (let round = 0; round < 30; round++) {
    const slices = randomSlices(random, value.shape);
    expect(tagged(await file.read('arr_0', slices))).toEqual(tagged(referenceSlice(value, slices)));
  }
});

test('lists, names and meta are kept', async () => {
  const boxes = [counting([2, 4]), counting([0, 4]), { dtype: 'uint8', shape: [1], data: bytes(9) }];
  const input = new Map(Object.entries({ z: counting([2]), boxes, one: [counting([1])], none: [] }))
    .set('10', bytes())
    .set('__proto__', bytes());
  const file = await open(native(input, { step: 7 }));
  expect([file.names, file.meta]).toEqual([[...input.keys()], { step: 7 }]);
  expect(['z', 'boxes', 'one', 'none'].map(file.listLength)).toEqual([undefined, 3, 1, 0]);
  expect(await Promise.all(['z', 'boxes', 'none'].map((name) => file.readList(name)))).toEqual([
    [counting([2])],
    boxes,
    [],
  ]);
  expect(await file.read('boxes', [[1, 2]], { index: 0 })).toEqual(counting([1, 4], 4));
  expect([await file.read('one'), file.info('boxes', 1).shape]).toEqual([counting([1]), [0, 4]]);
  await expect(file.read('boxes')).rejects.toThrow(refusal('INVALID_ARGUMENT', /list of 3 tensors; give an index/));
  await expect(file.read('z', [null, null])).rejects.toThrow(refusal('INVALID_ARGUMENT', /^tensor "z": /));
  expect(() => file.info('boxes', 3)).toThrow(refusal('NOT_FOUND', /index 3/));
  expect(() => file.info('absent')).toThrow(refusal('NOT_FOUND', /"absent"/));
});

test.each([
  ['native', (input) => native(input, { a: 'b' })],
  ['safetensors', (input) => encodeSafetensors(input, { meta: { a: 'b' } })],
])('a %s file of 20,000 names opens in two requests', async (_, write) => {
  const input = new Map(Array.from({ length: 20_000 }, (_item, index) => [`layer.${index}`, Int32Array.of(index)]));
  const { url, requests } = await serve(new Map([['a', write(input)]]));
  const file = await openFile(`${url}/a`);
  expect([file.names.length, file.meta, requests.length]).toEqual([20_000, { a: 'b' }, 2]);
  expect((await file.read('layer.19999')).data).toEqual(Int32Array.of(19_999));
});

describe.each([
  ['stream', new Binary()],
  ['file', new Binary()],
  ['stream', new LargeBinary()],
])('several batches in %s form (%s)', (form, type) => {
  const messages = [0, 1, 2, 3].map((step) => native({ x: counting([step * 9000], step) }, { step }));
  const file = arrowFile([messages.slice(0, 1), messages.slice(1, 3), messages.slice(3)], form, type);

  test('are walked in order, or picked by number', async () => {
    const batches = await collect((await open(file, { batch: 2 })).batches());
    expect(batches.map(({ meta }) => meta.step)).toEqual([0, 1, 2, 3]);
    for (const [step, batch] of batches.entries()) {
      expect(tagged(await batch.read('x'))).toEqual(tagged(counting([step * 9000], step)));
      expect((await open(file, { batch: step })).meta).toEqual({ step });
    }
    await expect(open(file, { batch: 4 })).rejects.toThrow(refusal('NOT_FOUND'));
  });

  test('are refused where the end is missing, or something follows it', async () => {
    const walk = async (damaged) => collect((await open(damaged)).batches());
    await expect(walk(file.subarray(0, -8))).rejects.toThrow(refusal('TRUNCATED'));
    await expect(walk(Buffer.concat([file, bytes(0)]))).rejects.toThrow(refusal('TRUNCATED'));
  });
});

test('ten rows of the file form take three requests', async () => {
  const value = counting([300, 200]);
  const { url, requests } = await serve(new Map([['a', writeArrow({ x: value }, { format: 'file' })]]));
  expect(await (await openFile(`${url}/a`)).read('x', [[100, 110]])).toEqual(counting([10, 200], 20_000));
  expect(requests.map((request) => request.bytes)).toEqual([32 * 1024, 32 * 1024, 8000]);
});

test('one long run of bytes reports progress on the way', async () => {
  const file = await open(encodeNpy(new Uint8Array(2 ** 24 + 1)));
  const seen = [];
  await file.read('arr_0', [], { onProgress: ({ done }) => seen.push(done) });
  expect(seen).toEqual([expect.any(Number), 2 ** 24 + 1]);
});

test('messages laid end to end are the batches of one file', async () => {
  const file = await open(Buffer.concat([0, 1].map((step) => native({ x: counting([2], step) }))));
  const batches = await collect(file.batches());
  expect(await Promise.all(batches.map((batch) => batch.read('x')))).toEqual([counting([2]), counting([2], 1)]);
});

test('a stream of no batches has no names', async () => {
  const file = await open(arrowFile([[]], 'stream'));
  expect([file.names, await collect(file.batches())]).toEqual([[], []]);
});

test('other files, and what is no file, are refused by name', async () => {
  const column = vectorFromArray([bytes(0x80, 2, 0x4e, 0x2e)], new Binary());
  await expect(open(tableToIPC(new Table({ _buffer: column, _metadata: column })))).rejects.toThrow(
    refusal('UNSUPPORTED', /Ray/),
  );
  await expect(open(tableToIPC(new Table({ x: column })))).rejects.toThrow(refusal('UNSUPPORTED', /columns/));
  await expect(open('<!doctype html>')).rejects.toThrow(refusal('UNSUPPORTED', /HTML/));
  await expect(openFile('model.safetensors')).rejects.toThrow(refusal('INVALID_ARGUMENT', /fileSource/));
  for (const input of [undefined, bytes(1)])
    await expect(openFile(input)).rejects.toThrow(refusal('INVALID_ARGUMENT', /Blob/));
  await expect(openFile(fileSource(join(tempFolder(), 'absent')))).rejects.toThrow(refusal('NOT_FOUND', /absent/));
});

test('a Blob whose file has changed says so', async () => {
  const path = join(tempFolder(), 'a');
  writeFileSync(path, encodeNpy(counting([20_000])));
  const file = await openFile(await openAsBlob(path));
  writeFileSync(path, encodeNpy(counting([20_001])));
  await expect(file.read('arr_0')).rejects.toThrow(refusal('CHANGED', /^tensor "arr_0"/));
});

test('reads report progress, and stop at an abort', async () => {
  const file = await open(encodeNpy(counting([3, 50_000])));
  const seen = [];
  await file.read('arr_0', [null, [0, 2]], { onProgress: ({ done, total }) => seen.push([done, total]) });
  expect(seen).toEqual([
    [8, 24],
    [16, 24],
    [24, 24],
  ]);
  const signal = AbortSignal.abort('enough');
  for (const work of [
    file.read('arr_0', [], { signal }),
    collect(file.batches({ signal })),
    open(bytes(), { signal }),
  ].map((promise) => promise.catch((reason) => reason))) {
    expect(await work).toBe('enough');
  }
});

test('what merely has a read method is refused with a typed error', async () => {
  const handle = await openHandle(new URL(import.meta.url));
  onTestFinished(() => handle.close());
  for (const input of [handle, Readable.from([]), { read: async () => bytes(1) }, { read: async () => null }]) {
    await expect(openFile(input)).rejects.toThrow(refusal('INVALID_ARGUMENT'));
  }
});

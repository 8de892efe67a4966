import { once } from 'node:events';
import { createServer } from 'node:http';
import { inspect } from 'node:util';
import { allocate, createCodec, decode, decodeStream, encode, encodeBytes, encodeStream, tensor } from 'tensorwire';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { arrowRows } from '../support/arrow-rows.js';
import { collect, referenceParts, stamped, stampOf } from '../support/batches.js';
import { refusal } from '../support/errors.js';

const input = { x: tensor(Float32Array.of(1, 2), [2, 1]), rows: [tensor(Uint8Array.of(3))] };
const spec = { x: { dtype: 'uint8', shape: [1] } };

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllGlobals();
});

describe('options', () => {
  const codec = createCodec();
  const calls = [
    ['encode', (options) => encode(input, options), 'metadata', 'meta'],
    ['decode', (options) => decode(encodeBytes(input), options), 'Copy', 'copy'],
    ['allocate', (options) => allocate(spec, options), 'zeroed', 'zero'],
    ['createCodec', (options) => createCodec(options), 'maxPoolByte', 'maxPoolBytes'],
    ['codec.encode', (options) => codec.encode(input, options), 'checksums', 'checksum'],
    ['codec.decode', (options) => codec.decode(encodeBytes(input), options), 'checkSum', 'checksum'],
    ['codec.allocate', (options) => codec.allocate(spec, options), 'metadata', 'meta'],
    ['encodeStream', (options) => encodeStream([], options), 'abortSignal', 'signal'],
    ['decodeStream', (options) => decodeStream([], options), 'maxByte', 'maxBytes'],
  ];

  test.each(calls)('%s takes null, and warns once of an unknown name', (caller, call, wrong, right) => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    for (const options of [null, { [wrong]: 1 }, { [wrong]: 1 }]) call(options);
    expect(warn.mock.calls).toEqual([[`tensorwire: ${caller} has no option "${wrong}"; did you mean "${right}"?`]]);
  });

  test('encodeBytes refuses an unknown name', () => {
    expect(() => encodeBytes(input, { metadata: 1 })).toThrow(refusal('INVALID_ARGUMENT', /did you mean "meta"/));
  });
});

test('encodeBytes gives the same message in a buffer that holds nothing else', () => {
  const bytes = encodeBytes(input, { meta: { id: 1 }, checksum: true });
  expect(bytes).toEqual(encode(input, { meta: { id: 1 }, checksum: true }).copyBytes());
  expect([bytes.byteOffset, bytes.buffer.byteLength]).toEqual([0, bytes.length]);
  expect(decode(structuredClone(bytes, { transfer: [bytes.buffer] })).toObject()).toEqual(input);
});

describe('a Batch', () => {
  test('shows its names, dtypes, shapes and meta as JSON and in a snapshot', () => {
    expect(JSON.parse(JSON.stringify(encode(input, { meta: { id: 7 } })))).toEqual({
      tensors: { x: { dtype: 'float32', shape: [2, 1] }, rows: [{ dtype: 'uint8', shape: [1] }] },
      meta: { id: 7 },
    });
    expect(allocate({ x: { dtype: 'int8', shape: [] } })).toMatchInlineSnapshot(`
      {
        "tensors": {
          "x": {
            "dtype": "int8",
            "shape": [],
          },
        },
      }
    `);
    const released = encode(input);
    released.release();
    expect(JSON.stringify(released)).toBe('"Batch <released>"');
  });

  test.each([
    ['decoded', () => decode(encodeBytes(input))],
    ['encoded', () => createCodec({ maxPoolBytes: 0 }).encode(input)],
  ])('that was %s throws once its buffer is transferred', (_, make) => {
    const batch = make();
    structuredClone(batch.bytes, { transfer: [batch.bytes.buffer] });
    for (const use of [() => batch.tensor('x'), () => [...batch], () => batch.bytes, () => encode(batch)]) {
      expect(use).toThrow(refusal('RELEASED', /transferred/));
    }
    expect(inspect(batch)).toMatch(/transferred/);
  });
});

describe('a stream', () => {
  test('whose connection is cut delivers its whole batches, then a typed error', async () => {
    const bytes = Buffer.concat(await collect(encodeStream([stamped(1, 64), stamped(2, 64)])));
    const server = createServer((_, response) => response.write(bytes.subarray(0, -100))).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const codec = createCodec();
    const batches = decodeStream((await fetch(`http://127.0.0.1:${server.address().port}`)).body, { codec });
    const { value: first } = await batches.next();
    expect(stampOf(first)).toBe(1);
    first.release();
    server.closeAllConnections();
    server.close();
    await expect(batches.next()).rejects.toThrow(refusal('IO', /connection/));
    expect(codec.stats().usedBytes).toBe(0);
  });

  test("passes on its source's own error", async () => {
    const error = new Error('mine');
    await expect(collect(decodeStream(new ReadableStream({ pull: (c) => c.error(error) })))).rejects.toBe(error);
  });

  test('that is aborted while its sink stalls holds no pooled memory', async () => {
    const codec = createCodec();
    const abort = new AbortController();
    const rows = arrowRows([1, 2, 3].map(() => referenceParts(new Map(Object.entries(input)))));
    async function* relay() {
      for await (const batch of decodeStream(rows, { codec, signal: abort.signal })) {
        const copy = decode(batch.copyBytes());
        batch.release();
        yield copy;
      }
    }
    let chunks = 0;
    const sink = new WritableStream({ write: () => (++chunks === 2 ? new Promise(() => {}) : undefined) });
    void encodeStream(relay()).pipeTo(sink);
    await vi.waitFor(() => expect(chunks).toBe(2));
    expect(codec.stats().usedBytes).toBeGreaterThan(0);
    abort.abort();
    expect(codec.stats().usedBytes).toBe(0);
  });

  test('accounts for every byte after a message', async () => {
    const message = encodeBytes(input);
    const tails = [
      [0],
      [255],
      new Uint8Array(8),
      message.subarray(-8),
      message.subarray(0, 192),
      message.subarray(192),
    ];
    for (const tail of tails) {
      const bytes = Buffer.concat([message, Uint8Array.from(tail)]);
      const typed = expect.objectContaining({ code: expect.stringMatching(/BAD_DATA|TRUNCATED/) });
      expect(() => decode(bytes)).toThrow(typed);
      await expect(collect(decodeStream(bytes))).rejects.toThrow(typed);
    }
  });
});

describe('a runtime', () => {
  test('that refuses a memory with a string, as Firefox does, gets ordinary batches or a typed error', async () => {
    encode({});
    vi.resetModules();
    const fresh = await import('tensorwire');
    vi.spyOn(WebAssembly, 'Memory').mockImplementation(function refuse() {
      throw 'out of memory';
    });
    expect(createCodec().encode(input).toObject()).toEqual(input);
    expect(() => fresh.encode(input)).toThrow(expect.objectContaining({ code: 'WASM_UNAVAILABLE' }));
  });

  test('with no TextDecoder or TextEncoder, such as jsdom, can import the core', async () => {
    vi.resetModules();
    vi.stubGlobal('TextDecoder', undefined);
    vi.stubGlobal('TextEncoder', undefined);
    const fresh = await import('tensorwire');
    expect(fresh.decode(fresh.encodeBytes(input, { meta: [1] })).meta).toEqual([1]);
  });
});

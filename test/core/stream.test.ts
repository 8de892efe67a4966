import { RecordBatchReader } from 'apache-arrow';
import { createCodec, decode, decodeStream, encode, encodeStream } from 'tensorwire';
import { describe, expect, test, vi } from 'vitest';
import { arrowRows } from '../support/arrow-rows.js';
import { collect, randomBatch, referenceParts, stamped, stampOf } from '../support/batches.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';

const bytesOf = async (stream) => Buffer.concat(await collect(stream));
const never = new Promise(() => {});

function* chunked(bytes, nextLength) {
  for (let at = 0, length = nextLength(); at < bytes.length; at += length, length = nextLength()) {
    yield bytes.subarray(at, at + length);
  }
}

/** Stamped batches without end, with a note of how far it got. */
function endless() {
  const state = { made: 0, closed: false };
  const batches = (function* () {
    try {
      for (;;) yield stamped(state.made++, 64);
    } finally {
      state.closed = true;
    }
  })();
  return { state, batches };
}

describe('encodeStream', () => {
  test('writes one Arrow stream, from inputs and from Batches in any layout', async () => {
    const random = seeded(1);
    const inputs = Array.from({ length: 30 }, () => randomBatch(random));
    const forms = [(input) => input, (input) => encode(input), (input) => decode(arrowRows([referenceParts(input)]))];
    const bytes = await bytesOf(encodeStream(inputs.map((input, i) => forms[i % 3](input))));
    const rows = [...RecordBatchReader.from(bytes)].map((batch) => ({
      table: Buffer.from(batch.getChild('_metadata').get(0)),
      payload: Buffer.from(batch.getChild('_buffer').get(0)),
    }));
    expect(rows).toEqual(inputs.map((input) => referenceParts(input)));
  });

  test('takes one batch as one, and none as none', async () => {
    expect(await bytesOf(encodeStream(stamped(1, 8)))).toEqual(Buffer.from(encode(stamped(1, 8)).bytes));
    expect(await bytesOf(encodeStream(encode(stamped(1, 8))))).toEqual(Buffer.from(encode(stamped(1, 8)).bytes));
    expect(await collect(decodeStream(encodeStream([])))).toEqual([]);
  });

  test('adds checksums without touching the Batch', async () => {
    const batch = encode(stamped(1, 8));
    const before = batch.copyBytes();
    const stream = encodeStream([batch, stamped(2, 8)], { checksum: true });
    expect((await collect(decodeStream(stream, { checksum: 'require' }))).map((b) => stampOf(b))).toEqual([1, 2]);
    expect(batch.copyBytes()).toEqual(before);
  });

  test('chunks stay as written for a sink that reads them later, and are never shared', async () => {
    const codec = createCodec({ shared: true });
    function* recycled() {
      for (const id of [1, 2]) {
        using batch = codec.encode(stamped(id, 64));
        yield batch;
      }
    }
    const chunks = await collect(encodeStream(recycled()));
    expect(chunks.every((chunk) => chunk.buffer instanceof ArrayBuffer)).toBe(true);
    expect((await collect(decodeStream(chunks))).map((batch) => stampOf(batch))).toEqual([1, 2]);
  });

  test('asks for a batch only when read, and stops the source when cancelled', async () => {
    const { state, batches } = endless();
    const reader = encodeStream(batches).getReader();
    for (let i = 0; i < 3; i++) await reader.read();
    await new Promise((resolve) => setTimeout(resolve, 10));
    await reader.cancel();
    expect(state).toEqual({ made: 2, closed: true });
  });

  test('an abort ends it, even while its source stalls', async () => {
    const abort = new AbortController();
    const stalled = { [Symbol.asyncIterator]: () => ({ next: () => never, return: vi.fn(() => never) }) };
    const reading = collect(encodeStream(stalled, { signal: abort.signal }));
    setTimeout(() => abort.abort('enough'), 5);
    await expect(reading).rejects.toBe('enough');
    await expect(collect(encodeStream([], { signal: abort.signal }))).rejects.toBe('enough');
  });

  test('a bad batch fails the stream and stops the source', async () => {
    const cancel = vi.fn();
    const source = new ReadableStream({ pull: (controller) => controller.enqueue({ x: 1 }), cancel });
    await expect(collect(encodeStream(source))).rejects.toThrow(refusal('INVALID_ARGUMENT', /"x"/));
    expect(cancel).toHaveBeenCalledOnce();
  });
});

describe('decodeStream', () => {
  test.each([1, 7, 300, 100_000])('reads streams, messages and rows end to end in chunks up to %i', async (most) => {
    const random = seeded(most);
    const inputs = Array.from({ length: 12 }, () => randomBatch(random));
    const bytes = Buffer.concat([
      await bytesOf(encodeStream(inputs.slice(0, 4))),
      ...inputs.slice(4, 6).map((input) => encode(input, { checksum: true }).bytes),
      arrowRows(inputs.slice(6, 9).map((input) => referenceParts(input))),
      arrowRows(
        inputs.slice(9).map((input) => referenceParts(input)),
        { large: true, tableFirst: true },
      ),
    ]);
    const codec = createCodec();
    const batches = await collect(
      decodeStream(
        chunked(bytes, () => random.int(1, most)),
        { codec },
      ),
    );
    bytes.fill(0);
    expect(batches.map(tagged)).toEqual(inputs.map(tagged));
    expect(batches.map((batch) => tagged(decode(batch.bytes)))).toEqual(inputs.map(tagged));
    for (const batch of batches) batch.release();
    expect(codec.stats()).toMatchObject({ usedBytes: 0, unpooled: 0 });
  });

  test('a stream cut anywhere delivers its whole batches, then fails', async () => {
    const chunks = await collect(encodeStream([stamped(1, 8), stamped(2, 8)]));
    const bytes = Buffer.concat(chunks);
    const ends = [chunks[0].length + chunks[1].length, bytes.length - 8];
    const codec = createCodec();
    for (let length = 0; length < bytes.length; length++) {
      let delivered = 0;
      const read = async () => {
        for await (using batch of decodeStream(bytes.subarray(0, length), { codec })) delivered = stampOf(batch);
      };
      await expect(read()).rejects.toThrow(refusal('TRUNCATED'));
      expect(delivered).toBe(ends.filter((end) => end <= length).length);
    }
    expect(codec.stats().usedBytes).toBe(0);
  });

  test('a length past maxBytes is refused before anything is allocated', async () => {
    const input = new Map([['x', { dtype: 'uint8', shape: [5000], data: new Uint8Array(5000) }]]);
    const own = encode(input).copyBytes();
    const codec = createCodec();
    for (const bytes of [own, arrowRows([referenceParts(input)]), Uint8Array.of(255, 255, 255, 255, 0, 0, 0, 127)]) {
      const reading = collect(decodeStream([bytes.subarray(0, 500)], { codec, maxBytes: 5000 }));
      await expect(reading).rejects.toThrow(refusal('LIMIT_EXCEEDED', /maxBytes of 5000/));
    }
    expect(codec.stats()).toMatchObject({ pooled: 0, unpooled: 0 });
    const bodyBytes = own.length - 424;
    expect(await collect(decodeStream(own.buffer, { maxBytes: bodyBytes }))).toHaveLength(1);
    await expect(collect(decodeStream(own, { maxBytes: bodyBytes - 1 }))).rejects.toThrow(refusal('LIMIT_EXCEEDED'));
  });

  test('names the batch that is damaged, and refuses what is no stream', async () => {
    const bytes = await bytesOf(encodeStream([stamped(1, 64), stamped(2, 64)], { checksum: true }));
    bytes[bytes.length - 100] ^= 1;
    await expect(collect(decodeStream(bytes))).rejects.toThrow(refusal('CHECKSUM_MISMATCH', /batch 1/));
    await expect(collect(decodeStream(Buffer.from('Not found')))).rejects.toThrow(refusal('BAD_DATA'));
    await expect(collect(decodeStream(Buffer.from('no')))).rejects.toThrow(refusal('BAD_DATA'));
    await expect(collect(decodeStream(['text']))).rejects.toThrow(refusal('INVALID_ARGUMENT', /a chunk/));
    expect(() => decodeStream(null)).toThrow(refusal('INVALID_ARGUMENT', /got null/));
  });

  test('reads no further than asked, and cancels its source when left', async () => {
    const { state, batches } = endless();
    for await (const batch of decodeStream(encodeStream(batches))) if (stampOf(batch) === 2) break;
    await vi.waitFor(() => expect(state).toEqual({ made: 3, closed: true }));
  });

  test('bad bytes end it at once on one branch of a tee, whose cancel waits for the other', async () => {
    const [branch] = new ReadableStream({ pull: (controller) => controller.enqueue(Buffer.from('Not found')) }).tee();
    await expect(collect(decodeStream(branch))).rejects.toThrow(refusal('BAD_DATA'));
  });

  test('refuses a controller as its signal, as encodeStream does', () => {
    for (const open of [decodeStream, encodeStream]) {
      expect(() => open([], { signal: new AbortController() })).toThrow(refusal('INVALID_ARGUMENT', /AbortSignal/));
    }
  });

  test('refuses a stream that has a reader already', () => {
    const stream = new ReadableStream();
    stream.getReader();
    expect(() => decodeStream(stream)).toThrow(refusal('INVALID_ARGUMENT', /locked/));
  });

  test('an abort ends a wait for bytes, cancels the source and frees the batch under way', async () => {
    const abort = new AbortController();
    const codec = createCodec();
    const cancel = vi.fn();
    const half = encode(stamped(1, 1000)).bytes.slice(0, 700);
    const source = new ReadableStream({ start: (controller) => controller.enqueue(half), cancel });
    const reading = collect(decodeStream(source, { signal: abort.signal, codec }));
    await vi.waitFor(() => expect(codec.stats().usedBytes).toBeGreaterThan(0));
    abort.abort('enough');
    await expect(reading).rejects.toBe('enough');
    expect([cancel.mock.calls, codec.stats().usedBytes]).toEqual([[['enough']], 0]);
  });
});

import { MessageChannel } from 'node:worker_threads';
import { tableFromIPC } from 'apache-arrow';
import { cast, createCodec, decode, decodeStream, encode, encodeBytes, encodeStream, permute } from 'tensorwire';
import { fromTable, readArrow, toTable, writeArrow } from 'tensorwire/arrow';
import { connect, openChannel, serve } from 'tensorwire/worker';
import { describe, expect, test } from 'vitest';
import { partsOf } from '../../src/codec/parts.js';
import { messageReference } from '../fuzz/references.mjs';
import { arrowRows } from '../support/arrow-rows.js';
import { collect } from '../support/batches.js';
import { contentsOf, lowEntropy, mixedBatch, smoothImage, versionOf } from '../support/compressible.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';

const compress = true;
const random = seeded(18);
const input = new Map([
  ['ids', lowEntropy(random, 'int32', [1000])],
  ['noise', random.tensor('float64', [301])],
]);
const plain = encodeBytes(input);
const message = encodeBytes(input, { compress });
const expected = contentsOf(input);
const same = (first, second) => Buffer.compare(first, second) === 0;
const streamed = async (batches, options) =>
  new Uint8Array(await new Response(encodeStream(batches, options)).arrayBuffer());

test('messages are as specified, and expand to the plain message, in memory that was used before', () => {
  const codecs = [false, true].map((shared) => createCodec({ shared, maxPoolBytes: 2 ** 22 }));
  let compressed = 0;
  for (let round = 0; round < 80; round++) {
    const codec = codecs[round % 2];
    const soil = () => codec.encode({ dirt: new Uint8Array(2 ** 18).fill(0xa5) }).release();
    const [batch, options] = [mixedBatch(random), { meta: { round }, checksum: round % 3 === 0 }];
    const [bytes, plainBytes] = [compress, false].map((compress) => encodeBytes(batch, { ...options, compress }));
    compressed += versionOf(bytes) - 1;
    expect([bytes.buffer.byteLength, bytes.length <= plainBytes.length]).toEqual([bytes.length, true]);
    expect(contentsOf(messageReference([Buffer.from(bytes)]))).toEqual(contentsOf(batch));
    soil();
    using pooled = codec.encode(batch, { ...options, compress });
    expect([same(pooled.bytes, bytes), contentsOf(pooled)]).toEqual([true, contentsOf(batch)]);
    soil();
    using decoded = codec.decode(bytes, { copy: round % 5 ? 'auto' : 'always' });
    expect([contentsOf(decoded), decoded.meta]).toEqual([contentsOf(batch), { round }]);
    expect(same(decoded.bytes, plainBytes)).toBe(true);
  }
  expect([compressed > 60, ...codecs.map((codec) => codec.stats().usedBytes)]).toEqual([true, 0, 0]);
});

test('where nothing shrinks, or too little to pay for the codings, the message is the plain one', () => {
  const crumbs = Array.from({ length: 200 }, () => Uint8Array.of(1));
  for (const batch of [{}, { noise: random.tensor('float32', [9000]) }, { crumbs, zeros: new Uint8Array(300) }]) {
    expect(same(encode(batch, { compress }).bytes, encodeBytes(batch))).toBe(true);
  }
});

test('tensors that only looked promising are stored as they are', () => {
  const short = Array.from({ length: 30 }, () => lowEntropy(random, 'int64', [16]));
  const batch = new Map([...input, ['short', short]]);
  const { bytes } = encode(batch, { compress });
  expect([versionOf(bytes), same(bytes, encodeBytes(batch, { compress }))]).toEqual([2, true]);
  expect(contentsOf(decode(bytes))).toEqual(contentsOf(batch));
});

test('views and recipes are compressed, or left plain', () => {
  const codec = createCodec();
  const recipes = [cast(input.get('ids'), 'int64'), permute(random.tensor('uint8', [50, 60]), [1, 0])];
  const versions = recipes.map((x) => {
    using batch = codec.encode({ x }, { compress, checksum: true });
    expect(contentsOf(decode(batch.bytes, { checksum: 'require' }))).toEqual(contentsOf(encode({ x })));
    return versionOf(batch.bytes);
  });
  expect([versions, codec.stats().usedBytes]).toEqual([[2, 1], 0]);
});

test('an image shrinks by its rows, with channels last or first', () => {
  const photo = smoothImage(random, 200, 100);
  for (const x of [photo, permute(photo, [2, 0, 1])])
    expect(encode({ x }, { compress }).bytes.length).toBeLessThan(20_000);
});

test('a tensor that is stored as it is stays a view, where a view is allowed and aligned', () => {
  const isView = (bytes, options) => decode(bytes, options).tensor('noise').data.buffer === bytes.buffer;
  const shifted = Uint8Array.of(0, ...message).subarray(1);
  expect([isView(message), isView(message, { copy: 'always' }), isView(shifted)]).toEqual([true, false, false]);
  expect(contentsOf(decode(shifted))).toEqual(expected);
  expect(() => decode(message, { copy: 'never' })).toThrow(refusal('COPY_REQUIRED', /is compressed/));
  const gone = message.slice();
  const batch = decode(gone);
  structuredClone(gone.buffer, { transfer: [gone.buffer] });
  expect(() => batch.bytes).toThrow(refusal('RELEASED', /transferred/));
});

test('what is written to the tensors of a batch is sent on with it', async () => {
  const summed = () => encode(input, { compress, checksum: true });
  for (const batch of [decode(summed().copyBytes()), summed()]) {
    await streamed(batch);
    for (const name of input.keys()) batch.tensor(name).data[7] = 99;
    for (const bytes of [await streamed(batch), await streamed(batch, { compress }), writeArrow(batch)]) {
      const found = decode(bytes, { checksum: 'require' });
      expect([found.tensor('ids').data[7], found.tensor('noise').data[7]]).toEqual([99, 99]);
    }
  }
});

test('streams and tables take the option, and their readers need none', async () => {
  const stream = await streamed([input, encode(input), decode(message)], { compress });
  const table = tableFromIPC(stream);
  expect(Array.from(table.getChild('_metadata'), (value) => value[4])).toEqual([2, 2, 2]);
  const foreign = arrowRows([partsOf(message)], { large: true, tableFirst: true });
  const file = writeArrow([input, encode(input)], { compress, format: 'file' });
  const found = [
    ...(await collect(decodeStream([stream, foreign]))),
    decode(foreign),
    ...readArrow(file),
    fromTable(table, { row: 2 }),
    fromTable(toTable(input, { compress })),
  ];
  expect([found.map(contentsOf), file.length < plain.length * 2]).toEqual([new Array(9).fill(expected), true]);
  expect(same(await streamed(encode(input, { compress })), message)).toBe(true);
  expect(() => writeArrow(input, { compress, dialect: 'ray' })).toThrow(refusal('UNSUPPORTED', /compressed/));
});

test('channels and requests take the option', async () => {
  // Only a compressed batch is expanded out of the shared memory.
  const wasExpanded = (batch) => !(batch.tensor('ids').data.buffer instanceof SharedArrayBuffer);
  const [ends, more] = [new MessageChannel(), new MessageChannel()];
  const [sender, receiver] = [openChannel(ends.port1), openChannel(ends.port2)];
  const own = sender.allocate({ ids: { dtype: 'int32', shape: [1000] } });
  for (const batch of [input, encode(input), own]) await sender.send(batch, { compress });
  await sender.send(input);
  sender.close();
  const received = await collect(receiver);
  expect([received.map(wasExpanded), contentsOf(received[1])]).toEqual([[true, true, true, false], expected]);
  const server = serve(more.port1, (batch, { reply }) => reply(batch, { compress, meta: wasExpanded(batch) }));
  const client = connect(more.port2);
  for (const _ of ['while the port is paired', 'afterwards']) {
    const answer = await client.request(input, { compress });
    expect([answer.meta, wasExpanded(answer), contentsOf(answer)]).toEqual([true, true, expected]);
  }
  for (const end of [client, server, ends.port1, more.port1]) end.close();
});

describe('bad input', () => {
  const { table, payload } = partsOf(message);
  // The codings: planes and row of `ids`, its four frames' lengths, then planes and row of `noise`.
  const codingsAt = table.length - 24;
  const patched = (at, value, bytes = table) => {
    const copy = Buffer.from(bytes);
    copy.writeUInt32LE(value, at);
    return arrowRows([bytes === table ? { table: copy, payload } : { table, payload: copy }]);
  };
  const lengths = Buffer.from(table);
  const [first, second] = [4, 8].map((at) => lengths.readUInt32LE(codingsAt + at));
  lengths.writeUInt32LE(first + 1, codingsAt + 4);
  lengths.writeUInt32LE(second - 1, codingsAt + 8);

  test.each([
    ['planes', patched(codingsAt, 2), 'BAD_DATA', /int32, which cannot have 2 planes/],
    ['a row', patched(codingsAt, 4 | (16 << 16)), 'BAD_DATA', /a row of 16/],
    ['missing lengths', patched(codingsAt + 20, 8), 'TRUNCATED', /offset table ends early/],
    ['a length', patched(codingsAt + 4, first + 16), 'BAD_DATA', /but _buffer has/],
    ['a boundary', arrowRows([{ table: lengths, payload }]), 'BAD_DATA', /tensor 0: expected a frame/],
    ['the length of the codings', patched(52, 2 ** 32 - 1), 'BAD_DATA', /do not add up/],
    ['the expanded length', patched(24, 2 ** 30), 'BAD_DATA', /no tensor uses/],
    ['a frame', patched(0, 0, payload), 'BAD_DATA', /tensor 0: a Zstandard frame/],
  ])('%s', (_, bytes, code, text) => {
    const codec = createCodec({ maxPoolBytes: 2 ** 20 });
    expect(() => codec.decode(bytes)).toThrow(refusal(code, text));
    expect(codec.stats().usedBytes).toBe(0);
  });

  test('checksums cover the codings and the stored bytes', () => {
    const summed = encodeBytes(input, { compress, checksum: true });
    const parts = partsOf(summed);
    for (const part of [parts.table, parts.payload]) {
      for (let at = 0; at < part.length; at += part === parts.table ? 1 : 37) {
        part[at] ^= 1;
        expect(() => decode(summed)).toThrow(expect.objectContaining({ name: 'TensorwireError' }));
        part[at] ^= 1;
      }
    }
    expect(() => decode(message, { checksum: 'require' })).toThrow(refusal('CHECKSUM_MISMATCH'));
  });

  test('maxExpandedBytes caps each message, and maxBytes all the rows of readArrow', async () => {
    const size = partsOf(plain).payload.length;
    const past = refusal('LIMIT_EXCEEDED', /expands to 6408 bytes, past maxExpandedBytes of 6407/);
    const options = { maxExpandedBytes: size - 1 };
    expect([decode(message, { maxExpandedBytes: size }).size, decode(plain, options).size]).toEqual([2, 2]);
    expect(() => decode(message, options)).toThrow(past);
    expect(() => readArrow(message, options)).toThrow(past);
    for (const bytes of [message, arrowRows([{ table, payload }], { large: true })]) {
      await expect(collect(decodeStream(bytes, options))).rejects.toThrow(past);
    }
    const rows = writeArrow([input, input], { compress });
    expect(() => readArrow(rows, { maxBytes: size + 1 })).toThrow(refusal('LIMIT_EXCEEDED', /row 1.*maxBytes/));
    expect(() => decode(plain, { maxExpandedBytes: -1 })).toThrow(refusal('INVALID_ARGUMENT', /maxExpandedBytes/));
  });

  test('by default a message may not expand past 1 GiB', () => {
    const segments = 4097;
    const one = partsOf(encodeBytes({ x: new Uint8Array(2 ** 18) }, { compress }));
    const repeated = (bytes, count) => Buffer.concat(new Array(count).fill(bytes));
    const bomb = Buffer.concat([one.table, repeated(one.table.subarray(-4), segments - 1)]);
    for (const at of [24, 72]) bomb.writeUInt32LE(segments * 2 ** 18, at);
    bomb.writeUInt32LE(4 + 4 * segments, 52);
    const bytes = arrowRows([{ table: bomb, payload: repeated(one.payload, segments) }]);
    expect(() => decode(bytes)).toThrow(refusal('LIMIT_EXCEEDED', /maxExpandedBytes of 1073741824/));
  });
});

test('compress: false sends a compressed batch on as version 1, with its checksum', async () => {
  const plain = encodeBytes(input, { checksum: true });
  using batch = encode(input, { compress, checksum: true });
  const written = [await streamed(batch, { compress: false }), writeArrow(batch, { compress: false })];
  expect(written.map((bytes) => same(bytes, plain))).toEqual([true, true]);
});

test('a compressed batch stays so when writeArrow adds a checksum', () => {
  using batch = encode(input, { compress });
  expect(same(writeArrow(batch, { checksum: true }), encodeBytes(input, { compress, checksum: true }))).toBe(true);
});

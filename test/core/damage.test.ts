import { makeData, Uint8 } from 'apache-arrow';
import { createCodec, decode, encode, TensorwireError, tensor } from 'tensorwire';
import { expect, test } from 'vitest';
import { arrowRows } from '../support/arrow-rows.js';
import { referenceParts } from '../support/batches.js';
import { refusal } from '../support/errors.js';
import { tagged } from '../support/tagged.js';

const input = new Map([
  ['a', tensor(Float32Array.of(1, 2, 3, 4, 5, 6), [2, 3])],
  ['b', [tensor(Uint8Array.of(7))]],
]);
const parts = () => referenceParts(input, '{"k":1}');

// Places in that table: records at 56 and 72, dims at 88, entries at 112, names at 128, meta at 130.
const patched = (at, ...bytes) => {
  const row = parts();
  row.table.set(bytes, at);
  return arrowRows([row]);
};

test('every proper prefix is refused', () => {
  for (const message of [encode(input).bytes, arrowRows([parts()])]) {
    for (let length = 0; length < message.length; length++) {
      expect(() => decode(message.subarray(0, length))).toThrow(refusal('TRUNCATED'));
    }
  }
});

test('a body length raised by 16 is refused', () => {
  const bytes = Buffer.from(encode(input).bytes);
  bytes.writeUInt32LE(bytes.readUInt32LE(232) + 16, 232);
  expect(() => decode(bytes)).toThrow(refusal('TRUNCATED'));
});

test.each([
  ['magic', patched(0, 0x55), 'BAD_DATA', /TWIR/],
  ['pickle', patched(0, 0x80), 'UNSUPPORTED', /readArrow/],
  ['version', patched(4, 3), 'UNSUPPORTED', /version 3/],
  ['flags', patched(6, 1), 'UNSUPPORTED', /flags 1/],
  ['a checksum without its flag', patched(9, 1), 'UNSUPPORTED', /flags 0/],
  ['reserved field', patched(52, 1), 'UNSUPPORTED', /flags/],
  ['payload length', patched(24, 48), 'BAD_DATA', /48 bytes, but _buffer has 33/],
  ['huge payload', patched(28, 1), 'LIMIT_EXCEEDED', /messageBytes/],
  ['counts', patched(36, 0xff, 0xff, 0xff, 0xff), 'BAD_DATA', /counts/],
  ['list length', patched(124, 2), 'BAD_DATA', /entries/],
  ['name length', patched(112, 2), 'BAD_DATA', /entries/],
  ['dtype', patched(68, 17), 'UNSUPPORTED', /tensor 0 .* dtype code 17/],
  ['rank', patched(86, 65), 'LIMIT_EXCEEDED', /tensor 1 .* rank/],
  ['unused dims', patched(86, 0), 'BAD_DATA', /entries/],
  ['first dim', patched(80, 1), 'BAD_DATA', /dim 1/],
  ['shape that wraps', patched(95, 0x80), 'LIMIT_EXCEEDED', /elements/],
  ['overlap', patched(72, 16), 'BAD_DATA', /tensor 1 .* offset 16/],
  ['unaligned offset', patched(72, 24), 'BAD_DATA', /offset 24/],
  ['extent', patched(104, 2), 'BAD_DATA', /runs past/],
  ['duplicate name', patched(129, 0x61), 'BAD_DATA', /"a" occurs twice/],
  ['name that is not UTF-8', patched(129, 0xff), 'BAD_DATA', /UTF-8/],
  ['meta that is not JSON', patched(130, 0x5b), 'BAD_DATA', /JSON/],
  ['meta beyond float64', arrowRows([referenceParts(input, '1e999')]), 'BAD_DATA', /float64/],
  ['two rows', arrowRows([parts(), parts()]), 'BAD_DATA', /2 rows; decodeStream/],
  ['trailing bytes', Buffer.concat([encode(input).bytes, encode(input).bytes]), 'BAD_DATA', /2 rows; decodeStream/],
  ['the file form', arrowRows([parts()], { format: 'file' }), 'UNSUPPORTED', /openTensors/],
  ['text', Buffer.from('<html>Not found</html>'), 'BAD_DATA', /an HTML or XML page/],
  ['zeros', new Uint8Array(1000), 'BAD_DATA', /found 00/],
  ['no schema', encode(input).bytes.subarray(192), 'BAD_DATA', /schema/],
])('%s is refused by name', (_, bytes, code, message) => {
  expect(() => decode(bytes)).toThrow(refusal(code, message));
});

test('another schema is refused', () => {
  const number = makeData({ type: new Uint8(), data: Uint8Array.of(1) });
  expect(() => decode(arrowRows([parts()], { extra: { number } }))).toThrow(refusal('UNSUPPORTED', /found 3/));
  expect(() => decode(arrowRows([parts()], { extra: { _buffer: number } }))).toThrow(refusal('UNSUPPORTED', /binary/));
});

test('with a checksum, no flipped bit changes the tensors or meta silently', () => {
  const codec = createCodec();
  const message = encode(input, { meta: { k: 1 }, checksum: true }).copyBytes();
  const expected = JSON.stringify([tagged(input), { k: 1 }]);
  let refused = 0;
  for (let bit = 0; bit < message.length * 8; bit++) {
    const flipped = message.with(bit >> 3, message[bit >> 3] ^ (1 << (bit & 7)));
    let batch;
    try {
      batch = codec.decode(flipped, { copy: bit % 2 ? 'always' : 'auto' });
    } catch (error) {
      if (!(error instanceof TensorwireError)) throw error;
      refused++;
      continue;
    }
    expect(JSON.stringify([tagged(batch), batch.meta])).toBe(expected);
    batch.release();
  }
  const { table, payload } = parts();
  expect(refused).toBeGreaterThan((table.length + 16 + payload.length) * 8);
  expect(codec.stats().usedBytes).toBe(0);
});

test('the checksum can be required or skipped', () => {
  const batch = encode(input, { checksum: true });
  expect(decode(batch.bytes, { checksum: 'require' }).size).toBe(2);
  batch.tensor('a').data[0] = 9;
  expect(() => decode(batch.bytes)).toThrow(refusal('CHECKSUM_MISMATCH', /payload/));
  expect(decode(batch.bytes, { checksum: 'skip' }).tensor('a').data[0]).toBe(9);
  expect(() => decode(encode(input).bytes, { checksum: 'require' })).toThrow(
    refusal('CHECKSUM_MISMATCH', /no checksum/),
  );
});

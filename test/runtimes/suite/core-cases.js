// Each case checks its own values, and returns what must be the same in every runtime.
import { check, checkFails, checkItems, checkSample, isShared, noise, ramp, sample } from './check.js';

const ELEMENT_BYTES = {
  1: 'bool uint8 int8 float8_e4m3fn float8_e5m2',
  2: 'uint16 int16 float16 bfloat16',
  4: 'uint32 int32 float32',
  8: 'uint64 int64 float64 complex64',
  16: 'complex128',
};

const images = (tw) => [1, 2, 3].map((seed) => tw.tensor(noise(37 * 53 * 3, seed), [37, 53, 3]));
const imageBatch = (tw) => tw.stack(images(tw).map((image) => tw.permute(image, [2, 0, 1])));

async function checkStream(tw, stream, count) {
  const messages = [];
  for await (const batch of tw.decodeStream(stream)) {
    checkSample(batch, messages.length);
    messages.push(batch.copyBytes());
    batch.release();
  }
  check(messages.length === count, `the stream has ${messages.length} batches`);
  return messages;
}

export const CORE_CASES = {
  async 'round trip'(tw) {
    const batch = tw.encode(sample(), { meta: { step: 7, note: 'é' } });
    const bytes = batch.copyBytes();
    const decoded = tw.decode(bytes);
    checkSample(decoded);
    check(decoded.meta.note === 'é', 'meta is lost');
    check(decoded.tensor('ids').data.buffer === bytes.buffer, 'decode made a copy');
    batch[Symbol.dispose ?? Symbol.for('Symbol.dispose')]();
    await checkFails('RELEASED', () => batch.bytes);
    return bytes;
  },

  'every dtype, filled in place'(tw) {
    const sizes = Object.entries(ELEMENT_BYTES).flatMap(([size, names]) => names.split(' ').map((n) => [n, size]));
    const batch = tw.allocate(new Map(sizes.map(([dtype]) => [dtype, { dtype, shape: [5] }])));
    for (const [dtype, size] of sizes) {
      const { data } = batch.tensor(dtype);
      check(data.byteLength === 5 * size, `${dtype}[5] takes ${data.byteLength} bytes`);
      new Uint8Array(data.buffer, data.byteOffset, data.byteLength).fill(1);
    }
    check(tw.decode(batch.bytes).tensor('int16').data[4] === 0x0101, 'what was filled in is not in the message');
    return batch.bytes;
  },

  async 'misaligned and cut messages'(tw) {
    const { bytes } = tw.encode(sample());
    const shifted = new Uint8Array(bytes.length + 1).subarray(1);
    shifted.set(bytes);
    checkSample(tw.decode(shifted));
    await checkFails('COPY_REQUIRED', () => tw.decode(shifted, { copy: 'never' }));
    await checkFails('TRUNCATED', () => tw.decode(bytes.subarray(0, -100)));
    return tw.decode(shifted).bytes;
  },

  'views outlive later batches'(tw) {
    const kept = tw.encode(sample(3));
    for (let i = 0; i < 3; i++) tw.encode({ large: new Uint8Array(20e6).fill(i) }).release();
    checkSample(kept, 3);
    return kept.bytes;
  },

  'images to scaled NCHW'(tw) {
    const pixels = tw.cast(imageBatch(tw), 'float32', { scale: 1 / 256, bias: [0, -1, -2], axis: 1 });
    const batch = tw.encode({ pixels });
    const plane = 37 * 53;
    const expected = images(tw).flatMap(({ data }) =>
      Array.from(data, (_, i) => data[(i % plane) * 3 + Math.floor(i / plane)] / 256 - Math.floor(i / plane)),
    );
    checkItems(batch.tensor('pixels').data, expected, 'pixels');
    return batch.bytes;
  },

  'transposes and slices'(tw) {
    return [Uint8Array, Uint16Array, Uint32Array, Float64Array].map((Type) => {
      const data = Type.from({ length: 131 * 67 }, (_, i) => i);
      const matrix = tw.tensor(data, [131, 67]);
      const transposed = tw.contiguous(tw.permute(matrix, [1, 0]));
      const expected = data.map((_, i) => data[(i % 131) * 67 + Math.floor(i / 131)]);
      checkItems(transposed.data, expected, `${Type.name} transposed`);
      const sliced = tw.contiguous(
        tw.slice(matrix, [
          [1, 2],
          [5, 0, -2],
        ]),
      );
      checkItems(sliced.data, [72, 70, 68], `${Type.name} sliced`);
      return transposed;
    });
  },

  async 'casts, with every NaN and tie'(tw) {
    const doubles = Float64Array.of(0.499994, 2 ** -25, 65519, 65520);
    checkItems(tw.contiguous(tw.cast(doubles, 'float16')).data, [0x3800, 0, 0x7bff, 0x7c00], 'float16');
    await checkFails('CAST_OVERFLOW', () => tw.contiguous(tw.cast(doubles, 'int8')));
    const floats = new Float32Array(Uint32Array.from({ length: 2 ** 16 }, (_, i) => i * 2 ** 16 + 0x8000).buffer);
    const targets = ['float16', 'bfloat16', 'float8_e4m3fn', 'float8_e5m2', 'int8', 'uint16', 'int32', 'int64'];
    return targets.map((dtype) => tw.contiguous(tw.cast(floats, dtype, { overflow: 'clamp' })));
  },

  "the runtime's own Float16Array and ImageData"(tw) {
    const half = globalThis.Float16Array?.of(1, -2) ?? tw.tensor(Uint16Array.of(0x3c00, 0xc000), [2], 'float16');
    const data = new Uint8ClampedArray(noise(24));
    const image = globalThis.ImageData ? new ImageData(data, 3, 2) : { data, width: 3, height: 2 };
    const batch = tw.encode({ half, image });
    checkItems(batch.tensor('half').data, [0x3c00, 0xc000], 'half');
    checkItems(batch.tensor('image').shape, [2, 3, 4], 'the shape of the image');
    return batch.bytes;
  },

  async checksums(tw) {
    const messages = [0, 100, 200_001].map((length) => tw.encode({ x: noise(length) }, { checksum: true }).copyBytes());
    for (const bytes of messages) tw.decode(bytes, { checksum: 'require' });
    const damaged = messages[2].slice();
    damaged[100_000] ^= 1;
    await checkFails('CHECKSUM_MISMATCH', () => tw.decode(damaged));
    return messages;
  },

  async 'a stream through a Response'(tw) {
    const response = new Response(tw.encodeStream([0, 1, 2].map(sample), { checksum: true }));
    const bytes = new Uint8Array(await response.clone().arrayBuffer());
    const crumbs = Array.from({ length: Math.ceil(bytes.length / 7) }, (_, i) => bytes.subarray(i * 7, i * 7 + 7));
    await checkFails('TRUNCATED', () => checkStream(tw, [bytes.subarray(0, -8)], 3));
    return [bytes, await checkStream(tw, response.body, 3), await checkStream(tw, crumbs, 3)];
  },

  async 'an aborted stream'(tw) {
    const controller = new AbortController();
    const reasons = [];
    const stalled = new ReadableStream({ cancel: (reason) => void reasons.push(reason) });
    const next = tw.decodeStream(stalled, { signal: controller.signal }).next();
    controller.abort(new Error('enough'));
    check((await next.catch((error) => error)).message === 'enough', 'the abort has another reason');
    check(reasons.length === 1, 'the source was not cancelled');
  },

  async 'a batch as the body of a Request'(tw) {
    const batch = tw.encode(sample());
    const request = new Request('http://127.0.0.1/', { method: 'POST', body: batch.bytes });
    const bytes = new Uint8Array(await request.arrayBuffer());
    checkSample(tw.decode(bytes));
    return bytes;
  },

  async 'the shared codec'(tw) {
    const codec = tw.createCodec({ shared: true, maxPoolBytes: 2 ** 23 });
    const batch = codec.encode(sample(), { meta: { note: 'é'.repeat(100) }, checksum: true });
    check(isShared(batch.bytes) && !isShared(batch.copyBytes()), 'the wrong memory is shared');
    checkSample(tw.decode(batch.bytes, { checksum: 'require' }));
    check(tw.decode(batch.bytes).meta.note.length === 100, 'meta is lost');
    const recipe = codec.encode({ pixels: tw.cast(imageBatch(tw), 'float16'), odd: ramp(9000).subarray(1) });
    const streamed = await checkStream(tw, new Response(tw.encodeStream([batch])).body, 1);
    return [batch.bytes, recipe.bytes, streamed];
  },
};

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { decode, decodeStream, encode, encodeStream } from 'tensorwire';
import { expect, test } from 'vitest';
import { awkwardNumber, getField, mutateBytes, setField } from '../fuzz/mutate.mjs';
import { collect, randomBatch } from '../support/batches.js';
import { lowEntropy, mixedBatch, smoothImage, versionOf } from '../support/compressible.js';
import { toBase64 } from '../support/python-values.js';
import { DTYPES, seeded } from '../support/random.js';
import { python, ROOT, tool } from '../support/tools.js';

const TABLE_AT = 432;
const METAS = [undefined, { id: 'é😀\n', 7: [1e21, 1e-7, 0.00001, 2 ** 60, -1.5, 12e29, null, true] }, 0, [[{}], 'a']];
const times = (count, make) => Array.from({ length: count }, make);
const peer = (command, messages) =>
  JSON.parse(
    python(join(ROOT, 'test/interop/python/package_peer.py'), [command], {
      input: JSON.stringify(messages.map(toBase64)),
    }),
  );
const message = (input, options) => encode(input, options).copyBytes();

test('both languages write the same bytes, for all 17 dtypes', async () => {
  const random = seeded(15);
  const everyDtype = () => new Map(Object.keys(DTYPES).map((dtype) => [dtype, random.tensor(dtype)]));
  const inputs = [...times(20, everyDtype), ...times(200, () => randomBatch(random))];
  const expected = [];
  for (const [i, input] of inputs.entries()) {
    const [plain, summed] = [false, true].map((checksum) => message(input, { meta: METAS[i % 4], checksum }));
    const stream = await new Response(encodeStream([decode(plain), decode(plain)])).arrayBuffer();
    expected.push([plain, summed, plain, new Uint8Array(stream)]);
  }
  const sent = expected.map(([plain]) => plain);
  expect(peer('rewritten', sent)).toEqual(expected.map((messages) => messages.map(toBase64)));
});

function described(value) {
  if (Array.isArray(value)) return value.map(described);
  const { dtype, shape, data } = value;
  return { dtype, shape, data: Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString('hex') };
}

async function verdict(action) {
  try {
    const batches = await action();
    const contents = (batch) => [...batch].map(([name, value]) => [name, described(value)]);
    return { found: batches.map((batch) => ({ tensors: contents(batch), meta: batch.meta ?? null })) };
  } catch (error) {
    if (error.name !== 'TensorwireError') throw error;
    return { refused: error.message };
  }
}

/** A copy with one number changed, among the bytes from `start` to `end`. */
function changeNumber(random, source, start, end) {
  const bytes = source.slice();
  const width = random.pick([1, 2, 4, 4, 8]);
  const field = { at: random.int(start, end - 1) & -width, width };
  return setField(bytes, field, awkwardNumber(random, getField(bytes, field), bytes.length));
}

test('both languages give the same verdicts and values for mutated messages', async () => {
  const random = seeded(16);
  const cases = times(4000, (_, i) => {
    const sound = message(randomBatch(random), { meta: random.pick(METAS), checksum: random.int(0, 7) === 0 });
    const tableEnd = TABLE_AT + Buffer.from(sound).readUInt32LE(TABLE_AT - 4);
    const inText = () => sound.with(tableEnd - random.int(1, 60), random.pick([...Buffer.from('09e-.,:"\\[]{} ')]));
    const bytes = [
      () => changeNumber(random, sound, TABLE_AT, tableEnd),
      () => changeNumber(random, sound, TABLE_AT + 24, tableEnd),
      () => changeNumber(random, sound, 0, TABLE_AT),
      () => mutateBytes(random, sound),
      inText,
    ][i % 5]();
    return { bytes, isOwnFraming: sound.subarray(0, TABLE_AT).every((byte, at) => bytes[at] === byte) };
  });
  const sent = cases.map(({ bytes }) => bytes);
  const tally = { accepted: 0, refused: 0, differences: [] };
  for (const [i, theirs] of peer('verdicts', sent).entries()) {
    const { bytes, isOwnFraming } = cases[i];
    const ours = [await verdict(() => [decode(bytes)]), await verdict(() => collect(decodeStream([bytes])))];
    for (const way of [0, 1]) {
      const [js, py] = [ours[way], theirs[way]];
      if (js.found && py.found) expect(py).toEqual(js);
      if (!js.found === !py.found) tally[js.found ? 'accepted' : 'refused']++;
      // pyarrow verifies the whole of an altered Arrow header, where JavaScript reads only the fields that it needs.
      else if (isOwnFraming || py.found) tally.differences.push({ i, way, js: js.refused, py: py.refused });
    }
  }
  expect(tally.differences).toEqual([]);
  expect(Math.min(tally.accepted, tally.refused)).toBeGreaterThan(cases.length / 5);
});

test("each language expands the other's compressed messages", () => {
  const random = seeded(18);
  const long = { photo: smoothImage(random, 700, 333), weights: lowEntropy(random, 'complex128', [40_000]) };
  const inputs = [long, ...times(150, () => mixedBatch(random, 3000))];
  const answers = peer(
    'compressed',
    inputs.map((input) => message(input, { compress: true, checksum: true })),
  );
  let compressed = 0;
  for (const [i, [plain, theirs]] of answers.entries()) {
    const bytes = Buffer.from(theirs, 'base64');
    compressed += versionOf(bytes) - 1;
    const expected = toBase64(message(inputs[i]));
    expect([i, plain === expected, toBase64(message(decode(bytes))) === expected]).toEqual([i, true, true]);
  }
  expect(compressed).toBeGreaterThan(inputs.length * 0.8);
});

test('both languages give the same verdicts and values for mutated tables of version 2', async () => {
  const random = seeded(19);
  const sent = times(1500, (_, i) => {
    const sound = message(mixedBatch(random, 200), { compress: true });
    const tableEnd = TABLE_AT + Buffer.from(sound).readUInt32LE(TABLE_AT - 4);
    const codingBytes = Buffer.from(sound).readUInt32LE(TABLE_AT + 52);
    return changeNumber(random, sound, i % 2 ? TABLE_AT : tableEnd - codingBytes - 1, tableEnd);
  });
  let accepted = 0;
  for (const [i, [theirs]] of peer('verdicts', sent).entries()) {
    const ours = await verdict(() => [decode(sent[i])]);
    expect(theirs.found, `${i}: ${ours.refused ?? theirs.refused}`).toEqual(ours.found);
    if (ours.found) accepted++;
  }
  expect(Math.min(accepted, sent.length - accepted)).toBeGreaterThan(50);
});

test('the example server answers its client with a trained model', () => {
  const env = { ...process.env, PYTHON: tool('python', 'python') };
  const client = join(ROOT, 'examples/model-server/client.mjs');
  const printed = execFileSync(process.execPath, [client], { env, encoding: 'utf8', stdio: 'pipe' });
  expect(printed.trim().split('\n')).toEqual([
    'request 1: (0, 0) is inside the circle',
    'request 1: (0.4, 0.4) is inside the circle',
    'request 2: (-0.5, -0.5) is inside the circle',
    'request 2: (0.9, 0.9) is outside the circle',
    'request 2: (-1.3, -1.3) is outside the circle',
  ]);
});

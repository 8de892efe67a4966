import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { fromBytes } from 'tensorwire';
import { decodeInferRequest, encodeInferRequest, inferenceClient, inferenceHandler } from 'tensorwire/inference';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { bufferOf, DATATYPES, listen, partsOf } from '../inference/support.js';
import { refusal } from '../support/errors.js';
import { ROOT, tool } from '../support/tools.js';

const script = (name) => join(ROOT, 'test/interop/python', name);
const hex = (view) => bufferOf(view).toString('hex');
const fromHex = (text) => new Uint8Array(Buffer.from(text, 'hex'));

/** Every tensor, by its bits. */
const bitsOf = (tensors) =>
  Object.fromEntries(
    Array.from([...tensors, ...(tensors.strings ?? [])], ([name, { dtype, shape, data }]) => [
      name,
      [dtype, shape, dtype ? hex(data) : data.map(hex)],
    ]),
  );

const requests = new Map();
let report;
/** The tensors that Python made. */
let all;
const without = (...names) => new Map([...all].filter(([name]) => !names.includes(name)));
const textual = () => without('FP16', 'BF16', 'raw');

function tensorOf([datatype, shape, elements]) {
  if (datatype === 'BYTES') return { shape, data: elements.map(fromHex) };
  const dtype = Object.keys(DATATYPES).find((name) => DATATYPES[name] === datatype);
  // Python holds BF16 as float32, whose high half it is.
  return fromBytes(fromHex(elements.map((bits) => bits.slice(dtype === 'bfloat16' ? 4 : 0)).join('')), shape, dtype);
}

beforeAll(async () => {
  const infer = (inputs) => requests.set(inputs.id, inputs) && inputs;
  const typed = {
    infer,
    inputs: { INT8: { dtype: 'int16', shape: ['n', 3] } },
    outputs: { text: { dtype: 'bytes', shape: [1] } },
  };
  const server = await listen(inferenceHandler({ echo: { infer }, typed }, { maxBytes: 2 ** 20 }));
  try {
    const args = ['-B', script('inference_client.py'), server.address];
    report = JSON.parse((await promisify(execFile)(tool('python', 'python'), args)).stdout);
  } finally {
    server.close();
  }
  all = new Map(Object.entries(report.tensors).map(([name, described]) => [name, tensorOf(described)]));
});

describe("Triton's client calls the handler", () => {
  // The script itself asserts that what comes back equals what it sent.
  test('with equal tensors in every datatype: binary, JSON, mixed and compressed', () => {
    expect([...all.keys()]).toEqual(expect.arrayContaining([...Object.values(DATATYPES), 'BYTES']));
    expect(report.ids).toEqual(['binary', 'json', 'mixed', 'gzip', 'deflate', 'sequence']);
    for (const id of report.ids) expect(bitsOf(requests.get(id)), id).toEqual(bitsOf(id === 'json' ? textual() : all));
    expect(requests.get('sequence').parameters.sequence_id).toBe(2n ** 64n - 1n);
  });

  test('for health and metadata', () => {
    expect([report.health, report.server.extensions]).toEqual([[true, true, true, false], ['binary_tensor_data']]);
    expect(report.model).toMatchObject({
      inputs: [{ name: 'INT8', datatype: 'INT16', shape: [-1, 3] }],
      outputs: [{ name: 'text', datatype: 'BYTES', shape: [1] }],
    });
  });

  test('and reads its refusals', () => {
    const tooLong = ['413', 'the body is longer than the 1048576 bytes that maxBytes allows'];
    expect(report.refusals).toEqual([
      ['400', 'inputs: "INT8" is INT8, but must be INT16'],
      ['404', 'no model is named "absent"'],
      tooLong,
      tooLong,
    ]);
  });
});

describe("our requests against the bytes of Triton's client", () => {
  test.each([
    ['binary', { id: 'a' }],
    ['listed', { outputs: ['y'], parameters: { top: 5 } }],
  ])('%s: equal but for the spaces that align the data', (name, options) => {
    const { body, headerLength } = report.bodies[name];
    const theirs = Buffer.from(body, 'hex');
    const { text, data } = partsOf(encodeInferRequest(all, options));
    expect([text.trimEnd(), hex(data)]).toEqual([
      theirs.toString('utf8', 0, headerLength),
      body.slice(2 * headerLength),
    ]);
    expect(bitsOf(decodeInferRequest(theirs, { headerLength }))).toEqual(bitsOf(all));
  });

  test('JSON: equal but for the spelling of floats and text', () => {
    const ours = partsOf(encodeInferRequest(textual(), { binary: false, parameters: { binary_data_output: true } }));
    const exact = (text) => JSON.parse(text.replace(/(?<=[[,])(-?\d+|NaN|-Infinity)(?=[\],])/g, '"$1"'));
    expect(exact(ours.text)).toEqual(exact(Buffer.from(report.bodies.json.body, 'hex').toString()));
  });
});

describe('our client calls stand-ins for the servers', () => {
  let child;
  let clientOf;
  beforeAll(async () => {
    child = spawn(tool('python', 'python'), ['-B', script('inference_servers.py')], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    const port = Number(await once(child.stdout, 'data'));
    clientOf = (server, options) => inferenceClient(`http://127.0.0.1:${port}/${server}`, options);
  });
  afterAll(() => child.stdin.end());

  test.each([
    ['triton', true, []],
    ['triton', false, ['FP16', 'BF16', 'raw']],
    ['kserve', true, ['BF16']],
    ['kserve', false, ['FP16', 'BF16', 'raw', 'FP32', 'FP64']],
    ['mlserver', false, ['FP16', 'BF16', 'raw']],
    ['openvino', true, []],
  ])('%s, with binary: %s', async (server, binary, lacking) => {
    const [client, input] = [clientOf(server, { binary }), without(...lacking)];
    expect(bitsOf(await client.infer('echo', input))).toEqual(bitsOf(input));
    const listed = await client.infer('echo', input, { id: 'b', outputs: [...input.keys()].reverse() });
    expect([listed.id, listed.model, bitsOf(listed)]).toEqual(['b', 'echo', bitsOf(input)]);
  });

  test.each([
    ['kserve', 'echo', true, [], /400: unsupported datatype BF16$/],
    ['kserve', 'echo', false, ['FP16', 'BF16', 'raw'], /400: NaN is not JSON$/],
    ['mlserver', 'echo', true, [], /400: .*decode/],
    ['triton', 'absent', true, [], /400: Request for unknown model$/],
  ])('a refusal of %s keeps its text', async (server, model, binary, lacking, text) => {
    await expect(clientOf(server).infer(model, without(...lacking), { binary })).rejects.toThrow(
      refusal('INVALID_ARGUMENT', text),
    );
  });
});

import { deflateSync, gzipSync } from 'node:zlib';
import { cast, tensor } from 'tensorwire';
import { decodeInferResponse, encodeInferRequest, inferenceHandler } from 'tensorwire/inference';
import { expect, onTestFinished, test, vi } from 'vitest';
import { refusal } from '../support/errors.js';
import { LENGTH } from './support.js';

const x = Int8Array.of(1, 2);
const infer = (inputs) => inputs;
const RULES = {
  ids: { dtype: 'int8', shape: ['n'] },
  words: { dtype: 'bytes', shape: ['n'], optional: true },
};
const MODELS = {
  echo: { infer },
  'a/b é': { infer: (_, { version, reply }) => reply({}, { parameters: { version } }), versions: ['2', '7'] },
  typed: { infer, inputs: RULES, outputs: RULES },
  needy: { infer: (inputs) => ({ y: inputs.tensor('y', 'float32') }) },
  rows: { infer, inputs: { rows: { dtype: 'int16', shape: [null, 2] } } },
  file: { infer, inputs: { file: { dtype: 'bytes', shape: [1] } } },
  files: { infer, inputs: { files: { dtype: 'bytes', shape: [2] } } },
};
const handler = inferenceHandler(MODELS, { maxBytes: 2 ** 17 });

const call = (path, init, to = handler) => to(new Request(`http://127.0.0.1${path}`, init));
const post = (model, sent, to) => call(`/v2/models/${model}/infer`, { method: 'POST', duplex: 'half', ...sent }, to);
const outcome = async (pending) => [(await pending).status, await (await pending).json()];
const refused = (status, text) => [status, { error: expect.stringMatching(text) }];
const replyOf = async (response) =>
  decodeInferResponse(await response.arrayBuffer(), { headerLength: response.headers.get(LENGTH) });

test.each([
  ['/v2', [200, expect.objectContaining({ name: 'tensorwire', extensions: ['binary_tensor_data'] })]],
  ['/api/v2/health/live', [200, { live: true }]],
  ['/v2/health/ready/?a=1', [200, { ready: true }]],
  ['/v2/models/a%2Fb%20%C3%A9/versions/2/ready', [200, { name: 'a/b é', ready: true }]],
  ['/v2/models/echo', [200, { name: 'echo', versions: ['1'], platform: 'javascript', inputs: [], outputs: [] }]],
  [
    '/v2/models/rows',
    [200, expect.objectContaining({ inputs: [{ name: 'rows', datatype: 'INT16', shape: [-1, 2] }] })],
  ],
  ['/v2/models/echo/versions/2', refused(404, /no version "2"/)],
  ['/v2/models/constructor/ready', refused(404, /no model/)],
  ['/v2/models/%ff', refused(404, /no model/)],
  ['/v2/models/echo/config', refused(404, /no route/)],
  ['/v2/models/echo/infer', refused(405, /takes POST/)],
])('GET %s', async (path, expected) => {
  expect(await outcome(call(path))).toEqual(expected);
});

test('a plain JSON request gets plain JSON, with its id', async () => {
  const inputs = [{ name: 'x', shape: [1, 2], datatype: 'FP32', data: [0.5, 2] }];
  expect(await outcome(post('echo', { body: JSON.stringify({ id: 'a', inputs }) }))).toEqual([
    200,
    { id: 'a', model_name: 'echo', model_version: '1', outputs: inputs },
  ]);
});

test('the last version serves by default, and reply adds parameters', async () => {
  for (const [path, version] of [
    ['a%2Fb%20é', '7'],
    ['a%2Fb%20é/versions/2', '2'],
  ]) {
    const reply = await replyOf(await post(path, encodeInferRequest({})));
    expect([reply.version, reply.parameters]).toEqual([version, { version }]);
  }
});

test('a model may be an instance of a class', async () => {
  class Counter {
    count = 4;
    async infer() {
      return { count: Int32Array.of(++this.count) };
    }
  }
  const response = await post('m', encodeInferRequest({}), inferenceHandler({ m: new Counter() }));
  expect([...(await replyOf(response)).tensor('count').data]).toEqual([5]);
});

test.each([
  ['typed', {}, {}, /inputs: "ids" is missing/],
  ['typed', { ids: ['a'] }, {}, /"ids" is BYTES, but must be INT8/],
  ['typed', { ids: x, words: ['a'] }, {}, /"words" has 1 along axis 0, but "ids" set n to 2/],
  ['typed', { ids: x, x }, {}, /"x" is unknown; the model has "ids", "words"/],
  ['typed', { ids: x }, { outputs: ['y'] }, /outputs: "y" is unknown/],
  ['echo', { x }, { outputs: ['y'] }, /no output named "y"/],
  ['echo', { x }, { outputs: [{ name: 'x', parameters: { classification: 2 } }] }, /asks for classification/],
  ['echo', { x: cast(x, 'float16') }, { parameters: { binary_data_output: false } }, /no JSON form/],
  ['needy', { x }, {}, /no tensor is named "y"/],
  ['needy', { y: x }, {}, /float32 was expected/],
])('bad input %# gets 400 and the reason', async (model, input, options, reason) => {
  expect(await outcome(post(model, encodeInferRequest(input, options)))).toEqual(refused(400, reason));
});

test('a body that is malformed, broken off or oddly encoded is refused', async () => {
  const broken = new ReadableStream({ pull: (controller) => controller.error(new Error('reset')) });
  for (const [sent, expected] of [
    [{}, refused(400, /expected "{"/)],
    [{ body: '{}', headers: { [LENGTH]: '9' } }, refused(400, /has 2 bytes/)],
    [{ body: '{}', headers: { [LENGTH]: 'x' } }, refused(400, /whole number/)],
    [{ body: broken }, refused(400, /broke off/)],
    [{ body: '{}', headers: { 'content-encoding': 'gzip' } }, refused(400, /not valid gzip/)],
    [{ body: '{}', headers: { 'content-encoding': 'br' } }, refused(415, /"br"/)],
  ]) {
    expect(await outcome(post('echo', sent))).toEqual(expected);
  }
});

test('a Request that has no `body`, as in Firefox, is read all the same', async () => {
  const x = Int8Array.of(1, 2);
  const request = new Request('http://127.0.0.1/v2/models/echo/infer', {
    method: 'POST',
    ...encodeInferRequest({ x }),
  });
  const handler = inferenceHandler({ echo: { infer: (batch) => ({ x: batch.tensor('x') }) } });
  const response = await handler(Object.defineProperty(request, 'body', { value: undefined }));
  const headerLength = Number(response.headers.get(LENGTH));
  expect(decodeInferResponse(await response.arrayBuffer(), { headerLength }).tensor('x').data).toEqual(x);
});

test('a runtime that cannot inflate refuses a compressed body, and says so', async () => {
  vi.stubGlobal('DecompressionStream', undefined);
  onTestFinished(() => vi.unstubAllGlobals());
  const sent = { body: gzipSync('{}'), headers: { 'content-encoding': 'gzip' } };
  expect(await outcome(post('echo', sent))).toEqual(refused(415, /uncompressed/));
});

test.each([
  ['gzip', gzipSync],
  ['deflate', deflateSync],
])('a %s body is inflated, up to maxBytes', async (encoding, compress) => {
  const send = (data) => {
    const { body, headers } = encodeInferRequest({ data });
    return post('echo', { body: compress(body), headers: { ...headers, 'Content-Encoding': encoding } });
  };
  const data = Float64Array.from({ length: 8000 }, (_, i) => Math.sin(i));
  expect((await replyOf(await send(data))).tensor('data').data).toEqual(data);
  expect(await outcome(send(new Uint8Array(2 ** 22)))).toEqual(refused(413, /131072 bytes that maxBytes/));
});

test('a long body is refused by its stated length, or as soon as it passes maxBytes', async () => {
  const cancel = vi.fn();
  const endless = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(2 ** 16)), cancel });
  expect([(await post('echo', { body: endless })).status, cancel.mock.calls.length]).toEqual([413, 1]);
  expect((await post('echo', { body: '{}', headers: { 'content-length': '131073' } })).status).toBe(413);
});

test('a refusal first reads past the body, unless that is vast', async () => {
  const isRead = async (length) => {
    const request = new Request('http://127.0.0.1/v2/models/absent/infer', {
      method: 'POST',
      body: '{}',
      headers: { 'content-length': length },
    });
    expect((await handler(request)).status).toBe(404);
    return request.bodyUsed;
  };
  expect([await isRead(2), await isRead(2 ** 28 + 1)]).toEqual([true, false]);
});

test('a raw request is the only input of its model', async () => {
  const raw = (model, body) => post(model, { body, headers: { [LENGTH]: '0' } });
  const rows = Int16Array.of(1, 2, 3, 4, 5, 6);
  expect((await replyOf(await raw('rows', rows))).tensor('rows')).toEqual(tensor(rows, [3, 2]));
  expect((await replyOf(await raw('file', 'abc'))).text('file')).toEqual(['abc']);
  expect(await outcome(raw('rows', 'abc'))).toEqual(refused(400, /3 bytes do not fill INT16/));
  for (const model of ['echo', 'typed', 'files'])
    expect(await outcome(raw(model, 'a'))).toEqual(refused(400, /one input/));
});

test.each([
  [{ infer: () => Promise.reject(new RangeError('out of memory')) }, /^out of memory$/],
  [{ infer: () => Promise.reject(7) }, /^7$/],
  [{ infer: () => {} }, /the model's outputs: .*got undefined/],
  [{ infer, outputs: RULES }, /the model's outputs: "x" is unknown/],
  [{ infer: () => ({ x: cast(x, 'float8_e5m2') }) }, /no float8/],
  [{ infer: () => ({ x: cast(Int32Array.of(300), 'int8') }) }, /300/],
])("the model's own failure %# gets 500, and is reported", async (model, reason) => {
  const onError = vi.fn();
  const failing = inferenceHandler({ model }, { onError });
  expect(await outcome(post('model', encodeInferRequest({ x }), failing))).toEqual(refused(500, reason));
  expect(onError).toHaveBeenCalledOnce();
});

test('errors are printed by default, but not the abort of a caller', async () => {
  const printed = vi.spyOn(console, 'error').mockImplementation(() => {});
  const fails = (_, { signal }) => Promise.reject(signal.reason ?? new Error('broken'));
  const failing = inferenceHandler({ m: { infer: fails } });
  await post('m', { ...encodeInferRequest({}), signal: AbortSignal.abort() }, failing);
  await post('m', encodeInferRequest({}), failing);
  expect(printed.mock.calls).toEqual([[new Error('broken')]]);
  printed.mockRestore();
});

test.each([
  [new Map(), {}, /a record from names to models/],
  [{ m: infer }, {}, /the model "m": expected { infer }/],
  [{ m: { infer, input: {} } }, {}, /did you mean "inputs"/],
  [{ m: { infer, inputs: [] } }, {}, /inputs: expected a record/],
  [{ m: { infer, outputs: { y: { dtype: 'FP32', shape: [] } } } }, {}, /outputs: the rule for "y": unknown dtype/],
  [{ m: { infer, inputs: { y: { dtype: 'int8', shape: [-1] } } } }, {}, /a name or null/],
  [{ m: { infer, versions: [1] } }, {}, /versions/],
  [{}, { maxBytes: 0 }, /maxBytes/],
  [{}, { onError: true }, /onError/],
])('bad set-up %# is refused at once', (models, options, message) => {
  expect(() => inferenceHandler(models, options)).toThrow(refusal('INVALID_ARGUMENT', message));
});

test("Node's own request object is refused", async () => {
  await expect(handler({ url: '/v2', headers: {} })).rejects.toThrow(refusal('INVALID_ARGUMENT', /Fetch API/));
});

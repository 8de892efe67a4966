import { inspect } from 'node:util';
import { cast, contiguous, decode, encodeBytes, permute, stack, tensor } from 'tensorwire';
import { decodeInferRequest, decodeInferResponse, encodeInferRequest, encodeInferResponse } from 'tensorwire/inference';
import { describe, expect, test } from 'vitest';
import { pastLimit, refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { bufferOf, DATATYPES, LENGTH, partsOf, received } from './support.js';

const x = Int8Array.of(1);
const json = (text) => Buffer.from(text);
const lone = (datatype, shape, rest) => `{"name":"x","datatype":"${datatype}","shape":${shape},${rest}}`;
const read = (...parts) => decodeInferRequest(json(`{"inputs":[${lone(...parts)}]}`));
const sized = (size) => `"parameters":{"binary_data_size":${size}}`;
const readBinary = (tensors, data, options) => {
  const head = json(`{"inputs":[${tensors}]}`);
  return decodeInferRequest(new Uint8Array([...head, ...data]), { headerLength: head.length, ...options });
};

describe('writing', () => {
  test('random tensors are laid out as the protocol says, and come back equal in both forms', () => {
    const random = seeded(1);
    for (let round = 0; round < 150; round++) {
      const dtypes = Array.from({ length: random.int(1, 4) }, () => random.pick(Object.keys(DATATYPES)));
      const input = new Map(dtypes.map((dtype, place) => [`"é${place}`, random.tensor(dtype)]));
      const request = encodeInferRequest(input);
      const { text, data } = partsOf(request);
      expect(JSON.parse(text).inputs).toEqual(
        Array.from(input, ([name, { dtype, shape, data }]) => ({
          name,
          shape,
          datatype: DATATYPES[dtype],
          parameters: { binary_data_size: data.byteLength },
        })),
      );
      expect(data.equals(Buffer.concat(Array.from(input.values(), ({ data }) => bufferOf(data))))).toBe(true);
      expect(encodeInferRequest(decodeInferRequest(...received(request)))).toEqual(request);
      const textual = new Map([...input].filter(([, { dtype }]) => !dtype.endsWith('float16')));
      const reply = decodeInferResponse(...received(encodeInferResponse(textual, { binary: false })));
      expect(new Map(reply)).toEqual(textual);
    }
  });

  test('recipes are written at any alignment, and equal their contiguous form', () => {
    const rows = [Float32Array.of(1, 2, 3), Float32Array.of(4)];
    const recipes = {
      padded: stack(rows, { pad: 9 }),
      turned: cast(permute(stack(rows, { pad: 0 }), [1, 0]), 'int64'),
    };
    for (const binary of [true, false]) {
      const request = decodeInferRequest(...received(encodeInferRequest({ x, ...recipes }, { binary })));
      expect([...request.tensor('padded').data]).toEqual([1, 2, 3, 4, 9, 9]);
      expect(request.tensor('turned')).toEqual(contiguous(recipes.turned));
    }
  });

  test('JSON keeps 64-bit integers, the sign of zero and what is not finite', () => {
    const input = {
      a: BigUint64Array.of(2n ** 64n - 1n),
      b: Float32Array.of(-0, Number.NaN, -Infinity),
      c: tensor(Uint8Array.of(1, 0), [2], 'bool'),
    };
    const request = encodeInferRequest(input, { binary: false, outputs: ['y'] });
    expect(request.headers).toEqual({ 'Content-Type': 'application/json' });
    expect(partsOf(request).text.match(/(?<="data":|"outputs":)\[.*?]/g)).toEqual([
      '[18446744073709551615]',
      '[-0.0,NaN,-Infinity]',
      '[true,false]',
      '[{"name":"y"}]',
    ]);
    const long = Int32Array.from({ length: 2 ** 16 + 1 }, (_, i) => i);
    expect(JSON.parse(partsOf(encodeInferRequest({ long }, { binary: false })).text).inputs[0].data.join()).toBe(
      long.join(),
    );
  });

  test('BYTES elements each follow their length', () => {
    const request = encodeInferRequest({ a: { shape: [1, 2], data: [Uint8Array.of(255), 'é'] }, b: [''], none: [] });
    expect(partsOf(request).data.toString('hex')).toBe('01000000ff02000000c3a900000000');
    const decoded = decodeInferRequest(...received(request));
    expect(decoded.strings.get('a')).toEqual({ shape: [1, 2], data: [Uint8Array.of(255), Uint8Array.of(0xc3, 0xa9)] });
    expect([decoded.size, decoded.text('b'), decoded.text('none')]).toEqual([0, [''], []]);
    expect(encodeInferRequest(decoded)).toEqual(request);
    expect(inspect(decoded)).toContain('strings');
    expect(() => decoded.text('a')).toThrow(refusal('BAD_DATA', /UTF-8/));
    expect(() => decoded.tensor('a')).toThrow(refusal('BAD_DATA', /text\(\)/));
    expect(() => decoded.text('c')).toThrow(refusal('NOT_FOUND'));
    expect(() => read('INT8', '[1]', '"data":[1]').text('x')).toThrow(refusal('BAD_DATA', /int8/));
  });

  test('ids, parameters and outputs arrive, and a response follows its request', () => {
    const options = {
      id: 'r',
      parameters: { sequence_id: 2n ** 63n, rate: 0.5, absent: undefined },
      tensorParameters: { x: { content_type: 'np' } },
      outputs: ['c', { name: 'a', parameters: { binary_data: false } }],
    };
    const request = decodeInferRequest(...received(encodeInferRequest({ x }, options)));
    expect([request.id, request.parameters, request.tensorParameters, request.outputs]).toEqual([
      'r',
      { sequence_id: 2n ** 63n, rate: 0.5 },
      new Map([['x', { content_type: 'np' }]]),
      [
        { name: 'c', parameters: { binary_data: true } },
        { name: 'a', parameters: { binary_data: false } },
      ],
    ]);
    const response = encodeInferResponse({ a: x, b: x, c: [x] }, { model: 'm', version: '2', request });
    expect(JSON.parse(partsOf(response).text)).toEqual({
      id: 'r',
      model_name: 'm',
      model_version: '2',
      outputs: [
        { name: 'c', shape: [1], datatype: 'INT8', parameters: { binary_data_size: 1 } },
        { name: 'a', shape: [1], datatype: 'INT8', data: [1] },
      ],
    });
    expect({ ...decodeInferResponse(...received(response)) }).toMatchObject({ id: 'r', model: 'm', version: '2' });
    expect(() => encodeInferResponse({ x }, { request: {} })).toThrow(
      refusal('INVALID_ARGUMENT', /decodeInferRequest/),
    );
  });

  test.each([
    [{ x: tensor(new Float32Array(2), [1], 'complex64') }, {}, 'UNSUPPORTED', /"x".*no complex64/],
    [{ x: cast(x, 'float8_e5m2') }, {}, 'UNSUPPORTED', /no float8/],
    [{ x: cast(x, 'float16') }, { binary: false }, 'UNSUPPORTED', /FP16 has no JSON form/],
    [{ x: { data: [Uint8Array.of(255)] } }, { binary: false }, 'UNSUPPORTED', /element 0 is not UTF-8/],
    [{ x: cast(Int32Array.of(300), 'int8') }, {}, 'CAST_OVERFLOW', /"x"/],
    [{ x: [x, x] }, {}, 'UNSUPPORTED', /list of 2/],
    [decode(encodeBytes({ x }, { meta: 1 })), {}, 'UNSUPPORTED', /meta/],
    [{ x: 'text' }, {}, 'INVALID_ARGUMENT', /in an array/],
    [{ x: ['a', 1] }, {}, 'INVALID_ARGUMENT', /element 1/],
    [{ x: ['\ud800'] }, {}, 'INVALID_ARGUMENT', /surrogate/],
    [{ '\ud800': x }, {}, 'INVALID_ARGUMENT', /well-formed/],
    [{ x: { shape: [2], data: ['a'] } }, {}, 'INVALID_ARGUMENT', /takes 2 elements; got 1/],
    [{ x: { shape: [1], data: [1] } }, {}, 'INVALID_ARGUMENT', /typed array/],
    [{ x }, { output: ['y'] }, 'INVALID_ARGUMENT', /did you mean "outputs"/],
    [{ x }, { outputs: [] }, 'INVALID_ARGUMENT', /one name or more/],
    [{ x }, { id: 7 }, 'INVALID_ARGUMENT', /id must/],
    [{ x }, { binary: 'no' }, 'INVALID_ARGUMENT', /true or false/],
    [{ x }, { parameters: { a: Number.NaN } }, 'INVALID_ARGUMENT', /finite/],
    [{ x }, { parameters: new Map() }, 'INVALID_ARGUMENT', /plain object/],
    [{ x }, { tensorParameters: { y: {} } }, 'INVALID_ARGUMENT', /no tensor/],
    [{ x }, { tensorParameters: { x: { binary_data_size: 2 } } }, 'INVALID_ARGUMENT', /set for you/],
  ])('bad input %# is refused', (input, options, code, message) => {
    expect(() => encodeInferRequest(input, options)).toThrow(refusal(code, message));
  });
});

describe('reading', () => {
  test('a tensor is a view where it is aligned, and `copy` rules that', () => {
    const request = encodeInferRequest({ first: Float64Array.of(1), x, odd: Int16Array.of(-2) });
    const decodeWith = (copy) => decodeInferRequest(request.body, { headerLength: request.headers[LENGTH], copy });
    const views = (copy) => Array.from(decodeWith(copy).values(), ({ data }) => data.buffer === request.body.buffer);
    expect([views(), views('always')]).toEqual([
      [true, true, false],
      [false, false, false],
    ]);
    expect(() => decodeWith('never')).toThrow(refusal('COPY_REQUIRED', /"odd"/));
  });

  test.each([
    ['INT64', '[2,2]', '[[9007199254740993,-0],[2.0,1e3]]', [2n ** 53n + 1n, 0n, 2n, 1000n]],
    ['FP32', '[3]', '[-0,100000000000000000000,Infinity]', [-0, Math.fround(1e20), Infinity]],
    ['UINT64', '[4]', '[0,4294967295,4294967296,999999999999999]', [0n, 2n ** 32n - 1n, 2n ** 32n, 10n ** 15n - 1n]],
    ['FP16', '[]', '[1.5]', [0x3e00]],
    ['BOOL', '[3]', '[true,false,1]', [1, 0, 1]],
    ['UINT8', '[2,0]', '[[],[]]', []],
  ])('%s%s from %s', (datatype, shape, data, expected) => {
    expect([...read(datatype, shape, `"data":${data}`).tensor('x').data]).toEqual(expected);
  });

  test('keys come in any order, null is absent, and other keys are passed over', () => {
    const text = `{"more":[{}],"id":null,"parameters":{"__proto__":{"a":[1.5,null]}},"model_version":null,
      "outputs":[{"data":[null,2],"more":1,"shape":[2],"parameters":null,"datatype":"FP64","name":"y"}]}`;
    const reply = decodeInferResponse(json(text), { headerLength: null });
    expect([reply.id, reply.version, [...reply.tensor('y').data]]).toEqual([undefined, undefined, [Number.NaN, 2]]);
    expect(Object.entries(reply.parameters)).toEqual([['__proto__', { a: [1.5, null] }]]);
  });

  test('a lone tensor needs no size', () => {
    expect([...readBinary(lone('UINT8', '[2]', '"a":0'), [5, 6]).tensor('x').data]).toEqual([5, 6]);
  });

  test.each([
    ['INT8', '[2]', '"data":[1,128]', 'BAD_DATA', /"x".*int8 cannot hold 128, at index \[1]/],
    ['INT32', '[1]', '"data":[1.5]', 'BAD_DATA', /cannot hold 1.5/],
    ['INT32', '[1]', '"data":[true]', 'BAD_DATA', /cannot hold true/],
    ['INT64', '[1]', '"data":[9223372036854775808]', 'BAD_DATA', /cannot hold/],
    ['INT64', '[1]', '"data":[1e17]', 'BAD_DATA', /cannot hold/],
    ['UINT64', '[1]', '"data":[-1]', 'BAD_DATA', /cannot hold -1/],
    ['FP32', '[1]', '"data":[1e39]', 'BAD_DATA', /cannot hold/],
    ['FP32', '[1]', '"data":[null]', 'BAD_DATA', /cannot hold null/],
    ['BYTES', '[1]', '"data":[1]', 'BAD_DATA', /a string/],
    ['BYTES', '[1]', '"data":["\\ud800"]', 'BAD_DATA', /surrogate/],
    ['INT64', '[1]', '"data":[1,2]', 'BAD_DATA', /takes 1 values, but data has 2/],
    ['FP64', '[1000000000000]', '"data":[1]', 'BAD_DATA', /but data has 1$/],
    ['INT8', '[2,2]', '"data":[[1,2,3],[4]]', 'BAD_DATA', /along axis 1/],
    ['INT8', '[1]', '"data":[[1]]', 'BAD_DATA', /a single value/],
    ['INT8', '[1]', '"data":[01]', 'BAD_DATA', /found "1/],
    ['INT8', '[2]', '"data":[1,]', 'BAD_DATA', /no comma after/],
    ['INT8', '[-1]', '"data":[1]', 'BAD_DATA', /a whole number/],
    ['INT8', '[1]', '"data":[1],"data":[2]', 'BAD_DATA', /"data" twice/],
    ['INT8', '[1]', '"parameters":{}', 'BAD_DATA', /neither data nor/],
    ['INT8', '[1]', '"parameters":{"shared_memory_region":"r"}', 'UNSUPPORTED', /shared memory/],
    ['INT8', '[1]', sized(1), 'BAD_DATA', /pass its value as headerLength/],
    ['FP8', '[1]', '"data":[1]', 'UNSUPPORTED', /"FP8" is none of BOOL/],
  ])('%s%s with %s is refused', (datatype, shape, rest, code, message) => {
    expect(() => read(datatype, shape, rest)).toThrow(refusal(code, message));
  });

  test.each([
    [lone('INT8', '[2]', sized(2)), [1], 'TRUNCATED', /only 1 bytes are left/],
    [lone('INT8', '[1]', sized(1)), [1, 2], 'BAD_DATA', /1 bytes that belong to no tensor/],
    [lone('INT8', '[1]', sized(2)), [1, 2], 'BAD_DATA', /takes 1 bytes/],
    [lone('INT8', '[1]', sized(-1)), [1], 'BAD_DATA', /whole number/],
    [lone('INT8', '[1]', `${sized(1)},"data":[1]`), [1], 'BAD_DATA', /both/],
    [lone('BYTES', '[1]', sized(5)), [2, 0, 0, 0, 7], 'TRUNCATED', /"x"/],
    [lone('BYTES', '[1]', sized(5)), [0, 0, 0, 0, 7], 'BAD_DATA', /take 4 bytes, but it has 5/],
    [[lone('BYTES', '[0]', sized(0)), lone('INT8', '[0]', sized(0))], [], 'BAD_DATA', /twice/],
    ['{"shape":[],"data":[1]}', [], 'BAD_DATA', /inputs\[0]: it has no name/],
  ])('%s with the bytes %j is refused', (tensors, data, code, message) => {
    expect(() => readBinary(tensors, data)).toThrow(refusal(code, message));
  });

  test.each([
    ['{"error":"no luck"}', undefined, 'BAD_DATA', /no inputs, but the error "no luck"/],
    ['{}', undefined, 'BAD_DATA', /no inputs$/],
    ['{"inputs":[]} 1', undefined, 'BAD_DATA', /expected the end/],
    ['{"inputs":[],"outputs":[{"a":1}]}', undefined, 'BAD_DATA', /no name/],
    ['{"inputs":[],"outputs":[{"name":"y"},{"name":"y"}]}', undefined, 'BAD_DATA', /twice/],
    ['{}', 3, 'TRUNCATED', /has 2 bytes/],
    ['{}', '0', 'UNSUPPORTED', /no JSON/],
    ['{}', '2, 2', 'BAD_DATA', /whole number/],
    ['{}', -1, 'INVALID_ARGUMENT', /whole number/],
  ])('the body %s with the length %s is refused', (text, headerLength, code, message) => {
    expect(() => decodeInferRequest(json(text), { headerLength })).toThrow(refusal(code, message));
  });

  test('limits hold before memory is taken', () => {
    const count = 2 ** 22;
    const head = json(`{"inputs":[${lone('BYTES', `[${count}]`, sized(4 * count))}]}`);
    const body = Buffer.concat([head], head.length + 4 * count);
    expect(() => decodeInferRequest(body, { headerLength: head.length })).toThrow(pastLimit('jsonValues'));
    expect(() => decodeInferRequest(new Uint8Array(100_000_001))).toThrow(pastLimit('headerBytes'));
    expect(() => read('INT8', `[${Array(65).fill(1)}]`, '"data":[1]')).toThrow(pastLimit('rank'));
    expect(() => read('INT8', '[]', `"parameters":{"a":${'['.repeat(200)}`)).toThrow(pastLimit('nesting'));
    const vast = { data: x, shape: [2 ** 31], strides: [0] };
    expect(() => encodeInferRequest({ vast })).toThrow(pastLimit('messageBytes'));
    expect(() => encodeInferRequest({ vast }, { binary: false })).toThrow(pastLimit('headerBytes'));
  });
});

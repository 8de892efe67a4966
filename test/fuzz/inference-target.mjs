// Bodies of the Open Inference Protocol. The first part is a body, and the second its length header, if it has one.
import { decodeInferRequest, encodeInferRequest } from '../../src/inference/index.ts';
import { seeded } from '../support/random.ts';
import { copyOption } from './check.mjs';
import { awkwardNumber, bufferOf, join, latin1, mutateBytes, mutateText, oneIn } from './mutate.mjs';

const source = seeded(1);
const words = { shape: [2, 1], data: ['größe', ''] };
const INPUTS = [
  { flags: source.tensor('bool', [3]), ids: source.tensor('int64', [2, 2]), words },
  {
    words,
    x: source.tensor('float32', [2, 1]),
    none: source.tensor('uint16', [0, 2]),
    one: source.tensor('uint64', []),
  },
  { x: source.tensor('int8', [4]) },
];
const OPTIONS = [{}, { id: 'a', outputs: ['y', 'z'], parameters: { sequence_id: 2n ** 63n, on: true } }];

function partsOf({ body, headers }) {
  const length = Number(headers['Inference-Header-Content-Length'] ?? body.length);
  return [body.subarray(0, length), body.subarray(length)];
}

const SAMPLES = [
  ...INPUTS.flatMap((input) =>
    OPTIONS.flatMap((options) =>
      [true, false].map((binary) => partsOf(encodeInferRequest(input, { ...options, binary }))),
    ),
  ),
  [
    latin1(`{"id":null,"inputs":[{"data":[[1.5,NaN],[-0.0,2]],"name":"h","datatype":"FP16","shape":[2,2]},
      {"name":"b","shape":[1],"datatype":"BF16","parameters":{"binary_data_size":2,"more":[{"a":1}]}}]}`),
    Uint8Array.of(1, 2),
  ],
];

export const inference = {
  mutate(random) {
    let [json, data] = random.pick(SAMPLES);
    if (data.length > 0 && oneIn(random, 3)) data = mutateBytes(random, data);
    else json = mutateText(random, json);
    const body = join([json, data]);
    const length = oneIn(random, 10) ? awkwardNumber(random, BigInt(json.length), body.length) : json.length;
    return [body, latin1(data.length === 0 && oneIn(random, 2) ? '' : `${length}`)];
  },
  parse([body, header], _, vary) {
    const request = decodeInferRequest(body, { headerLength: `${bufferOf(header)}` || null, ...copyOption(vary) });
    const { strings, id = null, parameters, tensorParameters, outputs } = request;
    return [request, strings, id, parameters, tensorParameters, outputs];
  },
  partsRead: 1,
};

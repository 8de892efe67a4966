// A request of the Open Inference Protocol, encoded and decoded: as binary data, and as the JSON that a client and a
// server would otherwise make with JSON.stringify and JSON.parse. Both start and end with typed arrays.
import { deepStrictEqual } from 'node:assert';
import { decodeInferRequest, encodeInferRequest } from 'tensorwire/inference';
import { race, speedup } from '../measure.mjs';
import { LIVE_MESSAGES, mapTensors, WORKLOADS } from '../workloads.mjs';

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];

/** Each kind's different requests, which are sent in turn. */
const KINDS = {
  tokens: () =>
    Array.from({ length: 8 }, (_, turn) =>
      mapTensors(WORKLOADS.tokens(), (tensor) => ({ ...tensor, data: tensor.data.map((id) => id + BigInt(turn)) })),
    ),
  request: () => Array.from({ length: 256 }, (_, turn) => LIVE_MESSAGES.request(turn).tensors),
};

function binary(input, id, options) {
  const { body, headers } = encodeInferRequest(input, { id, ...options });
  return decodeInferRequest(body, { headerLength: headers['Inference-Header-Content-Length'] }).toObject();
}

/** Token ids fit in 32 bits, so the peer reads and writes the low halves, and never makes a bigint. */
function json(input, id) {
  const inputs = Object.entries(input).map(([name, { shape, data }]) => {
    const halves = new Int32Array(data.buffer);
    const values = new Array(data.length);
    for (let i = 0; i < values.length; i++) values[i] = halves[2 * i];
    return { name, shape, datatype: 'INT64', data: values };
  });
  const body = encoder.encode(JSON.stringify({ id, inputs }));
  const tensors = {};
  for (const { name, shape, data } of JSON.parse(decoder.decode(body)).inputs) {
    const halves = new Int32Array(2 * data.length);
    for (let i = 0; i < data.length; i++) halves[2 * i] = data[i];
    tensors[name] = { dtype: 'int64', shape, data: new BigInt64Array(halves.buffer) };
  }
  return tensors;
}

export default async function* ({ wanted }) {
  for (const [kind, make] of Object.entries(KINDS)) {
    const name = `inference request, ${kind}`;
    if (!wanted(name)) continue;
    const inputs = make();
    const trips = {
      tensorwire: binary,
      'binary: false': (input, id) => binary(input, id, { binary: false }),
      JSON: json,
    };
    let turn = 0;
    for (const trip of Object.values(trips)) deepStrictEqual(trip(inputs[1], 'a'), inputs[1]);
    const contenders = Object.entries(trips).map(([who, trip]) => [
      who,
      () => trip(inputs[++turn % inputs.length], `request-${turn}`),
    ]);
    const micros = await race(Object.fromEntries(contenders));
    yield {
      name,
      micros,
      ratios: [speedup('JSON', micros.JSON, micros.tensorwire, kind === 'tokens' ? 20 : undefined)],
    };
  }
}

// A round trip is encode, decode, reading `.data` of every tensor, and release.
import { deepStrictEqual } from 'node:assert';
import { allocate, createCodec, decode, encode } from 'tensorwire';
import { PEERS } from '../codec-peers.mjs';
import { cost, race, speedup } from '../measure.mjs';
import { itemCount, payloadBytes, WORKLOADS } from '../workloads.mjs';

const PEER_TARGETS = { tiny: 6, tokens: 7, ragged: 10, vision: 3.5 };
const COPY_TARGETS = { tokens: 1.2, vision: 1.1 };

function roundTrip(codec, input, names, release) {
  const sent = codec.encode(input);
  const received = codec.decode(sent.bytes);
  let items = 0;
  for (let i = 0; i < names.length; i++) items += itemCount(received.get(names[i]));
  if (release) {
    received.release();
    sent.release();
  }
  return items;
}

function ours(input, codec = { encode, decode }, release = true) {
  const sent = codec.encode(input);
  deepStrictEqual(codec.decode(sent.bytes).toObject(), input);
  sent.release();
  const names = Object.keys(input);
  return () => roundTrip(codec, input, names, release);
}

function peers(input) {
  const names = Object.keys(input);
  const runs = {};
  for (const [peer, trip] of Object.entries(PEERS)) {
    deepStrictEqual(trip(input), input);
    runs[peer] = () => {
      const output = trip(input);
      return names.reduce((items, name) => items + itemCount(output[name]), 0);
    };
  }
  return runs;
}

function oneCopy(input) {
  const source = new Uint8Array(payloadBytes(input)).fill(1);
  const target = source.slice();
  return () => target.set(source);
}

function againstFastestPeer(micros, contender, target) {
  const [fastest] = Object.keys(PEERS).toSorted((a, b) => micros[a] - micros[b]);
  return speedup(fastest, micros[fastest], micros[contender], target);
}

/** Sixteen batches like `input`, no two with the same names or shapes. */
function changing(input) {
  const reshape = ({ dtype, shape, data }, turn) => ({ dtype, shape: shape.toSpliced(turn % 2, 0, 1), data });
  return Array.from({ length: 16 }, (_, turn) => {
    const vary = (value) => (Array.isArray(value) ? value.map((t, i) => reshape(t, turn + i)) : reshape(value, turn));
    return Object.fromEntries(Object.entries(input).map(([name, value]) => [`${name}${turn}`, vary(value)]));
  });
}

const ROWS = {
  async 'round trip'(name, input) {
    const micros = await race({ tensorwire: ours(input), 'one copy': oneCopy(input), ...peers(input) });
    const copy = cost('one copy', micros['one copy'], micros.tensorwire, COPY_TARGETS[name]);
    return { micros, ratios: [againstFastestPeer(micros, 'tensorwire', PEER_TARGETS[name]), copy] };
  },
  async 'no release'(_name, input) {
    const micros = await race({ tensorwire: ours(input, createCodec(), false), ...peers(input) }, { rounds: 9 });
    return { micros, ratios: [againstFastestPeer(micros, 'tensorwire', 1)] };
  },
  async variants(name, input) {
    const turns = changing(input).map((batch) => ours(batch));
    const large = WORKLOADS[name](10);
    let turn = 0;
    const micros = await race(
      {
        plain: ours(input),
        shared: ours(input, createCodec({ shared: true })),
        'changing names and shapes': () => turns[turn++ % turns.length](),
        'ten times the size': ours(large),
        'one copy': oneCopy(input),
        'ten times the copy': oneCopy(large),
      },
      { rounds: 9 },
    );
    const ratios = [
      cost('plain, on shared memory', micros.plain, micros.shared),
      cost('plain, with changing names and shapes', micros.plain, micros['changing names and shapes']),
      cost('plain per byte, at ten times the size', micros.plain * 10, micros['ten times the size']),
      cost(
        'one copy per byte, for a copy of ten times the size',
        micros['one copy'] * 10,
        micros['ten times the copy'],
      ),
    ];
    return { micros, ratios };
  },
};

async function fixedCosts() {
  const runs = {};
  for (const [size, length] of Object.entries({ '1 kB': 250, '100 MB': 25e6 })) {
    const spec = { x: { dtype: 'float32', shape: [length] } };
    const bytes = allocate(spec).copyBytes();
    runs[`decode ${size}`] = () => decode(bytes).tensor('x');
    runs[`allocate ${size}`] = () => allocate(spec, { zero: false }).release();
  }
  const micros = await race(runs);
  const growth = (verb) => cost(`${verb} at 1 kB, at 100 MB`, micros[`${verb} 1 kB`], micros[`${verb} 100 MB`]);
  return { micros, ratios: [growth('decode'), growth('allocate')] };
}

async function manyTensors() {
  const small = () => ({ dtype: 'float32', shape: [4], data: new Float32Array(4) });
  const list = (length) => ours({ list: Array.from({ length }, small) });
  const named = (length) => ours(Object.fromEntries(Array.from({ length }, (_, i) => [`layer.${i}.weight`, small()])));
  const micros = await race(
    {
      'list of 10,000': list(1e4),
      'list of 100,000': list(1e5),
      '10,000 names': named(1e4),
      '100,000 names': named(1e5),
    },
    { rounds: 7 },
  );
  const ratios = [
    cost('a list of 10,000 per tensor', micros['list of 10,000'] * 10, micros['list of 100,000']),
    cost('10,000 names per tensor', micros['10,000 names'] * 10, micros['100,000 names']),
  ];
  return { micros, ratios };
}

export default async function* ({ wanted }) {
  // Made first: among the peers' garbage, ragged's 4,096 buffers would lie differently scattered in every run.
  const inputs = Object.entries(WORKLOADS).map(([workload, make]) => [workload, make()]);
  for (const [kind, measure] of Object.entries(ROWS)) {
    for (const [workload, input] of inputs) {
      const name = `${kind}: ${workload}`;
      if (wanted(name)) yield { name, ...(await measure(workload, input)) };
    }
  }
  if (wanted('any payload size')) yield { name: 'any payload size', ...(await fixedCosts()) };
  if (wanted('100,000 tensors')) yield { name: '100,000 tensors', ...(await manyTensors()) };
}

// A service's traffic: each message has its own meta and lengths, and all kinds share one process.
// A round trip is encode with meta, decode, reading meta and `.data` of every tensor, and release.
import { deepStrictEqual } from 'node:assert';
import { decode, encode } from 'tensorwire';
import { PEERS } from '../codec-peers.mjs';
import { cost, race, speedup } from '../measure.mjs';
import { LIVE_MESSAGES } from '../workloads.mjs';

const MESSAGES_PER_KIND = 256;
const TARGETS = { step: 3.5, request: 3.5, detections: 3.5, embedding: 2 };
const PEER_NAMES = ['msgpackr', 'cbor-x', 'v8.serialize'];

function ours({ tensors, meta }, names) {
  const sent = encode(tensors, { meta });
  const received = decode(sent.bytes);
  let items = received.meta === undefined ? 0 : 1;
  for (let i = 0; i < names.length; i++) items += received.get(names[i]).data.length;
  received.release();
  sent.release();
  return items;
}

const theirs = (trip) => (message, names) => {
  const { tensors, meta } = trip(message);
  let items = meta === undefined ? 0 : 1;
  for (let i = 0; i < names.length; i++) {
    const value = tensors[names[i]];
    items += (ArrayBuffer.isView(value) ? value : value.data).length;
  }
  return items;
};

/** Each call sends the next of the messages. */
function inTurn(trip, messages) {
  const names = messages[0].tensors instanceof Map ? [...messages[0].tensors.keys()] : Object.keys(messages[0].tensors);
  let turn = 0;
  return () => trip(messages[turn++ % MESSAGES_PER_KIND], names);
}

function contenders(messages) {
  for (const { tensors, meta } of messages) {
    const received = decode(encode(tensors, { meta }).copyBytes());
    deepStrictEqual(received.meta, meta);
    for (const [name, value] of Object.entries(tensors)) deepStrictEqual(received.get(name).data, value.data ?? value);
  }
  for (const peer of PEER_NAMES) deepStrictEqual(PEERS[peer](messages[1]), messages[1]);
  const withoutMeta = messages.map(({ tensors }) => ({ tensors, meta: undefined }));
  const asMaps = messages.map(({ tensors, meta }) => ({ tensors: new Map(Object.entries(tensors)), meta }));
  return {
    tensorwire: inTurn(ours, messages),
    'without meta': inTurn(ours, withoutMeta),
    'as a Map': inTurn(ours, asMaps),
    ...Object.fromEntries(PEER_NAMES.map((peer) => [peer, inTurn(theirs(PEERS[peer]), messages)])),
  };
}

export default async function* ({ wanted }) {
  const kinds = Object.entries(LIVE_MESSAGES).map(([kind, make]) => [
    kind,
    contenders(Array.from({ length: MESSAGES_PER_KIND }, (_, id) => make(id))),
  ]);
  const everyRun = kinds.flatMap(([, runs]) => Object.values(runs));
  for (let turn = 0; turn < 20 * MESSAGES_PER_KIND; turn++) for (const run of everyRun) run();

  for (const [kind, runs] of kinds) {
    const name = `live traffic: ${kind}`;
    if (!wanted(name)) continue;
    const micros = await race(runs, { sampleMs: 10, warmupMs: 50 });
    const [fastest] = PEER_NAMES.toSorted((a, b) => micros[a] - micros[b]);
    const ratios = [
      speedup(fastest, micros[fastest], micros.tensorwire, TARGETS[kind]),
      cost('the same without meta', micros['without meta'], micros.tensorwire),
      cost('a record, as a Map', micros.tensorwire, micros['as a Map']),
    ];
    yield { name, micros, ratios };
  }
}

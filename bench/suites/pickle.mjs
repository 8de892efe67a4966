// Python values through the envelope, which is a pickle behind a short header, and tensors as frames.
import { deepStrictEqual } from 'node:assert';
import { Packr } from 'msgpackr';
import { decodeEnvelope, decodeFrames, encodeEnvelope, encodeFrames } from 'tensorwire/formats';
import { cost, race, speedup } from '../measure.mjs';

const packr = new Packr({ useRecords: false, mapsAsObjects: false });
const joined = (parts) => new Uint8Array(Buffer.concat(parts));

/** msgpackr gives Buffers where we give plain byte arrays. */
function comparable(value) {
  if (value instanceof Uint8Array) return Buffer.from(value).toString('hex');
  return value instanceof Map || Array.isArray(value) ? Array.from(value, comparable) : value;
}

const VALUES = {
  'a record of 125 kB': () =>
    new Map([
      ['img', new Uint8Array(120_000).fill(1)],
      ['mask', new Uint8Array(5000).fill(2)],
      ['cat', 17],
      ['seg_id', 123_456],
      ['img_name', 'train_000000581857.jpg'],
      ['num_sents', 3],
      ['sents', ['the red kite on the left', 'kite above the pier', 'red kite']],
    ]),
  'a million keys': () => Array.from({ length: 1_000_000 }, (_, index) => joined([Buffer.from(String(index))])),
};

async function* valueRows(wanted) {
  for (const [name, make] of Object.entries(VALUES)) {
    if (!wanted(`decode ${name}`) && !wanted(`encode ${name}`)) continue;
    const value = make();
    const ours = joined(encodeEnvelope(value));
    const theirs = joined([packr.pack(value)]);
    const expected = JSON.stringify(comparable(value));
    for (const decoded of [decodeEnvelope(ours), packr.unpack(theirs)]) {
      deepStrictEqual(JSON.stringify(comparable(decoded)) === expected, true);
    }
    const races = {
      decode: { tensorwire: () => decodeEnvelope(ours), msgpackr: () => packr.unpack(theirs) },
      encode: { tensorwire: () => encodeEnvelope(value), msgpackr: () => packr.pack(value) },
    };
    for (const [verb, contenders] of Object.entries(races)) {
      if (!wanted(`${verb} ${name}`)) continue;
      const micros = await race(contenders, { rounds: 7 });
      yield { name: `${verb} ${name}`, micros, ratios: [speedup('msgpackr', micros.msgpackr, micros.tensorwire)] };
    }
  }
}

const FORMATS = {
  frames: { encode: encodeFrames, decode: decodeFrames },
  envelope: { encode: (data) => joined(encodeEnvelope(data)), decode: decodeEnvelope },
};

export default async function* rows({ wanted }) {
  for (const [format, { encode, decode }] of Object.entries(FORMATS)) {
    const name = `decode ${format} at any size`;
    if (!wanted(name)) continue;
    const [small, large] = [100, 25_000_000].map((length) => {
      const data = new Float32Array(length).fill(1.5);
      const encoded = encode(data);
      deepStrictEqual(decode(encoded).data, data);
      return () => decode(encoded);
    });
    const micros = await race({ '400 B': small, '100 MB': large });
    yield { name, micros, ratios: [cost('400 B', micros['400 B'], micros['100 MB'], 1.5)] };
  }
  yield* valueRows(wanted);
}

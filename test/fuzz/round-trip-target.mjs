// Awkward Python values, written and read again. No plain reader exists for these formats, so this is where a wrong
// value shows. The second part of an input is the seed that makes the value.
import {
  decodeEnvelope,
  decodePickle,
  decodePyarrow,
  encodeEnvelope,
  encodePickle,
  encodePyarrow,
} from '../../src/formats/index.ts';
import { seeded } from '../support/random.ts';
import { copyOption } from './check.mjs';
import { awkwardNumber, bufferOf, join, latin1 } from './mutate.mjs';

const FORMATS = [
  [encodePickle, decodePickle],
  [encodePyarrow, decodePyarrow],
  [(value) => join(encodeEnvelope(value)), decodeEnvelope],
];
const DTYPES = ['uint8', 'int16', 'float16', 'float32', 'int64', 'float64'];
/** Around the sizes at which a length takes another byte, or text takes another path. */
const LENGTHS = [0, 1, 2, 12, 13, 64, 65, 255, 256];

function pythonValue(random, depth = 0) {
  const items = () => Array.from({ length: random.int(0, 4) }, () => pythonValue(random, depth + 1));
  const text = () => 'a'.repeat(random.pick(LENGTHS)) + random.pick(['', '', 'é', '\0', '\ufeff', '😀', '\x7f']);
  const integer = () =>
    BigInt.asIntN(64, awkwardNumber(random, 1n << BigInt(random.int(0, 63))) * random.pick([1n, -1n]));
  const scalars = [
    () => random.pick([null, true, false, Number.NaN, Number.NEGATIVE_INFINITY, 5e-324, random.word() + 0.5]),
    integer,
    integer,
    text,
    () => random.bytes(random.pick(LENGTHS)),
    () => random.tensor(random.pick(DTYPES), [random.int(0, 3), ...random.shape(2, 3)]),
  ];
  const containers = [items, () => new Map(items().map((item) => [text(), item]))];
  return random.pick(depth === 0 ? containers : [...scalars, ...(depth < 3 ? containers : [])])();
}

function caseOf(seed) {
  const random = seeded(Number(bufferOf(seed).toString()));
  const [encode, decode] = random.pick(FORMATS);
  return { encode, decode, value: pythonValue(random) };
}

export const roundTrip = {
  mutate(random) {
    const seed = latin1(String(random.word()));
    const { encode, value } = caseOf(seed);
    return [encode(value), seed];
  },
  parse: ([bytes, seed], _, vary) => caseOf(seed).decode(bytes, copyOption(vary)),
  reference: ([, seed]) => caseOf(seed).value,
  partsRead: 1,
  isSound: true,
};

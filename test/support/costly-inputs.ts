// Inputs that ask for the most memory for their bytes. `most()` is the largest count within the limit.
import { concatBytes } from '../../src/bytes.js';
import { partsOf } from '../../src/codec/parts.js';
import { encodePyarrow } from '../../src/formats/index.js';
import { encode } from '../../src/index.js';
import { LIMITS } from '../../src/limits.js';
import { arrowRows } from './arrow-rows.js';
import { referenceParts } from './batches.js';
import { assemble, bytes, ints, list, named, pickled, str, tuple, u32 } from './pickles.js';

const fitting = (weight, taken) => () => Math.floor((LIMITS.decodedValues - taken) / weight);

function envelopeOf(body, paddingBytes = 0) {
  const pickle = assemble(pickled(body), new Uint8Array(paddingBytes));
  return assemble(u32(6), '\x91\xce', u32(pickle.length).reverse(), pickle);
}

/** Two values that were pushed only for the memo must leave the stack again. */
const POP_BOTH = '00';

const ENVELOPE = { limit: 'decodedValues', entry: 'formats', reader: 'decodeEnvelope' };

/** The list weighs 3, and its mark 1. */
const pickleOf = (what, item, weight) => ({
  ...ENVELOPE,
  name: `a pickle of ${what}`,
  most: fitting(weight, 4),
  make: (count) => envelopeOf(list(item.repeat(count))),
});

function unlimited(write) {
  const { decodedValues } = LIMITS;
  Object.assign(LIMITS, { decodedValues: Number.POSITIVE_INFINITY });
  try {
    return write();
  } finally {
    Object.assign(LIMITS, { decodedValues });
  }
}

const blobOf = (what, item, weight) => ({
  name: `a pyarrow blob of ${what}`,
  limit: 'decodedValues',
  entry: 'formats',
  reader: 'decodePyarrow',
  most: fitting(weight, 3),
  make: (count) => unlimited(() => encodePyarrow(Array(count).fill(item))),
});

const metaOf = (what, itemAt) => ({
  name: `a meta of ${what}`,
  limit: 'jsonValues',
  entry: 'index',
  reader: 'decode',
  most: () => LIMITS.jsonValues / 2,
  make: (count) => arrowRows([referenceParts(new Map(), `[${Array.from({ length: count }, (_, i) => itemAt(i))}]`)]),
});

const ARROW = { limit: 'decodedValues', entry: 'arrow', reader: 'readArrow' };
const emptyMessage = () => encode({}).bytes;

export const COSTLY_INPUTS = [
  pickleOf('dicts', '}', 5),
  pickleOf('sets', '\x8f', 5),
  pickleOf('lists', ']', 3),
  pickleOf('bytes', 'C\x01a', 2),
  pickleOf('memoized texts', '\x8c\x02ab\x94', 1),
  {
    ...ENVELOPE,
    name: 'a pickle of arrays that share 64 axes',
    most: fitting(22, 2),
    make(count) {
      const parts = [
        named('numpy.ndarray'),
        '\x94',
        tuple(ints(...Array(64).fill(0)), str('u1'), bytes('')),
        '\x94',
        POP_BOTH,
      ];
      // Bytes after the end earn room to grow.
      return envelopeOf([parts, list('h\x00h\x01R'.repeat(count))], count * 16);
    },
  },
  {
    ...ENVELOPE,
    name: 'a pickle of sets of one list',
    most: fitting(256 + 5, 2),
    make(count) {
      const members = tuple(list(Array.from({ length: 256 }, (_, i) => ['K', i])));
      return envelopeOf(
        [named('builtins.set'), '\x94', members, '\x94', POP_BOTH, list('h\x00h\x01R'.repeat(count))],
        count * 64,
      );
    },
  },
  blobOf('dicts', new Map(), 5),
  blobOf('lists', [], 3),
  blobOf('bytes', new Uint8Array(0), 2),
  metaOf('empty objects', () => '{}'),
  metaOf('objects that all differ', (i) => `{"k${i}":0.5}`),
  {
    ...ARROW,
    name: 'an Arrow record batch of empty rows',
    most: fitting(11, 0),
    make: (count) => arrowRows(Array(count).fill(partsOf(emptyMessage()))),
  },
  {
    ...ARROW,
    name: 'an Arrow stream of tiny record batches',
    most: fitting(23, 0),
    make(count) {
      const message = emptyMessage();
      return concatBytes([
        message.subarray(0, 192),
        ...Array(count).fill(message.subarray(192, -8)),
        message.subarray(-8),
      ]);
    },
  },
];

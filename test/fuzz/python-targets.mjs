// Pickles, what is built on them, and pyarrow's blobs.
import { decode as decodeMsgpack, encode as encodeMsgpack } from '@msgpack/msgpack';
import { binaryAt } from '../../src/arrow/array.ts';
import { ipcSource } from '../../src/arrow/ipc-source.ts';
import { readSchema } from '../../src/arrow-ipc/schema.ts';
import { ByteReader } from '../../src/byte-reader.ts';
import { readEnvelope } from '../../src/formats/envelope.ts';
import { decodeFrames, encodeEnvelope, encodeFrames, encodePyarrow } from '../../src/formats/index.ts';
import { readPyarrow } from '../../src/formats/pyarrow/index.ts';
import { readRayRow, writeRayRow } from '../../src/formats/ray-table.ts';
import { decodePickle, encodePickle } from '../../src/pickle/index.ts';
import { copyOption } from './check.mjs';
import {
  awkwardNumber,
  join,
  littleEndian,
  mutateBytes,
  mutateFields,
  mutateMsgpack,
  oneIn,
  sample,
  viewOf,
} from './mutate.mjs';
import { pickleMutator, pickleTokens } from './mutate-pickle.mjs';
import { BATCHES, fixtures, fromBase64, jsonFixture, PLAIN_BATCH, RECORD } from './samples.mjs';

const PICKLES = [
  ...jsonFixture('pickle/samples.json').map(({ pickle }) => fromBase64(pickle)),
  ...fixtures(/\.pickle$/),
  encodePickle(RECORD),
  ...fixtures(/pickle\/strings\.pkl$/),
];
export const mutatePickle = pickleMutator(PICKLES);
const pythonOptions = (random, vary) => ({ ...copyOption(vary), exact: oneIn(random, 2) });
const sometimesMutant = (random, bytes) => (oneIn(random, 8) ? mutateBytes(random, bytes) : bytes);

const pickles = PICKLES.map(pickleTokens);

export const pickle = {
  mutate: (random) => [mutatePickle(random, random.pick(pickles))],
  parse: ([bytes], random, vary) => decodePickle(bytes, pythonOptions(random, vary)),
};

/** For formats that are a pickle and, apart from it, the data that it describes. */
function pairMutator(pairs) {
  const mutate = pickleMutator(pairs.map(([description]) => description));
  const tokenized = pairs.map(([description, data]) => [pickleTokens(description), data]);
  return (random) => {
    const [tokens, data] = random.pick(tokenized);
    return [mutate(random, tokens), sometimesMutant(random, data)];
  };
}

function firstRayRow(file) {
  const { fields, batches } = ipcSource(file);
  const place = (name) => fields.findIndex((field) => field.name === name);
  return ['_metadata', '_buffer'].map((name) => binaryAt(batches[0].columns[place(name)], 0));
}

export const rayRow = {
  mutate: pairMutator([
    ...fixtures(/arrow-table\/(by-ref|extra|large)/).map(firstRayRow),
    ...BATCHES.map((batch) => writeRayRow(batch)).map(({ metadata, buffer }) => [metadata, buffer]),
  ]),
  parse: ([metadata, buffer], _, vary) => readRayRow(metadata, buffer, copyOption(vary)),
  // A row with no bytes may have one to spare, since Python's reader refuses an empty buffer.
  hasSlack: ([, buffer]) => buffer.length === 0,
};

const dataFrames = fixtures(/frames\/.*\.data$/);

export const frames = {
  mutate: pairMutator([
    ...fixtures(/frames\/.*\.meta$/).map((meta, place) => [meta, dataFrames[place]]),
    ...[...PLAIN_BATCH.values()].map((tensor) => encodeFrames(tensor)),
  ]),
  parse: (input, _, vary) => decodeFrames(input, copyOption(vary)),
};

/** Gives mutants of an envelope's pickle, buffers and lengths, with the header made to fit. */
export function envelopeMutator(bytes) {
  const reader = new ByteReader(bytes, 'a sample', 4);
  const header = reader.take(viewOf(bytes).getUint32(0, true));
  const [pickled, ...buffers] = decodeMsgpack(header).map((length) => reader.take(length));
  const tokens = pickleTokens(pickled);
  return (random) => {
    if (oneIn(random, 10)) return mutateBytes(random, bytes);
    const isHeaderMutant = oneIn(random, 5);
    const parts = [isHeaderMutant ? pickled : mutatePickle(random, tokens)];
    for (const buffer of buffers) parts.push(sometimesMutant(random, buffer));
    const stated = (length) => Number(awkwardNumber(random, BigInt(length), bytes.length));
    const lengths = parts.map(({ length }) => (isHeaderMutant && oneIn(random, 2) ? stated(length) : length));
    const head = isHeaderMutant && oneIn(random, 2) ? mutateMsgpack(random, header) : encodeMsgpack(lengths);
    return join([littleEndian(head.length, 4), head, ...parts]);
  };
}

const envelopes = [
  ...fixtures(/envelope\/(?!.*truncated).*\.dat$/),
  ...[RECORD, PLAIN_BATCH, PLAIN_BATCH.get('image')].map((value) => join(encodeEnvelope(value))),
].map(envelopeMutator);

export const envelope = {
  mutate: (random) => [random.pick(envelopes)(random)],
  parse: ([bytes], random, vary) => readEnvelope(bytes, pythonOptions(random, vary)),
};

const COUNTS_BYTES = 16;
const blobs = [
  ...fixtures(/pyarrow(-serialize)?\/.*\.bin$/),
  ...jsonFixture('arrow/blob-samples.json').map(({ data }) => fromBase64(data)),
  encodePyarrow(RECORD),
].map((blob) =>
  sample(blob, (bytes) => {
    // The reader passes over a schema that it has seen before.
    readSchema(new ByteReader(bytes, 'a sample', COUNTS_BYTES));
    readPyarrow(bytes);
  }),
);

export const pyarrow = {
  mutate: (random) => [mutateFields(random, random.pick(blobs))],
  parse: ([bytes], random, vary) => readPyarrow(bytes, pythonOptions(random, vary)),
};

// Objects on a volume, and files that are read by ranges.
import { decode as decodeMsgpack, encode as encodeMsgpack } from '@msgpack/msgpack';
import { fail } from '../../src/errors.ts';
import { xxh3 } from '../../src/kernel/checksum.ts';
import { memoryVolume, openFile, readObject, statObject, writeObject } from '../../src/volume/index.ts';
import { MAX_BYTES } from './check.mjs';
import { npy, safetensors } from './file-targets.mjs';
import { awkwardNumber, join, littleEndian, mutateBytes, mutateMsgpack, oneIn, repeatedly } from './mutate.mjs';
import { pickleTokens } from './mutate-pickle.mjs';
import { arrowRowsTarget, stream } from './native-targets.mjs';
import { envelopeMutator, mutatePickle, pickle } from './python-targets.mjs';
import { META, PLAIN_BATCH, RECORD } from './samples.mjs';

const [OWN_KEY, SUM_KEY] = ['.tensorwire', '.tensorwire.xxh3'];
/** An input is the content of these files, in this order. An empty one is absent. */
const NAMES = ['.meta', '0,0.dat', '0,1.dat', '1,0.dat', '1,1.dat'];
const ABSENT = new Uint8Array(0);

async function written(value, options) {
  const volume = memoryVolume();
  await writeObject(volume, value, options);
  const read = (name) => volume.read(name).catch(() => ({ bytes: ABSENT }));
  const [meta, ...chunks] = (await Promise.all(NAMES.map(read))).map(({ bytes }) => bytes);
  const entries = decodeMsgpack(meta);
  // The id is random, and the same seed must give the same mutants.
  entries[OWN_KEY].id.fill(1);
  return { entries, chunks, mutators: chunks.filter(({ length }) => length > 0).map(envelopeMutator) };
}

const matrix = { dtype: 'int16', shape: [3, 4], data: Int16Array.from({ length: 12 }, (_, i) => i) };
const OBJECTS = [
  await written(matrix, { chunks: [2, 3], meta: META }),
  await written(PLAIN_BATCH.get('image')),
  await written(RECORD, { meta: META }),
];

/** As another writer leaves them, with no checksums to stop a mutant early. */
const foreign = (entries) => Object.fromEntries(Object.entries(entries).filter(([key]) => !key.startsWith(OWN_KEY)));

function mutateEntry(random, value) {
  if (oneIn(random, 6)) {
    return random.pick([null, false, -1, 0.5, Number.NaN, 'shape', [], [[2, 1]], { a: [] }, ...pickle.mutate(random)]);
  }
  if (value instanceof Uint8Array) {
    return value[0] === 0x80 ? mutatePickle(random, pickleTokens(value)) : mutateBytes(random, value);
  }
  if (Number.isInteger(value)) return Number(awkwardNumber(random, BigInt(value)));
  if (typeof value !== 'object' || value === null) return !value;
  const mutant = Array.isArray(value) ? [...value] : { ...value };
  const key = random.pick([...Object.keys(value), ...(Array.isArray(value) ? ['0'] : ['grid'])]);
  if (oneIn(random, 8)) delete mutant[key];
  else mutant[key] = mutateEntry(random, value[key] ?? [2, 2]);
  return mutant;
}

function sealed(bytes) {
  if (bytes.length >= 8) bytes.set(littleEndian(xxh3(bytes.subarray(0, -8)), 8), bytes.length - 8);
  return bytes;
}

const sourceOf = (bytes) => ({
  read: async ({ offset = 0, length = bytes.length } = {}) => ({
    bytes: bytes.slice(offset, offset + length),
    size: bytes.length,
  }),
});

const someSlices = (random, shape) => shape.map(() => [random.int(-3, 1), random.int(0, 4), random.pick([1, 2, -1])]);

async function readVolume(files, random) {
  const read = async (name, options) => {
    const bytes = files[NAMES.indexOf(name)];
    return bytes?.length ? sourceOf(bytes).read(options) : fail('NOT_FOUND', 'the volume has no such file');
  };
  const volume = { ...memoryVolume(), read, readInto: undefined };
  const { shape, meta } = await statObject(volume);
  const checksum = random.pick(['auto', 'skip']);
  // The result's memory is taken before the chunks arrive, so a caller looks at the shape first.
  const isLarge = shape?.reduce((product, length) => product * length, 1) > MAX_BYTES;
  const slices = shape?.map(() => [0, random.int(1, 2)]);
  const part = await readObject(volume, { checksum, slices }).catch((error) => {
    // Another writer's lone chunk describes itself, so the slices may not fit what `.meta` says of it.
    if (error.code !== 'INVALID_ARGUMENT') throw error;
    return null;
  });
  return [meta, part, shape && !isLarge ? await readObject(volume, { checksum }) : null];
}

export const volumeMeta = {
  mutate(random) {
    const { entries, chunks } = random.pick(OBJECTS);
    const isOurs = oneIn(random, 2);
    let mutant = isOurs ? entries : foreign(entries);
    const isRaw = oneIn(random, 5);
    if (!isRaw) {
      repeatedly(random, () => {
        mutant = mutateEntry(random, mutant);
      });
    }
    const encoded = encodeMsgpack(mutant);
    const bytes = isRaw ? mutateMsgpack(random, encoded) : encoded;
    return [mutant?.[SUM_KEY] && !oneIn(random, 10) ? sealed(bytes) : bytes, ...chunks];
  },
  parse: readVolume,
  partsRead: 1,
};

export const volumeChunks = {
  mutate(random) {
    const { entries, chunks, mutators } = random.pick(OBJECTS);
    const place = random.int(0, mutators.length - 1);
    const stated = random.pick([entries, foreign(entries), foreign(entries), { ...foreign(entries), dtype: null }, {}]);
    const meta = stated === entries ? sealed(encodeMsgpack(stated)) : encodeMsgpack(stated);
    return [join([meta]), ...chunks.with(place, mutators[place](random))];
  },
  parse: readVolume,
  partsRead: 2,
};

export const rangedFile = {
  mutate: (random) => random.pick([stream, arrowRowsTarget, safetensors, npy]).mutate(random),
  async parse([bytes], random) {
    const results = [];
    for await (const batch of (await openFile(sourceOf(bytes))).batches()) {
      if (batch.names.length === 0) continue;
      const name = random.pick(batch.names);
      const tensors = await batch.readList(name);
      results.push(tensors);
      if (tensors.length > 0) results.push(await batch.read(name, someSlices(random, tensors[0].shape), { index: 0 }));
    }
    return results;
  },
  joins: true,
};

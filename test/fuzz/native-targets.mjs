// Messages, streams, and Arrow tables.

import { compressionOf, Inflater } from '../../src/arrow/compression/inflater.ts';
import { fromColumns, readArrow, writeArrow } from '../../src/arrow/index.ts';
import { ipcSource } from '../../src/arrow/ipc-source.ts';
import { writeChecksums } from '../../src/codec/checksums.ts';
import { frameFor } from '../../src/codec/frame.ts';
import { END_MARKER, messageBytes, payloadAt, SCHEMA_BYTES, TABLE_AT } from '../../src/codec/layout.ts';
import { partsOf } from '../../src/codec/parts.ts';
import { isTextColumn, readText } from '../../src/files/formats/arrow/text-column.ts';
import { createCodec, decodeStream, encode, encodeBytes } from '../../src/index.ts';
import { xxh3 } from '../../src/kernel/checksum.ts';
import { arrowRows } from '../support/arrow-rows.ts';
import { frozenEntries } from '../support/compressible.ts';
import { checkValue, copyOption, demand, MAX_BYTES } from './check.mjs';
import { join, littleEndian, mutateFields, mutateText, oneIn, sample, viewOf } from './mutate.mjs';
import { arrowReference, lz4Reference, messageReference } from './references.mjs';
import { BATCHES, fixtures, fromBase64, jsonFixture, META } from './samples.mjs';

const TABLE_HEAD_BYTES = 56;
const META_BYTES_AT = 48;
const CODING_BYTES_AT = 52;

/** The kernels read the offset table, so no trace shows its fields. docs/format.md has them. */
function tableFields(table) {
  const [names, tensors, dims] = [32, 36, 40].map((at) => viewOf(table).getUint32(at, true));
  const repeat = (count, widths) => Array(count).fill(widths).flat();
  const head = [4, 2, 2, 8, 8, 8, ...repeat(6, [4])];
  let at = 0;
  const fields = [...head, ...repeat(tensors, [8, 4, 2, 2]), ...repeat(dims, [8]), ...repeat(names, [4, 4])].map(
    (width) => {
      at += width;
      return { at: at - width, width };
    },
  );
  for (at = table.length - viewOf(table).getUint32(CODING_BYTES_AT, true); at < table.length; at += 2)
    fields.push({ at, width: 2 });
  return fields;
}

function withMutantMeta(random, table) {
  const metaEnd = table.length - viewOf(table).getUint32(CODING_BYTES_AT, true);
  const metaAt = metaEnd - viewOf(table).getUint32(META_BYTES_AT, true);
  const meta = mutateText(random, table.subarray(metaAt, metaEnd));
  const mutant = join([table.subarray(0, metaAt), meta, table.subarray(metaEnd)]);
  viewOf(mutant).setUint32(META_BYTES_AT, meta.length, true);
  return mutant;
}

/** Gives mutants of a message's offset table, with the checksums and the framing made to fit. */
export function tableMutator(message) {
  const { table, payload } = partsOf(new Uint8Array(message));
  const fields = tableFields(table);
  return (random) => {
    const mutant = oneIn(random, 4) ? withMutantMeta(random, table) : mutateFields(random, { bytes: table, fields });
    const isSealed = mutant.length >= TABLE_HEAD_BYTES && mutant[6] !== 0;
    if (isSealed && !oneIn(random, 8)) writeChecksums(mutant, xxh3(payload));
    const framed = new Uint8Array(messageBytes(mutant.length, payload.length));
    framed.set(frameFor(mutant.length, payload.length));
    framed.set(mutant, TABLE_AT);
    framed.set(payload, payloadAt(mutant.length));
    framed.set(END_MARKER, framed.length - END_MARKER.length);
    return framed;
  };
}

// Without the long mask, which would slow every trial.
const COMPRESSED = [{}, { meta: META, checksum: true }].map((options) =>
  encodeBytes(new Map(frozenEntries().slice(0, -1)), { ...options, compress: true }),
);
const MESSAGES = [
  ...BATCHES.flatMap((batch) => [encode(batch), encode(batch, { meta: META, checksum: true })]).map(
    ({ bytes }) => new Uint8Array(bytes),
  ),
  ...fixtures(/frozen\/message\/v1-(checksum|dtypes)/),
  ...COMPRESSED,
];
const ROWS = MESSAGES.slice(0, 6).map(partsOf);
const tableMutators = MESSAGES.map(tableMutator);

const arrowSamples = (files, parse = readArrow) => files.map((file) => sample(file, parse));
const foreignLayouts = (rows) => [arrowRows(rows), arrowRows(rows, { large: true, tableFirst: true })];
const codec = createCodec();

const copyOf = (item) => (Array.isArray(item) ? item.map(copyOf) : { ...item, data: item.data.slice() });

/** Checks a batch while its views are valid, releases it, and gives a copy. */
function keptCopy(batch, inputs) {
  try {
    checkValue([batch, batch.meta ?? null], inputs);
    return Object.assign(new Map(Array.from(batch, ([name, item]) => [name, copyOf(item)])), { meta: batch.meta });
  } finally {
    batch.release();
  }
}

const decodeMessage = (bytes, options) => keptCopy(codec.decode(bytes, options), [bytes]);

const framings = arrowSamples([...MESSAGES, ...foreignLayouts([ROWS[1]]), ...foreignLayouts([ROWS[4]])]);

export const message = {
  mutate: (random) => [mutateFields(random, random.pick(framings))],
  parse: ([bytes], random, vary) =>
    decodeMessage(bytes, { ...copyOption(vary), checksum: random.pick(['auto', 'skip']) }),
};

export const table = {
  mutate: (random) => [random.pick(tableMutators)(random)],
  parse([bytes], _, vary) {
    // A head that keeps coming is decoded from a cache, which is other code.
    for (let round = oneIn(vary, 8) ? 5 : 0; round > 0; round--) decodeMessage(bytes, {});
    return decodeMessage(bytes, copyOption(vary));
  },
  reference: messageReference,
};

const streams = arrowSamples([
  writeArrow(BATCHES, { checksum: true }),
  join(MESSAGES.slice(2, 5)),
  join(COMPRESSED),
  ...foreignLayouts(ROWS.slice(2)),
  ...fixtures(/frozen\/message\/v1-stream/),
]);

function* chunksOf(bytes, random) {
  const longest = random.pick([16, 200, 200, 1000, 1000, bytes.length + 1]);
  for (let at = 0, length; at < bytes.length; at += length) {
    length = random.int(0, longest);
    yield bytes.subarray(at, at + length);
  }
}

export const stream = {
  mutate(random) {
    if (!oneIn(random, 3)) return [mutateFields(random, random.pick(streams))];
    const before = random.pick(MESSAGES).subarray(0, -END_MARKER.length);
    return [join([before, random.pick(tableMutators)(random).subarray(SCHEMA_BYTES)])];
  },
  async parse([bytes], _, vary) {
    const { usedBytes } = codec.stats();
    const copies = [];
    try {
      const batches = decodeStream(chunksOf(bytes, vary), { codec, maxBytes: MAX_BYTES });
      for await (const batch of batches) copies.push(keptCopy(batch, [bytes]));
    } finally {
      demand(codec.stats().usedBytes <= usedBytes, 'pooled memory that no batch holds');
    }
    return copies;
  },
  joins: true,
};

const packed = arrowSamples([
  ...fixtures(/arrow-table\/.*\.arrows?$|frozen\/arrow\/(native|ray)|writers\/views/),
  ...streams.map(({ bytes }) => bytes),
  writeArrow(BATCHES, { format: 'file' }),
]);

export const arrowRowsTarget = {
  mutate: (random) => [oneIn(random, 5) ? table.mutate(random)[0] : mutateFields(random, random.pick(packed))],
  parse: ([bytes], _, vary) => readArrow(bytes, { ...copyOption(vary), maxBytes: MAX_BYTES }),
  reference: arrowReference,
  joins: true,
};

const { files, frames } = jsonFixture('arrow/samples.json');
/** Reads the numbers or the text of each column alone, so that one that is refused hides no fields of the others. */
function eachColumn(bytes) {
  const { fields, batches } = ipcSource(bytes);
  for (const [place, field] of fields.entries()) {
    try {
      if (!isTextColumn(field)) fromColumns(bytes, { columns: [field.name] });
      else for (const { columns, rowCount } of batches) readText(columns[place], 0, rowCount, () => {});
    } catch (error) {
      if (error.code !== 'UNSUPPORTED') throw error;
    }
  }
}

const tables = arrowSamples(
  [
    ...files.map(({ data }) => fromBase64(data)),
    ...fixtures(/frozen\/arrow\/columns|writers\/(?!views|batches).*\.arrows?$/),
  ],
  eachColumn,
);

export const arrowColumns = {
  mutate: (random) => [mutateFields(random, random.pick(tables))],
  reference: arrowReference,
  joins: true,
  parse([bytes], random, vary) {
    const options = { ...copyOption(vary), maxBytes: MAX_BYTES };
    if (oneIn(random, 2)) return fromColumns(bytes, options);
    // One bad column refuses the whole table, so some are also read alone.
    const names = ipcSource(bytes).fields.map(({ name }) => name);
    return fromColumns(bytes, { ...options, columns: names.length > 0 ? [random.pick(names)] : undefined });
  },
};

function compressed(codecName, type) {
  const inflate = (bytes) => new Inflater(MAX_BYTES).inflate(bytes, compressionOf(type));
  const buffers = frames
    .filter((frame) => frame.codec === codecName)
    .map(({ data, value }) => sample(join([littleEndian(value.$bytes.length, 8), fromBase64(data)]), inflate));
  return {
    mutate(random) {
      const mutant = mutateFields(random, random.pick(buffers));
      if (oneIn(random, 4)) return [mutant];
      // A changed frame has another length. The refusal tells which, and with it the frame gets as far as it can.
      try {
        inflate(mutant);
      } catch (error) {
        const [, length] = /holds (\d+) bytes, not the stated/.exec(error.message) ?? [];
        if (length) mutant.set(littleEndian(length, 8));
      }
      return [mutant];
    },
    parse: ([bytes]) => inflate(bytes),
  };
}

export const lz4 = { ...compressed('lz4', 0), reference: lz4Reference };
export const zstd = compressed('zstd', 1);

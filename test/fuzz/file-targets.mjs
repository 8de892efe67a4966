// safetensors, npy and npz.
import { crc32, deflateRawSync } from 'node:zlib';
import {
  decodeNpy,
  decodeNpz,
  decodeSafetensors,
  encodeNpy,
  encodeNpz,
  encodeSafetensors,
} from '../../src/formats/index.ts';
import { copyOption, MAX_BYTES } from './check.mjs';
import { getField, join, littleEndian, mutateBytes, mutateFields, mutateText, oneIn, sample } from './mutate.mjs';
import { npyReference, npzReference, safetensorsReference } from './references.mjs';
import { fixtures, PLAIN_BATCH } from './samples.mjs';

/** For a file whose header is text, after a field with its length. */
function mutateTextHeader(random, bytes, field) {
  if (oneIn(random, 5)) return mutateFields(random, { bytes, fields: oneIn(random, 2) ? [field] : [] });
  const start = field.at + field.width;
  const end = start + Number(getField(bytes, field));
  const text = mutateText(random, bytes.subarray(start, end));
  return join([bytes.subarray(0, field.at), littleEndian(text.length, field.width), text, bytes.subarray(end)]);
}

const SAFETENSORS = [...fixtures(/\.safetensors$/), encodeSafetensors(PLAIN_BATCH, { meta: { format: 'pt' } })];

export const safetensors = {
  mutate: (random) => [mutateTextHeader(random, random.pick(SAFETENSORS), { at: 0, width: 8 })],
  parse: ([bytes], _, vary) => decodeSafetensors(bytes, copyOption(vary)),
  reference: safetensorsReference,
};

const NPYS = [...fixtures(/\.npy$/), ...[...PLAIN_BATCH.values()].map((tensor) => encodeNpy(tensor))];

export const npy = {
  mutate(random) {
    const bytes = random.pick(NPYS);
    return [mutateTextHeader(random, bytes, { at: 8, width: bytes[6] === 1 ? 2 : 4 })];
  },
  parse: ([bytes], _, vary) => decodeNpy(bytes, copyOption(vary)),
  reference: npyReference,
};

const u16 = (value) => littleEndian(value, 2);
const u32 = (value) => littleEndian(value, 4);
const u64 = (value) => littleEndian(value, 8);
const signature = (first, second) => [0x50, 0x4b, first, second];
const zeros = (count) => new Uint8Array(count);

/** A zip of one member whose sizes and CRC are those of `content`, whatever `stored` holds. */
function zipOf(content, stored, isDeflated, isZip64 = false) {
  const name = Buffer.from('x.npy');
  const sizes = isZip64 ? [u32(-1), u32(-1)] : [u32(stored.length), u32(content.length)];
  const extra = isZip64 ? join([u16(1), u16(16), u64(content.length), u64(stored.length)]) : [];
  const facts = [u16(45), u16(0), u16(isDeflated ? 8 : 0), zeros(4), u32(crc32(content)), ...sizes];
  const shared = join([...facts, u16(name.length), u16(extra.length)]);
  const member = join([signature(3, 4), shared, name, extra, stored]);
  const entry = join([signature(1, 2), u16(45), shared, zeros(14), name, extra]);
  const end = [signature(5, 6), zeros(4), u16(1), u16(1), u32(entry.length), u32(member.length), u16(0)];
  if (!isZip64) return join([member, entry, ...end]);
  const end64 = [signature(6, 6), u64(44), zeros(12), u64(1), u64(1), u64(entry.length), u64(member.length)];
  return join([member, entry, ...end64, signature(6, 7), zeros(4), u64(member.length + entry.length), u32(1), ...end]);
}

const DEFLATED = NPYS.map((content) => [content, deflateRawSync(content)]);
const archives = [
  ...fixtures(/\.npz$/),
  encodeNpz(PLAIN_BATCH),
  ...DEFLATED.slice(-3).map(([content, stored]) => zipOf(content, stored, true, true)),
].map((bytes) => sample(bytes, decodeNpz));

export const npz = {
  mutate(random) {
    if (oneIn(random, 2)) return [mutateFields(random, random.pick(archives))];
    const [content, stored] = random.pick(DEFLATED);
    if (oneIn(random, 2)) return [zipOf(content, mutateBytes(random, stored), true)];
    const [mutant] = npy.mutate(random);
    return [oneIn(random, 8) ? zipOf(mutant, deflateRawSync(mutant), true) : zipOf(mutant, mutant, false)];
  },
  parse: ([bytes], _, vary) => decodeNpz(bytes, { ...copyOption(vary), maxBytes: MAX_BYTES }),
  reference: npzReference,
};

// torch.save files in both layouts, and the index of sharded weights.
import { zipSync } from 'fflate';
import { fail } from '../../src/errors.ts';
import { open as openIndex } from '../../src/files/formats/sharded.ts';
import { entryAt, loadFields, loadVerified } from '../../src/files/model.ts';
import { openInput } from '../../src/files/open.ts';
import { encodeSafetensors, encodeTorch } from '../../src/formats/index.ts';
import { readTorch } from '../../src/formats/torch/decode.ts';
import { memberContent, zipMembers } from '../../src/formats/zip.ts';
import { openBytes } from '../../src/io/byte-source.ts';
import { copyOption } from './check.mjs';
import { join, mutateBytes, mutateFields, mutateText, oneIn, sample } from './mutate.mjs';
import { pickleMutator, pickleTokens } from './mutate-pickle.mjs';
import { fixtures, PLAIN_BATCH, RECORD } from './samples.mjs';

const STOP = 0x2e;
const ZIPS = [...fixtures(/torch\/.*\.pt$/), encodeTorch(RECORD)];
const LEGACIES = fixtures(/torch\/.*\.pth$/);

/** Each sample as the tokens of its value's pickle, and a function that makes the file around another pickle. */
function splitZip(file) {
  const contentOf = (member) => memberContent(file.subarray(member.headerOffset), member, false);
  const members = Object.fromEntries(zipMembers(file).map((member) => [member.name, contentOf(member)]));
  const name = Object.keys(members).find((each) => each.endsWith('/data.pkl'));
  const around = (pickle, random) => {
    const changed = { ...members, [name]: pickle };
    const other = random.pick(Object.keys(members).filter((each) => !each.endsWith('/')));
    if (oneIn(random, 6)) changed[other] = mutateBytes(random, changed[other]);
    return zipSync(changed, { level: oneIn(random, 8) ? 1 : 0, mtime: new Date(2000, 0, 1) });
  };
  return { tokens: pickleTokens(members[name]), around };
}

function splitLegacy(file) {
  const tokens = pickleTokens(file);
  const ends = tokens.flatMap(([opcode], place) => (opcode === STOP ? [place + 1] : []));
  const [before, after] = [join(tokens.slice(0, ends[2])), join(tokens.slice(ends[3]))];
  return { tokens: tokens.slice(ends[2], ends[3]), around: (pickle) => join([before, pickle, after]) };
}

const splits = [...ZIPS.map(splitZip), ...LEGACIES.map(splitLegacy)];
const mutatePickle = pickleMutator(splits.map(({ tokens }) => join(tokens)));
const samples = [...ZIPS, ...LEGACIES].map((bytes) => sample(bytes, (file) => readTorch(file, { lenient: true })));

function mutate(random) {
  if (oneIn(random, 3)) return [mutateFields(random, random.pick(samples))];
  const { tokens, around } = random.pick(splits);
  return [around(mutatePickle(random, tokens), random)];
}

export const torch = {
  mutate,
  parse: ([bytes], random, vary) => readTorch(bytes, { ...copyOption(vary), exact: oneIn(random, 2) }),
};

async function contentsOf(opened) {
  const { fields, meta } = await loadVerified(await entryAt(opened, 0));
  const tensors = await loadFields(fields.filter(({ kind }) => kind === 'tensors'));
  await opened.verifyRest?.({ count: 1, rawCount: 0 });
  return [fields.map(({ name, reason = null }) => [name, reason]), tensors, JSON.stringify(meta ?? null)];
}

/** The same files through the reader that leaves the storages in the file, and passes over foreign objects. */
export const lazyTorch = {
  mutate,
  parse: async ([bytes]) => contentsOf((await openInput(bytes, { name: 'x' })).opened),
};

const SHARDS = new Map([
  ['a.safetensors', encodeSafetensors(PLAIN_BATCH, { meta: { format: 'pt' } })],
  ['in/b.bin', encodeTorch({ bias: Int8Array.of(1) })],
]);
const weights = [...Array.from(PLAIN_BATCH.keys(), (name) => [name, 'a.safetensors']), ['bias', 'in/b.bin']];
const INDEX = Buffer.from(
  JSON.stringify({ metadata: { total_size: 62, note: [1, 'a'] }, weight_map: Object.fromEntries(weights) }),
);

export const shardIndex = {
  mutate: (random) => [mutateText(random, INDEX)],
  async parse([bytes]) {
    const sibling = async (...steps) => {
      if (steps.some((step) => /^\.*$|[/\\]/.test(step))) throw new Error('a shard leads out of the folder');
      return openBytes(SHARDS.get(steps.join('/')) ?? fail('NOT_FOUND', 'there is no such file'));
    };
    return contentsOf(await openIndex({ file: await openBytes(bytes), name: 'x', stem: 'x', sibling }));
  },
};

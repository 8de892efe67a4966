// Weights in several files, as Hugging Face saves them. A JSON index maps each name to the shard beside it that holds
// it: { "metadata": { "total_size": n }, "weight_map": { name: file } }. A shard is safetensors or a torch.save file.

import { decodeUtf8 } from '../../bytes.js';
import { checkJsonSize } from '../../codec/meta.js';
import { isJsonObject } from '../../dataset/fields.js';
import { fail, quote } from '../../errors.js';
import { JsonText } from '../../formats/json-text.js';
import type { ByteSource } from '../../io/byte-source.js';
import { refuseUnknown } from '../../io/refuse-format.js';
import { runEach } from '../../io/tasks.js';
import { checkLimit } from '../../limits.js';
import type { Json } from '../../tensor/types.js';
import { checkName } from '../../volume/volume.js';
import { entryAt, type Field, type Item, type Opened, oneItem, type Place, withLabel } from '../model.js';
import { detectFormat } from '../registry.js';
import { counted } from '../text.js';

export { writePath } from './write-sharded.js';

const SHARDS_AT_ONCE = 8;
/** These entries of an index's metadata only count what the shards hold. */
const TOTALS = ['total_size', 'total_parameters'];

interface Index {
  /** From each name to its shard. */
  weights: Map<string, string>;
  meta: Record<string, Json | undefined>;
}

async function readIndex(file: ByteSource): Promise<Index> {
  checkLimit('headerBytes', file.size, 'the size of the index');
  const text = decodeUtf8(await file.readExactly(0, file.size), 'the index').replace(/^\ufeff/, '');
  checkJsonSize(text);
  // Read member by member, since JSON.parse would reorder names such as "10" and hide one that occurs twice.
  const json = new JsonText(text, 'the index');
  const weights = new Map<string, string>();
  json.members((key) => {
    if (key !== 'weight_map') return json.skip();
    json.members((name) => {
      if (weights.has(name)) fail('BAD_DATA', `the index has the name ${quote(name)} twice`);
      weights.set(name, json.string("a shard's file name").replace(/^\.\//, ''));
    });
  });
  if (json.peek() !== undefined) json.refuse('the end');
  const { metadata = null, weight_map } = JSON.parse(text);
  if (!weight_map) fail('BAD_DATA', 'the index has no weight_map');
  if (metadata !== null && !isJsonObject(metadata)) fail('BAD_DATA', "the index's metadata must be an object");
  const entries = Object.entries<Json>(metadata ?? {}).filter(([key]) => !TOTALS.includes(key));
  return { weights, meta: Object.fromEntries(entries) };
}

/** The steps from the index's folder to a shard. */
function stepsTo(shard: string): string[] {
  try {
    return shard.split('/').map(checkName);
  } catch (cause) {
    return fail('BAD_DATA', `the index names the shard ${quote(shard)}, which is not a file within its folder`, cause);
  }
}

async function openShard(index: Place, steps: string[]): Promise<Opened> {
  const place = { ...index, file: await index.sibling(...steps) };
  const format = (await detectFormat(place)) ?? refuseUnknown(place.file.head);
  if (format.name === 'safetensors' || format.name === 'torch') return (await format.load()).open(place);
  return fail('BAD_DATA', `expected safetensors or a torch.save file; found the format ${format.name}`);
}

/** Does `work` for a few shards at a time, and keeps their order. */
async function mapShards<T, R>(shards: Map<string, T>, work: (each: T) => Promise<R>): Promise<Map<string, R>> {
  const results = new Map<string, R>();
  await runEach(shards, { width: SHARDS_AT_ONCE }, async ([shard, each]) =>
    results.set(shard, await withLabel(`shard ${quote(shard)}`, () => work(each))),
  );
  return new Map(Array.from(shards.keys(), (shard) => [shard, results.get(shard) as R]));
}

/** The fields in the index's order, then any that it leaves out. As in Python, the shards have the last word. */
function joinFields({ weights }: Index, items: Map<string, Item>): Field[] {
  const all = [...items].flatMap(([shard, { fields }]) => fields.map((field) => ({ shard, field })));
  checkLimit('tensors', all.length, 'the number of tensors');
  const chosen = new Map<string, Field>();
  for (const [name, shard] of weights) {
    chosen.set(name, { kind: 'unread', name, reason: `the index puts it in ${quote(shard)}, but no shard has it` });
  }
  const [found, twins] = [new Set<string>(), [] as Field[]];
  const isMapped = ({ shard, field }: (typeof all)[number]): boolean => weights.get(field.name) === shard;
  for (const { shard, field } of [...all.filter(isMapped), ...all.filter((each) => !isMapped(each))]) {
    const { name } = field;
    if (found.has(name)) twins.push({ kind: 'unread', name, reason: `${quote(shard)} has a second of this name` });
    else chosen.set(name, field);
    found.add(name);
  }
  return [...chosen.values(), ...twins];
}

/** One `meta` from that of the index and of every shard. A key on which they differ is listed as not read. */
function joinMeta(metas: readonly (Json | undefined)[]): { meta: Json | undefined; differing: Field[] } {
  const joined = new Map<string, Json | undefined>();
  const differing = new Set<string>();
  for (const [key, value] of metas.flatMap((meta) => (isJsonObject(meta) ? Object.entries(meta) : []))) {
    if (joined.has(key) && joined.get(key) !== value) differing.add(key);
    joined.set(key, value);
  }
  for (const key of differing) joined.delete(key);
  const reason = 'the shards differ in this entry of their meta; open each shard to read it';
  return {
    meta: joined.size > 0 ? Object.fromEntries(joined) : undefined,
    differing: Array.from(differing, (key) => ({ kind: 'unread', name: `__metadata__.${key}`, reason })),
  };
}

function joinItems(index: Index, items: Map<string, Item>): Item {
  const all = [...items.values()];
  const { meta, differing } = joinMeta([index.meta, ...all.map((item) => item.meta)]);
  const verified = async (): Promise<Item> =>
    joinItems(index, await mapShards(items, async (item) => item.verified?.() ?? item));
  return {
    fields: [...joinFields(index, items), ...differing],
    meta,
    checksummed: all.length > 0 && all.every(({ checksummed }) => checksummed),
    verified: all.some((item) => item.verified) ? verified : undefined,
  };
}

/** Reads the index and the header of each shard, since the index has no shapes. */
export async function open(place: Place): Promise<Opened> {
  const index = await readIndex(place.file);
  const names = new Set(index.weights.values());
  checkLimit('shards', names.size, 'the number of shards');
  const steps = new Map(Array.from(names, (shard) => [shard, stepsTo(shard)]));
  const shards = await mapShards(steps, (each) => openShard(place, each));
  const load = async (): Promise<Item> =>
    joinItems(index, await mapShards(shards, async (shard) => (await entryAt(shard, 0)).load()));
  return {
    ...oneItem('sharded', `index of ${counted(shards.size, 'shard')}`, load),
    async verifyRest(found) {
      await mapShards(shards, async (shard) => shard.verifyRest?.(found));
    },
  };
}

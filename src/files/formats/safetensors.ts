import { isJsonObject } from '../../dataset/fields.js';
import { layOutSafetensors, parseSafetensorsHead, safetensorsHeadLength } from '../../formats/safetensors.js';
import type { ByteSource } from '../../io/byte-source.js';
import { loneTensorsOf, refuseMeta } from '../fit.js';
import { type LazyTensor, partsOfTensors, RangedTensor } from '../lazy-tensor.js';
import { type Field, type Item, type Opened, oneItem, type Parts, type Place, tensorField } from '../model.js';

/** Reads the header, and leaves the tensors in the file. */
export async function safetensorsItem(file: ByteSource): Promise<Item> {
  const head = await file.read(0, safetensorsHeadLength(file.head));
  const { tensors, skipped, meta } = parseSafetensorsHead(head, file.size);
  const fields: Field[] = tensors.map((stored) => tensorField(stored.name, new RangedTensor(file, stored)));
  return { fields: fields.concat(skipped.map((each) => ({ kind: 'unread', ...each }))), meta };
}

/** Opens a safetensors file as one item. */
export const open = ({ file }: Place): Opened => oneItem('safetensors', 'safetensors', () => safetensorsItem(file));

/** The item's `meta`, which must be strings. */
export function stringMetaOf(item: Item): Item['meta'] {
  const { meta } = item;
  if (!isJsonObject(meta) || !Object.values(meta).every((value) => typeof value === 'string')) {
    refuseMeta(item, 'safetensors, whose meta is strings only,');
  }
  return meta;
}

/** One file. What the format cannot hold is refused at once, before any part is asked for. */
export function safetensorsParts(tensors: readonly [string, LazyTensor][], meta: Item['meta']): Parts {
  const { head, inFileOrder } = layOutSafetensors(tensors, meta);
  return (async function* () {
    yield [head];
    yield* partsOfTensors(inFileOrder);
  })();
}

/** Writes an item's tensors, a block at a time. */
export async function* write(items: AsyncIterable<Item>): Parts {
  for await (const item of items) yield* safetensorsParts(loneTensorsOf(item, 'safetensors'), stringMetaOf(item));
}

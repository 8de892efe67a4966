import { Puller } from '../codec/puller.js';
import type { Batches } from '../codec/stream.js';
import { fail } from '../errors.js';
import { asTensor } from '../kernel/as-tensor.js';
import { copyToTensor } from '../kernel/contiguous.js';
import { refuseUnknownOptions } from '../options.js';
import { isOneBatch } from '../tensor/batch-input.js';
import { resolveBatch } from '../tensor/resolve-batch.js';
import { TensorMapBase } from '../tensor/tensor-map.js';
import type { BatchInput, BatchOf, Json } from '../tensor/types.js';
import { held } from './lazy-tensor.js';
import { type Item, tensorField } from './model.js';
import type { Format } from './registry.js';
import {
  checkSwitches,
  type FileOutput,
  OUTPUT_OPTIONS,
  type OutputOptions,
  outputFormat,
  writeItems,
} from './write.js';

export interface SaveTensorsOptions extends OutputOptions {
  /** Adds the batches to the Arrow stream at the path, or starts one. A failure keeps those before it. */
  append?: boolean;
  /** Stored with every batch, in place of its own. */
  meta?: Json;
  /** Leaves out the `meta` that a batch has, for a format that has no place for it. */
  dropMeta?: boolean;
}

function batchItem(batch: BatchInput, { meta, dropMeta }: SaveTensorsOptions, dense: typeof copyToTensor): Item {
  const fields = resolveBatch(batch).map(([name, value]) =>
    tensorField(name, Array.isArray(value) ? value.map((each) => held(dense(each))) : held(dense(value))),
  );
  return { fields, meta: meta === undefined && !dropMeta && batch instanceof TensorMapBase ? batch.meta : meta };
}

/** A batch is written before the next is asked for, so its producer may reuse the memory. */
async function* itemsOf(batches: Batches, format: Format, options: SaveTensorsOptions): AsyncGenerator<Item> {
  const puller = new Puller(isOneBatch(batches) ? [batches] : batches, options.signal);
  const refuse = (got: string): never =>
    fail('INVALID_ARGUMENT', `${format.name} holds one batch, and .arrows any number; got ${got}`);
  try {
    let next = await puller.next();
    if (format.holds === 'batch') {
      const dense = isOneBatch(batches) || Array.isArray(batches) ? asTensor : copyToTensor;
      const item = batchItem(next.done ? refuse('none') : next.value, options, dense);
      // Nothing is written until it is known that no second batch follows.
      return yield (await puller.next()).done ? item : refuse('several');
    }
    for (; !next.done; next = await puller.next()) yield batchItem(next.value, options, asTensor);
  } finally {
    await puller.stop();
  }
}

/**
 * Writes one batch, or an iterable of them, in the format that the path's extension names. The file appears whole or
 * not at all, unless `append` adds to it in place. Whatever the format cannot hold is an error.
 * @example
 * await saveTensors('weights.safetensors', { embedding, bias });
 */
export function saveTensors<T extends BatchOf<T>>(
  output: FileOutput,
  batches: T | Iterable<T> | AsyncIterable<T>,
  options?: SaveTensorsOptions,
): Promise<void>;
export function saveTensors(output: FileOutput, batches: Batches, options?: SaveTensorsOptions): Promise<void>;
export async function saveTensors(output: FileOutput, batches: Batches, options?: SaveTensorsOptions): Promise<void> {
  const checked = refuseUnknownOptions('saveTensors', options, [...OUTPUT_OPTIONS, 'append', 'meta', 'dropMeta']);
  checkSwitches(checked, ['overwrite', 'append', 'dropMeta']);
  const format = outputFormat(output, checked);
  await writeItems(output, format, itemsOf(batches, format, checked), checked);
}

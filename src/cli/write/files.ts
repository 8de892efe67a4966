// The formats that are one run of bytes. Each writer gives the parts of the file in order, as soon as it has them.
import { fileEnd, fileStart, packRow } from '../../arrow/write-rows.js';
import { copyOf } from '../../bytes.js';
import { frameRecord, ownRecord, streamEnd, streamStart } from '../../codec/record.js';
import { isJsonObject } from '../../dataset/fields.js';
import { encodeValue } from '../../dataset/values.js';
import { fail } from '../../errors.js';
import { encodeEnvelope } from '../../formats/envelope.js';
import { npyHead } from '../../formats/npy.js';
import { checkNpzName, NpzWriter } from '../../formats/npz.js';
import { pyarrowParts } from '../../formats/pyarrow/index.js';
import { planSafetensors } from '../../formats/safetensors.js';
import { totalLength } from '../../io/source.js';
import { pickleParts } from '../../pickle/index.js';
import { tensorLabel } from '../../tensor/batch-input.js';
import { bytesOf } from '../../tensor/raw.js';
import { blocksOf, type LazyTensor, load } from '../read/lazy-tensor.js';
import { at, type Item } from '../read/model.js';
import { counted } from '../text.js';
import { loneTensorsOf, nativeOf, pythonOf, refuseMeta, tensorMapOf } from './fit.js';

export type Parts = AsyncGenerator<Uint8Array[]>;

export interface FileOptions {
  /** Arrow's file form, rather than a stream. */
  withFooter: boolean;
  compress: boolean;
}

async function* bytesOfTensors(tensors: readonly LazyTensor[]): Parts {
  for (const tensor of tensors) for await (const block of blocksOf(tensor)) yield [bytesOf(block)];
}

async function* safetensorsParts(item: Item): Parts {
  const { meta } = item;
  const tensors = loneTensorsOf(item, 'safetensors');
  if (!isJsonObject(meta) || !Object.values(meta).every((value) => typeof value === 'string')) {
    refuseMeta(item, 'safetensors, whose meta is strings only,');
  }
  const { head, inFileOrder } = planSafetensors(tensors, meta);
  yield [head];
  yield* bytesOfTensors(inFileOrder);
}

function numpyHead(name: string, tensor: LazyTensor): Uint8Array {
  if (/^(bfloat|float8)/.test(tensor.dtype)) {
    fail('UNSUPPORTED', `${tensorLabel(name)} is ${tensor.dtype}, which numpy lacks; --cast float32 widens it`);
  }
  return npyHead(tensor);
}

async function* npyParts(item: Item): Parts {
  const tensors = loneTensorsOf(item, 'npy');
  if (tensors.length !== 1) {
    fail('UNSUPPORTED', `npy holds one tensor, and this has ${counted(tensors.length, 'tensor')}; --only picks one`);
  }
  refuseMeta(item, 'npy');
  yield [numpyHead(...tensors[0])];
  yield* bytesOfTensors([tensors[0][1]]);
}

async function* npzParts(item: Item, { compress }: FileOptions): Parts {
  const tensors = loneTensorsOf(item, 'npz');
  refuseMeta(item, 'npz');
  for (const [name, tensor] of tensors) {
    numpyHead(name, tensor);
    await at(tensorLabel(name), () => checkNpzName(name));
  }
  const writer = new NpzWriter(compress);
  for (const [name, tensor] of tensors) yield writer.add(name, await load(tensor));
  yield writer.finish();
}

async function* columnsParts(item: Item, { withFooter }: FileOptions): Parts {
  refuseMeta(item, 'a table of columns');
  // Only this writer needs apache-arrow, which is slow to load.
  const [{ toColumns }, arrow] = await Promise.all([import('../../arrow/write-columns.js'), import('apache-arrow')]);
  const table = toColumns(await tensorMapOf(item, 'a table of columns'));
  yield [arrow.tableToIPC(table, withFooter ? 'file' : 'stream')];
}

const pythonWriter = (format: string, encode: typeof encodeEnvelope) =>
  async function* (item: Item): Parts {
    refuseMeta(item, format);
    yield encode(await pythonOf(item));
  };

/** The formats that hold one item. */
export const ITEM_WRITERS = {
  columns: columnsParts,
  safetensors: safetensorsParts,
  npy: npyParts,
  npz: npzParts,
  envelope: pythonWriter('an envelope', encodeEnvelope),
  pyarrow: pythonWriter('a pyarrow blob', pyarrowParts),
  pickle: pythonWriter('a pickle', (value) => pickleParts(value)),
} satisfies Record<string, (item: Item, options: FileOptions) => Parts>;

/** An item as one record batch of an Arrow stream. Native ones get a checksum. */
export async function arrowRecord(item: Item, dialect: 'native' | 'ray'): Promise<Uint8Array[]> {
  if (dialect === 'native') return encodeValue(await nativeOf(item), dialect, ([bytes]) => [copyOf(ownRecord(bytes))]);
  refuseMeta(item, 'a Ray table');
  return frameRecord(packRow(await tensorMapOf(item, 'a Ray table'), { dialect }), false);
}

export async function* arrowParts(records: AsyncIterable<Uint8Array[]>, { withFooter }: FileOptions): Parts {
  const lengths: number[] = [];
  // Held back until the first record is accepted, so that a refusal leaves a pipe empty.
  const start = withFooter ? fileStart() : [streamStart()];
  for await (const record of records) {
    if (withFooter) lengths.push(totalLength(record));
    yield [...start.splice(0), ...record];
  }
  yield [...start, ...(withFooter ? fileEnd(lengths) : [streamEnd()])];
}

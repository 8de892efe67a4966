// An object on a volume: a folder with `.meta` and the chunks of one tensor, or one envelope of any other value.

import { orAbort } from '../../codec/puller.js';
import { fail, quote } from '../../errors.js';
import { countsOf } from '../../io/grid.js';
import type { PyInput } from '../../pickle/python-value.js';
import { byteLengthOf } from '../../tensor/raw.js';
import { elementCount } from '../../tensor/shape.js';
import type { Tensor } from '../../tensor/types.js';
import type { ObjectMeta } from '../../volume/meta-entries.js';
import { openObject } from '../../volume/read-object.js';
import type { Volume } from '../../volume/volume.js';
import { writeObject } from '../../volume/write-object.js';
import { pythonOf, refuseExisting } from '../fit.js';
import { BLOCK_BYTES, joined, type LazyTensor, latestOnly, loadTensor } from '../lazy-tensor.js';
import { loadDisk } from '../load-disk.js';
import { type Item, loneItem, type Opened, oneItem, type Place, type WriteOptions } from '../model.js';
import { AS_SAVED, pythonItem } from '../python-item.js';

/** The files of an object, and what a killed write may leave beside them. */
const OBJECT_FILE = /^(\.meta|\.overwrite|\.tensorwire-.*\.tmp|(staged-\w+-)?\d+(,\d+)*\.dat)$/;

/** Opens the object as one item. A tensor stays in its chunks. */
export async function open({ volume, stem, signal }: Place): Promise<Opened> {
  const object = await openObject(volume as Volume, { signal }, AS_SAVED);
  const info = object.info();
  const facts = { meta: Object.keys(info.meta).length > 0 ? info.meta : undefined, checksummed: info.checksums };
  if (!info.dtype) {
    const load = async (): Promise<Item> => ({ ...pythonItem(await object.read({}), stem), ...facts });
    return oneItem('volume', 'volume object', load);
  }
  const { dtype, shape, nsplits } = info;
  const latest = latestOnly<Tensor>();
  let end = 0;
  // A row of chunks at a time, since only a whole chunk can be compared with its checksum.
  const parts = (nsplits[0] ?? [1]).map((rowCount) => {
    const slices: [number, number][] = shape.length > 0 ? [[end, end + rowCount]] : [];
    end += rowCount;
    return { rowCount, load: latest(() => object.read({ slices }) as Promise<Tensor>) };
  });
  const tensor: LazyTensor = {
    ...joined(dtype, shape, parts),
    readPart: (part) => orAbort(object.read(part) as Promise<Tensor>, part.signal),
  };
  const item = { ...loneItem(tensor, stem), ...facts };
  // No run of an empty tensor is ever asked for.
  const verified = shape.includes(0) ? () => object.read({}).then(() => item) : undefined;
  const grid = countsOf(nsplits);
  const description = `volume object${grid.some((count) => count > 1) ? ` in ${grid.join(' × ')} chunks` : ''}`;
  return oneItem('volume', description, async () => ({ ...item, verified }));
}

async function* rowBlocks(tensor: LazyTensor): AsyncGenerator<Tensor> {
  const [rowCount, ...rowShape] = tensor.shape;
  const step = Math.ceil((BLOCK_BYTES * rowCount) / byteLengthOf(tensor));
  const rowElements = elementCount(rowShape);
  for (let row = 0; row < rowCount; row += step) {
    const rows = Math.min(step, rowCount - row);
    yield { ...(await tensor.read(row * rowElements, rows * rowElements)), shape: [rows, ...rowShape] };
  }
}

/** One tensor is stored in chunks, and goes by the folder's name. Anything else is one envelope. */
async function objectOf(item: Item): Promise<PyInput | AsyncGenerator<Tensor>> {
  const [field] = item.fields;
  const isLone = item.python === undefined && item.fields.length === 1 && field.kind === 'tensors' && !field.list;
  if (!isLone) return pythonOf(item);
  const [tensor] = field.tensors;
  return byteLengthOf(tensor) > BLOCK_BYTES ? rowBlocks(tensor) : loadTensor(tensor);
}

/** Writes an item as the object in a folder, which must hold no other files. */
export async function writePath(path: string, items: AsyncIterable<Item>, { overwrite, signal }: WriteOptions) {
  const disk = await loadDisk();
  // As for a file, the folder around it must be there.
  await disk.describePath(disk.join(path, '..'));
  const files = disk.existsSync(path) ? await disk.listFolder(path) : [];
  const other = files.find((file) => !OBJECT_FILE.test(file));
  if (other) fail('ALREADY_EXISTS', `${quote(path)} holds ${quote(other)}, which is no part of an object`);
  if (files.length > 0 && !overwrite) refuseExisting(path);
  for await (const item of items) {
    const meta = item.meta as ObjectMeta;
    await writeObject(disk.folderVolume(path), await objectOf(item), { meta, overwrite, signal });
  }
}

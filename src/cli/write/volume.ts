import { chmod, mkdtemp, readdir, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { fail, quote } from '../../errors.js';
import { syncFolder } from '../../node/atomic.js';
import { folderVolume } from '../../node/folder-volume.js';
import { ioError, systemCode } from '../../node/io-error.js';
import type { PyInput } from '../../pickle/python-value.js';
import { byteLengthOf } from '../../tensor/raw.js';
import { elementCount } from '../../tensor/shape.js';
import type { Tensor } from '../../tensor/types.js';
import type { ObjectMeta } from '../../volume/meta-entries.js';
import { writeObject } from '../../volume/write-object.js';
import { BLOCK_BYTES, type LazyTensor, load } from '../read/lazy-tensor.js';
import type { Item } from '../read/model.js';
import { OBJECT_FILE } from '../read/volume.js';
import { pythonOf } from './fit.js';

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
  return byteLengthOf(tensor) > BLOCK_BYTES ? rowBlocks(tensor) : load(tensor);
}

/** The files in the folder, all of which must belong to an object. */
export async function objectFilesIn(folder: string): Promise<string[]> {
  const files = await readdir(folder).catch((error) => {
    if (systemCode(error) === 'ENOENT') return [];
    throw ioError(error, folder);
  });
  const other = files.find((file) => !OBJECT_FILE.test(file));
  if (other !== undefined)
    fail('ALREADY_EXISTS', `${quote(folder)} holds ${quote(other)}, which is no part of an object`);
  return files;
}

/** Builds the object beside its place and then moves it there, so that an old one lasts until the new one is whole. */
export async function writeVolume(path: string, item: Item, signal: AbortSignal): Promise<void> {
  const folder = await realpath(path).catch(() => resolve(path));
  // The shell would be left in the folder that is gone.
  if (folder === process.cwd()) fail('INVALID_ARGUMENT', 'the working folder cannot be replaced; name one inside it');
  let workspace: string | undefined;
  try {
    workspace = await mkdtemp(join(dirname(folder), '.tensorwire-'));
    const [built, old] = [join(workspace, 'new'), join(workspace, 'old')];
    await writeObject(folderVolume(built), await objectOf(item), { meta: item.meta as ObjectMeta, signal });
    // Refuses a folder that has meanwhile been given other files.
    await objectFilesIn(folder);
    const taken = await stat(folder).catch(() => undefined);
    if (taken) await chmod(built, taken.mode).catch(() => {});
    if (taken) await rename(folder, old);
    await rename(built, folder).catch(async (error) => {
      if (taken) await rename(old, folder);
      throw error;
    });
    await syncFolder(dirname(folder));
  } catch (error) {
    throw ioError(error, path);
  } finally {
    if (workspace) await rm(workspace, { recursive: true, force: true });
  }
}

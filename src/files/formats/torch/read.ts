// Opens a torch.save file by its pickle, and leaves the storages in the file.

import { fail } from '../../../errors.js';
import { looksLikeTorchTar } from '../../../formats/signatures.js';
import { torchMember } from '../../../formats/torch/decode.js';
import {
  checkLegacyLength,
  findPickle,
  isBigEndian,
  type LegacyLayout,
  type LegacyStorage,
  legacyLayout,
  zipLayout,
} from '../../../formats/torch/layout.js';
import { STORED, type ZipMember } from '../../../formats/zip.js';
import type { ByteSource } from '../../../io/byte-source.js';
import { hasCode } from '../../../io/range-reader.js';
import { readStored, type StoredTensor } from '../../../io/stored-tensor.js';
import { looksLikeZip } from '../../../known-formats.js';
import { checkLimit } from '../../../limits.js';
import { Budget } from '../../../pickle/budget.js';
import { buildValue, pickleGraph } from '../../../pickle/decode.js';
import type { Pickled } from '../../../pickle/graph.js';
import type { StorageId } from '../../../pickle/torch-storage.js';
import type { Tensor } from '../../../tensor/types.js';
import { type LazyTensor, latestOnly, runOf } from '../../lazy-tensor.js';
import { type Item, type Opened, oneItem, type Place } from '../../model.js';
import { AS_SAVED, PyDeferred, pythonItem } from '../../python-item.js';
import { readRecord, readZipMembers } from '../zip.js';
import { Storage, StorageTensor } from './storage.js';

/** A parsed pickle, and the way to the tensors that it names. */
interface Saved {
  root: Pickled;
  pickle: Uint8Array;
  /** What the growth of the value is measured against. */
  inputBytes: number;
  tensorOn(id: StorageId, stored: StoredTensor, verifiesViews: boolean): LazyTensor;
}

/** Wraps `make`, so that each key is made once. */
function once<K, V>(make: (key: K) => V): (key: K) => V {
  const made = new Map<K, V>();
  return (key) => made.get(key) ?? (made.set(key, make(key)).get(key) as V);
}

function savedItem({ root, pickle, inputBytes, tensorOn }: Saved, stem: string, verifiesViews = false): Item {
  // Tied weights become one object, so that a torch.save file that is written from them has them tied too.
  const tensors = new Map<string, LazyTensor>();
  const fromStorage = (id: StorageId, stored: StoredTensor): PyDeferred => {
    const view = JSON.stringify([id.key, id.byteLength, stored]);
    if (!tensors.has(view)) tensors.set(view, tensorOn(id, stored, verifiesViews));
    return new PyDeferred(tensors.get(view) as LazyTensor);
  };
  return pythonItem(buildValue(root, pickle, { ...AS_SAVED, budget: new Budget(inputBytes), fromStorage }), stem);
}

async function openZip(file: ByteSource, stem: string): Promise<Opened> {
  const members = await readZipMembers(file);
  const layout = zipLayout(members);
  const contentOf = async (member: ZipMember): Promise<Uint8Array> =>
    torchMember(await readRecord(file, member), member);
  const pickle = await contentOf(layout.pickle);
  const bigEndian = isBigEndian(layout.byteOrder && (await contentOf(layout.byteOrder)));
  const storageOf = once((member: ZipMember) => new Storage(file, member));
  const [latestMember, latestTensor] = [latestOnly<Uint8Array>(), latestOnly<Tensor>()];
  const inflaterOf = once((member: ZipMember) => latestMember(() => contentOf(member)));
  const saved: Saved = {
    root: pickleGraph(pickle, AS_SAVED),
    pickle,
    inputBytes: members.reduce((sum, { byteLength }) => sum + byteLength, 0),
    tensorOn(id, littleEndian, verifiesViews) {
      const member = layout.storageOf(id);
      const stored = { ...littleEndian, bigEndian };
      if (member.method === STORED) return new StorageTensor(storageOf(member), stored, verifiesViews);
      const whole = latestTensor(async () => readStored(await inflaterOf(member)(), stored));
      const { dtype, shape } = stored;
      return { dtype, shape, read: async (start, count) => runOf(await whole(), start, count) };
    },
  };
  const checksummed = layout.pickle.crc !== 0;
  const verified = async (): Promise<Item> => ({ ...savedItem(saved, stem, true), checksummed });
  return {
    ...oneItem('torch', 'torch.save zip', async () => ({ ...savedItem(saved, stem), checksummed, verified })),
    async verifyRest() {
      for (const member of members) await (member.method === STORED ? storageOf(member).verify() : contentOf(member));
    },
  };
}

/** Nothing says how long the pickles are, so more is read until they end. */
async function readLegacyLayout(file: ByteSource): Promise<{ start: Uint8Array; layout: LegacyLayout }> {
  for (let start = file.head; ; ) {
    try {
      return { start, layout: legacyLayout(start, AS_SAVED.exact) };
    } catch (error) {
      if (!hasCode(error, 'TRUNCATED') || start.length >= file.size) throw error;
    }
    const length = Math.min(start.length * 4, file.size);
    checkLimit('messageBytes', length, 'the size that is read for the pickle');
    start = await file.readExactly(0, length);
  }
}

async function openLegacy(file: ByteSource, stem: string): Promise<Opened> {
  const { start, layout } = await readLegacyLayout(file);
  checkLegacyLength(layout, file.size);
  const storageOf = once((place: LegacyStorage) => new Storage(file, place));
  const saved: Saved = {
    root: layout.root,
    pickle: start,
    inputBytes: file.size,
    tensorOn: (id, stored) => new StorageTensor(storageOf(layout.storageOf(id)), stored, false),
  };
  return oneItem('torch', 'torch.save, legacy layout', async () => savedItem(saved, stem));
}

/** Whether a zip's directory lists torch's pickle. A damaged directory is for the zip's reader to report. */
export const hasTorchPickle = (file: ByteSource): Promise<boolean> =>
  readZipMembers(file).then(
    (members) => findPickle(members) !== undefined,
    (error) => (hasCode(error, 'BAD_DATA') || hasCode(error, 'TRUNCATED') ? false : Promise.reject(error)),
  );

/** Opens either layout of torch.save as one item. */
export function open({ file, stem }: Pick<Place, 'file' | 'stem'>): Promise<Opened> {
  if (looksLikeTorchTar(file.head)) {
    fail('UNSUPPORTED', "it is a tar file of torch's first releases; load it with torch.load, and torch.save it again");
  }
  return looksLikeZip(file.head) ? openZip(file, stem) : openLegacy(file, stem);
}

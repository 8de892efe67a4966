// Every format that files are read from or written in. A format's code is loaded only when it is used.

import { looksLikeLmdb } from '../dataset/lmdb/header.js';
import {
  looksLikeEnvelope,
  looksLikeOldArrowStream,
  looksLikePyarrow,
  looksLikeShardIndex,
  looksLikeTorchTar,
} from '../formats/signatures.js';
import {
  firstZipName,
  looksLikeArrowFile,
  looksLikeArrowStream,
  looksLikeNpy,
  looksLikePickle,
  looksLikeSafetensors,
  looksLikeTorch,
  looksLikeZip,
  startText,
} from '../known-formats.js';
import type { FormatModule, Place } from './model.js';

/** One format's line in the registry. */
export interface Format {
  name: string;
  /** The endings that choose it as an output. Without the list it is only read. */
  extensions?: readonly string[];
  /** What one file holds: one batch, a run of batches, or a dataset's records. */
  holds: 'batch' | 'batches' | 'records';
  /** The options of `saveTensors` that only some formats heed. */
  options?: readonly ('compress' | 'values' | 'shardBytes')[];
  /** It is written as a folder. */
  isFolder?: boolean;
  /** Files that mark a folder as this format. A URL's folder cannot be listed, so only the plain names count there. */
  markers?: readonly (string | RegExp)[];
  /** Whether a file is in this format, given its first 64 kB. */
  sniff?(head: Uint8Array, place: Place): boolean | Promise<boolean>;
  /** Other files can pass its `sniff` by chance, so it is tried after the rest. */
  isWeak?: boolean;
  load(): Promise<FormatModule>;
}

const looksLikeArrow = (head: Uint8Array): boolean =>
  looksLikeArrowStream(head) || looksLikeArrowFile(head) || looksLikeOldArrowStream(head);

/** The state.json or the dataset_dict.json that Hugging Face's `save_to_disk` writes. */
const looksLikeSavedDataset = (head: Uint8Array): boolean =>
  /^\{\s*"(_data_files|splits)":\s*\[/.test(startText(head, 32));

/** Tensor frames are two files, `x.meta` and `x.data`, and the second may start with any bytes. */
async function isFrame(_: Uint8Array, { name, stem, sibling }: Place): Promise<boolean> {
  if (name !== `${stem}.meta` && name !== `${stem}.data`) return false;
  const [meta, data] = await Promise.all(['meta', 'data'].map((part) => sibling(`${stem}.${part}`).catch(() => {})));
  return Boolean(meta && data && looksLikePickle(meta.head));
}

/** A zip that another tool has packed again may start with any member, and then its directory tells. */
async function isTorch(head: Uint8Array, { file }: Place): Promise<boolean> {
  if (looksLikeTorch(head) || looksLikeTorchTar(head)) return true;
  const isInDoubt = looksLikeZip(head) && !firstZipName(head).endsWith('.npy') && Number.isFinite(file.size);
  return isInDoubt && (await import('./formats/torch/index.js')).hasTorchPickle(file);
}

/** The usual names of an index of shards, and then any other. */
const SHARD_INDEXES = [
  'model.safetensors.index.json',
  'diffusion_pytorch_model.safetensors.index.json',
  'pytorch_model.bin.index.json',
  /\.(safetensors|bin)\.index(\.\w+)?\.json$/,
];

/** The first format whose `sniff` accepts a file opens it. Arrow's three share a reader, which tells them apart. */
// biome-ignore format: one line for each format
export const FORMATS: Format[] = [
  { name: 'frames', holds: 'batch', sniff: isFrame, load: () => import('./formats/frames.js') },
  { name: 'native', extensions: ['.arrows', '.arrow'], holds: 'batches', options: ['compress'], sniff: looksLikeArrow, load: async () => (await import('./formats/arrow/index.js')).native },
  { name: 'ray', extensions: [], holds: 'batches', load: async () => (await import('./formats/arrow/index.js')).ray },
  { name: 'columns', extensions: ['.feather'], holds: 'batch', load: () => import('./formats/arrow/write-columns.js') },
  { name: 'safetensors', extensions: ['.safetensors'], holds: 'batch', sniff: looksLikeSafetensors, load: () => import('./formats/safetensors.js') },
  { name: 'sharded', extensions: ['.safetensors.index.json'], holds: 'batch', options: ['shardBytes'], markers: SHARD_INDEXES, sniff: looksLikeShardIndex, load: () => import('./formats/sharded.js') },
  { name: 'torch', extensions: ['.pt', '.pth'], holds: 'batch', sniff: isTorch, load: () => import('./formats/torch/index.js') },
  { name: 'npy', extensions: ['.npy'], holds: 'batch', sniff: looksLikeNpy, load: () => import('./formats/npy.js') },
  { name: 'npz', extensions: ['.npz'], holds: 'batch', options: ['compress'], sniff: looksLikeZip, load: () => import('./formats/npz.js') },
  { name: 'envelope', extensions: ['.dat'], holds: 'batch', isWeak: true, sniff: (head, { file }) => looksLikeEnvelope(head, file.size), load: () => import('./formats/envelope.js') },
  { name: 'pyarrow', extensions: ['.pyarrow'], holds: 'batch', sniff: looksLikePyarrow, load: () => import('./formats/pyarrow.js') },
  { name: 'pickle', extensions: ['.pkl', '.pickle'], holds: 'batch', sniff: looksLikePickle, load: () => import('./formats/pickle.js') },
  { name: 'huggingface', holds: 'batch', markers: ['state.json', 'dataset_dict.json'], sniff: looksLikeSavedDataset, load: () => import('./formats/hugging-face.js') },
  { name: 'volume', extensions: [], holds: 'batch', isFolder: true, markers: ['.meta', '.overwrite', /^(staged-\w+-)?\d+(,\d+)*\.dat$/], load: () => import('./formats/volume.js') },
  { name: 'lmdb', extensions: ['.lmdb', '.mdb'], holds: 'records', options: ['values', 'compress'], markers: ['data.mdb'], sniff: looksLikeLmdb, load: () => import('./formats/lmdb/index.js') },
];

/** The format of a file, by its content. */
export async function detectFormat(place: Place): Promise<Format | undefined> {
  for (const format of FORMATS.toSorted((a, b) => Number(a.isWeak ?? 0) - Number(b.isWeak ?? 0))) {
    if (await format.sniff?.(place.file.head, place)) return format;
  }
  return undefined;
}

/** Whether a file of this name marks its folder as being in the format. */
export const isMarker = ({ markers = [] }: Format, name: string): boolean =>
  markers.some((marker) => (typeof marker === 'string' ? marker === name : marker.test(name)));

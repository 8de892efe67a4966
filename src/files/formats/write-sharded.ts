// Writes safetensors in shards, with the names and the index that Hugging Face's loaders look for.
import { encodeUtf8 } from '../../bytes.js';
import { fail, quote } from '../../errors.js';
import { checkLimit } from '../../limits.js';
import { byteLengthOf } from '../../tensor/raw.js';
import { loneTensorsOf, refuseExisting } from '../fit.js';
import type { LazyTensor } from '../lazy-tensor.js';
import { loadDisk } from '../load-disk.js';
import type { Item, WriteOptions } from '../model.js';
import { safetensorsParts, stringMetaOf } from './safetensors.js';

const INDEX_NAME = /([^/\\]+)\.safetensors\.index\.json$/i;
const SHARD_NAME = /^(.+)-\d{5}-of-\d{5}\.safetensors$/;
/** The default of Hugging Face's writer. */
const SHARD_BYTES = 5e9;

type Named = [string, LazyTensor];

/** Fills one shard after another. No tensor is split, so one that is too large gets a shard of its own. */
function splitBySize(tensors: readonly Named[], shardBytes: number): Named[][] {
  const shards: Named[][] = [];
  let filled = Number.POSITIVE_INFINITY;
  for (const named of tensors) {
    const byteLength = byteLengthOf(named[1]);
    if (filled + byteLength > shardBytes) {
      shards.push([]);
      filled = 0;
    }
    shards[shards.length - 1].push(named);
    filled += byteLength;
  }
  checkLimit('shards', shards.length, 'the number of shards, which a larger `shardBytes` lowers,');
  return shards;
}

/** Written line by line, since an object would reorder names such as "10". */
function indexText(shards: readonly Named[][], files: readonly string[]): string {
  const total = shards.flat().reduce((sum, [, tensor]) => sum + byteLengthOf(tensor), 0);
  const lines = shards.flatMap((tensors, place) =>
    tensors.map(([name]) => `\n    ${JSON.stringify(name)}: ${JSON.stringify(files[place])}`),
  );
  return `{\n  "metadata": {\n    "total_size": ${total}\n  },\n  "weight_map": {${lines.join(',')}\n  }\n}\n`;
}

/** `path` is the index. No file gets its name until all are whole, so the input may be the set that is replaced. */
export async function writePath(path: string, items: AsyncIterable<Item>, options: WriteOptions): Promise<void> {
  const { overwrite, signal, shardBytes = SHARD_BYTES } = options;
  const [indexName, stem] =
    INDEX_NAME.exec(path) ?? fail('INVALID_ARGUMENT', 'for shards, the output is a path NAME.safetensors.index.json');
  const disk = await loadDisk();
  const folder = disk.join(path, '..');
  const before = await disk.listFolder(folder);
  const remove = disk.folderVolume(folder).delete;
  for await (const item of items) {
    const shards = splitBySize(loneTensorsOf(item, 'safetensors'), shardBytes);
    const meta = stringMetaOf(item);
    const digits = (count: number): string => String(count).padStart(5, '0');
    const files = shards.map((_, place) => `${stem}-${digits(place + 1)}-of-${digits(shards.length)}.safetensors`);
    const taken = [indexName, ...files].find((file) => before.includes(file));
    if (taken && !overwrite) refuseExisting(disk.join(folder, taken));
    const contents = shards.map((tensors) => safetensorsParts(tensors, meta));
    const index = encodeUtf8(indexText(shards, files));
    checkLimit('headerBytes', index.length, `the size of ${quote(indexName)}`);
    const isReplacing = before.includes(indexName);

    // Each write stays open around the next, so a failure removes them all, and the index appears last.
    const writeFrom = async (place: number): Promise<void> => {
      signal?.throwIfAborted();
      if (place < files.length) {
        return disk.writeAtomically(
          disk.join(folder, files[place]),
          { overwrite, followLinks: false },
          async (file) => {
            await disk.writeParts(file, contents[place]);
            await file.sync();
            await writeFrom(place + 1);
          },
        );
      }
      // Otherwise a kill between two renames would leave the old index over a mixture of old and new shards.
      if (isReplacing && files.some((file) => before.includes(file))) await remove(indexName);
    };
    await disk.writeAtomically(path, { overwrite, followLinks: false }, async (file) => {
      await disk.writeParts(file, [[index]]);
      await writeFrom(0);
    });
    for (const file of isReplacing ? before : []) {
      if (SHARD_NAME.exec(file)?.[1] === stem && !files.includes(file)) await remove(file);
    }
  }
}

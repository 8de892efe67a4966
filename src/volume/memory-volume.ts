import { concatBytes, copyOf } from '../bytes.js';
import { fail, quote } from '../errors.js';
import { checkRange, type RangeOptions, scatter, totalLength } from '../io/source.js';
import { eachPart, type Volume, volumeOn } from './volume.js';

/**
 * A volume in this thread's memory. Bytes are copied on the way in and on the way out.
 * @example
 * const volume = memoryVolume();
 * await writeObject(volume, weights);
 */
export function memoryVolume(): Volume {
  const files = new Map<string, { bytes: Uint8Array; version: string }>();
  let writeCount = 0;

  function find(name: string, options: RangeOptions) {
    const { offset, length } = checkRange(options);
    const { bytes, version } = files.get(name) ?? fail('NOT_FOUND', `the volume has no file ${quote(name)}`);
    return { range: bytes.subarray(offset, offset + length), size: bytes.length, version };
  }

  return volumeOn({
    file: (name) => ({
      async read(options = {}) {
        const { range, ...state } = find(name, options);
        return { bytes: copyOf(range), ...state };
      },
      async readInto(targets, options) {
        const { range, ...state } = find(name, { ...options, length: totalLength(targets) });
        scatter(range, targets);
        return { bytesRead: range.length, ...state };
      },
    }),
    async write(name, parts, { overwrite, signal }) {
      const copies: Uint8Array[] = [];
      for await (const part of eachPart(parts, signal)) copies.push(copyOf(part));
      signal?.throwIfAborted();
      if (!overwrite && files.has(name)) fail('ALREADY_EXISTS', `the volume already has a file ${quote(name)}`);
      files.set(name, { bytes: concatBytes(copies), version: String(++writeCount) });
    },
    delete: async (name) => files.delete(name),
    async copy(from, to) {
      // Stored bytes never change, so two files can share them.
      const file = files.get(from);
      if (file) files.set(to, file);
      return file !== undefined;
    },
  });
}

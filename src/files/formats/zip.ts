// The members of a zip that stays in its file.
import { findZipDirectory, parseZipDirectory, ZIP_TAIL_BYTES, type ZipMember } from '../../formats/zip.js';
import type { ByteSource } from '../../io/byte-source.js';

/** Reads the directory, at the end of the file. */
export async function readZipMembers(file: ByteSource): Promise<ZipMember[]> {
  const tail = await file.read(Math.max(file.size - ZIP_TAIL_BYTES, 0), ZIP_TAIL_BYTES);
  const directory = findZipDirectory(tail, file.size);
  const placeInTail = directory.byteOffset - (file.size - tail.length);
  const entries =
    placeInTail >= 0
      ? tail.subarray(placeInTail, placeInTail + directory.byteLength)
      : await file.readExactly(directory.byteOffset, directory.byteLength);
  return parseZipDirectory(entries, directory);
}

/** A member from its local header on, or at `most` so many bytes of that. */
export const readRecord = (
  file: ByteSource,
  { headerOffset, endOffset }: ZipMember,
  most = Number.POSITIVE_INFINITY,
): Promise<Uint8Array> => file.readExactly(headerOffset, Math.min(endOffset - headerOffset, most));

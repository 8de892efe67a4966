import type { ByteReader } from '../../byte-reader.js';
import { fail } from '../../errors.js';

/** The upper 28 bits of the magic of a skippable frame, which LZ4 and Zstandard share. */
const SKIPPABLE = 0x184d2a5;

/** Calls `readFrame` with the reader just past each frame's magic, until the data ends. */
export function forEachFrame(reader: ByteReader, magic: number, readFrame: () => void): void {
  while (reader.remaining > 0) {
    const found = reader.u32();
    if (found === magic) readFrame();
    else if (found >>> 4 === SKIPPABLE) reader.skip(reader.u32());
    else fail('BAD_DATA', `${reader.subject} has no frame at offset ${reader.position - 4}`);
  }
}

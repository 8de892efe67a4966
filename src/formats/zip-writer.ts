// Writes a zip a piece at a time, through fflate.
import { Deflate, Zip, type ZipInputFile } from 'fflate/browser';
import { alignUp, encodeUtf8 } from '../bytes.js';
import { crc32 } from './crc32.js';
import { DEFLATED, LOCAL_HEADER_BYTES, STORED } from './zip.js';

/** A stored member starts on a multiple of this, so that readers can take views of it or map it. */
const ALIGNMENT = 64;
/** The extra field that Android's zipalign pads with: a u16 alignment, then zeros. */
const ALIGNMENT_FIELD = 0xd935;
const ALIGNMENT_FIELD_BYTES = 6;

/** Adds the next bytes of a member, and gives the next parts of the zip, which may be views on those bytes. */
export type MemberWriter = (pieces: readonly Uint8Array[], isLast: boolean) => Uint8Array[];

/** The members are written one after the other. Equal input gives equal bytes. */
export class ZipWriter {
  readonly #parts: Uint8Array[] = [];
  #byteOffset = 0;
  readonly #zip = new Zip((error, part) => {
    if (error) throw error;
    this.#parts.push(part);
    this.#byteOffset += part.length;
  });

  /** Starts a member. The one before it must have had its last bytes. */
  member(filename: string, compress = false): MemberWriter {
    const file: ZipInputFile = {
      filename,
      size: 0,
      crc: 0,
      compression: compress ? DEFLATED : STORED,
      // Zip's first day, in local time as the format has it.
      mtime: new Date(1980, 0, 1),
      extra: compress ? {} : { [ALIGNMENT_FIELD]: this.#padding(filename) },
    };
    this.#zip.add(file);
    const push = (part: Uint8Array, last: boolean): void => file.ondata?.(null, part as Uint8Array<ArrayBuffer>, last);
    const sink = compress ? new Deflate(push) : { push };
    return (given, isLast) => {
      const pieces = given.length > 0 ? given : [new Uint8Array(0)];
      for (const [place, piece] of pieces.entries()) {
        file.size += piece.length;
        file.crc = crc32(piece, file.crc);
        sink.push(piece, isLast && place === pieces.length - 1);
      }
      return this.#parts.splice(0);
    };
  }

  /** The directory, which ends the zip. */
  finish(): Uint8Array[] {
    this.#zip.end();
    return this.#parts.splice(0);
  }

  #padding(filename: string): Uint8Array {
    const start = this.#byteOffset + LOCAL_HEADER_BYTES + encodeUtf8(filename).length + ALIGNMENT_FIELD_BYTES;
    const field = new Uint8Array(2 + alignUp(start, ALIGNMENT) - start);
    field[0] = ALIGNMENT;
    return field;
  }
}

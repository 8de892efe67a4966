// LZ4 frames: a magic, a descriptor, then blocks, each after its size, up to a size of zero.
// https://github.com/lz4/lz4/blob/dev/doc/lz4_Frame_format.md and lz4_Block_format.md

import { ByteReader } from '../../byte-reader.js';
import { newBytes } from '../../bytes.js';
import { compareSums } from '../../codec/checksums.js';
import { fail } from '../../errors.js';
import { forEachFrame } from './frames.js';
import { xxh32 } from './xxhash.js';

const MAGIC = 0x184d2204;
const Flag = { dictionary: 1, reserved: 2, contentChecksum: 4, contentSize: 8, blockChecksum: 16 } as const;
const STORED_BLOCK = 2 ** 31;
const SHORTEST_MATCH = 4;
/** A byte of input adds at most 255 to a length. */
const BEST_RATIO = 255;
/** From this length, a call into the engine beats a loop. */
const BULK_BYTES = 32;

/** Inflates one block to `out` at `start`, and returns where it ends. Matches may reach back to `floor`. */
function inflateBlock(block: Uint8Array, out: Uint8Array, start: number, floor: number): number {
  let from = 0;
  let to = start;
  while (from < block.length) {
    const token = block[from++];
    let literals = token >> 4;
    if (literals === 15) for (let more = 255; more === 255; literals += more) more = block[from++] ?? 0;
    if (literals > block.length - from || literals > out.length - to) break;
    if (literals >= BULK_BYTES) out.set(block.subarray(from, from + literals), to);
    else for (let i = 0; i < literals; i++) out[to + i] = block[from + i];
    from += literals;
    to += literals;
    if (from === block.length) return to;

    const distance = block[from] | (block[from + 1] << 8);
    from += 2;
    let length = token & 15;
    if (length === 15) for (let more = 255; more === 255; length += more) more = block[from++] ?? 0;
    const end = to + length + SHORTEST_MATCH;
    const source = to - distance;
    if (distance === 0 || source < floor || end > out.length) break;
    if (length < BULK_BYTES) for (; to < end; to++) out[to] = out[to - distance];
    // A match may overlap its own output; each pass doubles what can be copied at once.
    else
      for (; to < end; to = Math.min(end, to + to - source))
        out.copyWithin(to, source, Math.min(to, source + end - to));
  }
  return fail('BAD_DATA', `an LZ4 block breaks off or overruns at its byte ${from}, with ${to} bytes made`);
}

function inflateFrame(reader: ByteReader, out: Uint8Array, start: number): number {
  const descriptorAt = reader.position;
  const flags = reader.u8();
  if (flags >> 6 !== 1 || flags & (Flag.dictionary | Flag.reserved)) {
    fail('UNSUPPORTED', `expected an LZ4 frame of version 1 with no dictionary; its flags are ${flags}`);
  }
  // The largest block size, and the content size if any.
  reader.skip(flags & Flag.contentSize ? 9 : 1);
  const descriptor = reader.bytes.subarray(descriptorAt, reader.position);
  compareSums("an LZ4 frame's descriptor", reader.u8(), (xxh32(descriptor) >>> 8) & 0xff);
  let end = start;
  for (let size = reader.u32(); size !== 0; size = reader.u32()) {
    const block = reader.take(size % STORED_BLOCK);
    if (flags & Flag.blockChecksum) compareSums('an LZ4 block', reader.u32(), xxh32(block));
    if (size < STORED_BLOCK) end = inflateBlock(block, out, end, start);
    else if (block.length > out.length - end) fail('BAD_DATA', `LZ4 data runs past its stated ${out.length} bytes`);
    else {
      out.set(block, end);
      end += block.length;
    }
  }
  if (flags & Flag.contentChecksum) compareSums('an LZ4 frame', reader.u32(), xxh32(out.subarray(start, end)));
  return end;
}

/** New memory with exactly `byteLength` bytes. */
export function inflateLz4(frames: Uint8Array, byteLength: number): Uint8Array {
  if (byteLength > frames.length * BEST_RATIO) {
    fail('BAD_DATA', `${frames.length} bytes of LZ4 data cannot hold the stated ${byteLength} bytes`);
  }
  const out = newBytes(byteLength);
  const reader = new ByteReader(frames, 'the LZ4 data');
  let end = 0;
  forEachFrame(reader, MAGIC, () => {
    end = inflateFrame(reader, out, end);
  });
  if (end !== byteLength) fail('BAD_DATA', `LZ4 data holds ${end} bytes, not the stated ${byteLength}`);
  return out;
}

// Expands the Zstandard frames of an Arrow buffer. Matches may reach back to a frame's start, so the kernel gets the
// whole input and room for the whole output. The system commits that room only as it is written.
import { ByteReader } from '../../byte-reader.js';
import { copyOf } from '../../bytes.js';
import { fail } from '../../errors.js';
import { scratchInstance } from '../../kernel/instance.js';
import { SCRATCH_END, ZSTD_SLACK_BYTES } from '../../kernel/memory-map.js';
import { expandFrame } from '../../kernel/zstd.js';
import { forEachFrame } from './frames.js';

const MAGIC = 0xfd2fb528;
/** The most that a frame can expand: a block of 4 bytes repeats one byte 128 Ki times. */
const GREATEST_RATIO = 2 ** 15;

/** New memory with exactly `byteLength` bytes. It is allocated only once the frames have given that many. */
export function inflateZstd(data: Uint8Array, byteLength: number): Uint8Array {
  if (byteLength > data.length * GREATEST_RATIO) {
    fail('BAD_DATA', `${data.length} bytes of Zstandard data cannot hold the stated ${byteLength}`);
  }
  const instance = scratchInstance(data.length + byteLength + 2 * ZSTD_SLACK_BYTES);
  const firstPtr = SCRATCH_END + data.length + ZSTD_SLACK_BYTES;
  const reader = new ByteReader(data, 'the Zstandard data');
  let total = 0;
  instance.bytes.set(data, SCRATCH_END);
  forEachFrame(reader, MAGIC, () => {
    const start = reader.position - 4;
    const srcPtr = SCRATCH_END + start;
    const [used, expanded] = expandFrame(instance, srcPtr, data.length - start, firstPtr + total, byteLength - total);
    reader.skip(used - 4);
    total += expanded;
  });
  if (total !== byteLength) fail('BAD_DATA', `Zstandard data holds ${total} bytes, not the stated ${byteLength}`);
  return copyOf(instance.bytes.subarray(firstPtr, firstPtr + total));
}

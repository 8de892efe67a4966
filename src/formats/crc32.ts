import CRC32 from 'crc-32';

type Crc32 = (bytes: Uint8Array, before: number) => number;
interface Runtime {
  process?: { versions?: object; getBuiltinModule?(name: string): { crc32?: Crc32 } | undefined };
}

/** zlib takes a length of 32 bits. */
const STEP_BYTES = 2 ** 30;
let step: Crc32 | undefined;

/** Where the runtime has zlib, it is eight times as fast as JavaScript. */
function zlibCrc32(): Crc32 | undefined {
  const { process } = globalThis as Runtime;
  // Next.js's edge runtime has a `process` with no versions, whose functions only throw.
  return process?.versions && process.getBuiltinModule?.('zlib')?.crc32;
}

/** The CRC-32 of `bytes`, continued from that of the bytes `before` them. */
export function crc32(bytes: Uint8Array, before = 0): number {
  step ??= zlibCrc32() ?? CRC32.buf;
  let crc = before;
  for (let at = 0; at < bytes.length; at += STEP_BYTES) crc = step(bytes.subarray(at, at + STEP_BYTES), crc) >>> 0;
  return crc;
}

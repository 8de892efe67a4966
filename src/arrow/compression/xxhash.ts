// XXH32 with the seed 0, the checksum of LZ4 frames.
// https://github.com/Cyan4973/xxHash/blob/dev/doc/xxhash_spec.md
import { viewOf } from '../../bytes.js';

const [P1, P2, P3, P4, P5] = [0x9e3779b1, 0x85ebca77, 0xc2b2ae3d, 0x27d4eb2f, 0x165667b1];

const turn32 = (value: number, bits: number): number => (value << bits) | (value >>> (32 - bits));
const mix32 = (state: number, input: number, inner: number, bits: number, outer: number): number =>
  Math.imul(turn32(state + Math.imul(input, inner), bits), outer);

/** The 32-bit hash of the bytes. */
export function xxh32(bytes: Uint8Array): number {
  const { length } = bytes;
  const view = viewOf(bytes);
  const lanes = Int32Array.of(P1 + P2, P2, 0, -P1);
  const stripesEnd = length - (length % 16);
  let at = 0;
  for (let lane = 0; at < stripesEnd; at += 4, lane = (lane + 1) & 3) {
    lanes[lane] = mix32(lanes[lane], view.getInt32(at, true), P2, 13, P1);
  }
  let hash = length + (at === 0 ? P5 : [1, 7, 12, 18].reduce((sum, bits, lane) => sum + turn32(lanes[lane], bits), 0));
  for (; at + 4 <= length; at += 4) hash = mix32(hash, view.getInt32(at, true), P3, 17, P4);
  for (; at < length; at++) hash = mix32(hash, bytes[at], P5, 11, P1);
  hash = Math.imul(hash ^ (hash >>> 15), P2);
  hash = Math.imul(hash ^ (hash >>> 13), P3);
  return (hash ^ (hash >>> 16)) >>> 0;
}

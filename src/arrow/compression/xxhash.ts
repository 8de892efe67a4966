// The checksums of LZ4 frames (XXH32) and Zstandard frames (XXH64), with the seed 0. The kernels have only XXH3.
// https://github.com/Cyan4973/xxHash/blob/dev/doc/xxhash_spec.md
import { copyOf } from '../../bytes.js';

const [P1, P2, P3, P4, P5] = [0x9e3779b1, 0x85ebca77, 0xc2b2ae3d, 0x27d4eb2f, 0x165667b1];

const turn32 = (value: number, bits: number): number => (value << bits) | (value >>> (32 - bits));
const mix32 = (state: number, input: number, inner: number, bits: number, outer: number): number =>
  Math.imul(turn32(state + Math.imul(input, inner), bits), outer);

export function xxh32(bytes: Uint8Array): number {
  const { length } = bytes;
  const view = new DataView(bytes.buffer, bytes.byteOffset, length);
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

const Q1 = 0x9e3779b185ebca87n;
const Q2 = 0xc2b2ae3d27d4eb4fn;
const Q3 = 0x165667b19e3779f9n;
const Q4 = 0x85ebca77c2b2ae63n;
const Q5 = 0x27d4eb2f165667c5n;

const wrap = (value: bigint): bigint => BigInt.asUintN(64, value);
const turn64 = (value: bigint, bits: bigint): bigint => wrap(value << bits) | (wrap(value) >> (64n - bits));
const round64 = (input: bigint): bigint => wrap(turn64(input * Q2, 31n) * Q1);

/** Takes in whole stripes of 32 bytes. It is spelled so that V8 keeps each bigint in a register. */
function takeStripes(lanes: BigUint64Array, words: BigUint64Array): void {
  for (let i = 0; i < words.length; i++) {
    const sum = BigInt.asUintN(64, lanes[i & 3] + BigInt.asUintN(64, words[i] * 0xc2b2ae3d27d4eb4fn));
    const turned = BigInt.asUintN(64, sum << 31n) | BigInt.asUintN(64, sum >> 33n);
    lanes[i & 3] = BigInt.asUintN(64, turned * 0x9e3779b185ebca87n);
  }
}

/** The low 32 bits of XXH64, which are all that a Zstandard frame keeps. */
export function xxh64Low(input: Uint8Array): number {
  const bytes = input.byteOffset % 8 === 0 ? input : copyOf(input);
  const { length } = bytes;
  const view = new DataView(bytes.buffer, bytes.byteOffset, length);
  let at = length - (length % 32);
  let hash = Q5;
  if (at > 0) {
    const lanes = BigUint64Array.of(Q1 + Q2, Q2, 0n, -Q1);
    takeStripes(lanes, new BigUint64Array(bytes.buffer, bytes.byteOffset, at / 8));
    hash = [1n, 7n, 12n, 18n].reduce((sum, bits, lane) => sum + turn64(lanes[lane], bits), 0n);
    for (const lane of lanes) hash = (hash ^ round64(lane)) * Q1 + Q4;
  }
  hash += BigInt(length);
  for (; at + 8 <= length; at += 8) hash = turn64(hash ^ round64(view.getBigUint64(at, true)), 27n) * Q1 + Q4;
  for (; at + 4 <= length; at += 4) hash = turn64(hash ^ (BigInt(view.getUint32(at, true)) * Q1), 23n) * Q2 + Q3;
  for (; at < length; at++) hash = turn64(hash ^ (BigInt(bytes[at]) * Q5), 11n) * Q1;
  hash = wrap(hash);
  hash = wrap((hash ^ (hash >> 33n)) * Q2);
  hash = wrap((hash ^ (hash >> 29n)) * Q3);
  return Number(BigInt.asUintN(32, hash ^ (hash >> 32n)));
}

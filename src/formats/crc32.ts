import CRC32 from 'crc-32';

/** The CRC-32 of `bytes`, continued from that of the bytes `before` them. */
export const crc32 = (bytes: Uint8Array, before = 0): number => CRC32.buf(bytes, before) >>> 0;

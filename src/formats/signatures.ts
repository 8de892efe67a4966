// How each format that we read is told from its first bytes. Files and a dataset's values go by the same tests.
// It imports no reader, so that telling a format loads none.
import { ByteReader } from '../byte-reader.js';
import { startsWith } from '../bytes.js';
import { ARROW_FILE_MAGIC, IPC_CONTINUATION, IpcKind, parseIpcHeader } from '../codec/ipc.js';
import { LIMITS } from '../limits.js';

/** Arrow's file form, which ends with a footer. */
export const looksLikeArrowFile = (head: Uint8Array): boolean => startsWith(head, ARROW_FILE_MAGIC);

/** An Arrow stream as written since Arrow 0.15. */
export const looksLikeArrowStream = (head: Uint8Array): boolean => startsWith(head, [0xff, 0xff, 0xff, 0xff]);

/** An older Arrow stream, which has no magic and starts with the length of its schema. */
export function looksLikeOldArrowStream(head: Uint8Array): boolean {
  try {
    const reader = new ByteReader(head, 'the file');
    return parseIpcHeader(reader.take(reader.u32())).kind === IpcKind.schema;
  } catch {
    return false;
  }
}

/** An npy file, of any version. */
export const looksLikeNpy = (head: Uint8Array): boolean => startsWith(head, [0x93, 0x4e, 0x55, 0x4d, 0x50, 0x59]);

/** A zip's first member, or the end record of an empty one. */
export const looksLikeZip = (head: Uint8Array): boolean =>
  startsWith(head, [0x50, 0x4b, 3, 4]) || startsWith(head, [0x50, 0x4b, 5, 6]);

/** The first bytes as text, with a character for each. */
const startText = (head: Uint8Array, length: number): string => String.fromCharCode(...head.subarray(0, length));

/** The name of a zip's first member, as far as 1 kB holds it. */
export const firstZipName = (head: Uint8Array): string => startText(head.subarray(30, 1024), head[26] + 256 * head[27]);

/** A zip that starts as those of torch.save do, or the magic number of the legacy layout, in a frame or not. */
export function looksLikeTorch(head: Uint8Array): boolean {
  if (looksLikeZip(head)) return /^[^/]*\/(data\.pkl|version)$/.test(firstZipName(head));
  return head[0] === 0x80 && startsWith(head, [0x8a, 10, 0x6c, 0xfc, 0x9c, 0x46], head[2] === 0x95 ? 11 : 2);
}

/** The tar file that the first releases of torch saved. */
export const looksLikeTorchTar = (head: Uint8Array): boolean =>
  startText(head.subarray(257), 5) === 'ustar' && startText(head, 2048).includes('sys_info\0');

/** The JSON index of sharded weights. */
export const looksLikeShardIndex = (head: Uint8Array): boolean =>
  /^(\xef\xbb\xbf)?\s*\{\s*"/.test(startText(head, 64)) && /"weight_map"\s*:/.test(new TextDecoder().decode(head));

/** safetensors has no magic: eight bytes of length, then JSON. */
export function looksLikeSafetensors(head: Uint8Array): boolean {
  const first = head.subarray(8).find((byte) => !' \t\r\n'.includes(String.fromCharCode(byte)));
  return first === '{'.charCodeAt(0) && startsWith(head, [0, 0, 0, 0], 4);
}

/** PROTO, a version, and then an opcode, all of which are printable or above. */
export const looksLikePickle = (head: Uint8Array): boolean =>
  head[0] === 0x80 && head[1] >= 2 && head[1] <= 5 && head[2] > 0x20;

/** A `pyarrow.serialize` blob: four plausible counts, then an Arrow message. 32 bytes are enough. */
export function looksLikePyarrow(bytes: Uint8Array): boolean {
  if (bytes.length < 32) return false;
  const reader = new ByteReader(bytes, 'the pyarrow blob');
  for (let i = 0; i < 4; i++) if (reader.u32() > LIMITS.tensors) return false;
  const first = reader.i32();
  const headerLength = first === IPC_CONTINUATION ? reader.i32() : first;
  const rootOffset = reader.u32();
  return rootOffset >= 4 && rootOffset < headerLength && headerLength <= LIMITS.headerBytes;
}

/** A length that fits the file, and then the marker of a msgpack array. */
export function looksLikeEnvelope(head: Uint8Array, size: number): boolean {
  const marker = head[4];
  return (marker >> 4 === 0x9 || marker === 0xdc || marker === 0xdd) && new ByteReader(head, 'the file').u32() < size;
}

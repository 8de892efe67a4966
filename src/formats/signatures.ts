// Tests of a file's first bytes that the core does not need. The others are in ../known-formats.ts.
// It imports no reader, so that telling a format loads none.

import { IPC_CONTINUATION } from '../arrow-ipc/messages.js';
import { ByteReader } from '../byte-reader.js';
import { IpcKind, parseIpcHeader } from '../codec/ipc.js';
import { startText } from '../known-formats.js';
import { LIMITS } from '../limits.js';

/** An older Arrow stream, which has no magic and starts with the length of its schema. */
export function looksLikeOldArrowStream(head: Uint8Array): boolean {
  try {
    const reader = new ByteReader(head, 'the file');
    return parseIpcHeader(reader.take(reader.u32())).kind === IpcKind.schema;
  } catch {
    return false;
  }
}

/** The tar file that the first releases of torch saved. */
export const looksLikeTorchTar = (head: Uint8Array): boolean =>
  startText(head.subarray(257), 5) === 'ustar' && startText(head, 2048).includes('sys_info\0');

/** The JSON index of sharded weights. */
export const looksLikeShardIndex = (head: Uint8Array): boolean =>
  /^(\xef\xbb\xbf)?\s*\{\s*"/.test(startText(head, 64)) && /"weight_map"\s*:/.test(new TextDecoder().decode(head));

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

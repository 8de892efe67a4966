// Everything that is posted on a port. Batches themselves mostly cross in shared memory: see rings.ts.
import type { PostedError } from './posted-error.js';

/** What an end is. It is paired only with an end of the matching role. */
export type Role = 'channel' | 'client' | 'server';

/**
 * Each batch has a tag, which leaves its `meta` to the caller. The low 30 bits are the id of the request that it is
 * or answers. The next bit says that objects are transferred beside it.
 */
export const ID_MASK = 2 ** 30 - 1;
export const HAS_TRANSFER = 2 ** 30;

/** How an end left: after how many batches, and with what reason if it was aborted. */
export interface CloseMessage {
  kind: 'close';
  sent: number;
  reason: PostedError | undefined;
  /** Its shared memory is posted, and it has not heard whether that arrived. */
  awaitsMemoryAnswer?: boolean;
}

/** A batch that crosses in a buffer of its own. */
export interface CopyMessage {
  kind: 'copy';
  sequence: number;
  buffer: ArrayBuffer;
  tag: number;
}

/** What the two ends of one connection tell each other. */
export type PortMessage =
  | { kind: 'hello'; role: Role; asksAgain: boolean }
  | { kind: 'resent' }
  | { kind: 'lock'; origin: string }
  | { kind: 'memory'; buffer: ArrayBufferLike }
  | { kind: 'gotMemory' | 'noMemory' }
  | CopyMessage
  | { kind: 'published' }
  | { kind: 'taken'; count: number }
  | { kind: 'transfer'; sequence: number; objects: object[] }
  | { kind: 'transferSent'; sequence: number }
  | { kind: 'abort'; id: number; reason: PostedError }
  | { kind: 'error'; id: number; error: PostedError }
  | CloseMessage;

/** A message as it is posted. Other messages on the port are left to the caller's own listeners. */
export type AddressedMessage = PortMessage & {
  /** The sender's id. */
  tensorwire: string;
  /** The receiver's id, once the two are paired. */
  to: string | undefined;
  /** Counts the sender's messages. In a hello it says how many went before, and so were dropped. */
  index: number;
};

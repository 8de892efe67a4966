/** A file that can be read without waiting. */
export interface SyncSource {
  readonly size: number;
  /** Exactly the bytes of a range within `size`. The source never changes or reuses them. */
  read(offset: number, length: number): Uint8Array;
  close?(): void;
}

/** A source whose reads are views on `bytes`. */
export function bytesSource(bytes: Uint8Array): SyncSource {
  return { size: bytes.length, read: (offset, length) => bytes.subarray(offset, offset + length) };
}

/** A file that can be read without waiting. */
export interface SyncSource {
  readonly size: number;
  /**
   * Exactly the bytes of a range within `size`, which the source never changes or reuses.
   * It may put them at the start of `into`, to save an allocation.
   */
  read(offset: number, length: number, into?: Uint8Array): Uint8Array;
  close?(): void;
}

/** A source whose reads are views on `bytes`. */
export function bytesSource(bytes: Uint8Array): SyncSource {
  return { size: bytes.length, read: (offset, length) => bytes.subarray(offset, offset + length) };
}

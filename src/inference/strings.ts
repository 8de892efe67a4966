// The binary form of a BYTES tensor: for each element a u32 length, then that many bytes.
import { ByteReader } from '../byte-reader.js';
import { fail } from '../errors.js';

const LENGTH_BYTES = 4;

/** The bytes that these elements take. */
export const stringsByteLength = (elements: readonly Uint8Array[]): number =>
  elements.reduce((sum, { length }) => sum + LENGTH_BYTES + length, 0);

/** Fills `target` with the elements. */
export function writeStrings(elements: readonly Uint8Array[], target: Uint8Array): void {
  const view = new DataView(target.buffer, target.byteOffset, target.length);
  let at = 0;
  for (const element of elements) {
    view.setUint32(at, element.length, true);
    target.set(element, at + LENGTH_BYTES);
    at += LENGTH_BYTES + element.length;
  }
}

/** Views on the `count` elements that fill `bytes`. */
export function readStrings(bytes: Uint8Array, count: number): Uint8Array[] {
  const reader = new ByteReader(bytes, 'its data');
  const elements: Uint8Array[] = [];
  while (elements.length < count) elements.push(reader.take(reader.u32()));
  const used = reader.position;
  if (used < bytes.length) fail('BAD_DATA', `its ${count} elements take ${used} bytes, but it has ${bytes.length}`);
  return elements;
}

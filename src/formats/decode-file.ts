import { asBytes, type Bytes } from '../bytes.js';
import { explainFailure, type FormatName } from '../known-formats.js';

/** Runs a decoder on a whole file. If it fails on what looks like none of `ownFormats`, the error names the format. */
export function decodeFile<T>(bytes: Bytes, ownFormats: FormatName[], decode: (file: Uint8Array) => T): T {
  const file = asBytes(bytes);
  try {
    return decode(file);
  } catch (error) {
    throw explainFailure(error, file, ...ownFormats);
  }
}

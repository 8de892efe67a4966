import { decodeUtf8 } from '../bytes.js';
import { MetaWriter } from './meta-writer.js';
import { TableBuffer } from './table-buffer.js';

/** Gives the JSON text that a message would hold for `meta`, and refuses what JSON would change. */
export function stringifyMeta(meta: unknown): string {
  const out = new TableBuffer();
  const end = new MetaWriter(out).write(meta, 0);
  return decodeUtf8(out.bytes.subarray(0, end), 'meta');
}

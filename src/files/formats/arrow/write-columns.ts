// Writes a table of columns. It is apart from the other Arrow code because it needs apache-arrow, which is slow to load.
import { tableToIPC } from 'apache-arrow';
import { toColumns } from '../../../arrow/write-columns.js';
import { refuseMeta, tensorMapOf } from '../../fit.js';
import type { Item, Parts, WriteOptions } from '../../model.js';
import { hasFooter } from './index.js';

export { open } from './index.js';

/** Writes an item as one record batch, with a column for each name. */
export async function* write(items: AsyncIterable<Item>, options: WriteOptions): Parts {
  for await (const item of items) {
    refuseMeta(item, 'a table of columns');
    const table = toColumns(await tensorMapOf(item, 'a table of columns'));
    yield [tableToIPC(table, hasFooter(options) ? 'file' : 'stream')];
  }
}

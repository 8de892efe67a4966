// Arrow files of batches as one dataset, in which each batch is a record.

import { resolve } from 'node:path';
import { walkSync } from '../arrow-ipc/messages.js';
import { checkOneRow, isOwnFile } from '../arrow-ipc/own-file.js';
import { type Footer, ipcMessages, listedMessage, readFooter } from '../arrow-ipc/walk.js';
import { IpcKind, parseIpcHeader } from '../codec/ipc.js';
import { BODY_AT } from '../codec/layout.js';
import { type Columns, checkSchema, locateRows, type Rows, rowParts } from '../codec/message.js';
import { isOffsetTable } from '../codec/read-parts.js';
import { fail, quote, within } from '../errors.js';
import { readRayRow } from '../formats/ray-table.js';
import { hasCode } from '../io/range-reader.js';
import { looksLikeArrowFile, looksLikeArrowStream } from '../known-formats.js';
import { checkPath } from '../node/path.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import { SyncFile } from './sync-file.js';
import { nativeRecord } from './values.js';

/** One path or several. */
export type ShardPaths = string | URL | readonly (string | URL)[];

/** Where the batches of one file lie. */
interface ShardIndex {
  count: number;
  /** The record batch that holds batch `index`, and its row there. */
  find(file: SyncFile, index: number): { rows: Rows; bodyAt: number; row: number };
}

/** Each epoch makes a new loader, so the index of a file is kept for as long as the file stays the same. */
const indexes = new Map<string, { version: string; index: ShardIndex }>();
const MOST_KEPT_INDEXES = 65_536;

/** The last place in a rising list whose value is at most `value`. */
function placeOf(starts: readonly number[], value: number): number {
  let [low, high] = [0, starts.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (starts[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

function indexByFooter(footer: Footer): ShardIndex {
  const columns = checkSchema(footer.schema.header);
  return {
    count: footer.blocks.length,
    find(file, index) {
      const { header, bodyAt } = walkSync(listedMessage(footer, index), file);
      const rows = locateRows(columns, header);
      checkOneRow(rows.rowCount);
      return { rows, bodyAt, row: 0 };
    },
  };
}

/** Keeps only numbers for each record batch, whose header is read again when it is needed. */
function indexByHeaders(walked: SyncFile, form: 'file' | 'stream'): ShardIndex {
  const [firstRows, headerStarts, bodyStarts, schemas]: [number[], number[], number[], Columns[]] = [[], [], [], []];
  let columns: Columns;
  let count = 0;
  walkSync(ipcMessages(walked.size, form), walked, ({ header, headerBytes, bodyAt }) => {
    if (header.kind === IpcKind.schema) columns = checkSchema(header);
    else {
      firstRows.push(count);
      headerStarts.push(bodyAt - headerBytes);
      bodyStarts.push(bodyAt);
      schemas.push(columns);
      count += locateRows(columns, header).rowCount;
    }
  });
  return {
    count,
    find(file, index) {
      const place = placeOf(firstRows, index);
      const [headerAt, bodyAt] = [headerStarts[place], bodyStarts[place]];
      const rows = locateRows(schemas[place], parseIpcHeader(file.read(headerAt, bodyAt - headerAt)));
      return { rows, bodyAt, row: index - firstRows[place] };
    },
  };
}

function indexShard(file: SyncFile): ShardIndex {
  const head = file.read(0, Math.min(file.size, BODY_AT));
  if (isOwnFile(head)) return indexByFooter(walkSync(readFooter(file.size), file));
  if (looksLikeArrowFile(head)) return indexByHeaders(file, 'file');
  if (file.size > 0 && !looksLikeArrowStream(head)) {
    fail('INVALID_ARGUMENT', 'loadBatches takes Arrow files of batches, or an open dataset such as openDataset gives');
  }
  try {
    return indexByHeaders(file, 'stream');
  } catch (error) {
    if (!hasCode(error, 'TRUNCATED')) throw error;
    return fail('TRUNCATED', `${error.message}; if its writer was killed, the next append repairs it`, error);
  }
}

function readRecord(file: SyncFile, index: ShardIndex, place: number): TensorMap {
  const { rows, bodyAt, row } = index.find(file, place);
  // Only this row's bytes, since another writer may put any number in one record batch.
  const parts = rowParts(rows, { subarray: (start, end) => file.read(bodyAt + start, end - start) }, row);
  return isOffsetTable(parts.table) ? nativeRecord(parts) : readRayRow(parts.table, parts.payload);
}

/** A file is open only while it is read, so there may be any number of shards and nothing to close. */
function withShard<T>(path: string, label: string, work: (file: SyncFile) => T): T {
  const file = new SyncFile(path);
  try {
    return within(label, () => work(file));
  } finally {
    file.close();
  }
}

function openShard(given: unknown): { path: string; version: string; index: ShardIndex } {
  const path = resolve(checkPath('a shard', given));
  return withShard(path, quote(path), (file) => {
    let kept = indexes.get(path);
    if (kept?.version !== file.version) {
      kept = { version: file.version, index: indexShard(file) };
      if (indexes.size >= MOST_KEPT_INDEXES) indexes.clear();
      indexes.set(path, kept);
    }
    return { path, ...kept };
  });
}

/** Indexes the files, and numbers their batches in the order given. */
export function openShards(paths: ShardPaths): { length: number; get(index: number): TensorMap } {
  const shards = [paths].flat().map(openShard);
  if (shards.length === 0) fail('INVALID_ARGUMENT', 'loadBatches got no paths; a pattern may have matched nothing');
  const starts: number[] = [];
  let length = 0;
  for (const { index } of shards) {
    starts.push(length);
    length += index.count;
  }
  return {
    length,
    get(record) {
      const shard = placeOf(starts, record);
      const { path, version, index } = shards[shard];
      const place = record - starts[shard];
      return withShard(path, `batch ${place} of ${quote(path)}`, (file) => {
        if (file.version !== version) fail('CHANGED', 'the file has changed; call loadBatches again');
        return readRecord(file, index, place);
      });
    },
  };
}

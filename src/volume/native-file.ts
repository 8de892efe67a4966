// Finds the batches of a native file, and the tensors in each, from headers and offset tables alone.

import { type ReadRange, walkIpc } from '../arrow-ipc/walk.js';
import { ByteReader } from '../byte-reader.js';
import { IpcKind } from '../codec/ipc.js';
import { type ColumnBuffers, type Columns, checkSchema, locateRows } from '../codec/message.js';
import { describeTable, isOffsetTable } from '../codec/read-parts.js';
import { fail } from '../errors.js';
import type { RangeReader } from '../io/range-reader.js';
import type { StoredTensor } from '../io/stored-tensor.js';
import { checkLimit } from '../limits.js';
import { byteLengthOf } from '../tensor/raw.js';
import { cStrides } from '../tensor/shape.js';
import type { Json } from '../tensor/types.js';

/** Where the tensors of one batch lie in a file. */
export interface Catalog {
  tensors: Map<string, StoredTensor | StoredTensor[]>;
  meta: Json | undefined;
}

/** Enough for the headers and the offset table of most batches. */
export const HEAD_BYTES = 32 * 1024;

function catalogOf(table: Uint8Array, payloadAt: number, payloadLength: number): Catalog {
  if (!isOffsetTable(table)) {
    fail(
      'UNSUPPORTED',
      'this Arrow file is not in the native dialect; readArrow() of tensorwire/arrow reads Ray tables',
    );
  }
  const { entries, meta, payloadBytes } = describeTable(table);
  if (payloadBytes !== payloadLength) {
    fail('BAD_DATA', `the offset table describes ${payloadBytes} bytes, but _buffer has ${payloadLength}`);
  }
  const tensors: Catalog['tensors'] = new Map();
  for (const { name, list, tensors: members } of entries) {
    const stored = members.map((member) => ({
      ...member,
      strides: cStrides(member.shape),
      byteOffset: payloadAt + member.byteOffset,
      byteLength: byteLengthOf(member),
      bigEndian: false,
    }));
    tensors.set(name, list ? stored : stored[0]);
  }
  return { tensors, meta };
}

/** Each row's catalog, from row `skip` of the file on. A message is read only when it is reached. */
export async function* nativeCatalogs(
  reader: RangeReader,
  { size, form, skip, signal }: { size: number; form: 'stream' | 'file'; skip: number; signal?: AbortSignal },
): AsyncGenerator<Catalog> {
  const peek: ReadRange = async (offset, length) => {
    signal?.throwIfAborted();
    const available = Math.min(length, size - offset);
    return available > 0 ? reader.peek(offset, available, HEAD_BYTES, signal) : new Uint8Array(0);
  };
  // The footer is read from its end backwards, which reading ahead does not help.
  if (form === 'file') await peek(Math.max(0, size - HEAD_BYTES), HEAD_BYTES);
  let rowsToSkip = skip;
  let columns: Columns | undefined;
  for await (const { header, bodyAt } of walkIpc(peek, size, form)) {
    if (!columns || header.kind === IpcKind.schema) {
      columns = checkSchema(header);
      continue;
    }
    const rows = locateRows(columns, header);
    const extent = async (column: ColumnBuffers, row: number): Promise<[number, number]> => {
      const width = column.offsetWidth;
      const offsets = new ByteReader(await peek(bodyAt + column.offsetsAt + row * width, 2 * width), 'a record batch');
      const [start, end] = [0, 1].map(() => (width === 4 ? offsets.u32() : offsets.u64()));
      if (start <= end && end <= column.dataLength) return [bodyAt + column.dataAt + start, end - start];
      return fail('BAD_DATA', `row ${row} lies at ${start} to ${end}, outside a column of ${column.dataLength} bytes`);
    };
    for (let row = rowsToSkip; row < rows.rowCount; row++) {
      const [tableAt, tableLength] = await extent(rows.table, row);
      const [payloadAt, payloadLength] = await extent(rows.payload, row);
      checkLimit('headerBytes', tableLength, 'the size of an offset table');
      yield catalogOf(await peek(tableAt, tableLength), payloadAt, payloadLength);
    }
    rowsToSkip = Math.max(0, rowsToSkip - rows.rowCount);
  }
}

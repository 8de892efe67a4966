import { Binary, LargeBinary, makeData, RecordBatch, Table, tableToIPC } from 'apache-arrow';

function column(values, large) {
  const ends = [0];
  for (const value of values) ends.push(ends.at(-1) + value.length);
  return makeData({
    type: large ? new LargeBinary() : new Binary(),
    length: values.length,
    valueOffsets: large ? BigInt64Array.from(ends, BigInt) : Int32Array.from(ends),
    data: new Uint8Array(Buffer.concat(values)),
  });
}

/** Rows of `{ table, payload }` in one record batch, laid out by apache-arrow's writer. */
export function arrowRows(rows, { large = false, tableFirst = false, format = 'stream', extra = {} } = {}) {
  const _buffer = column(
    rows.map((row) => row.payload),
    large,
  );
  const _metadata = column(
    rows.map((row) => row.table),
    large,
  );
  const columns = tableFirst ? { _metadata, _buffer } : { _buffer, _metadata };
  return tableToIPC(new Table(new RecordBatch({ ...columns, ...extra })), format);
}

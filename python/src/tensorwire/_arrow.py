"""All that needs pyarrow: Tables, and streams and files that another Arrow library laid out."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ._batch import Batch
from ._checksums import Checksum, with_checksums
from ._codings import pack_compressed
from ._headers import CheckedStream
from ._inputs import copy_parts
from ._limits import MAX_EXPANDED_BYTES, byte_limit
from ._outputs import READ_OPTIONS
from ._pack import pack
from ._sources import byte_array
from ._support import import_extra
from ._unpack import Row, unpack

COLUMNS = ("_buffer", "_metadata")


def arrow_schema() -> Any:
    """The pyarrow schema of a table of batches."""
    pa = import_extra("pyarrow", "for Tables")
    return pa.schema([(name, pa.binary()) for name in COLUMNS])


def to_table(batch: Mapping[str, Any], *, meta: Any = None, checksum: bool = False, compress: bool = False) -> Any:
    """A pyarrow Table of one row, with a copy of the tensors. `meta` defaults to the batch's own.

    >>> table = to_table({"ids": np.arange(8)}, meta={"step": 7})
    """
    pa = import_extra("pyarrow", "for Tables")
    table, parts, payload_bytes, _ = (pack_compressed if compress else pack)(batch, meta)
    payload = np.empty(payload_bytes, np.uint8)
    copy_parts(parts, payload)
    columns = []
    for value in (payload, with_checksums(table, [payload]) if checksum else table):
        offsets = pa.py_buffer(struct.pack("<ii", 0, len(value)))
        columns.append(pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(value)]))
    return pa.Table.from_arrays(columns, schema=arrow_schema())


def check_columns(schema: Any) -> None:
    for name in COLUMNS:
        if schema.names.count(name) != 1:
            raise ValueError(f"the table has no column {name}, or more than one; its columns are {schema.names}")
        if str(schema.field(name).type) not in ("binary", "large_binary", "binary_view"):
            raise ValueError(f"{name} must be binary; got {schema.field(name).type}")


def only_value(column: Any) -> Any:
    """The buffer of a checked column's one value."""
    if str(column.type) == "binary_view":
        # pyarrow copies these. A view is a length, four of the bytes, a buffer's number and an offset in that buffer.
        array = next(chunk for chunk in getattr(column, "chunks", [column]) if len(chunk))
        _, views, *buffers = array.buffers()
        length, number, offset = struct.unpack_from("<i4xii", views, array.offset * 16)
        if length > 12:  # a shorter value lies in the view itself
            return buffers[number].slice(offset, length)
    return column[0].as_buffer()


def table_row(table: Any, index: int) -> Row:
    values = []
    for name in COLUMNS:
        column = table.column(name).slice(index, 1)
        column.validate(full=True)
        if column.null_count:
            raise ValueError(f"{name} is null")
        # Read-only, since Arrow's memory may be shared with other processes.
        values.append(byte_array(only_value(column), is_writable=False))
    payload, offset_table = values
    return offset_table, payload, 0, len(payload)


def from_table(
    table: Any,
    row: int | None = None,
    *,
    checksum: Checksum = "auto",
    as_torch: bool = False,
    copy: bool | None = None,
    pin_memory: bool = False,
    max_expanded_bytes: int | None = MAX_EXPANDED_BYTES,
) -> Batch:
    """The batch in one row of a Table or RecordBatch. The options are those of `decode`.

    >>> batch = from_table(table, row=0, as_torch=True)
    """
    options = READ_OPTIONS[checksum, as_torch, copy, pin_memory]
    most = byte_limit("max_expanded_bytes", max_expanded_bytes, MAX_EXPANDED_BYTES)
    if row is None and table.num_rows != 1:
        raise ValueError(f"the table has {table.num_rows} rows; choose one with `row`")
    check_columns(table.schema)
    return unpack(table_row(table, range(table.num_rows)[row or 0]), options, most)


@contextmanager
def reading_arrow(file: CheckedStream | None = None) -> Iterator[Any]:
    """Gives pyarrow, and turns its complaints into ValueError. An error of the file or socket itself stays as it is."""
    pa = import_extra("pyarrow", "for data that is damaged or that another Arrow library laid out")
    try:
        yield pa
    except (OSError, pa.ArrowException) as error:
        if file and file.source_error:
            raise file.source_error from None
        raise ValueError(f"the data is not sound Arrow IPC: {error}") from error


def record_batch_rows(records: Any) -> Iterator[Row]:
    records.validate()
    return (table_row(records, index) for index in range(records.num_rows))


def arrow_stream_rows(file: CheckedStream) -> Iterator[Row]:
    """The rows of one stream, up to its end marker."""
    with reading_arrow(file) as pa:
        reader = pa.ipc.open_stream(pa.PythonFile(file, mode="r"))
        check_columns(reader.schema)
        for records in reader:
            # pyarrow passes over nodes and buffers that the schema has no use for.
            expected = [(records.num_rows, 0)] * 2, sum(len(column.buffers()) for column in records.columns)
            if records.num_columns == 2 and (file.fields.nodes, len(file.fields.buffers)) != expected:
                raise ValueError(f"a record batch of {records.num_rows} rows has nulls, or does not match its schema")
            yield from record_batch_rows(records)


def arrow_file_rows(data: Any) -> Iterator[Row]:
    """The rows of Arrow's file form."""
    with reading_arrow() as pa:
        reader = pa.ipc.open_file(pa.py_buffer(data))
        check_columns(reader.schema)
        for index in range(reader.num_record_batches):
            yield from record_batch_rows(reader.get_batch(index))

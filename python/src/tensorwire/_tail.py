"""Finds where the next batch of a stream belongs.

All that may lie beyond is what a killed append leaves: a part of one record in our own framing, or of the end marker.
Anything else might hold data, so it is refused.
"""

from __future__ import annotations

import io
import os
import struct

from ._arrow import reading_arrow
from ._headers import HeaderFields, read_header
from ._layout import (
    END_MARKER,
    RECORD_HEAD_BYTES,
    RECORD_HEADER_BYTES,
    RECORD_START,
    SCHEMA_MESSAGE,
    TABLE_MAGIC,
    payload_start,
    record_head,
)
from ._limits import MAX_MESSAGE_BYTES
from ._rows import FILE_MAGIC
from ._sources import StreamSource

SEARCH_BYTES = 2**20
REWRITE = "write(new_path, read(path)) rewrites it as one stream"


def bytes_at(file: io.FileIO, offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)


def header_at(file: io.FileIO, offset: int) -> bytes:
    source = StreamSource(file, is_writable=False)
    source.position = file.seek(offset)
    return read_header(source, MAX_MESSAGE_BYTES)


def own_record_bytes(head: bytes) -> int | None:
    """The least length of the record that `head` starts, if that is in our own framing.

    The framing repeats each length, so a damaged one cannot pass for that of an unfinished batch.
    """
    if len(head) < RECORD_HEADER_BYTES:
        return RECORD_HEADER_BYTES if RECORD_START.startswith(head[: len(RECORD_START)]) else None
    payload_bytes, table_bytes = struct.unpack_from("<I44xI", head, 168)
    length: int = payload_start(table_bytes) + payload_bytes + (-payload_bytes & 63)
    is_own = record_head(table_bytes, payload_bytes).startswith(head[:RECORD_HEAD_BYTES])
    return length if is_own and length <= MAX_MESSAGE_BYTES else None


def refuse_hidden_batches(file: io.FileIO, offset: int, size: int) -> None:
    """A cut file with another joined to it looks like one long unfinished batch, but it ends as a stream does."""
    if bytes_at(file, size - len(END_MARKER), len(END_MARKER)) == END_MARKER:
        for at in range(offset + 1, size, SEARCH_BYTES):
            found = bytes_at(file, at, SEARCH_BYTES + len(RECORD_START)).find(RECORD_START)
            if found >= 0:
                raise ValueError(f"the batch at byte {offset} is cut short, and another follows at byte {at + found}")


def check_dialect(table: bytes) -> None:
    if table != TABLE_MAGIC:
        raise ValueError("it has rows that are not in the native dialect, or that Arrow compressed")


def end_of_other_record(file: io.FileIO, offset: int, size: int) -> int:
    """Checks a record batch that another Arrow library laid out, and gives where it ends."""
    header = header_at(file, offset)
    fields, body_at = HeaderFields(header), offset + len(header)
    if len(fields.nodes) != 2 or len(fields.buffers) != 6:
        raise ValueError(f"expected a record batch of two binary columns at byte {offset}")
    if body_at + fields.body_bytes > size:
        raise ValueError(f"the message at byte {offset} runs past the file's {size} bytes")
    if fields.nodes[0][0]:
        check_dialect(bytes_at(file, body_at + fields.buffers[5][0], len(TABLE_MAGIC)))
    return body_at + fields.body_bytes


def end_of_other_schema(file: io.FileIO) -> int:
    header = header_at(file, 0)
    with reading_arrow() as pa:
        columns = [(field.name, str(field.type)) for field in pa.ipc.read_schema(pa.py_buffer(header))]
    if columns != [("_buffer", "binary"), ("_metadata", "binary")]:
        raise ValueError(f"its columns are not _buffer and then _metadata, both of type binary; got {columns}")
    return len(header)


def end_of_batches(file: io.FileIO) -> int:
    """Where the last whole batch ends, or the schema if there is none. It is 0 where the file lacks even that."""
    size = os.fstat(file.fileno()).st_size
    head = bytes_at(file, 0, len(SCHEMA_MESSAGE))
    if head.startswith(FILE_MAGIC):
        raise ValueError(f"it has Arrow's file form, which ends in a footer; {REWRITE}")
    if size < len(SCHEMA_MESSAGE) and SCHEMA_MESSAGE.startswith(head):
        return 0
    offset = len(head) if head == SCHEMA_MESSAGE else end_of_other_schema(file)
    while not END_MARKER.startswith(head := bytes_at(file, offset, RECORD_HEAD_BYTES + len(TABLE_MAGIC))):
        if head.startswith(END_MARKER):
            raise ValueError(f"more follows the end marker at byte {offset}; if that is another stream, {REWRITE}")
        length = own_record_bytes(head)
        if length is None:
            offset = end_of_other_record(file, offset, size)
        elif offset + length <= size:
            check_dialect(head[RECORD_HEAD_BYTES:])
            offset += length
        else:
            refuse_hidden_batches(file, offset, size)
            break
    return offset

"""Finds each batch's table and payload in Arrow streams and files. Only other writers' framing goes to pyarrow."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._arrow import arrow_file_rows, arrow_stream_rows
from ._headers import PREFIX_BYTES, CheckedStream, read_header
from ._layout import (
    END_MARKER,
    FILE_SCHEMA_MESSAGE,
    RECORD_HEAD_BYTES,
    RECORD_HEADER_BYTES,
    RECORD_START,
    SCHEMA_MESSAGE,
    own_lengths,
    payload_start,
)
from ._limits import MAX_MESSAGE_BYTES
from ._sources import MemorySource, StreamSource, take
from ._unpack import Row

FILE_MAGIC = b"ARROW1"


def read_own_body(source: MemorySource | StreamSource, table_bytes: int, payload_bytes: int, max_bytes: int) -> Row:
    payload_at = payload_start(table_bytes) - RECORD_HEADER_BYTES
    body = take(source, payload_at + payload_bytes + (-payload_bytes & 63), max_bytes)
    if struct.unpack_from("<4I", body) != (0, payload_bytes, 0, table_bytes):
        raise ValueError(f"the Arrow offsets at byte {source.position - len(body)} do not match their header")
    table_at = RECORD_HEAD_BYTES - RECORD_HEADER_BYTES
    return body[table_at : table_at + table_bytes], body, payload_at, payload_bytes


def stream_rows(source: MemorySource | StreamSource, prefix: bytes, max_bytes: int) -> Iterator[Row]:
    """The rows of the one stream that starts with `prefix`, each as soon as it has arrived."""
    schema = read_header(source, max_bytes, prefix)
    if schema == END_MARKER:
        raise ValueError(f"expected an Arrow schema at byte {source.position - len(schema)}; found an end marker")
    headers = [schema]
    while headers in ([SCHEMA_MESSAGE], [FILE_SCHEMA_MESSAGE]):
        header = read_header(source, max_bytes)
        if header == END_MARKER:
            return
        lengths = own_lengths(header) if header.startswith(RECORD_START) else None
        if lengths:
            yield read_own_body(source, *lengths, max_bytes)
        else:
            headers.append(header)
    yield from arrow_stream_rows(CheckedStream(source, headers, max_bytes))


def file_rows(data: Any, max_bytes: int) -> Iterator[Row]:
    """The rows of Arrow's file form: the magic, zeros, a stream, a footer, the footer's length and the magic again."""
    source = MemorySource(data)
    source.position = PREFIX_BYTES
    if bytes(data[PREFIX_BYTES : PREFIX_BYTES + len(FILE_SCHEMA_MESSAGE)]) != FILE_SCHEMA_MESSAGE:
        for row in arrow_file_rows(data):
            table, _, _, payload_bytes = row
            if len(table) + payload_bytes > max_bytes:
                raise ValueError(f"a batch has {len(table) + payload_bytes} bytes; the limit is {max_bytes}")
            yield row
        return
    yield from stream_rows(source, bytes(source.take_some(PREFIX_BYTES)), max_bytes)
    footer_bytes = len(data) - source.position - 10
    if footer_bytes <= 0 or bytes(data[-10:]) != struct.pack("<q", footer_bytes)[:4] + FILE_MAGIC:
        raise ValueError("the Arrow file ends early, or bytes follow its footer")


def read_rest(source: StreamSource, prefix: bytes, max_bytes: int) -> Any:
    """All of a file that comes through a pipe, since the file form is read from its end."""
    chunks = [np.frombuffer(prefix, np.uint8)]
    while len(chunks[-1]):
        chunks.append(source.take_some(2**20))
        if source.position > max_bytes:
            raise ValueError(f"an Arrow file is read whole, and this one is past {max_bytes} bytes; give its path")
    data = np.concatenate(chunks)
    data.flags.writeable = source.is_writable
    return data


def source_rows(source: MemorySource | StreamSource, max_bytes: int = MAX_MESSAGE_BYTES) -> Iterator[Row]:
    """The rows of an Arrow file, or of any number of streams laid end to end."""
    prefix = bytes(source.take_some(PREFIX_BYTES))
    if prefix.startswith(FILE_MAGIC):
        data = source.array if isinstance(source, MemorySource) else read_rest(source, prefix, max_bytes)
        yield from file_rows(data, max_bytes)
        return
    while True:
        yield from stream_rows(source, prefix, max_bytes)
        prefix = bytes(source.take_some(PREFIX_BYTES))
        if not prefix:
            return

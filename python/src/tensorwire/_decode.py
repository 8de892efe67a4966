"""Reading one message, or a stream of batches."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from ._batch import Batch
from ._checksums import Checksum
from ._layout import BODY_AT, END_MARKER, SCHEMA_MESSAGE, TABLE_AT, record_head
from ._limits import MAX_EXPANDED_BYTES, MAX_MESSAGE_BYTES, byte_limit
from ._outputs import READ_OPTIONS
from ._rows import source_rows
from ._sources import byte_array, open_source
from ._unpack import Row, unpack


def read(
    source: Any,
    *,
    checksum: Checksum = "auto",
    as_torch: bool = False,
    copy: bool | None = None,
    pin_memory: bool = False,
    max_bytes: int | None = MAX_MESSAGE_BYTES,
    max_expanded_bytes: int | None = MAX_EXPANDED_BYTES,
) -> Iterator[Batch]:
    """Each batch of a stream as it arrives, from bytes, a binary file, a pipe, a socket, or a path, which is mapped.

    A stream that is cut short raises ValueError after its whole batches. A batch of more than `max_bytes` is refused
    before it is read. The other options are those of `decode`.

    >>> for batch in read(sys.stdin.buffer, as_torch=True, copy=False):
    ...     model(**batch)
    """
    options = READ_OPTIONS[checksum, as_torch, copy, pin_memory]
    most = byte_limit("max_expanded_bytes", max_expanded_bytes, MAX_EXPANDED_BYTES)
    with ExitStack() as closing:
        opened = open_source(source, options.wants_torch_views, closing)
        for row in source_rows(opened, byte_limit("max_bytes", max_bytes, MAX_MESSAGE_BYTES)):
            yield unpack(row, options, most)


def own_row(data: Any, is_writable: bool) -> Row | None:
    """The row of a buffer that is exactly one message in our own framing, found without walking the stream."""
    if not TABLE_AT < len(data) <= MAX_MESSAGE_BYTES:
        return None
    payload_at, payload_bytes, table_bytes = struct.unpack_from("<352xI4xI44xI", data)
    payload_at += BODY_AT
    if data[:TABLE_AT] != SCHEMA_MESSAGE + record_head(table_bytes, payload_bytes):
        return None
    end = payload_at + payload_bytes + (-payload_bytes & 63)
    if data[end:] != END_MARKER:
        return None
    buffer = data if type(data) is bytes else byte_array(data, is_writable)
    return data[TABLE_AT : TABLE_AT + table_bytes], buffer, payload_at, payload_bytes


def decode(
    data: Any,
    *,
    checksum: Checksum = "auto",
    as_torch: bool = False,
    copy: bool | None = None,
    pin_memory: bool = False,
    max_expanded_bytes: int | None = MAX_EXPANDED_BYTES,
) -> Batch:
    """The one batch of a message: read-only numpy views on `data`, or with `as_torch` copies.

    `copy=True` gives writable copies. `copy=False` gives views, and warns where it has to copy: torch needs writable
    data, such as a bytearray. `pin_memory=True` gives torch tensors that share one pinned copy. A checksum is verified
    where there is one, unless `checksum` is "skip"; "require" refuses a batch without one. Compressed tensors are
    expanded into new memory, and a message that would take more than `max_expanded_bytes` is refused.

    >>> batch = decode(body, as_torch=True, copy=False)
    """
    options = READ_OPTIONS[checksum, as_torch, copy, pin_memory]
    most = byte_limit("max_expanded_bytes", max_expanded_bytes, MAX_EXPANDED_BYTES)
    row = own_row(data, options.wants_torch_views) if isinstance(data, (bytes, bytearray)) else None
    if row is None:
        with ExitStack() as closing:
            rows = source_rows(open_source(data, options.wants_torch_views, closing))
            row = next(rows, None)
            count = 0 if row is None else 1 + sum(1 for _ in rows)
        if row is None or count > 1:
            raise ValueError(f"decode() takes one batch, and this has {count}; read() takes any number")
    return unpack(row, options, most)

"""Writing one message."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._checksums import with_checksums
from ._codings import pack_compressed
from ._inputs import copy_parts, gathered
from ._layout import END_MARKER, RECORD_HEAD_BYTES, SCHEMA_MESSAGE, payload_start, record_head
from ._pack import pack


def framed_table(table: bytes, payload_bytes: int) -> bytes:
    """The bytes of a record that come before its payload."""
    return record_head(len(table), payload_bytes) + table + bytes(-(RECORD_HEAD_BYTES + len(table)) & 63)


def record_parts(batch: Mapping[str, Any], meta: Any, checksum: bool, compress: bool = False) -> list[memoryview]:
    """One batch of a stream, as bytes to be written in order."""
    table, parts, payload_bytes, is_scattered = (pack_compressed if compress else pack)(batch, meta)
    parts = gathered(parts) if is_scattered else parts
    table = with_checksums(table, parts) if checksum else table
    parts = [framed_table(table, payload_bytes), *parts, bytes(-payload_bytes & 63)]
    return [view.cast("B") for part in parts if (view := memoryview(part)).nbytes]


def encode_scattered(table: bytes, parts: list[Any], payload_bytes: int, checksum: bool) -> bytes:
    """Copies each tensor straight to its place. BytesIO lends its bytes to be filled, and hands them over uncopied."""
    payload_at = len(SCHEMA_MESSAGE) + payload_start(len(table))
    message = io.BytesIO(bytes(payload_at + payload_bytes + (-payload_bytes & 63) + len(END_MARKER)))
    payload = np.frombuffer(message.getbuffer(), np.uint8, payload_bytes, payload_at)
    copy_parts(parts, payload)
    table = with_checksums(table, [payload]) if checksum else table
    del payload
    message.write(SCHEMA_MESSAGE + framed_table(table, payload_bytes))
    message.seek(-len(END_MARKER), io.SEEK_END)
    message.write(END_MARKER)
    return message.getvalue()


def encode(batch: Mapping[str, Any], *, meta: Any = None, checksum: bool = False, compress: bool = False) -> bytes:
    """One message, made with one copy of each tensor. `meta` is a JSON value, and defaults to the batch's own.

    `compress` compresses each tensor that shrinks, and needs the zstandard package.

    >>> data = encode({"ids": np.arange(8), "boxes": [np.ones((2, 4))]}, meta={"step": 7})
    """
    table, parts, payload_bytes, is_scattered = (pack_compressed if compress else pack)(batch, meta)
    if is_scattered:
        return encode_scattered(table, parts, payload_bytes, checksum)
    head = framed_table(with_checksums(table, parts) if checksum else table, payload_bytes)
    return b"".join([SCHEMA_MESSAGE, head, *parts, bytes(-payload_bytes & 63), END_MARKER])


def encode_parts(
    batch: Mapping[str, Any], *, meta: Any = None, checksum: bool = False, compress: bool = False
) -> list[memoryview]:
    """The same message as buffers for `writelines` or `sendmsg`.

    Contiguous tensors in main memory are among them as views, so leave those unchanged until they are written.

    >>> file.writelines(encode_parts({"ids": np.arange(8)}))
    """
    return [memoryview(SCHEMA_MESSAGE), *record_parts(batch, meta, checksum, compress), memoryview(END_MARKER)]

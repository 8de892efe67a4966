"""The headers of Arrow messages: ff ff ff ff, a length, and a FlatBuffer that pyarrow interprets.

pyarrow lets a buffer run past its message, and takes four zeros for an end marker, so lengths are checked here first.
Slot numbers follow https://github.com/apache/arrow/blob/main/format/Message.fbs.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

from ._layout import CONTINUATION, END_MARKER
from ._limits import MAX_TABLE_BYTES
from ._sources import MemorySource, StreamSource, take

PREFIX_BYTES = 8
RECORD_BATCH = 3


def read_header(source: MemorySource | StreamSource, max_bytes: int, prefix: bytes | None = None) -> bytes:
    """The next header with its prefix, or the end marker. `prefix` is given if it has been read already."""
    prefix = bytes(source.take_some(PREFIX_BYTES)) if prefix is None else prefix
    if not CONTINUATION.startswith(prefix[:4]):
        place = f"at byte {source.position - len(prefix)}"
        raise ValueError(f"expected an Arrow message, ff ff ff ff, {place}; found {prefix[:4].hex(' ')}")
    if len(prefix) < PREFIX_BYTES:
        raise ValueError(f"the stream ends early, at byte {source.position}; expected a message or an end marker")
    length = int.from_bytes(prefix[4:], "little")
    return prefix + bytes(take(source, length, min(max_bytes, MAX_TABLE_BYTES))) if length else prefix


class HeaderFields:
    """The length of a message's body and, for a record batch, its nodes and buffers as pairs of numbers."""

    def __init__(self, header: bytes) -> None:
        self.header = header
        try:
            message = self.follow(PREFIX_BYTES)
            self.body_bytes = self.number("<q", self.slot(message, 3))
            is_batch = self.number("<B", self.slot(message, 1)) == RECORD_BATCH
            batch = self.follow(self.slot(message, 2))
            self.nodes, self.buffers = (self.pairs(self.slot(batch, slot)) if is_batch else [] for slot in (1, 2))
        except struct.error as error:
            raise ValueError(f"an Arrow header is damaged: {error}") from None
        if any(min(at, length) < 0 or at + length > self.body_bytes for at, length in self.buffers):
            raise ValueError(f"a column's buffer lies outside its body of {self.body_bytes} bytes")
        if sum(length for _, length in self.buffers) > self.body_bytes:
            raise ValueError(f"the columns' buffers overlap in a body of {self.body_bytes} bytes")
        spare = self.body_bytes - max((at + length for at, length in self.buffers), default=0)
        if is_batch and spare >= 64:  # more than padding
            raise ValueError(f"{spare} bytes come after the last Arrow buffer")

    def number(self, form: str, at: int) -> int:
        return int(struct.unpack_from(form, self.header, at)[0]) if at else 0

    def follow(self, at: int) -> int:
        return at + self.number("<I", at)

    def slot(self, table: int, slot: int) -> int:
        """Where a table's field lies, or 0 if it is absent."""
        vtable = table - self.number("<i", table)
        offset = self.number("<H", vtable + 4 + 2 * slot) if 4 + 2 * slot < self.number("<H", vtable) else 0
        return offset and table + offset

    def pairs(self, at: int) -> list[tuple[int, int]]:
        vector = self.follow(at)
        return list(struct.iter_unpack("<qq", self.header[vector + 4 : vector + 4 + 16 * self.number("<I", vector)]))


class CheckedStream:
    """A file for pyarrow that gives one stream's messages as views. `headers` are those that have been read already."""

    closed = False

    def __init__(self, source: MemorySource | StreamSource, headers: list[bytes], max_bytes: int) -> None:
        self.pieces = self.read_pieces(source, headers, max_bytes)
        self.piece = memoryview(b"")
        self.source_error: OSError | None = None

    def read_pieces(self, source: MemorySource | StreamSource, headers: list[bytes], max_bytes: int) -> Iterator[Any]:
        try:
            while (header := headers.pop(0) if headers else read_header(source, max_bytes)) != END_MARKER:
                self.fields = HeaderFields(header)
                yield header
                if self.fields.body_bytes:
                    yield take(source, self.fields.body_bytes, max_bytes)
        except OSError as error:
            self.source_error = error
            raise
        yield END_MARKER

    def read(self, count: int) -> memoryview:
        if count and not self.piece:
            self.piece = memoryview(next(self.pieces))
        part, self.piece = self.piece[:count], self.piece[count:]
        return part

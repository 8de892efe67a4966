"""Where a reader's bytes come from: memory, a mapped file, or anything that is read in order."""

from __future__ import annotations

import io
import os
from contextlib import ExitStack
from typing import Any

import numpy as np

from ._layout import END_MARKER
from ._limits import MAX_MESSAGE_BYTES
from ._mapping import map_file


class MemorySource:
    """Gives views on an array of bytes."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.position = 0

    def take_some(self, count: int) -> Any:
        """The next `count` bytes as an array, or fewer where the data ends."""
        part = self.array[self.position : self.position + count]
        self.position += len(part)
        return part


class MappedSource(MemorySource):
    """Gives a mapped file as it was. An append writes over the end marker, so that is kept as a copy."""

    def __init__(self, array: Any) -> None:
        super().__init__(array)
        self.last = array[-len(END_MARKER) :].copy()

    def take_some(self, count: int) -> Any:
        is_last = count == len(self.last) == len(self.array) - self.position
        part = super().take_some(count)
        return self.last if is_last else part


class StreamSource:
    """Reads a binary file, pipe or socket, never further than it is asked to, into new memory each time."""

    def __init__(self, stream: Any, is_writable: bool) -> None:
        if isinstance(stream, io.TextIOBase):
            raise TypeError("the file is open as text; open it with 'rb', or use its .buffer")
        self.stream = stream
        self.read_into: Any = getattr(stream, "recv_into", None) or getattr(stream, "readinto", self.read_and_copy)
        self.is_writable = is_writable
        self.position = 0

    def read_and_copy(self, target: memoryview) -> int:
        chunk = self.stream.read(len(target))
        target[: len(chunk)] = chunk
        return len(chunk)

    def take_some(self, count: int) -> Any:
        """The next `count` bytes as an array, or fewer where the stream ends."""
        array = np.empty(count, np.uint8)  # its pages are not committed until bytes arrive
        target, filled = array.data, 0
        while filled < count:
            received = self.read_into(target[filled:])
            if received is None:
                raise BlockingIOError("read() needs a blocking file or socket")
            if received == 0:
                break
            filled += received
        self.position += filled
        array.flags.writeable = self.is_writable
        return array[:filled]


def take(source: MemorySource | StreamSource, count: int, max_bytes: int = MAX_MESSAGE_BYTES) -> Any:
    """Exactly `count` bytes. A length past `max_bytes` is refused before any memory is set aside for it."""
    if not 0 <= count <= max_bytes:
        raise ValueError(f"the stream states {count} bytes at byte {source.position}; the limit is {max_bytes}")
    part = source.take_some(count)
    if len(part) < count:
        missing = f"at least {count - len(part)} bytes more, and an end marker"
        raise ValueError(f"the stream ends early, at byte {source.position}; expected {missing}")
    return part


def byte_array(data: Any, is_writable: bool) -> Any:
    """The bytes of any buffer as an array. It is writable only if the buffer is and `is_writable` says so."""
    array = np.frombuffer(data, np.uint8)
    if not is_writable:
        array.flags.writeable = False
    return array


def open_source(source: Any, is_writable: bool, closing: ExitStack) -> MemorySource | StreamSource:
    """The source for a path, a buffer, a binary file or a socket. A file that it opens is closed by `closing`."""
    if isinstance(source, (str, os.PathLike)):
        file = closing.enter_context(open(source, "rb"))  # noqa: SIM115
        array = map_file(file, is_writable)
        return StreamSource(file, is_writable) if array is None else MappedSource(array)
    try:
        memoryview(source).release()
    except TypeError:
        if hasattr(source, "read") or hasattr(source, "recv_into"):
            return StreamSource(source, is_writable)
        raise TypeError(f"expected bytes, a path, a binary file or a socket; got {type(source).__name__}") from None
    return MemorySource(byte_array(source, is_writable))

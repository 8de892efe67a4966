"""Writing a stream of batches."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any, BinaryIO

from ._encode import record_parts
from ._layout import END_MARKER, SCHEMA_MESSAGE

# Smaller parts are joined, since copying one costs less than a system call for it.
LARGE_PART_BYTES = 2**16


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A new file that takes the path's place once it is whole. Views that `read` gave on the old one stay sound."""
    unfinished = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(unfinished, "xb") as file:
            yield file
        if os.path.exists(path):
            os.chmod(unfinished, stat.S_IMODE(os.stat(path).st_mode))
        os.replace(unfinished, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(unfinished)


def write_whole(sink: Any, data: Any) -> None:
    if hasattr(sink, "sendall"):
        sink.sendall(data)
    elif isinstance(sink, io.RawIOBase):
        # An unbuffered file may take only part of what it is given.
        rest = memoryview(data)
        while rest:
            count = sink.write(rest)
            if count is None:
                raise BlockingIOError("write() needs a blocking file or socket")
            rest = rest[count:]
    else:
        sink.write(data)


def send(sink: Any, parts: Iterable[Any]) -> None:
    """Writes the parts and flushes them, so that a reader at the other end has them at once."""
    for is_large, run in groupby(parts, lambda part: len(part) >= LARGE_PART_BYTES):
        for data in run if is_large else [b"".join(run)]:
            write_whole(sink, data)
    if hasattr(sink, "flush"):
        sink.flush()


def write(sink: Any, batches: Iterable[Mapping[str, Any]] | Mapping[str, Any], *, checksum: bool = False) -> None:
    """Writes a stream to a binary file, pipe or socket, which stays open, or to a path, replaced only on success.

    >>> write("train.arrows", ({"ids": np.arange(n)} for n in range(100)), checksum=True)
    """
    if isinstance(sink, (str, os.PathLike)):
        is_device = os.path.exists(sink) and not os.path.isfile(sink)
        with open(sink, "wb") if is_device else replacing(os.path.realpath(sink)) as file:
            return write(file, batches, checksum=checksum)
    if isinstance(sink, io.TextIOBase):
        raise TypeError("the file is open as text; open it with 'wb', or use its .buffer")
    if not hasattr(sink, "write") and not hasattr(sink, "sendall"):
        raise TypeError(f"write() takes a path, a binary file or a socket first; got {type(sink).__name__}")
    send(sink, [SCHEMA_MESSAGE])
    for batch in [batches] if isinstance(batches, Mapping) else batches:
        send(sink, record_parts(batch, None, checksum))
    send(sink, [END_MARKER])

"""Hands bytes to a file, a pipe or a socket."""

from __future__ import annotations

import io
from collections.abc import Iterable
from itertools import groupby
from typing import Any

# Smaller parts are joined, since copying one costs less than a system call for it.
LARGE_PART_BYTES = 2**16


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

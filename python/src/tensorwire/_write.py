"""Writing a stream of batches."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from ._append import append_records
from ._encode import record_parts
from ._layout import END_MARKER, SCHEMA_MESSAGE
from ._lock import refuse_locked
from ._send import send


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A new file that takes the path's place once it is whole. Views that `read` gave on the old one stay sound."""
    refuse_locked(path)
    unfinished = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(unfinished, "xb") as file:
            yield file
        if os.path.exists(path):
            os.chmod(unfinished, stat.S_IMODE(os.stat(path).st_mode))
        refuse_locked(path)  # an append may have begun meanwhile
        os.replace(unfinished, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(unfinished)


def send_stream(sink: Any, records: Iterable[list[memoryview]]) -> None:
    send(sink, [SCHEMA_MESSAGE])
    for parts in records:
        send(sink, parts)
    send(sink, [END_MARKER])


def write(
    sink: Any,
    batches: Iterable[Mapping[str, Any]] | Mapping[str, Any],
    *,
    checksum: bool = False,
    compress: bool = False,
    append: bool = False,
) -> None:
    """Writes a stream to a binary file, pipe or socket, which stays open, or to a path, replaced only on success.

    With `append`, the batches are added to the stream at the path, and a failure or a kill keeps those before it.
    While that goes on, a second writer gets BlockingIOError.

    >>> write("train.arrows", ({"ids": np.arange(n)} for n in range(100)), checksum=True)
    """

    def records() -> Iterator[list[memoryview]]:
        for batch in [batches] if isinstance(batches, Mapping) else batches:
            yield record_parts(batch, None, checksum, compress)

    if append:
        if not isinstance(sink, (str, os.PathLike)):
            raise TypeError(f"append takes a path, since it must lock and check the file; got {type(sink).__name__}")
        return append_records(os.path.realpath(sink), records())
    if isinstance(sink, (str, os.PathLike)):
        is_device = os.path.exists(sink) and not os.path.isfile(sink)
        with open(sink, "wb") if is_device else replacing(os.path.realpath(sink)) as file:
            return send_stream(file, records())
    if isinstance(sink, io.TextIOBase):
        raise TypeError("the file is open as text; open it with 'wb', or use its .buffer")
    if not hasattr(sink, "write") and not hasattr(sink, "sendall"):
        raise TypeError(f"write() takes a path, a binary file or a socket first; got {type(sink).__name__}")
    send_stream(sink, records())

"""Adds records to the stream in a file.

Each is written over the end marker with a new one after it, so the file is a whole stream between any two.
"""

from __future__ import annotations

import io
import os
import time
from collections.abc import Iterable
from contextlib import suppress

from ._layout import END_MARKER, SCHEMA_MESSAGE
from ._lock import locking, write_claim
from ._send import send
from ._support import warn
from ._tail import bytes_at, end_of_batches

# A writer that has waited this long makes sure that the lock and the file are still its own.
CONFIRM_SECONDS = 1
MAX_REMEMBERED_FILES = 1024

# Each file as our last append left it, so that a call for each batch does not read all the headers each time.
LEFT_WHOLE: dict[str, tuple[int, int, int]] = {}


def version_of(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def confirm_owner(file: io.FileIO, path: str, claim: str) -> None:
    try:
        write_claim(claim, "r+b")
    except FileNotFoundError:
        raise OSError(f"the lock on {path!r} was removed, so another writer may have the file; append again") from None
    if not os.path.exists(path) or os.stat(path).st_ino != os.fstat(file.fileno()).st_ino:
        raise OSError(f"{path!r} was moved, removed or replaced during the append")


def end_stream_at(file: io.FileIO, offset: int) -> None:
    """The cut comes first, so that a kill never leaves bytes after an end marker."""
    file.truncate(file.seek(offset))
    send(file, [END_MARKER] if offset else [SCHEMA_MESSAGE, END_MARKER])


def sync_folder(folder: str) -> None:
    """Makes a new name in the folder last. Windows and some network disks cannot, and need not."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def repair(file: io.FileIO, path: str, claim: str) -> int:
    """Makes the file a whole stream, and gives the offset of its end marker."""
    status = os.fstat(file.fileno())
    last = status.st_size - len(END_MARKER)
    if LEFT_WHOLE.get(path) == version_of(status) and bytes_at(file, last, len(END_MARKER)) == END_MARKER:
        return last
    try:
        end = end_of_batches(file)
    except ValueError as error:
        raise ValueError(f"cannot append to {path!r}, which is left as it was: {error}") from error
    if bytes_at(file, end, len(END_MARKER)) != END_MARKER:
        confirm_owner(file, path, claim)
        end_stream_at(file, end)
        if end == 0:
            sync_folder(os.path.dirname(path))
        elif status.st_size - end >= len(END_MARKER):
            warn(f"removed an unfinished batch of {status.st_size - end} bytes from {path!r}")
    return end or len(SCHEMA_MESSAGE)


def append_records(path: str, records: Iterable[list[memoryview]]) -> None:
    """Opens or starts the stream at a path without links, as its only writer. Records stay if a later one fails."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{path!r} is a folder, a pipe or a device, not a file")
    file = io.FileIO(path, "r+", opener=lambda name, flags: os.open(name, flags | os.O_CREAT, 0o666))
    with file, locking(path) as claim:
        end = repair(file, path, claim)
        confirmed_at = 0.0
        for parts in records:
            if abs(time.time() - confirmed_at) > CONFIRM_SECONDS:
                confirmed_at = time.time()
                confirm_owner(file, path, claim)
            try:
                file.seek(end)
                send(file, [*parts, END_MARKER])
            except BaseException:
                with suppress(OSError):  # if this fails too, the next append does it
                    end_stream_at(file, end)
                raise
            end += sum(map(len, parts))
        os.fsync(file.fileno())
        confirm_owner(file, path, claim)
        status = os.fstat(file.fileno())
        if status.st_size != end + len(END_MARKER):
            raise OSError(f"another program wrote to {path!r}")
        if len(LEFT_WHOLE) >= MAX_REMEMBERED_FILES:
            LEFT_WHOLE.clear()
        LEFT_WHOLE[path] = version_of(status)

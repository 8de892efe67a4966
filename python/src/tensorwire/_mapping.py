"""Files mapped into memory."""

from __future__ import annotations

import ctypes
import errno
import io
import mmap
import os
import stat
import sys
import weakref
from typing import Any

import numpy as np


class PosixMapping:
    """A mapping that lasts as long as the arrays on it.

    Before Python 3.13, `mmap.mmap` holds a file descriptor, so keeping views on a thousand files would use them all up.
    """

    def __init__(self, descriptor: int, size: int, is_writable: bool) -> None:
        libc = ctypes.CDLL(None, use_errno=True)
        libc.mmap.restype = ctypes.c_ssize_t
        access = (
            (mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE) if is_writable else (mmap.PROT_READ, mmap.MAP_SHARED)
        )
        address = libc.mmap(None, ctypes.c_size_t(size), *access, descriptor, ctypes.c_long(0))
        if address == -1:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        pointer = ctypes.c_void_p(address)
        unmap: Any = weakref.finalize(self, libc.munmap, pointer, ctypes.c_size_t(size))
        unmap.atexit = False  # other exit handlers may still use the arrays
        data = (pointer.value, not is_writable)
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (size,), "data": data}


def map_file(file: io.BufferedReader, is_writable: bool) -> Any:
    """A file's bytes as an array, or None for a pipe, a device or an empty file. Writes never reach the file."""
    status = os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode) or status.st_size == 0:
        return None
    if sys.platform == "win32":
        access = mmap.ACCESS_COPY if is_writable else mmap.ACCESS_READ
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=access), np.uint8)
    try:
        return np.asarray(PosixMapping(file.fileno(), status.st_size, is_writable))
    except OSError as error:
        if error.errno == errno.ENODEV:  # this file system cannot map
            return None
        raise

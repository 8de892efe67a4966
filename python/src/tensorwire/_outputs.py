"""The options of every reader, and the arrays or tensors that they ask for."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._checksums import Checksum
from ._dtypes import DTYPE_NAMES, NUMPY_DTYPES, SMALL_FLOAT_CODES, STORAGE_DTYPES
from ._support import Memo, import_extra, warn

MISALIGNED = "copy=False made a copy, because a tensor is not aligned. Start the message at a multiple of 16 in memory"
READ_ONLY = (
    "copy=False made a copy, because the data is read-only and torch has no read-only tensors. "
    "For views, receive it into a bytearray, or give read() the file or socket itself"
)


class ReadOptions:
    """The checked options of a reader."""

    def __init__(self, arguments: tuple[Checksum, bool, bool | None, bool]) -> None:
        self.checksum, as_torch, copy, self.pin_memory = arguments
        if self.checksum not in ("auto", "require", "skip"):
            raise ValueError(f"checksum must be auto, require or skip; got {self.checksum!r}")
        if copy not in (None, True, False):
            raise ValueError(f"copy must be None, True or False; got {copy!r}")
        self.copy = None if copy is None else bool(copy)
        if self.pin_memory and self.copy is False:
            raise ValueError("pin_memory=True copies into pinned memory, so it cannot go with copy=False")
        self.as_torch = as_torch or self.pin_memory
        self.wants_torch_views = self.as_torch and self.copy is False
        self.dtypes = STORAGE_DTYPES if self.as_torch else NUMPY_DTYPES


READ_OPTIONS = Memo(ReadOptions)


def numpy_outputs(views: list[Any], copy: bool | None) -> list[Any]:
    """Copies of the views that are misaligned, or with `copy` of all."""
    arrays = [view.copy() if copy or not view.flags.aligned else view for view in views]
    if copy is False and any(array is not view for array, view in zip(arrays, views)):
        warn(MISALIGNED)
    return arrays


def torch_outputs(views: list[Any], codes: list[int], copy: bool | None) -> list[Any]:
    """Tensors on copies of the views, or with `copy` False on the views themselves where that is safe."""
    torch = import_extra("torch", "for as_torch=True")
    tensors, reason = [], None
    for view, code in zip(views, codes):
        is_safe = copy is False and view.size > 0
        if is_safe and not view.flags.writeable:
            is_safe, reason = False, READ_ONLY
        # torch can crash on a complex128 that has only the 8-byte alignment that numpy asks for.
        elif is_safe and (not view.flags.aligned or (view.itemsize == 16 and view.ctypes.data % 16)):
            is_safe, reason = False, MISALIGNED
        if view.size == 0:
            tensors.append(torch.empty(view.shape, dtype=getattr(torch, DTYPE_NAMES[code])))
            continue
        tensor = torch.from_numpy(view if is_safe else view.copy())
        tensors.append(tensor.view(getattr(torch, DTYPE_NAMES[code])) if code in SMALL_FLOAT_CODES else tensor)
    if reason:
        warn(reason)
    return tensors


def pinned_outputs(views: list[Any], records: list[tuple[int, ...]], payload: Any) -> list[Any]:
    """Tensors that share one pinned copy of the payload."""
    torch = import_extra("torch", "for pin_memory=True")
    try:
        pinned = torch.empty(len(payload), dtype=torch.uint8, pin_memory=True)
    except RuntimeError as error:
        cure = "It needs a GPU, and the main process: with num_workers, give pin_memory=True to the DataLoader"
        raise RuntimeError(f"pin_memory=True, but torch cannot pin memory here. {cure}. torch says: {error}") from error
    pinned.numpy()[:] = np.frombuffer(payload, np.uint8)
    return [
        pinned[start : start + view.nbytes].view(getattr(torch, DTYPE_NAMES[code])).view(view.shape)
        for view, (start, _, code, _) in zip(views, records)
    ]

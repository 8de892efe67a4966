"""The bytes of the arrays and tensors that writers are given."""

from __future__ import annotations

import math
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._dtypes import DTYPE_NAMES, STORAGE, STORAGE_DTYPES
from ._limits import MAX_RANK


class Scattered:
    """A tensor whose memory is not what a message holds: it is strided, big-endian, conjugated or on a GPU."""

    def __init__(self, tensor: Any, nbytes: int) -> None:
        self.tensor = tensor
        self.nbytes = nbytes

    def copy_to(self, target: Any) -> Any:
        """Writes the elements, in C order, to an array of as many bytes, and returns that array."""
        tensor = self.tensor
        if isinstance(tensor, np.ndarray):
            target.view(tensor.dtype.newbyteorder("<")).reshape(tensor.shape)[...] = tensor
        else:
            sys.modules["torch"].from_numpy(target).view(tensor.dtype).view(tensor.shape).copy_(tensor.detach())
        return target


def dtype_code(name: str, dtype: str) -> int:
    if dtype not in STORAGE:
        raise ValueError(f"{name!r} must be of a dtype that tensorwire has; got {dtype}")
    return DTYPE_NAMES.index(dtype)


def numpy_input(name: str, value: Any) -> tuple[int, Any]:
    if "numpy.ma" in sys.modules and np.ma.is_masked(value):
        raise ValueError(f"{name!r} has masked values, for which the format has no place")
    array = np.asarray(value)
    code = dtype_code(name, array.dtype.name)
    if array.size == 0 or (array.flags.c_contiguous and array.dtype == array.dtype.newbyteorder("<")):
        return code, array.reshape(-1).view(np.uint8)
    return code, Scattered(array, array.nbytes)


def torch_input(name: str, tensor: Any) -> tuple[int, Any]:
    torch = sys.modules.get("torch")
    if not (torch and isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided and not tensor.is_nested):
        raise ValueError(f"{name!r} must be a numpy array or a dense torch tensor; got {type(tensor).__name__}")
    if tensor.ndim > MAX_RANK:
        raise ValueError(f"{name!r} has more than {MAX_RANK} axes")
    code = dtype_code(name, str(tensor.dtype).replace("torch.", ""))
    nbytes = math.prod(tensor.shape) * STORAGE_DTYPES[code].itemsize
    if nbytes == 0:
        return code, np.empty(0, np.uint8)
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_conj() and not tensor.is_neg()
    if not (is_plain and tensor.device.type == "cpu" and tensor.is_contiguous() and tensor.data_ptr()):
        return code, Scattered(tensor, nbytes)
    # `tensor.numpy()` would stop the caller from ever resizing the tensor, and refuses the small floats.
    interface = {"version": 3, "typestr": "|u1", "shape": (nbytes,), "data": (tensor.data_ptr(), True)}
    return code, np.asarray(SimpleNamespace(__array_interface__=interface, owner=tensor.detach()))


def tensor_input(name: str, value: Any) -> tuple[int, Any]:
    """A tensor's dtype code and its bytes: a view on them where there is one, and otherwise a Scattered."""
    return numpy_input(name, value) if isinstance(value, (np.ndarray, np.generic)) else torch_input(name, value)


def copy_parts(parts: list[Any], target: Any) -> None:
    """Writes the parts of a payload, one after another, to an array of bytes."""
    at = 0
    for part in parts:
        source = part if isinstance(part, Scattered) else np.frombuffer(part, np.uint8)
        place = target[at : at + source.nbytes]
        if isinstance(source, Scattered):
            source.copy_to(place)
        else:
            place[:] = source
        at += source.nbytes


def gathered(parts: list[Any]) -> list[Any]:
    """The parts, with a copy in place of each Scattered."""
    return [part.copy_to(np.empty(part.nbytes, np.uint8)) if isinstance(part, Scattered) else part for part in parts]

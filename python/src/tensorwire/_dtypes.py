"""The 17 dtypes, by their codes in the offset table."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._support import Memo, import_extra

# The name in numpy and torch, and how an element is stored. numpy lacks the small floats, so integers stand in.
STORAGE = {
    "bool": "?", "uint8": "u1", "uint16": "<u2", "uint32": "<u4", "uint64": "<u8",
    "int8": "i1", "int16": "<i2", "int32": "<i4", "int64": "<i8",
    "float8_e4m3fn": "u1", "float8_e5m2": "u1", "float16": "<f2", "bfloat16": "<i2", "float32": "<f4", "float64": "<f8",
    "complex64": "<c8", "complex128": "<c16",
}  # fmt: skip
DTYPE_NAMES = list(STORAGE)
STORAGE_DTYPES = [np.dtype(storage) for storage in STORAGE.values()]
# The codes of the numpy dtypes whose bytes go into a message as they are.
NUMPY_CODES = {dtype: code for code, dtype in enumerate(STORAGE_DTYPES) if dtype.name == DTYPE_NAMES[code]}
SMALL_FLOAT_CODES = set(range(len(STORAGE))) - set(NUMPY_CODES.values())


def numpy_dtype(code: int) -> np.dtype[Any]:
    """The dtype that an array of that code has."""
    if code not in SMALL_FLOAT_CODES:
        return STORAGE_DTYPES[code]
    name = DTYPE_NAMES[code]
    dtype: np.dtype[Any] = np.dtype(getattr(import_extra("ml_dtypes", f"for {name} without as_torch=True"), name))
    return dtype


NUMPY_DTYPES = Memo(numpy_dtype)

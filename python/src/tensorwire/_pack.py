"""From a batch to its offset table and the parts of its payload."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._dtypes import NUMPY_CODES
from ._inputs import Scattered, tensor_input
from ._layout import LONE, TABLE_HEAD, TABLE_HEAD_BYTES, TABLE_MAGIC, TABLE_VERSION
from ._limits import MAX_MESSAGE_BYTES, MAX_SAFE_INTEGER, MAX_TENSORS, check_counts
from ._meta import encode_meta
from ._support import Memo


def table_format(counts: tuple[int, int, int]) -> str:
    """The struct format of all the numbers in a table of so many tensors, dims and names."""
    tensor_count, dim_count, name_count = counts
    return f"{TABLE_HEAD}{4 * tensor_count}I{dim_count}Q{2 * name_count}I"


TABLE_FORMATS = Memo(table_format)


def pack(batch: Mapping[str, Any], meta: Any) -> tuple[bytes, list[Any], int, bool]:
    """The table, the payload's parts, their length, and whether any is a Scattered. No tensor is copied."""
    try:
        items = batch.items()
    except AttributeError:
        raise TypeError(f"a batch must map names to tensors, as {{'x': x}} does; got {type(batch).__name__}") from None
    # Records, dims and entries are gathered as plain numbers, so that one call packs them all.
    records: list[int] = []
    dims: list[int] = []
    entries: list[int] = []
    names: list[bytes] = []
    parts: list[Any] = []
    end, is_scattered, ndarray = 0, False, np.ndarray
    for name, value in items:
        if not isinstance(name, str):
            raise ValueError(f"a name must be a str; got {name!r}")  # noqa: TRY004
        is_list = type(value) is not ndarray and isinstance(value, (list, tuple))
        encoded = name.encode()
        names.append(encoded)
        entries += len(encoded), len(value) if is_list else LONE
        for tensor in value if is_list else (value,):
            part = tensor
            code = NUMPY_CODES.get(tensor.dtype) if type(tensor) is ndarray and tensor.flags.c_contiguous else None
            if code is None:
                code, part = tensor_input(name, tensor)
                is_scattered = is_scattered or isinstance(part, Scattered)
            if end & 15:
                parts.append(bytes(-end & 15))
                end += -end & 15
            shape, nbytes = tensor.shape, part.nbytes
            records += end, 0, len(dims), code | len(shape) << 16
            dims += shape
            if nbytes:
                parts.append(part)
                end += nbytes
            elif math.prod(filter(None, shape)) > MAX_SAFE_INTEGER:
                raise ValueError(f"the shape {tuple(shape)} of {name!r} is too large")

    meta = getattr(batch, "meta", None) if meta is None else meta
    name_text, meta_text = b"".join(names), b"" if meta is None else encode_meta(meta)
    name_count, tensor_count, dim_count = len(names), len(records) >> 2, len(dims)
    table_bytes = TABLE_HEAD_BYTES + (2 * tensor_count + dim_count + name_count) * 8 + len(name_text) + len(meta_text)
    if end + table_bytes > MAX_MESSAGE_BYTES - 576:  # the framing and padding take at most this
        raise ValueError(f"a message must be under 2 GiB; the tensors take {end} bytes. Split the batch")
    if table_bytes > MAX_TENSORS:  # a shorter table is within every limit
        check_counts(table_bytes, name_count, tensor_count)
    numbers = struct.pack(
        TABLE_FORMATS[tensor_count, dim_count, name_count], TABLE_MAGIC, TABLE_VERSION, 0, 0, 0,
        end, name_count, tensor_count, dim_count, len(name_text), len(meta_text), 0,
        *records, *dims, *entries,
    )  # fmt: skip
    return numbers + name_text + meta_text, parts, end, is_scattered

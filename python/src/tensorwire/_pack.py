"""From a batch to its offset table and the parts of its payload."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._dtypes import NUMPY_CODES
from ._inputs import Scattered, tensor_input
from ._layout import LONE, TABLE_HEAD, TABLE_MAGIC, TABLE_VERSION
from ._limits import MAX_MESSAGE_BYTES, MAX_SAFE_INTEGER, check_counts
from ._meta import encode_meta


def pack(batch: Mapping[str, Any], meta: Any) -> tuple[bytes, list[Any], int, bool]:
    """The table, the payload's parts, their length, and whether any is a Scattered. No tensor is copied."""
    try:
        items = batch.items()
    except AttributeError:
        raise TypeError(f"a batch must map names to tensors, as {{'x': x}} does; got {type(batch).__name__}") from None
    # Records, dims and entries are gathered as 64-bit words, so that one call packs them all.
    records: list[int] = []
    dims: list[int] = []
    entries: list[int] = []
    names: list[bytes] = []
    parts: list[Any] = []
    end, is_scattered = 0, False
    for name, value in items:
        if not isinstance(name, str):
            raise ValueError(f"a name must be a str; got {name!r}")  # noqa: TRY004
        is_list = type(value) is not np.ndarray and isinstance(value, (list, tuple))
        encoded = name.encode()
        names.append(encoded)
        entries.append(len(encoded) | (len(value) if is_list else LONE) << 32)
        for tensor in value if is_list else (value,):
            part = tensor
            code = NUMPY_CODES.get(tensor.dtype) if type(tensor) is np.ndarray and tensor.flags.c_contiguous else None
            if code is None:
                code, part = tensor_input(name, tensor)
                is_scattered = is_scattered or isinstance(part, Scattered)
            if end & 15:
                parts.append(bytes(-end & 15))
                end += -end & 15
            shape, nbytes = tensor.shape, part.nbytes
            records += end, len(dims) | code << 32 | len(shape) << 48
            dims += shape
            if nbytes:
                parts.append(part)
                end += nbytes
            elif math.prod(filter(None, shape)) > MAX_SAFE_INTEGER:
                raise ValueError(f"the shape {tuple(shape)} of {name!r} is too large")

    meta = getattr(batch, "meta", None) if meta is None else meta
    name_text, meta_text = b"".join(names), b"" if meta is None else encode_meta(meta)
    fields = records + dims + entries
    body = struct.pack(f"<{len(fields)}Q", *fields) + name_text + meta_text
    name_count, tensor_count = len(names), len(records) // 2
    if end + len(body) + 1024 > MAX_MESSAGE_BYTES:
        raise ValueError(f"a message must be under 2 GiB; the tensors take {end} bytes. Split the batch")
    table = struct.pack(
        TABLE_HEAD, TABLE_MAGIC, TABLE_VERSION, 0, 0, 0,
        end, name_count, tensor_count, len(dims), len(name_text), len(meta_text), 0,
    ) + body  # fmt: skip
    check_counts(len(table), name_count, tensor_count)
    return table, parts, end, is_scattered

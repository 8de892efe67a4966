"""Reads and writes tensorwire messages: batches of named tensors that JavaScript reads and writes too.

    data = tensorwire.encode({"x": array, "boxes": [a, b]}, meta={"step": 7})
    batch = tensorwire.decode(data)  # a dict of numpy arrays and lists of them, with .meta

It needs only numpy. torch, pyarrow (Tables, and what other Arrow libraries wrote), xxhash (checksums), zstandard
(compressed messages) and ml_dtypes (bfloat16 and float8 in numpy) are imported when first used. Bad data raises
ValueError. MIT licence.
"""

from __future__ import annotations

from typing import Any

from ._arrow import arrow_schema, from_table, to_table
from ._batch import Batch
from ._checksums import Checksum
from ._decode import decode, read
from ._encode import encode, encode_parts
from ._write import write

__all__ = ["SCHEMA", "Batch", "Checksum", "decode", "encode", "encode_parts", "from_table", "read", "to_table", "write"]

SCHEMA: Any
"""The pyarrow schema of a table of batches. It is made when asked for, since importing pyarrow is slow."""


def __getattr__(name: str) -> Any:
    if name == "SCHEMA":
        return arrow_schema()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

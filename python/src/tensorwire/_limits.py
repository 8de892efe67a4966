"""The caps on input. They are JavaScript's, and docs/limits.md explains them."""

from __future__ import annotations

MAX_MESSAGE_BYTES = 2**31 - 1
MAX_EXPANDED_BYTES = 2**30
MAX_TABLE_BYTES = 100_000_000
MAX_TENSORS = 2**20
MAX_RANK = 64
MAX_SAFE_INTEGER = 2**53 - 1
MAX_META_DEPTH = 100
MAX_META_VALUES = 2**22


def byte_limit(option: str, given: int | None, default: int) -> int:
    """The cap that an option sets. None stands for the default."""
    if given is None or given is default:
        return default
    try:
        if given >= 0:
            return min(given, MAX_MESSAGE_BYTES)
    except TypeError:
        pass
    raise ValueError(f"{option} must be a number of bytes, or None for the default; got {given!r}")


def check_counts(table_bytes: int, name_count: int, tensor_count: int) -> None:
    """Refuses an offset table that is too long, or has too many names or tensors."""
    if table_bytes > MAX_TABLE_BYTES:
        raise ValueError(f"the names, shapes and meta take {table_bytes} bytes, past the limit of {MAX_TABLE_BYTES}")
    if name_count > MAX_TENSORS or tensor_count > MAX_TENSORS:
        raise ValueError(f"the batch has {name_count} names and {tensor_count} tensors; the limit is {MAX_TENSORS}")

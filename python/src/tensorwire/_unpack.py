"""From an offset table and its payload to a batch. Nothing in the table is trusted."""

from __future__ import annotations

import math
import struct
from typing import Any, Tuple

import numpy as np

from ._batch import Batch
from ._checksums import verify_checksums
from ._codings import expand_tensors, read_codings
from ._dtypes import DTYPE_NAMES
from ._layout import COMPRESSED_VERSION, LONE, TABLE_HEAD, TABLE_HEAD_BYTES, TABLE_MAGIC, TABLE_VERSION, TENSOR_RECORD
from ._limits import MAX_MESSAGE_BYTES, MAX_SAFE_INTEGER, MAX_TENSORS, check_counts
from ._meta import decode_meta
from ._outputs import ReadOptions, numpy_outputs, pinned_outputs, torch_outputs
from ._support import Memo

# One batch as it was found: its table, then a buffer with the payload's offset and length there. The buffer is bytes
# or an array of uint8, since a view on those keeps the memory from being resized or unmapped.
Row = Tuple[Any, Any, int, int]


def read_entries(key: tuple[bytes, int, int]) -> list[tuple[str, int | slice]]:
    """Each name, with the place of its tensor or list among the tensors. `key` is the entries and names, and counts."""
    section, name_count, tensor_count = key
    places: dict[str, int | slice] = {}
    name_at, taken = name_count * 8, 0
    for name_bytes, length in struct.iter_unpack("<II", section[:name_at]):
        try:
            name = section[name_at : name_at + name_bytes].decode()
        except UnicodeDecodeError:
            raise ValueError(f"name {len(places)} of the offset table is not valid UTF-8") from None
        if name in places:
            raise ValueError(f"the name {name!r} occurs twice")
        places[name] = taken if length == LONE else slice(taken, taken + length)
        name_at, taken = name_at + name_bytes, taken + (1 if length == LONE else length)
    if (name_at, taken) != (len(section), tensor_count):
        raise ValueError("the entries of the offset table do not add up to its counts")
    return list(places.items())


# Live traffic changes its shapes but repeats its names.
KNOWN_ENTRIES = Memo(read_entries)
MAX_KNOWN_BYTES = 4096
DIM_FORMATS: Memo[int, str] = Memo(lambda dim_count: f"<{dim_count}Q")


def read_views(records: bytes, dims: tuple[int, ...], row: Row, dtypes: Any) -> list[Any]:
    """A numpy view for each record. numpy refuses a shape that is too long or too large, and computes the length."""
    _, buffer, payload_at, payload_bytes = row
    views: list[Any] = []
    dim_end, end, ndarray = 0, 0, np.ndarray
    for start, first_dim, code, rank in struct.iter_unpack(TENSOR_RECORD, records):
        if first_dim != dim_end or start < end or start & 15:
            found = f"offset {start} and first dim {first_dim}"
            raise ValueError(f"tensor {len(views)} has {found}; expected a multiple of 16 from {end} on, and {dim_end}")
        dim_end += rank
        shape = dims[first_dim:dim_end]
        try:
            view = ndarray(shape, dtypes[code], buffer, payload_at + start)
        except IndexError:
            raise ValueError(f"tensor {len(views)} has the unknown dtype code {code}") from None
        except (TypeError, ValueError, OverflowError) as error:
            tensor = f"tensor {len(views)}, {DTYPE_NAMES[code]}{list(shape[:8])} at offset {start},"
            raise ValueError(f"{tensor} does not fit a payload of {payload_bytes} bytes: {error}") from None
        end = start + view.nbytes
        if end > payload_bytes:
            raise ValueError(f"tensor {len(views)} ends at {end} of a payload of {payload_bytes} bytes")
        if end == start and math.prod(filter(None, shape)) > MAX_SAFE_INTEGER:
            raise ValueError(f"the shape {list(shape)} of tensor {len(views)} is too large")
        views.append(view)
    if dim_end != len(dims):
        raise ValueError(f"the ranks add up to {dim_end}, but the offset table has {len(dims)} dims")
    return views


def expanded_views(
    records: bytes, dims: tuple[int, ...], section: bytes, size: int, row: Row, options: ReadOptions
) -> tuple[list[Any], Any]:
    """The views of a compressed row, and the expanded payload, which is whole only with `pin_memory`."""
    _, buffer, payload_at, payload_bytes = row
    expanded = np.zeros(size, np.uint8)
    views = read_views(records, dims, (None, expanded, 0, size), options.dtypes)
    codings = read_codings(section, records, views, (size, payload_bytes))
    expand_tensors(codings, memoryview(buffer)[payload_at : payload_at + payload_bytes], views)
    for index, (view, (start, planes, _, _)) in enumerate(zip(views, codings)):
        if not planes:
            views[index] = np.ndarray(view.shape, view.dtype, buffer, payload_at + start)
            if options.pin_memory:
                view[...] = views[index]
        view.flags.writeable = options.wants_torch_views
    return views, expanded


def unpack(row: Row, options: ReadOptions, max_expanded_bytes: int = MAX_MESSAGE_BYTES) -> Batch:
    """Checks a row and gives its batch."""
    table, buffer, payload_at, payload_bytes = row
    if type(table) is not bytes:
        table = bytes(table)  # a copy, which cannot change between its checks and its use
    if len(table) < TABLE_HEAD_BYTES or not table.startswith(TABLE_MAGIC):
        raise ValueError("_metadata is not a tensorwire offset table")
    (_, version, flags, table_sum, payload_sum, size, name_count, count, dim_count, name_bytes, meta_bytes, extra) = (
        struct.unpack_from(TABLE_HEAD, table)
    )
    is_plain = version == TABLE_VERSION
    if not is_plain and version != COMPRESSED_VERSION:
        raise ValueError(f"expected format version 1 or 2; got {version}. A later tensorwire may read it")
    if flags or table_sum or payload_sum or options.checksum == "require":
        verify_checksums(table, memoryview(buffer)[payload_at : payload_at + payload_bytes], options.checksum)
    if size != payload_bytes and is_plain:
        raise ValueError(f"expected a payload of {size} bytes; got {payload_bytes}")
    dims_at = TABLE_HEAD_BYTES + count * 16
    entries_at = dims_at + dim_count * 8
    meta_at = entries_at + name_count * 8 + name_bytes
    meta_end = meta_at + meta_bytes
    if extra and is_plain:
        raise ValueError(f"the reserved field of the offset table is {extra}, not 0")
    if meta_end + extra != len(table):
        raise ValueError(f"expected an offset table of {meta_end + extra} bytes; got {len(table)}")
    if len(table) > MAX_TENSORS:  # a shorter table is within every limit
        check_counts(len(table), name_count, count)

    key = table[entries_at:meta_at], name_count, count
    places = KNOWN_ENTRIES[key] if meta_at - entries_at <= MAX_KNOWN_BYTES else read_entries(key)
    records = table[TABLE_HEAD_BYTES:dims_at]
    dims = struct.unpack_from(DIM_FORMATS[dim_count], table, dims_at)
    if is_plain:
        tensors = read_views(records, dims, row, options.dtypes)
    elif size > max_expanded_bytes:
        raise ValueError(f"the message expands to {size} bytes, past max_expanded_bytes of {max_expanded_bytes}")
    else:
        tensors, expanded = expanded_views(records, dims, table[meta_end:], size, row, options)
    if options.pin_memory:
        payload = memoryview(buffer)[payload_at : payload_at + payload_bytes] if is_plain else expanded
        tensors = pinned_outputs(tensors, list(struct.iter_unpack(TENSOR_RECORD, records)), payload)
    elif options.as_torch:
        tensors = torch_outputs(
            tensors, [code for _, _, code, _ in struct.iter_unpack(TENSOR_RECORD, records)], options.copy
        )
    elif options.copy or type(buffer) is not bytes or payload_at & 7:  # the content of a bytes object is aligned
        tensors = numpy_outputs(tensors, options.copy)

    batch = Batch()
    for name, place in places:
        batch[name] = tensors[place]
    if meta_bytes:
        batch.meta = decode_meta(table[meta_at:meta_end])
    return batch

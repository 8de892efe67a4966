"""Reads and writes tensorwire's native format. Copy this file into your project.

    batch = tensorwire.decode(data)  # a dict of numpy arrays and lists of them, with .meta
    data = tensorwire.encode({"x": array, "boxes": [a, b]}, meta={"step": 7})

It needs pyarrow and numpy. torch, xxhash (checksums) and ml_dtypes (bfloat16 and float8 in numpy) are optional.
Bad data raises ValueError. docs/format.md specifies the bytes. MIT licence.
"""

from __future__ import annotations

import json
import math
import os
import re
import shutil
import struct
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal
from itertools import islice
from typing import Any, BinaryIO, Literal

import numpy as np
import pyarrow as pa

__all__ = ["SCHEMA", "Batch", "decode", "encode", "from_table", "read", "to_table", "write"]

SCHEMA = pa.schema([("_buffer", pa.binary()), ("_metadata", pa.binary())])
Checksum = Literal["auto", "require", "skip"]

# Bytes in an element, in the order of the dtype codes.
_SIZES = {
    "bool": 1, "uint8": 1, "uint16": 2, "uint32": 4, "uint64": 8, "int8": 1, "int16": 2, "int32": 4, "int64": 8,
    "float8_e4m3fn": 1, "float8_e5m2": 1, "float16": 2, "bfloat16": 2, "float32": 4, "float64": 8,
    "complex64": 8, "complex128": 16,
}  # fmt: skip
_DTYPES = list(_SIZES)
_HEAD, _TENSOR, _DIM, _ENTRY = "<4sHHQQQIIIIII", "<QIHH", "<Q", "<Ii"
_MAGIC, _VERSION, _SUMMED, _LONE, _ALIGNMENT = b"TWIR", 1, 3, -1, 16
_END_MARKER = b"\xff\xff\xff\xff\0\0\0\0"
_MAX_BYTES, _MAX_RANK, _MAX_DEPTH, _MAX_SAFE_INTEGER = 2**31 - 1, 64, 100, 2**53 - 1


class Batch(dict):
    """Names, in order, to a tensor or a list of tensors. `meta` is a JSON value, or None."""

    meta: Any = None


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _xxh3(data: Any) -> int:
    import xxhash

    return xxhash.xxh3_64_intdigest(data)


def _key_order(key: str) -> int:
    """JavaScript puts the keys that are array indices first."""
    return min(int(key), 2**32 - 1) if re.fullmatch(r"0|[1-9][0-9]{0,9}", key) else 2**32 - 1


def _to_json(value: Any, depth: int = 1) -> str:
    """The text that JavaScript writes for the value. Whatever it would read as another value is refused."""
    if isinstance(value, str):
        _require(not re.search("[\ud800-\udbff][\udc00-\udfff]", value), "meta has a split surrogate pair")
        return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
    if value is None or isinstance(value, int):
        _require(abs(value or 0) <= _MAX_SAFE_INTEGER, "meta has an int beyond 2**53 - 1, which JavaScript rounds")
        return json.dumps(value)
    if isinstance(value, float):
        _require(math.isfinite(value), f"meta has {value}, which JSON cannot hold")
        if value == 0:
            return "-0.0" if math.copysign(1, value) < 0 else "0"
        return format(Decimal(repr(float(value))).normalize(), "f" if 1e-6 <= abs(value) < 1e21 else "e")
    _require(depth <= _MAX_DEPTH, f"meta is nested more than {_MAX_DEPTH} deep")
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(_to_json(item, depth + 1) for item in value) + "]"
    _require(isinstance(value, dict), f"meta has a {type(value).__name__}, which JSON cannot hold")
    _require(all(isinstance(key, str) for key in value), "meta has a dict key that is not a str")
    members = (f"{_to_json(key)}:{_to_json(value[key], depth + 1)}" for key in sorted(value, key=_key_order))
    return "{" + ",".join(members) + "}"


def _from_json(text: bytes) -> Any:
    def integer(digits: str) -> int | float:
        return int(digits) if abs(float(digits)) <= _MAX_SAFE_INTEGER else float(digits)

    return json.loads(text.decode(), parse_int=integer, parse_constant=lambda name: _require(False, f"meta has {name}"))


def _dtype_of(name: str, tensor: Any) -> str:
    if isinstance(tensor, (np.ndarray, np.generic)):
        _require(not np.ma.is_masked(tensor), f"{name!r} has masked values, for which the format has no place")
        dtype = tensor.dtype.name
    else:
        is_dense = str(getattr(tensor, "layout", None)) == "torch.strided" and not tensor.is_nested
        _require(is_dense, f"{name!r} must be a numpy array or a dense torch tensor; got {type(tensor).__name__}")
        dtype = str(tensor.dtype).replace("torch.", "")
    _require(dtype in _SIZES, f"{name!r} must be of a dtype that tensorwire has; got {dtype}")
    return dtype


def _fill(target: np.ndarray, tensor: Any) -> None:
    if isinstance(tensor, (np.ndarray, np.generic)):
        target.view(tensor.dtype.newbyteorder("<")).reshape(tensor.shape)[...] = tensor
    elif target.size:
        import torch

        torch.from_numpy(target).view(tensor.dtype).view(tensor.shape).copy_(tensor.detach())


def _binary(value: Any) -> pa.Array:
    offsets = pa.py_buffer(struct.pack("<ii", 0, len(value)))
    return pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(value)])


def to_table(batch: Mapping[str, Any], *, meta: Any = None, checksum: bool = False) -> pa.Table:
    """A table of one row with a copy of the tensors. `meta` defaults to the batch's own."""
    records, dims, entries, names, slots, end = [], [], [], [], [], 0
    for name, value in batch.items():
        _require(isinstance(name, str), f"a name must be a str; got {name!r}")
        is_list = isinstance(value, (list, tuple))
        names.append(name.encode())
        entries.append(struct.pack(_ENTRY, len(names[-1]), len(value) if is_list else _LONE))
        for tensor in value if is_list else [value]:
            dtype = _dtype_of(name, tensor)
            _require(len(tensor.shape) <= _MAX_RANK, f"{name!r} has more than {_MAX_RANK} axes")
            start = end + -end % _ALIGNMENT
            end = start + math.prod(tensor.shape) * _SIZES[dtype]
            records.append(struct.pack(_TENSOR, start, len(dims), _DTYPES.index(dtype), len(tensor.shape)))
            dims += [struct.pack(_DIM, length) for length in tensor.shape]
            slots.append((start, end, tensor))
    meta = getattr(batch, "meta", None) if meta is None else meta
    text = b"" if meta is None else _to_json(meta).encode()
    body = b"".join([*records, *dims, *entries, *names, text])
    _require(end + len(body) + 1024 <= _MAX_BYTES, f"a message must be under 2 GiB; the tensors take {end} bytes")
    payload = np.zeros(end, np.uint8)
    for start, stop, tensor in slots:
        _fill(payload[start:stop], tensor)
    counts = (end, len(names), len(records), len(dims), sum(map(len, names)), len(text), 0)
    flags, payload_sum = (_SUMMED, _xxh3(payload)) if checksum else (0, 0)
    table = bytearray(struct.pack(_HEAD, _MAGIC, _VERSION, flags, 0, payload_sum, *counts) + body)
    if checksum:
        struct.pack_into("<Q", table, 8, _xxh3(table[16:]))
    return pa.Table.from_arrays([_binary(payload), _binary(table)], schema=SCHEMA)


def _tensor(raw: np.ndarray, dtype: str, shape: list[int], as_torch: bool) -> Any:
    # torch has no read-only tensors, and can crash on a misaligned one.
    if as_torch or raw.ctypes.data % min(_SIZES[dtype], 8):
        raw = raw.copy()
    if as_torch:
        import torch

        kind = getattr(torch, dtype)
        return torch.from_numpy(raw).view(kind).view(shape) if raw.size else torch.empty(shape, dtype=kind)
    if dtype.startswith(("bfloat", "float8")):
        import ml_dtypes

        return raw.view(getattr(ml_dtypes, dtype)).reshape(shape)
    return raw.view(np.dtype(dtype).newbyteorder("<")).reshape(shape)


def _verify(table: bytes, payload: np.ndarray, checksum: Checksum) -> None:
    _require(checksum in ("auto", "require", "skip"), f"checksum must be auto, require or skip; got {checksum!r}")
    flags, *sums = struct.unpack_from("<HQQ", table, 6)
    _require(flags == _SUMMED or (flags == 0 and sums == [0, 0]), f"the flags {flags} are unknown or damaged")
    _require(flags or checksum != "require", "the batch has no checksum")
    try:
        if flags and checksum != "skip":
            _require(sums == [_xxh3(table[16:]), _xxh3(payload)], "the checksum does not match")
    except ImportError:
        if checksum == "require":
            raise
        warnings.warn("checksums are not verified, because xxhash is not installed", stacklevel=2)


def _unpack(table: bytes, payload: np.ndarray, checksum: Checksum, as_torch: bool) -> Batch:
    at = struct.calcsize(_HEAD)
    _require(len(table) >= at and table.startswith(_MAGIC), "_metadata is not a tensorwire offset table")
    _, version, _, _, _, size, name_count, count, dim_count, name_bytes, meta_bytes, zero = struct.unpack(
        _HEAD, table[:at]
    )
    _require(version == _VERSION and zero == 0, f"expected format version {_VERSION}; got {version}")
    _verify(table, payload, checksum)
    _require(size == payload.size, f"expected a payload of {size} bytes; got {payload.size}")
    sections = []
    for length in (count * 16, dim_count * 8, name_count * 8, name_bytes, meta_bytes):
        sections.append(table[at : at + length])
        at += length
    _require(at == len(table), f"expected an offset table of {at} bytes; got {len(table)}")
    records, dim_bytes, entries, names, text = sections

    dims, tensors, dim_end, end = np.frombuffer(dim_bytes, _DIM).tolist(), [], 0, 0
    for start, first_dim, code, rank in struct.iter_unpack(_TENSOR, records):
        shape = dims[first_dim : first_dim + rank]
        is_sound = first_dim == dim_end and code < len(_DTYPES) and len(shape) == rank <= _MAX_RANK
        _require(is_sound and start >= end and start % _ALIGNMENT == 0, f"tensor {len(tensors)} has a bad record")
        dim_end, end = first_dim + rank, start + math.prod(shape) * _SIZES[_DTYPES[code]]
        _require(end <= size, f"tensor {len(tensors)} ends at {end} of a payload of {size} bytes")
        _require(math.prod(filter(None, shape)) <= _MAX_SAFE_INTEGER, f"the shape {shape} is too large")
        tensors.append(_tensor(payload[start:end], _DTYPES[code], shape, as_torch))

    batch, remaining, taken, name_end = Batch(), iter(tensors), 0, 0
    for name_length, length in struct.iter_unpack(_ENTRY, entries):
        name = names[name_end : name_end + name_length].decode()
        name_end, taken = name_end + name_length, taken + abs(length)
        _require(name not in batch and length >= _LONE and taken <= count, f"{name!r} has a bad entry")
        batch[name] = next(remaining) if length == _LONE else list(islice(remaining, length))
    _require((taken, dim_end, name_end) == (count, dim_count, name_bytes), "the table's counts do not add up")
    batch.meta = _from_json(text) if text else None
    return batch


def from_table(table: Any, row: int | None = None, *, checksum: Checksum = "auto", as_torch: bool = False) -> Batch:
    """The batch in one row of a Table or RecordBatch: numpy views on it, or with `as_torch` copies."""
    _require(row is not None or table.num_rows == 1, f"the table has {table.num_rows} rows; choose one with `row`")
    values = []
    for name in SCHEMA.names:
        _require(name in table.schema.names, f"the table has no column {name}")
        column = table.column(name).slice(range(table.num_rows)[row or 0], 1)
        _require(column.type in (pa.binary(), pa.large_binary()), f"{name} must be binary; got {column.type}")
        column.validate(full=True)
        _require(column.null_count == 0, f"{name} is null")
        values.append(column[0].as_buffer())
    payload = np.frombuffer(values[0], np.uint8)
    payload.flags.writeable = False
    return _unpack(values[1].to_pybytes(), payload, checksum, as_torch)


@contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    """A new file that takes the path's place once it is whole. Views that `read` gave on the old one stay sound."""
    partial = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(partial, "xb") as file:
            yield file
        if os.path.exists(path):
            shutil.copymode(path, partial)
        os.replace(partial, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(partial)


def write(sink: Any, batches: Iterable[Mapping[str, Any]] | Mapping[str, Any], *, checksum: bool = False) -> None:
    """Writes a stream of batches to a binary file, or to a path, whose file is replaced only on success."""
    if isinstance(sink, (str, os.PathLike)):
        is_device = os.path.exists(sink) and not os.path.isfile(sink)
        with open(sink, "wb") if is_device else _replacing(os.path.realpath(sink)) as file:
            return write(file, batches, checksum=checksum)
    sink.write(SCHEMA.serialize())
    for batch in [batches] if isinstance(batches, Mapping) else batches:
        sink.write(to_table(batch, checksum=checksum).to_batches()[0].serialize())
    sink.write(_END_MARKER)


def read(source: Any, *, checksum: Checksum = "auto", as_torch: bool = False) -> Iterator[Batch]:
    """Each batch of an Arrow stream or file, given as bytes or as a path, which is mapped into memory."""
    is_path = isinstance(source, (str, os.PathLike))
    data = pa.memory_map(os.fspath(source)).read_buffer() if is_path else pa.py_buffer(source)
    reader = pa.BufferReader(data)
    try:
        tables = [pa.ipc.open_file(data).read_all()] if data[:6].to_pybytes() == b"ARROW1" else []
        while not tables or 0 < reader.tell() < data.size:
            tables.append(pa.ipc.open_stream(reader).read_all())
            # pyarrow takes a stream that stops between batches for a whole one.
            _require(data[reader.tell() - 8 : reader.tell()].to_pybytes() == _END_MARKER, "the stream ends early")
    except (OSError, pa.ArrowException) as error:
        raise ValueError(f"the data is not sound Arrow IPC: {error}") from error
    for table in tables:
        for records in table.to_batches():
            for row in range(records.num_rows):
                yield from_table(records, row, checksum=checksum, as_torch=as_torch)


def encode(batch: Mapping[str, Any], *, meta: Any = None, checksum: bool = False) -> bytes:
    """One message, which JavaScript reads with `decode`."""
    record = to_table(batch, meta=meta, checksum=checksum).to_batches()[0]
    return b"".join([SCHEMA.serialize(), record.serialize(), _END_MARKER])


def decode(data: Any, *, checksum: Checksum = "auto", as_torch: bool = False) -> Batch:
    """The one batch of a message: numpy views on `data`, or with `as_torch` copies."""
    batches = list(read(data, checksum=checksum, as_torch=as_torch))
    _require(len(batches) == 1, f"decode() takes one batch, and this has {len(batches)}; read() takes any number")
    return batches[0]

"""Reads and writes tensorwire messages: batches of named tensors that JavaScript reads and writes too.

    data = tensorwire.encode({"x": array, "boxes": [a, b]}, meta={"step": 7})
    batch = tensorwire.decode(data)  # a dict of numpy arrays and lists of them, with .meta

It needs only numpy. torch, pyarrow (Tables, and what other Arrow libraries wrote), xxhash (checksums), zstandard
(compressed messages) and ml_dtypes (bfloat16 and float8 in numpy) are imported when first used. Bad data raises
ValueError. MIT licence.

This is the package as one file, to copy into a project; only tensorwire.torch is left out. It is made by
python/single_file.py, so change the modules in python/src/tensorwire and not this file.
"""

from __future__ import annotations

import ctypes
import errno
import importlib
import io
import math
import mmap
import os
import re
import stat
import struct
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from types import SimpleNamespace
from typing import Any, BinaryIO, Dict, Literal, NoReturn, Tuple, TypeVar

import numpy as np

# ----------------------------------------------------------------------------------------------------------------------
# Optional imports, warnings and a small cache.

Key = TypeVar("Key")
Value = TypeVar("Value")


def import_extra(name: str, purpose: str) -> Any:
    """Imports an optional package, or says what needs it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"tensorwire needs {name} {purpose}: pip install {name}", name=name) from error


def warn(message: str) -> None:
    """Warns at the line that called into this package, since Python shows a warning once for each line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] == __name__.split(".")[0]:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


class Memo(Dict[Key, Value]):
    """Remembers a function's latest results. Unlike `lru_cache`, cloudpickle can send it to Ray's workers by value."""

    def __init__(self, make: Callable[[Key], Value], size: int = 256) -> None:
        self.make = make
        self.size = size

    def __missing__(self, key: Key) -> Value:
        value = self.make(key)
        if len(self) >= self.size:
            self.clear()
        self[key] = value
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self.make, self.size)


# ----------------------------------------------------------------------------------------------------------------------
# What the readers return.


class Batch(Dict[str, Any]):
    """Names, in order, to a tensor or a list of tensors. `meta` is a JSON value, or None."""

    meta: Any = None

    def __copy__(self) -> Batch:
        # torch's default collate copies the first sample and replaces its items. This call, by way of `copy.copy`,
        # is the only sign of that which does not need torch to be imported and patched beforehand.
        caller = sys._getframe(1).f_back
        place = caller and (caller.f_globals.get("__name__"), caller.f_code.co_name)
        if self.meta is not None and place == ("torch.utils.data._utils.collate", "collate"):
            warn(
                "torch's default collate keeps only the first sample's meta. Pass collate_fn=tensorwire.torch.collate "
                "to keep every sample's, or return dict(batch) from the dataset to leave meta out"
            )
        clone = type(self).__new__(type(self))
        clone.update(self)
        vars(clone).update(vars(self))
        return clone


# ----------------------------------------------------------------------------------------------------------------------
# The checksums of a message. The payload's is stored in the offset table, and the table's own covers it.

Checksum = Literal["auto", "require", "skip"]
CHECKSUMMED = 3


def with_checksums(table: bytes, payload_parts: Iterable[Any]) -> bytes:
    """The table, with the checksums of itself and of the payload."""
    xxhash = import_extra("xxhash", "for checksums")
    payload_sum = xxhash.xxh3_64()
    for part in payload_parts:
        payload_sum.update(part)
    covered = struct.pack("<Q", payload_sum.intdigest()) + table[24:]
    return table[:6] + struct.pack("<HQ", CHECKSUMMED, xxhash.xxh3_64_intdigest(covered)) + covered


def verify_checksums(table: bytes, payload: Any, mode: Checksum) -> None:
    """Refuses flags that are unknown, and whatever `mode` says to refuse."""
    flags, table_sum, payload_sum = struct.unpack_from("<HQQ", table, 6)
    if flags != CHECKSUMMED and (flags or table_sum or payload_sum):
        raise ValueError(f"the flags {flags} of the offset table are unknown or damaged")
    if not flags and mode == "require":
        raise ValueError("the batch has no checksum, and checksum is 'require'")
    if not flags or mode == "skip":
        return
    try:
        digest = import_extra("xxhash", "for checksums").xxh3_64_intdigest
    except ImportError:
        if mode == "require":
            raise
        warn("checksums are not verified, because xxhash is not installed")
        return
    for part, stored, data in (("offset table", table_sum, table[16:]), ("payload", payload_sum, payload)):
        if digest(data) != stored:
            raise ValueError(f"the checksum does not match: the {part} is damaged")


# ----------------------------------------------------------------------------------------------------------------------
# The 17 dtypes, by their codes in the offset table.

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


# ----------------------------------------------------------------------------------------------------------------------
# The caps on input. They are JavaScript's, and docs/limits.md explains them.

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


# ----------------------------------------------------------------------------------------------------------------------
# The bytes of the arrays and tensors that writers are given.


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


# ----------------------------------------------------------------------------------------------------------------------
# Where everything lies in a message. docs/format.md specifies it.
#
# The Arrow framing is a fixed template in which only lengths change, so it takes no Arrow library to write or to read.

# The offset table: magic, version, flags, two checksums, the payload's length, five counts, and the length of
# the codings, which only version 2 has.
TABLE_HEAD = "<4sHHQQQIIIIII"
TABLE_HEAD_BYTES = 56
# A tensor's offset in the payload, the index of its first dim, its dtype code and its rank.
TENSOR_RECORD = "<QIHH"
TABLE_MAGIC = b"TWIR"
TABLE_VERSION = 1
COMPRESSED_VERSION = 2
# The length that an entry states for a tensor that is not in a list.
LONE = 0xFFFFFFFF


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


CONTINUATION = b"\xff\xff\xff\xff"
END_MARKER = CONTINUATION + bytes(4)
SCHEMA_MESSAGE = CONTINUATION + words(
    184, 16, 0x000C000A, 0x000A0008, 4,  # length; root; vtable of Message
    12, 16, 0x00010004,  # Message: V5, a Schema
    0x00080008, 0x00040000, 8, 4, 2, 24, 40,  # Schema: little-endian, two fields
    0x00140010, 0x00100004, 0x00080011, 0x000C0000,  # vtable of Field
    16, 48, 36, 36, 0x0401, 36, 40, 16, 16, 0x0401,  # each Field: nullable, Binary
    0x00040004, 4, 0,  # the Binary type; no children
) + words(7) + b"_buffer\0" + words(9) + b"_metadata" + bytes(35)  # fmt: skip
# The same schema as JavaScript writes it in Arrow's file form, where it follows 8 bytes of magic.
FILE_SCHEMA_MESSAGE = CONTINUATION + words(
    240, 20, 0x0018000C, 0x0010000C, 0x00040014, 0,  # length; root; vtable of Message
    16, 0, 0, 4, 1, 12,  # Message: V5, a Schema
    0x00080008, 0x00040000, 8, 4, 2, 24, 84,  # Schema: little-endian, two fields
    0x00180010, 0x00080004, 0x0010000C, 0x00140000, 16, 20, 1, 4, 24, 24,  # a Field: nullable, Binary
    7, 0x6675625F, 0x00726566, 0x00040004, 4, 0,  # "_buffer"; its type; no children
    0x00180010, 0x00080004, 0x0010000C, 0x00140000, 16, 20, 1, 4, 28, 28,  # the second Field
    9, 0x74656D5F, 0x74616461, 0x00040061, 4, 6, 0,  # "_metadata"
) + bytes(36)  # fmt: skip

# The constant parts of a record batch's header: before the body's length, then before each column's data buffer.
RECORD_START = CONTINUATION + words(216, 16, 0x0018000C, 0x000A0008, 0x00100004, 12, 32, 0x00030004, 0)
RECORD_MIDDLE = words(
    0x0014000A, 0x000C0004, 16, 12, 1, 0, 12, 48,  # RecordBatch: one row
    0, 2, 1, 0, 0, 0, 1, 0, 0, 0,  # two columns of one row and no nulls
    0, 6, 0, 0, 0, 0, 0, 0, 8, 0,  # six buffers; the validity and offsets of _buffer
)  # fmt: skip
RECORD_END = words(8, 0, 0, 0, 8, 0, 8, 0, 16, 0)  # the validity and offsets of _metadata, and its data's offset

# A record is one batch of a stream: the header, the columns' Arrow offsets, the table and the payload.
RECORD_HEADER_BYTES = 224
RECORD_HEAD_BYTES = 240
BODY_AT = len(SCHEMA_MESSAGE) + RECORD_HEADER_BYTES
TABLE_AT = len(SCHEMA_MESSAGE) + RECORD_HEAD_BYTES


def payload_start(table_bytes: int) -> int:
    """Where the payload starts in a record."""
    return (RECORD_HEAD_BYTES + table_bytes + 63) & -64


def record_head(table_bytes: int, payload_bytes: int) -> bytes:
    """The bytes of a record that come before its table."""
    payload_at = payload_start(table_bytes) - RECORD_HEADER_BYTES
    return struct.pack(
        "<40sQ112sQQ40sQ4xI4xI",
        RECORD_START, payload_at + ((payload_bytes + 63) & -64),
        RECORD_MIDDLE, payload_at, payload_bytes,
        RECORD_END, table_bytes,
        payload_bytes, table_bytes,
    )  # fmt: skip


def own_lengths(header: bytes) -> tuple[int, int] | None:
    """The lengths of the table and the payload, if the header of a record batch is in tensorwire's own framing."""
    payload_bytes, table_bytes = struct.unpack_from("<I44xI", header, 168)
    return (table_bytes, payload_bytes) if record_head(table_bytes, payload_bytes).startswith(header) else None


# ----------------------------------------------------------------------------------------------------------------------
# `meta` as JSON: the same text as JavaScript writes, and the same values as it reads.


def json_function(name: str) -> Any:
    """The json module's quoting of a string, or its parser, set to read numbers as JavaScript does."""
    import json.encoder

    parser = json.JSONDecoder(parse_int=parse_int, parse_float=parse_float, parse_constant=refuse_constant)
    return {"quote": json.encoder.encode_basestring, "parse": parser.raw_decode}[name]


# Made on first use, since json would be a third of this package's import, and kept, since a parser is slow to make.
JSON = Memo(json_function)


def string_to_json(value: str) -> str:
    text: str = JSON["quote"](value)
    if value.isascii():
        return text
    if re.search("[\ud800-\udbff][\udc00-\udfff]", value):
        raise ValueError("meta has a split surrogate pair")
    return text.encode(errors="backslashreplace").decode()


def float_to_json(value: float) -> str:
    if not math.isfinite(value):
        raise ValueError(f"meta has {value}, which JSON cannot hold")
    text = float.__repr__(value)
    if "e" not in text:
        return text[:-2] if text.endswith(".0") and text != "-0.0" else text
    from decimal import Decimal

    # JavaScript changes to an exponent at other sizes than Python, and does not pad it.
    return format(Decimal(text), "f" if 1e-6 <= abs(value) < 1e21 else "e")


def key_order(key: str) -> int:
    """JavaScript puts the keys that are array indices first."""
    return min(int(key), 2**32 - 1) if re.fullmatch(r"0|[1-9][0-9]{0,9}", key) else 2**32 - 1


def to_json(value: Any, depth: int = 1) -> str:
    """The text that JavaScript writes for the value. Whatever it would read as another value is refused."""
    if isinstance(value, str):
        return string_to_json(value)
    if isinstance(value, int):
        if abs(value) > MAX_SAFE_INTEGER:
            raise ValueError("meta has an int beyond 2**53 - 1, which JavaScript rounds")
        return "true" if value is True else "false" if value is False else int.__repr__(value)
    if isinstance(value, float):
        return float_to_json(value)
    if value is None:
        return "null"
    if depth > MAX_META_DEPTH:
        raise ValueError(f"meta is nested more than {MAX_META_DEPTH} deep")
    if isinstance(value, dict):
        members, has_digits = [], False
        for key, item in value.items():
            if not isinstance(key, str):
                raise ValueError("meta has a dict key that is not a str")  # noqa: TRY004
            members.append(f"{string_to_json(key)}:{to_json(item, depth + 1)}")
            has_digits = has_digits or key.isdigit()
        if has_digits:
            members = [member for _, member in sorted(zip(value, members), key=lambda pair: key_order(pair[0]))]
        return f"{{{','.join(members)}}}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join([to_json(item, depth + 1) for item in value]) + "]"
    raise ValueError(f"meta has a {type(value).__name__}, which JSON cannot hold")


def check_value_count(text: bytes) -> None:
    """Refuses JSON with too many values, before any is built. Commas and brackets outside strings stand for them."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    outside = re.sub(rb'"[^"]*"', b"", unescaped)
    count = sum(map(outside.count, b",[{"))
    if count > MAX_META_VALUES:
        raise ValueError(f"meta has {count} values, past the limit of {MAX_META_VALUES}")


def encode_meta(meta: Any) -> bytes:
    """The bytes of `meta` in an offset table."""
    text = to_json(meta).encode()
    if len(text) > MAX_META_VALUES:
        check_value_count(text)
    return text


def parse_float(digits: str) -> float:
    value = float(digits)
    if math.isinf(value):
        raise ValueError("it has a number beyond float64")
    return value


def parse_int(digits: str) -> float:
    return int(digits) if len(digits) < 16 or abs(float(digits)) <= MAX_SAFE_INTEGER else parse_float(digits)


def refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"it has {name}")


def check_depth(meta: Any) -> None:
    level = [meta]
    for _ in range(MAX_META_DEPTH + 1):
        nests = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, (dict, list))]
        if not nests:
            return
        level = [item for nest in nests for item in nest]
    raise ValueError(f"meta is nested more than {MAX_META_DEPTH} deep")


def decode_meta(data: bytes) -> Any:
    """The value of `meta` in an offset table."""
    if len(data) > MAX_META_VALUES:
        check_value_count(data)
    try:
        text = data.decode().strip(" \t\n\r")
        meta, end = JSON["parse"](text)
    except ValueError as error:
        raise ValueError(f"meta is not valid JSON: {error}") from None
    except RecursionError:
        raise ValueError(f"meta is nested more than {MAX_META_DEPTH} deep") from None
    if end != len(text):
        raise ValueError(f"meta is not valid JSON: text follows the value, at character {end}")
    if end > 2 * MAX_META_DEPTH and text.count("[") + text.count("{") > MAX_META_DEPTH:
        check_depth(meta)
    return meta


# ----------------------------------------------------------------------------------------------------------------------
# From a batch to its offset table and the parts of its payload.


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


# ----------------------------------------------------------------------------------------------------------------------
# Compressed tensors: the codings of an offset table of version 2, and the frames that they describe.

SEGMENT_BYTES = 2**18
MOST_FRAME_GROWTH = 2048
ROW_RANGE = range(16, 2**15 + 1)
FRAME_MAGIC = b"\x28\xb5\x2f\xfd"
# A smaller tensor cannot repay the headers of its frames.
LEAST_COMPRESSED_BYTES = 128
MOST_CHANNELS = 4
PLANE_COUNTS = [dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize for dtype in STORAGE_DTYPES]


def segments_of(data: Any) -> Iterator[Any]:
    return (data[start : start + SEGMENT_BYTES] for start in range(0, len(data), SEGMENT_BYTES))


def segment_frames(compressor: Any, segment: Any, planes: int, row: int) -> list[bytes]:
    if row:
        segment = np.concatenate([segment[:row], segment[row:] - segment[:-row]])
    return [compressor.compress(np.ascontiguousarray(segment[plane::planes])) for plane in range(planes)]


def choose_row(compressor: Any, data: Any, shape: tuple[int, ...]) -> int:
    """The length of an image's row, if a sample from the middle shrinks more once the row above is subtracted."""
    before, last = (1, 1, *shape)[-2:]
    row = last if last > MOST_CHANNELS else last * before
    if row not in ROW_RANGE or row >= len(data):
        return 0
    length = max(8 * row, 2**14)
    sample = data[max(len(data) - length, 0) // 2 :][:length]
    return min((0, row), key=lambda choice: len(segment_frames(compressor, sample, 1, choice)[0]))


def pack_compressed(batch: Mapping[str, Any], meta: Any) -> tuple[bytes, list[Any], int, bool]:
    """What `pack` gives, for a compressed message, or for a plain one where that is as short."""
    zstandard = import_extra("zstandard", "for compress=True")
    # Short matches in a plane are chance, and cost more than the Huffman codes that they replace.
    settings = zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=8, write_content_size=True)
    compressor = zstandard.ZstdCompressor(compression_params=settings)
    table, plain_parts, plain_bytes, _ = pack(batch, meta)
    payload = np.empty(plain_bytes, np.uint8)
    copy_parts(plain_parts, payload)
    count, dim_count = struct.unpack_from("<II", table, 36)
    dims_at = TABLE_HEAD_BYTES + 16 * count
    dims = struct.unpack_from(f"<{dim_count}Q", table, dims_at)
    codings: list[int] = []
    parts: list[Any] = []
    end = 0
    for start, first_dim, code, rank in struct.iter_unpack(TENSOR_RECORD, table[TABLE_HEAD_BYTES:dims_at]):
        shape, planes = dims[first_dim : first_dim + rank], PLANE_COUNTS[code]
        data = payload[start : start + math.prod(shape) * STORAGE_DTYPES[code].itemsize]
        stored: list[Any] = [data]
        coding = [0]
        if len(data) >= LEAST_COMPRESSED_BYTES:
            row = choose_row(compressor, data, shape) if planes == 1 else 0
            frames = [frame for part in segments_of(data) for frame in segment_frames(compressor, part, planes, row)]
            if sum(len(frame) + 4 for frame in frames) < len(data):
                stored, coding = frames, [planes | row << 16, *map(len, frames)]
        codings += coding
        parts += [part for part in (bytes(-end & 15), *stored) if len(part)]
        end += (-end & 15) + sum(map(len, stored))
    head = table[:4] + words(COMPRESSED_VERSION) + table[8:52] + words(4 * len(codings))
    coded = head + table[TABLE_HEAD_BYTES:] + words(*codings)
    is_shorter = payload_start(len(coded)) + (end + 63 & -64) < payload_start(len(table)) + (plain_bytes + 63 & -64)
    if is_shorter and len(coded) <= MAX_TABLE_BYTES:
        return coded, parts, end, False
    return table, [payload], plain_bytes, False


def read_codings(section: bytes, records: bytes, views: list[Any], sizes: tuple[int, int]) -> list[Any]:
    """Each tensor's start in the stored payload, planes, row and frame lengths. `sizes` are expanded and stored."""
    codings: list[Any] = []
    at = expanded_end = end = 0
    for view, (offset, _, code, _) in zip(views, struct.iter_unpack(TENSOR_RECORD, records)):
        try:
            planes, row = struct.unpack_from("<HH", section, at)
            if planes not in (0, PLANE_COUNTS[code]) or (row and (planes != 1 or row not in ROW_RANGE)):
                raise ValueError(f"tensor {len(codings)} cannot have {planes} planes and a row of {row}")
            lengths = struct.unpack_from(f"<{-(-view.nbytes // SEGMENT_BYTES) * planes}I", section, at + 4)
        except struct.error:
            raise ValueError(f"the offset table ends in the coding of tensor {len(codings)}") from None
        if offset != expanded_end + 15 & -16:
            raise ValueError(f"tensor {len(codings)} has offset {offset}, after a tensor that ends at {expanded_end}")
        start = end + 15 & -16
        codings.append((start, planes, row, lengths))
        at, expanded_end = at + 4 + 4 * len(lengths), offset + view.nbytes
        end = start + (sum(lengths) if planes else view.nbytes)
    if at != len(section) or expanded_end != sizes[0]:
        raise ValueError("the offset table has bytes that no tensor uses, in its codings or its expanded payload")
    if end != sizes[1]:
        raise ValueError(f"expected a payload of {end} bytes; got {sizes[1]}")
    return codings


def expand_frame(zstandard: Any, decompressor: Any, frame: Any, size: int) -> Any:
    """The plane of `size` bytes that is all of a frame. The library would allocate whatever size a frame states."""
    try:
        is_frame = len(frame) <= size + MOST_FRAME_GROWTH and bytes(frame[:4]) == FRAME_MAGIC
        if is_frame and zstandard.frame_content_size(frame) in (-1, size):
            plane = decompressor.decompress(frame, max_output_size=size, allow_extra_data=False)
            if len(plane) == size:
                return np.frombuffer(plane, np.uint8)
    except zstandard.ZstdError as error:
        raise ValueError(f"a Zstandard frame is damaged: {error}") from None
    raise ValueError(f"expected a Zstandard frame that holds {size} bytes")


def expand_tensors(codings: list[Any], stored: memoryview, views: list[Any]) -> None:
    """Fills the view of each compressed tensor from its frames."""
    zstandard = import_extra("zstandard", "for a compressed message")
    decompressor = zstandard.ZstdDecompressor()
    for index, ((at, planes, row, lengths), view) in enumerate(zip(codings, views)):
        remaining = iter(lengths)
        for segment in segments_of(view.reshape(-1).view(np.uint8)) if lengths else ():
            for plane, length in zip(range(planes), remaining):
                try:
                    values = expand_frame(zstandard, decompressor, stored[at : at + length], len(segment) // planes)
                except ValueError as error:
                    raise ValueError(f"tensor {index}: {error}") from None
                segment[plane::planes] = values
                at += length
            if 0 < row < len(segment):
                whole = len(segment) - len(segment) % row
                rows = segment[:whole].reshape(-1, row)
                np.cumsum(rows, axis=0, dtype=np.uint8, out=rows)
                segment[whole:] += rows[-1, : len(segment) - whole]


# ----------------------------------------------------------------------------------------------------------------------
# Files mapped into memory.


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


# ----------------------------------------------------------------------------------------------------------------------
# Where a reader's bytes come from: memory, a mapped file, or anything that is read in order.


class MemorySource:
    """Gives views on an array of bytes."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.position = 0

    def take_some(self, count: int) -> Any:
        """The next `count` bytes as an array, or fewer where the data ends."""
        part = self.array[self.position : self.position + count]
        self.position += len(part)
        return part


class MappedSource(MemorySource):
    """Gives a mapped file as it was. An append writes over the end marker, so that is kept as a copy."""

    def __init__(self, array: Any) -> None:
        super().__init__(array)
        self.last = array[-len(END_MARKER) :].copy()

    def take_some(self, count: int) -> Any:
        is_last = count == len(self.last) == len(self.array) - self.position
        part = super().take_some(count)
        return self.last if is_last else part


class StreamSource:
    """Reads a binary file, pipe or socket, never further than it is asked to, into new memory each time."""

    def __init__(self, stream: Any, is_writable: bool) -> None:
        if isinstance(stream, io.TextIOBase):
            raise TypeError("the file is open as text; open it with 'rb', or use its .buffer")
        self.stream = stream
        self.read_into: Any = getattr(stream, "recv_into", None) or getattr(stream, "readinto", self.read_and_copy)
        self.is_writable = is_writable
        self.position = 0

    def read_and_copy(self, target: memoryview) -> int:
        chunk = self.stream.read(len(target))
        target[: len(chunk)] = chunk
        return len(chunk)

    def take_some(self, count: int) -> Any:
        """The next `count` bytes as an array, or fewer where the stream ends."""
        array = np.empty(count, np.uint8)  # its pages are not committed until bytes arrive
        target, filled = array.data, 0
        while filled < count:
            received = self.read_into(target[filled:])
            if received is None:
                raise BlockingIOError("read() needs a blocking file or socket")
            if received == 0:
                break
            filled += received
        self.position += filled
        array.flags.writeable = self.is_writable
        return array[:filled]


def take(source: MemorySource | StreamSource, count: int, max_bytes: int = MAX_MESSAGE_BYTES) -> Any:
    """Exactly `count` bytes. A length past `max_bytes` is refused before any memory is set aside for it."""
    if not 0 <= count <= max_bytes:
        raise ValueError(f"the stream states {count} bytes at byte {source.position}; the limit is {max_bytes}")
    part = source.take_some(count)
    if len(part) < count:
        missing = f"at least {count - len(part)} bytes more, and an end marker"
        raise ValueError(f"the stream ends early, at byte {source.position}; expected {missing}")
    return part


def byte_array(data: Any, is_writable: bool) -> Any:
    """The bytes of any buffer as an array. It is writable only if the buffer is and `is_writable` says so."""
    array = np.frombuffer(data, np.uint8)
    if not is_writable:
        array.flags.writeable = False
    return array


def open_source(source: Any, is_writable: bool, closing: ExitStack) -> MemorySource | StreamSource:
    """The source for a path, a buffer, a binary file or a socket. A file that it opens is closed by `closing`."""
    if isinstance(source, (str, os.PathLike)):
        file = closing.enter_context(open(source, "rb"))  # noqa: SIM115
        array = map_file(file, is_writable)
        return StreamSource(file, is_writable) if array is None else MappedSource(array)
    try:
        memoryview(source).release()
    except TypeError:
        if hasattr(source, "read") or hasattr(source, "recv_into"):
            return StreamSource(source, is_writable)
        raise TypeError(f"expected bytes, a path, a binary file or a socket; got {type(source).__name__}") from None
    return MemorySource(byte_array(source, is_writable))


# ----------------------------------------------------------------------------------------------------------------------
# The headers of Arrow messages: ff ff ff ff, a length, and a FlatBuffer that pyarrow interprets.
#
# pyarrow lets a buffer run past its message, and takes four zeros for an end marker, so lengths are checked here first.
# Slot numbers follow https://github.com/apache/arrow/blob/main/format/Message.fbs.

PREFIX_BYTES = 8
RECORD_BATCH = 3


def read_header(source: MemorySource | StreamSource, max_bytes: int, prefix: bytes | None = None) -> bytes:
    """The next header with its prefix, or the end marker. `prefix` is given if it has been read already."""
    prefix = bytes(source.take_some(PREFIX_BYTES)) if prefix is None else prefix
    if not CONTINUATION.startswith(prefix[:4]):
        place = f"at byte {source.position - len(prefix)}"
        raise ValueError(f"expected an Arrow message, ff ff ff ff, {place}; found {prefix[:4].hex(' ')}")
    if len(prefix) < PREFIX_BYTES:
        raise ValueError(f"the stream ends early, at byte {source.position}; expected a message or an end marker")
    length = int.from_bytes(prefix[4:], "little")
    return prefix + bytes(take(source, length, min(max_bytes, MAX_TABLE_BYTES))) if length else prefix


class HeaderFields:
    """The length of a message's body and, for a record batch, its nodes and buffers as pairs of numbers."""

    def __init__(self, header: bytes) -> None:
        self.header = header
        try:
            message = self.follow(PREFIX_BYTES)
            self.body_bytes = self.number("<q", self.slot(message, 3))
            is_batch = self.number("<B", self.slot(message, 1)) == RECORD_BATCH
            batch = self.follow(self.slot(message, 2))
            self.nodes, self.buffers = (self.pairs(self.slot(batch, slot)) if is_batch else [] for slot in (1, 2))
        except struct.error as error:
            raise ValueError(f"an Arrow header is damaged: {error}") from None
        if any(min(at, length) < 0 or at + length > self.body_bytes for at, length in self.buffers):
            raise ValueError(f"a column's buffer lies outside its body of {self.body_bytes} bytes")
        if sum(length for _, length in self.buffers) > self.body_bytes:
            raise ValueError(f"the columns' buffers overlap in a body of {self.body_bytes} bytes")
        spare = self.body_bytes - max((at + length for at, length in self.buffers), default=0)
        if is_batch and spare >= 64:  # more than padding
            raise ValueError(f"{spare} bytes come after the last Arrow buffer")

    def number(self, form: str, at: int) -> int:
        return int(struct.unpack_from(form, self.header, at)[0]) if at else 0

    def follow(self, at: int) -> int:
        return at + self.number("<I", at)

    def slot(self, table: int, slot: int) -> int:
        """Where a table's field lies, or 0 if it is absent."""
        vtable = table - self.number("<i", table)
        offset = self.number("<H", vtable + 4 + 2 * slot) if 4 + 2 * slot < self.number("<H", vtable) else 0
        return offset and table + offset

    def pairs(self, at: int) -> list[tuple[int, int]]:
        vector = self.follow(at)
        return list(struct.iter_unpack("<qq", self.header[vector + 4 : vector + 4 + 16 * self.number("<I", vector)]))


class CheckedStream:
    """A file for pyarrow that gives one stream's messages as views. `headers` are those that have been read already."""

    closed = False

    def __init__(self, source: MemorySource | StreamSource, headers: list[bytes], max_bytes: int) -> None:
        self.pieces = self.read_pieces(source, headers, max_bytes)
        self.piece = memoryview(b"")
        self.source_error: OSError | None = None

    def read_pieces(self, source: MemorySource | StreamSource, headers: list[bytes], max_bytes: int) -> Iterator[Any]:
        try:
            while (header := headers.pop(0) if headers else read_header(source, max_bytes)) != END_MARKER:
                self.fields = HeaderFields(header)
                yield header
                if self.fields.body_bytes:
                    yield take(source, self.fields.body_bytes, max_bytes)
        except OSError as error:
            self.source_error = error
            raise
        yield END_MARKER

    def read(self, count: int) -> memoryview:
        if count and not self.piece:
            self.piece = memoryview(next(self.pieces))
        part, self.piece = self.piece[:count], self.piece[count:]
        return part


# ----------------------------------------------------------------------------------------------------------------------
# The options of every reader, and the arrays or tensors that they ask for.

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


# ----------------------------------------------------------------------------------------------------------------------
# From an offset table and its payload to a batch. Nothing in the table is trusted.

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


# ----------------------------------------------------------------------------------------------------------------------
# All that needs pyarrow: Tables, and streams and files that another Arrow library laid out.

COLUMNS = ("_buffer", "_metadata")


def arrow_schema() -> Any:
    """The pyarrow schema of a table of batches."""
    pa = import_extra("pyarrow", "for Tables")
    return pa.schema([(name, pa.binary()) for name in COLUMNS])


def to_table(batch: Mapping[str, Any], *, meta: Any = None, checksum: bool = False, compress: bool = False) -> Any:
    """A pyarrow Table of one row, with a copy of the tensors. `meta` defaults to the batch's own.

    >>> table = to_table({"ids": np.arange(8)}, meta={"step": 7})
    """
    pa = import_extra("pyarrow", "for Tables")
    table, parts, payload_bytes, _ = (pack_compressed if compress else pack)(batch, meta)
    payload = np.empty(payload_bytes, np.uint8)
    copy_parts(parts, payload)
    columns = []
    for value in (payload, with_checksums(table, [payload]) if checksum else table):
        offsets = pa.py_buffer(struct.pack("<ii", 0, len(value)))
        columns.append(pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(value)]))
    return pa.Table.from_arrays(columns, schema=arrow_schema())


def check_columns(schema: Any) -> None:
    for name in COLUMNS:
        if schema.names.count(name) != 1:
            raise ValueError(f"the table has no column {name}, or more than one; its columns are {schema.names}")
        if str(schema.field(name).type) not in ("binary", "large_binary", "binary_view"):
            raise ValueError(f"{name} must be binary; got {schema.field(name).type}")


def only_value(column: Any) -> Any:
    """The buffer of a checked column's one value."""
    if str(column.type) == "binary_view":
        # pyarrow copies these. A view is a length, four of the bytes, a buffer's number and an offset in that buffer.
        array = next(chunk for chunk in getattr(column, "chunks", [column]) if len(chunk))
        _, views, *buffers = array.buffers()
        length, number, offset = struct.unpack_from("<i4xii", views, array.offset * 16)
        if length > 12:  # a shorter value lies in the view itself
            return buffers[number].slice(offset, length)
    return column[0].as_buffer()


def table_row(table: Any, index: int) -> Row:
    values = []
    for name in COLUMNS:
        column = table.column(name).slice(index, 1)
        column.validate(full=True)
        if column.null_count:
            raise ValueError(f"{name} is null")
        # Read-only, since Arrow's memory may be shared with other processes.
        values.append(byte_array(only_value(column), is_writable=False))
    payload, offset_table = values
    return offset_table, payload, 0, len(payload)


def from_table(
    table: Any,
    row: int | None = None,
    *,
    checksum: Checksum = "auto",
    as_torch: bool = False,
    copy: bool | None = None,
    pin_memory: bool = False,
    max_expanded_bytes: int | None = MAX_EXPANDED_BYTES,
) -> Batch:
    """The batch in one row of a Table or RecordBatch. The options are those of `decode`.

    >>> batch = from_table(table, row=0, as_torch=True)
    """
    options = READ_OPTIONS[checksum, as_torch, copy, pin_memory]
    most = byte_limit("max_expanded_bytes", max_expanded_bytes, MAX_EXPANDED_BYTES)
    if row is None and table.num_rows != 1:
        raise ValueError(f"the table has {table.num_rows} rows; choose one with `row`")
    check_columns(table.schema)
    return unpack(table_row(table, range(table.num_rows)[row or 0]), options, most)


@contextmanager
def reading_arrow(file: CheckedStream | None = None) -> Iterator[Any]:
    """Gives pyarrow, and turns its complaints into ValueError. An error of the file or socket itself stays as it is."""
    pa = import_extra("pyarrow", "for data that is damaged or that another Arrow library laid out")
    try:
        yield pa
    except (OSError, pa.ArrowException) as error:
        if file and file.source_error:
            raise file.source_error from None
        raise ValueError(f"the data is not sound Arrow IPC: {error}") from error


def record_batch_rows(records: Any) -> Iterator[Row]:
    records.validate()
    return (table_row(records, index) for index in range(records.num_rows))


def arrow_stream_rows(file: CheckedStream) -> Iterator[Row]:
    """The rows of one stream, up to its end marker."""
    with reading_arrow(file) as pa:
        reader = pa.ipc.open_stream(pa.PythonFile(file, mode="r"))
        check_columns(reader.schema)
        for records in reader:
            # pyarrow passes over nodes and buffers that the schema has no use for.
            expected = [(records.num_rows, 0)] * 2, sum(len(column.buffers()) for column in records.columns)
            if records.num_columns == 2 and (file.fields.nodes, len(file.fields.buffers)) != expected:
                raise ValueError(f"a record batch of {records.num_rows} rows has nulls, or does not match its schema")
            yield from record_batch_rows(records)


def arrow_file_rows(data: Any) -> Iterator[Row]:
    """The rows of Arrow's file form."""
    with reading_arrow() as pa:
        reader = pa.ipc.open_file(pa.py_buffer(data))
        check_columns(reader.schema)
        for index in range(reader.num_record_batches):
            yield from record_batch_rows(reader.get_batch(index))


# ----------------------------------------------------------------------------------------------------------------------
# Finds each batch's table and payload in Arrow streams and files. Only other writers' framing goes to pyarrow.

FILE_MAGIC = b"ARROW1"


def read_own_body(source: MemorySource | StreamSource, table_bytes: int, payload_bytes: int, max_bytes: int) -> Row:
    payload_at = payload_start(table_bytes) - RECORD_HEADER_BYTES
    body = take(source, payload_at + payload_bytes + (-payload_bytes & 63), max_bytes)
    if struct.unpack_from("<4I", body) != (0, payload_bytes, 0, table_bytes):
        raise ValueError(f"the Arrow offsets at byte {source.position - len(body)} do not match their header")
    table_at = RECORD_HEAD_BYTES - RECORD_HEADER_BYTES
    return body[table_at : table_at + table_bytes], body, payload_at, payload_bytes


def stream_rows(source: MemorySource | StreamSource, prefix: bytes, max_bytes: int) -> Iterator[Row]:
    """The rows of the one stream that starts with `prefix`, each as soon as it has arrived."""
    schema = read_header(source, max_bytes, prefix)
    if schema == END_MARKER:
        raise ValueError(f"expected an Arrow schema at byte {source.position - len(schema)}; found an end marker")
    headers = [schema]
    while headers in ([SCHEMA_MESSAGE], [FILE_SCHEMA_MESSAGE]):
        header = read_header(source, max_bytes)
        if header == END_MARKER:
            return
        lengths = own_lengths(header) if header.startswith(RECORD_START) else None
        if lengths:
            yield read_own_body(source, *lengths, max_bytes)
        else:
            headers.append(header)
    yield from arrow_stream_rows(CheckedStream(source, headers, max_bytes))


def file_rows(data: Any, max_bytes: int) -> Iterator[Row]:
    """The rows of Arrow's file form: the magic, zeros, a stream, a footer, the footer's length and the magic again."""
    source = MemorySource(data)
    source.position = PREFIX_BYTES
    if bytes(data[PREFIX_BYTES : PREFIX_BYTES + len(FILE_SCHEMA_MESSAGE)]) != FILE_SCHEMA_MESSAGE:
        for row in arrow_file_rows(data):
            table, _, _, payload_bytes = row
            if len(table) + payload_bytes > max_bytes:
                raise ValueError(f"a batch has {len(table) + payload_bytes} bytes; the limit is {max_bytes}")
            yield row
        return
    yield from stream_rows(source, bytes(source.take_some(PREFIX_BYTES)), max_bytes)
    footer_bytes = len(data) - source.position - 10
    if footer_bytes <= 0 or bytes(data[-10:]) != struct.pack("<q", footer_bytes)[:4] + FILE_MAGIC:
        raise ValueError("the Arrow file ends early, or bytes follow its footer")


def read_rest(source: StreamSource, prefix: bytes, max_bytes: int) -> Any:
    """All of a file that comes through a pipe, since the file form is read from its end."""
    chunks = [np.frombuffer(prefix, np.uint8)]
    while len(chunks[-1]):
        chunks.append(source.take_some(2**20))
        if source.position > max_bytes:
            raise ValueError(f"an Arrow file is read whole, and this one is past {max_bytes} bytes; give its path")
    data = np.concatenate(chunks)
    data.flags.writeable = source.is_writable
    return data


def source_rows(source: MemorySource | StreamSource, max_bytes: int = MAX_MESSAGE_BYTES) -> Iterator[Row]:
    """The rows of an Arrow file, or of any number of streams laid end to end."""
    prefix = bytes(source.take_some(PREFIX_BYTES))
    if prefix.startswith(FILE_MAGIC):
        data = source.array if isinstance(source, MemorySource) else read_rest(source, prefix, max_bytes)
        yield from file_rows(data, max_bytes)
        return
    while True:
        yield from stream_rows(source, prefix, max_bytes)
        prefix = bytes(source.take_some(PREFIX_BYTES))
        if not prefix:
            return


# ----------------------------------------------------------------------------------------------------------------------
# Reading one message, or a stream of batches.


def read(
    source: Any,
    *,
    checksum: Checksum = "auto",
    as_torch: bool = False,
    copy: bool | None = None,
    pin_memory: bool = False,
    max_bytes: int | None = MAX_MESSAGE_BYTES,
    max_expanded_bytes: int | None = MAX_EXPANDED_BYTES,
) -> Iterator[Batch]:
    """Each batch of a stream as it arrives, from bytes, a binary file, a pipe, a socket, or a path, which is mapped.

    A stream that is cut short raises ValueError after its whole batches. A batch of more than `max_bytes` is refused
    before it is read. The other options are those of `decode`.

    >>> for batch in read(sys.stdin.buffer, as_torch=True, copy=False):
    ...     model(**batch)
    """
    options = READ_OPTIONS[checksum, as_torch, copy, pin_memory]
    most = byte_limit("max_expanded_bytes", max_expanded_bytes, MAX_EXPANDED_BYTES)
    with ExitStack() as closing:
        opened = open_source(source, options.wants_torch_views, closing)
        for row in source_rows(opened, byte_limit("max_bytes", max_bytes, MAX_MESSAGE_BYTES)):
            yield unpack(row, options, most)


def own_row(data: Any, is_writable: bool) -> Row | None:
    """The row of a buffer that is exactly one message in our own framing, found without walking the stream."""
    if not TABLE_AT < len(data) <= MAX_MESSAGE_BYTES:
        return None
    payload_at, payload_bytes, table_bytes = struct.unpack_from("<352xI4xI44xI", data)
    payload_at += BODY_AT
    if data[:TABLE_AT] != SCHEMA_MESSAGE + record_head(table_bytes, payload_bytes):
        return None
    end = payload_at + payload_bytes + (-payload_bytes & 63)
    if data[end:] != END_MARKER:
        return None
    buffer = data if type(data) is bytes else byte_array(data, is_writable)
    return data[TABLE_AT : TABLE_AT + table_bytes], buffer, payload_at, payload_bytes


def decode(
    data: Any,
    *,
    checksum: Checksum = "auto",
    as_torch: bool = False,
    copy: bool | None = None,
    pin_memory: bool = False,
    max_expanded_bytes: int | None = MAX_EXPANDED_BYTES,
) -> Batch:
    """The one batch of a message: read-only numpy views on `data`, or with `as_torch` copies.

    `copy=True` gives writable copies. `copy=False` gives views, and warns where it has to copy: torch needs writable
    data, such as a bytearray. `pin_memory=True` gives torch tensors that share one pinned copy. A checksum is verified
    where there is one, unless `checksum` is "skip"; "require" refuses a batch without one. Compressed tensors are
    expanded into new memory, and a message that would take more than `max_expanded_bytes` is refused.

    >>> batch = decode(body, as_torch=True, copy=False)
    """
    options = READ_OPTIONS[checksum, as_torch, copy, pin_memory]
    most = byte_limit("max_expanded_bytes", max_expanded_bytes, MAX_EXPANDED_BYTES)
    row = own_row(data, options.wants_torch_views) if isinstance(data, (bytes, bytearray)) else None
    if row is None:
        with ExitStack() as closing:
            rows = source_rows(open_source(data, options.wants_torch_views, closing))
            row = next(rows, None)
            count = 0 if row is None else 1 + sum(1 for _ in rows)
        if row is None or count > 1:
            raise ValueError(f"decode() takes one batch, and this has {count}; read() takes any number")
    return unpack(row, options, most)


# ----------------------------------------------------------------------------------------------------------------------
# Writing one message.


def framed_table(table: bytes, payload_bytes: int) -> bytes:
    """The bytes of a record that come before its payload."""
    return record_head(len(table), payload_bytes) + table + bytes(-(RECORD_HEAD_BYTES + len(table)) & 63)


def record_parts(batch: Mapping[str, Any], meta: Any, checksum: bool, compress: bool = False) -> list[memoryview]:
    """One batch of a stream, as bytes to be written in order."""
    table, parts, payload_bytes, is_scattered = (pack_compressed if compress else pack)(batch, meta)
    parts = gathered(parts) if is_scattered else parts
    table = with_checksums(table, parts) if checksum else table
    parts = [framed_table(table, payload_bytes), *parts, bytes(-payload_bytes & 63)]
    return [view.cast("B") for part in parts if (view := memoryview(part)).nbytes]


def encode_scattered(table: bytes, parts: list[Any], payload_bytes: int, checksum: bool) -> bytes:
    """Copies each tensor straight to its place. BytesIO lends its bytes to be filled, and hands them over uncopied."""
    payload_at = len(SCHEMA_MESSAGE) + payload_start(len(table))
    message = io.BytesIO(bytes(payload_at + payload_bytes + (-payload_bytes & 63) + len(END_MARKER)))
    payload = np.frombuffer(message.getbuffer(), np.uint8, payload_bytes, payload_at)
    copy_parts(parts, payload)
    table = with_checksums(table, [payload]) if checksum else table
    del payload
    message.write(SCHEMA_MESSAGE + framed_table(table, payload_bytes))
    message.seek(-len(END_MARKER), io.SEEK_END)
    message.write(END_MARKER)
    return message.getvalue()


def encode(batch: Mapping[str, Any], *, meta: Any = None, checksum: bool = False, compress: bool = False) -> bytes:
    """One message, made with one copy of each tensor. `meta` is a JSON value, and defaults to the batch's own.

    `compress` compresses each tensor that shrinks, and needs the zstandard package.

    >>> data = encode({"ids": np.arange(8), "boxes": [np.ones((2, 4))]}, meta={"step": 7})
    """
    table, parts, payload_bytes, is_scattered = (pack_compressed if compress else pack)(batch, meta)
    if is_scattered:
        return encode_scattered(table, parts, payload_bytes, checksum)
    head = framed_table(with_checksums(table, parts) if checksum else table, payload_bytes)
    return b"".join([SCHEMA_MESSAGE, head, *parts, bytes(-payload_bytes & 63), END_MARKER])


def encode_parts(
    batch: Mapping[str, Any], *, meta: Any = None, checksum: bool = False, compress: bool = False
) -> list[memoryview]:
    """The same message as buffers for `writelines` or `sendmsg`.

    Contiguous tensors in main memory are among them as views, so leave those unchanged until they are written.

    >>> file.writelines(encode_parts({"ids": np.arange(8)}))
    """
    return [memoryview(SCHEMA_MESSAGE), *record_parts(batch, meta, checksum, compress), memoryview(END_MARKER)]


# ----------------------------------------------------------------------------------------------------------------------
# Keeps a file to one appender, by the claims that docs/format.md specifies, since Node cannot use the system's locks.

# A writer that cannot be looked up, as on another machine, is taken for dead once its claim is this old.
STALE_SECONDS = 60
RENEW_SECONDS = 5
# Of writers that claim at the same moment, the first by name waits this long for the others to withdraw.
WAIT_SECONDS = 0.01
WAIT_COUNT = 30
# The machine, the thread or process, when that started, and a random part.
CLAIM_NAME = r"[0-9a-f]{16}-[1-9][0-9]{0,8}-[0-9]+-[0-9a-f]+"


def machine_name() -> str:
    """Names the set of processes whose ids mean the same here. On Linux a restart or a container makes another."""
    import hashlib  # these two are slow to import, and seldom needed
    import socket

    name = socket.gethostname()
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id", encoding="ascii") as file:
        name += f" {file.read().strip()} {os.readlink('/proc/self/ns/pid')}"
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def describe_thread(thread: str) -> tuple[str, str, bool] | None:
    """What Linux says of a thread: its id, its start, which tells it from a later one, and whether it has ended."""
    with suppress(OSError, IndexError), open(f"/proc/{thread}/stat", encoding="latin1") as file:
        line = file.read()
        fields = line.rpartition(")")[2].split()
        return line.split()[0], fields[19], fields[0] in "ZX"
    return None


def is_live(claim: str, now: float) -> bool:
    machine, writer, started, _ = os.path.basename(claim).split("-")
    try:
        if machine == machine_name():
            thread = None if started == "0" else describe_thread(writer)
            if thread:
                return thread[1:] == (started, False)
            if sys.platform != "win32":  # there it would interrupt the process
                with suppress(PermissionError):
                    os.kill(int(writer), 0)
        # The file is opened, since a network disk may otherwise answer from its cache.
        with open(claim, "rb") as file:
            return now - os.fstat(file.fileno()).st_mtime < STALE_SECONDS
    except OSError as error:
        return error.errno not in (errno.ESRCH, errno.ENOENT)


def live_claims(folder: str, names: list[str], now: float) -> list[str]:
    """The names of the live claims, in order. The others are removed, which is safe because no name is used twice."""
    live = []
    for name in sorted(name for name in names if re.fullmatch(CLAIM_NAME, name)):
        if is_live(os.path.join(folder, name), now):
            live.append(name)
        else:
            with suppress(OSError):
                os.remove(os.path.join(folder, name))
    return live


def lock_folder(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".{os.path.basename(path)}.lock")


def second_writer(path: str, claim: str) -> BlockingIOError:
    machine, writer, *_ = claim.split("-")
    who = f"process or thread {writer}; wait for it to finish"
    if machine != machine_name():
        who = "a writer on another machine or in another container; if that was killed, try again in a minute"
    return BlockingIOError(errno.EAGAIN, f"{path!r} is being appended to by {who}")


def refuse_locked(path: str) -> None:
    """Fails if a writer is appending to the file, whose batches would be lost if the file were replaced."""
    folder, names = lock_folder(path), []
    with suppress(OSError):
        names = os.listdir(folder)
    if holders := live_claims(folder, names, time.time()):
        raise second_writer(path, holders[0])
    if names:
        with suppress(OSError):
            os.rmdir(folder)


def write_claim(claim: str, mode: str) -> None:
    with open(claim, mode) as file:
        file.write(b".")


def add_claim(claim: str) -> None:
    # A writer that is leaving may remove the folder at any moment.
    for _ in range(WAIT_COUNT):
        with suppress(FileExistsError):
            os.mkdir(os.path.dirname(claim))
        with suppress(FileNotFoundError):
            return write_claim(claim, "xb")
    write_claim(claim, "xb")


def keep_renewing(claim: str, done: threading.Event) -> None:
    while not done.wait(RENEW_SECONDS):
        with suppress(OSError):
            write_claim(claim, "r+b")


@contextmanager
def locking(path: str) -> Iterator[str]:
    """Makes the caller the only appender to the file at a path without links, and gives the path of its claim."""
    folder = lock_folder(path)
    writer, started, _ = describe_thread("thread-self") or (str(os.getpid()), "0", False)
    name = f"{machine_name()}-{writer}-{started}-{os.urandom(8).hex()}"
    claim, done = os.path.join(folder, name), threading.Event()
    try:
        add_claim(claim)
        now = os.stat(claim).st_mtime  # by the disk's clock, which all its machines share
        waits = 0
        while rivals := live_claims(folder, [other for other in os.listdir(folder) if other != name], now):
            if rivals[0] < name or waits == WAIT_COUNT:
                raise second_writer(path, rivals[0])
            time.sleep(WAIT_SECONDS)
            waits += 1
        threading.Thread(target=keep_renewing, args=(claim, done), daemon=True).start()
        yield claim
    finally:
        done.set()
        with suppress(OSError):
            os.remove(claim)
        with suppress(OSError):
            os.rmdir(folder)


# ----------------------------------------------------------------------------------------------------------------------
# Hands bytes to a file, a pipe or a socket.

# Smaller parts are joined, since copying one costs less than a system call for it.
LARGE_PART_BYTES = 2**16


def write_whole(sink: Any, data: Any) -> None:
    if hasattr(sink, "sendall"):
        sink.sendall(data)
    elif isinstance(sink, io.RawIOBase):
        # An unbuffered file may take only part of what it is given.
        rest = memoryview(data)
        while rest:
            count = sink.write(rest)
            if count is None:
                raise BlockingIOError("write() needs a blocking file or socket")
            rest = rest[count:]
    else:
        sink.write(data)


def send(sink: Any, parts: Iterable[Any]) -> None:
    """Writes the parts and flushes them, so that a reader at the other end has them at once."""
    for is_large, run in groupby(parts, lambda part: len(part) >= LARGE_PART_BYTES):
        for data in run if is_large else [b"".join(run)]:
            write_whole(sink, data)
    if hasattr(sink, "flush"):
        sink.flush()


# ----------------------------------------------------------------------------------------------------------------------
# Finds where the next batch of a stream belongs.
#
# All that may lie beyond is what a killed append leaves: a part of one record in our own framing, or of the end marker.
# Anything else might hold data, so it is refused.

SEARCH_BYTES = 2**20
REWRITE = "write(new_path, read(path)) rewrites it as one stream"


def bytes_at(file: io.FileIO, offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)


def header_at(file: io.FileIO, offset: int) -> bytes:
    source = StreamSource(file, is_writable=False)
    source.position = file.seek(offset)
    return read_header(source, MAX_MESSAGE_BYTES)


def own_record_bytes(head: bytes) -> int | None:
    """The least length of the record that `head` starts, if that is in our own framing.

    The framing repeats each length, so a damaged one cannot pass for that of an unfinished batch.
    """
    if len(head) < RECORD_HEADER_BYTES:
        return RECORD_HEADER_BYTES if RECORD_START.startswith(head[: len(RECORD_START)]) else None
    payload_bytes, table_bytes = struct.unpack_from("<I44xI", head, 168)
    length: int = payload_start(table_bytes) + payload_bytes + (-payload_bytes & 63)
    is_own = record_head(table_bytes, payload_bytes).startswith(head[:RECORD_HEAD_BYTES])
    return length if is_own and length <= MAX_MESSAGE_BYTES else None


def refuse_hidden_batches(file: io.FileIO, offset: int, size: int) -> None:
    """A cut file with another joined to it looks like one long unfinished batch, but it ends as a stream does."""
    if bytes_at(file, size - len(END_MARKER), len(END_MARKER)) == END_MARKER:
        for at in range(offset + 1, size, SEARCH_BYTES):
            found = bytes_at(file, at, SEARCH_BYTES + len(RECORD_START)).find(RECORD_START)
            if found >= 0:
                raise ValueError(f"the batch at byte {offset} is cut short, and another follows at byte {at + found}")


def check_dialect(table: bytes) -> None:
    if table != TABLE_MAGIC:
        raise ValueError("it has rows that are not in the native dialect, or that Arrow compressed")


def end_of_other_record(file: io.FileIO, offset: int, size: int) -> int:
    """Checks a record batch that another Arrow library laid out, and gives where it ends."""
    header = header_at(file, offset)
    fields, body_at = HeaderFields(header), offset + len(header)
    if len(fields.nodes) != 2 or len(fields.buffers) != 6:
        raise ValueError(f"expected a record batch of two binary columns at byte {offset}")
    if body_at + fields.body_bytes > size:
        raise ValueError(f"the message at byte {offset} runs past the file's {size} bytes")
    if fields.nodes[0][0]:
        check_dialect(bytes_at(file, body_at + fields.buffers[5][0], len(TABLE_MAGIC)))
    return body_at + fields.body_bytes


def end_of_other_schema(file: io.FileIO) -> int:
    header = header_at(file, 0)
    with reading_arrow() as pa:
        columns = [(field.name, str(field.type)) for field in pa.ipc.read_schema(pa.py_buffer(header))]
    if columns != [("_buffer", "binary"), ("_metadata", "binary")]:
        raise ValueError(f"its columns are not _buffer and then _metadata, both of type binary; got {columns}")
    return len(header)


def end_of_batches(file: io.FileIO) -> int:
    """Where the last whole batch ends, or the schema if there is none. It is 0 where the file lacks even that."""
    size = os.fstat(file.fileno()).st_size
    head = bytes_at(file, 0, len(SCHEMA_MESSAGE))
    if head.startswith(FILE_MAGIC):
        raise ValueError(f"it has Arrow's file form, which ends in a footer; {REWRITE}")
    if size < len(SCHEMA_MESSAGE) and SCHEMA_MESSAGE.startswith(head):
        return 0
    offset = len(head) if head == SCHEMA_MESSAGE else end_of_other_schema(file)
    while not END_MARKER.startswith(head := bytes_at(file, offset, RECORD_HEAD_BYTES + len(TABLE_MAGIC))):
        if head.startswith(END_MARKER):
            raise ValueError(f"more follows the end marker at byte {offset}; if that is another stream, {REWRITE}")
        length = own_record_bytes(head)
        if length is None:
            offset = end_of_other_record(file, offset, size)
        elif offset + length <= size:
            check_dialect(head[RECORD_HEAD_BYTES:])
            offset += length
        else:
            refuse_hidden_batches(file, offset, size)
            break
    return offset


# ----------------------------------------------------------------------------------------------------------------------
# Adds records to the stream in a file.
#
# Each is written over the end marker with a new one after it, so the file is a whole stream between any two.

# A writer that has waited this long makes sure that the lock and the file are still its own.
CONFIRM_SECONDS = 1
MAX_REMEMBERED_FILES = 1024

# Each file as our last append left it, so that a call for each batch does not read all the headers each time.
LEFT_WHOLE: dict[str, tuple[int, int, int]] = {}


def version_of(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def confirm_owner(file: io.FileIO, path: str, claim: str) -> None:
    try:
        write_claim(claim, "r+b")
    except FileNotFoundError:
        raise OSError(f"the lock on {path!r} was removed, so another writer may have the file; append again") from None
    if not os.path.exists(path) or os.stat(path).st_ino != os.fstat(file.fileno()).st_ino:
        raise OSError(f"{path!r} was moved, removed or replaced during the append")


def end_stream_at(file: io.FileIO, offset: int) -> None:
    """The cut comes first, so that a kill never leaves bytes after an end marker."""
    file.truncate(file.seek(offset))
    send(file, [END_MARKER] if offset else [SCHEMA_MESSAGE, END_MARKER])


def sync_folder(folder: str) -> None:
    """Makes a new name in the folder last. Windows and some network disks cannot, and need not."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def repair(file: io.FileIO, path: str, claim: str) -> int:
    """Makes the file a whole stream, and gives the offset of its end marker."""
    status = os.fstat(file.fileno())
    last = status.st_size - len(END_MARKER)
    if LEFT_WHOLE.get(path) == version_of(status) and bytes_at(file, last, len(END_MARKER)) == END_MARKER:
        return last
    try:
        end = end_of_batches(file)
    except ValueError as error:
        raise ValueError(f"cannot append to {path!r}, which is left as it was: {error}") from error
    if bytes_at(file, end, len(END_MARKER)) != END_MARKER:
        confirm_owner(file, path, claim)
        end_stream_at(file, end)
        if end == 0:
            sync_folder(os.path.dirname(path))
        elif status.st_size - end >= len(END_MARKER):
            warn(f"removed an unfinished batch of {status.st_size - end} bytes from {path!r}")
    return end or len(SCHEMA_MESSAGE)


def append_records(path: str, records: Iterable[list[memoryview]]) -> None:
    """Opens or starts the stream at a path without links, as its only writer. Records stay if a later one fails."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{path!r} is a folder, a pipe or a device, not a file")
    file = io.FileIO(path, "r+", opener=lambda name, flags: os.open(name, flags | os.O_CREAT, 0o666))
    with file, locking(path) as claim:
        end = repair(file, path, claim)
        confirmed_at = 0.0
        for parts in records:
            if abs(time.time() - confirmed_at) > CONFIRM_SECONDS:
                confirmed_at = time.time()
                confirm_owner(file, path, claim)
            try:
                file.seek(end)
                send(file, [*parts, END_MARKER])
            except BaseException:
                with suppress(OSError):  # if this fails too, the next append does it
                    end_stream_at(file, end)
                raise
            end += sum(map(len, parts))
        os.fsync(file.fileno())
        confirm_owner(file, path, claim)
        status = os.fstat(file.fileno())
        if status.st_size != end + len(END_MARKER):
            raise OSError(f"another program wrote to {path!r}")
        if len(LEFT_WHOLE) >= MAX_REMEMBERED_FILES:
            LEFT_WHOLE.clear()
        LEFT_WHOLE[path] = version_of(status)


# ----------------------------------------------------------------------------------------------------------------------
# Writing a stream of batches.


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A new file that takes the path's place once it is whole. Views that `read` gave on the old one stay sound."""
    refuse_locked(path)
    unfinished = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(unfinished, "xb") as file:
            yield file
        if os.path.exists(path):
            os.chmod(unfinished, stat.S_IMODE(os.stat(path).st_mode))
        refuse_locked(path)  # an append may have begun meanwhile
        os.replace(unfinished, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(unfinished)


def send_stream(sink: Any, records: Iterable[list[memoryview]]) -> None:
    send(sink, [SCHEMA_MESSAGE])
    for parts in records:
        send(sink, parts)
    send(sink, [END_MARKER])


def write(
    sink: Any,
    batches: Iterable[Mapping[str, Any]] | Mapping[str, Any],
    *,
    checksum: bool = False,
    compress: bool = False,
    append: bool = False,
) -> None:
    """Writes a stream to a binary file, pipe or socket, which stays open, or to a path, replaced only on success.

    With `append`, the batches are added to the stream at the path, and a failure or a kill keeps those before it.
    While that goes on, a second writer gets BlockingIOError.

    >>> write("train.arrows", ({"ids": np.arange(n)} for n in range(100)), checksum=True)
    """

    def records() -> Iterator[list[memoryview]]:
        for batch in [batches] if isinstance(batches, Mapping) else batches:
            yield record_parts(batch, None, checksum, compress)

    if append:
        if not isinstance(sink, (str, os.PathLike)):
            raise TypeError(f"append takes a path, since it must lock and check the file; got {type(sink).__name__}")
        return append_records(os.path.realpath(sink), records())
    if isinstance(sink, (str, os.PathLike)):
        is_device = os.path.exists(sink) and not os.path.isfile(sink)
        with open(sink, "wb") if is_device else replacing(os.path.realpath(sink)) as file:
            return send_stream(file, records())
    if isinstance(sink, io.TextIOBase):
        raise TypeError("the file is open as text; open it with 'wb', or use its .buffer")
    if not hasattr(sink, "write") and not hasattr(sink, "sendall"):
        raise TypeError(f"write() takes a path, a binary file or a socket first; got {type(sink).__name__}")
    send_stream(sink, records())


# ----------------------------------------------------------------------------------------------------------------------
# The public names.

__all__ = ["SCHEMA", "Batch", "Checksum", "decode", "encode", "encode_parts", "from_table", "read", "to_table", "write"]

SCHEMA: Any
"""The pyarrow schema of a table of batches. It is made when asked for, since importing pyarrow is slow."""


def __getattr__(name: str) -> Any:
    if name == "SCHEMA":
        return arrow_schema()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

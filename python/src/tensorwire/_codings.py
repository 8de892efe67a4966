"""Compressed tensors: the codings of an offset table of version 2, and the frames that they describe."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ._dtypes import STORAGE_DTYPES
from ._inputs import copy_parts
from ._layout import COMPRESSED_VERSION, TABLE_HEAD_BYTES, TENSOR_RECORD, payload_start, words
from ._limits import MAX_TABLE_BYTES
from ._pack import pack
from ._support import import_extra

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

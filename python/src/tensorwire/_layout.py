"""Where everything lies in a message. docs/format.md specifies it.

The Arrow framing is a fixed template in which only lengths change, so it takes no Arrow library to write or to read.
"""

from __future__ import annotations

import struct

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

"""The checksums of a message. The payload's is stored in the offset table, and the table's own covers it."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import Any, Literal

from ._support import import_extra, warn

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

"""An index of the batches in one file, for reading them in any order."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from ._mapping import map_file
from ._rows import source_rows
from ._sources import MemorySource
from ._unpack import Row


def map_shard(path: str) -> tuple[Any, tuple[int, int]]:
    """A file's bytes, and its size and time of last change."""
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        data = map_file(file, is_writable=False)
    if data is None:
        raise ValueError("it is empty, or is not a file that can be mapped into memory")
    return data, (status.st_size, status.st_mtime_ns)


class ShardIndex:
    """Where each batch of a file lies. It holds no open file, so it can be pickled and forked."""

    def __init__(self, path: str) -> None:
        self.path = path
        # Rows that the file does not hold as they are, such as those of a compressed Arrow file.
        self.loose_rows: dict[int, Row] = {}
        places = []
        try:
            data, self.stamp = map_shard(path)
            for index, (table, buffer, payload_at, payload_bytes) in enumerate(source_rows(MemorySource(data))):
                table_at, buffer_at = (part.ctypes.data - data.ctypes.data for part in (table, buffer))
                if not (0 <= table_at < len(data) and 0 <= buffer_at < len(data)):
                    self.loose_rows[index] = (bytes(table), bytes(buffer), payload_at, payload_bytes)
                places.append((table_at, len(table), buffer_at + payload_at, payload_bytes))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
        self.places = np.array(places, np.int64)

    def map(self) -> Any:
        """The file's bytes, if it is still the file that was indexed."""
        data, stamp = map_shard(self.path)
        if stamp != self.stamp:
            raise ValueError("the file has changed since the dataset was made; make the dataset again")
        return data

    def row(self, data: Any, index: int) -> Row:
        """One batch's row, in the bytes that `map` gave."""
        table_at, table_bytes, payload_at, payload_bytes = self.places[index].tolist()
        return self.loose_rows.get(index) or (data[table_at : table_at + table_bytes], data, payload_at, payload_bytes)

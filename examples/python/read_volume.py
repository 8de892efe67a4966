"""Reads the tensor of a volume with msgpack and numpy alone, and prints it.

python read_volume.py FOLDER

pickle.loads runs code, so read only volumes that you trust. bfloat16 and float8 need the ml_dtypes package.
"""

import pickle
import struct
import sys
from pathlib import Path

import msgpack
import numpy as np


def load_chunk(path: Path) -> np.ndarray:
    data = path.read_bytes()
    start = 4 + struct.unpack_from("<I", data)[0]
    end = start + msgpack.loads(data[4:start])[0]
    return pickle.loads(data[start:end], buffers=[data[end:]])


def load_tensor(folder: Path) -> np.ndarray:
    counts = [len(axis) for axis in pickle.loads(msgpack.loads((folder / ".meta").read_bytes())["nsplits"])]
    if all(count == 1 for count in counts):
        return load_chunk(folder / "0,0.dat")

    def blocks(index: list[int]) -> np.ndarray | list:
        if len(index) == len(counts):
            return load_chunk(folder / (",".join(map(str, index)) + ".dat"))
        return [blocks([*index, at]) for at in range(counts[len(index)])]

    return np.block(blocks([]))


if __name__ == "__main__":
    print(load_tensor(Path(sys.argv[1])))

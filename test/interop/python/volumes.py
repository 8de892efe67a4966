"""Reads and writes the objects of a folder with numpy alone, and with MaxFrame's one-file handler.

read FOLDER...   prints what each holds
write FOLDER     writes objects beneath it, each holding 0, 1, 2... in C order
"""

import hashlib
import json
import pickle
import struct
import sys
from pathlib import Path

import numpy as np
from maxframe_stub import FolderWriter, handler, msgpack, read_meta, read_value, write_value


def tagged(value):
    if isinstance(value, np.ndarray):
        digest = hashlib.sha256(value.tobytes()).hexdigest()
        return {"$tensor": {"dtype": value.dtype.name, "shape": value.shape, "sha256": digest}}
    if isinstance(value, dict):
        return {"$dict": [[key, tagged(item)] for key, item in value.items()]}
    return value


def load_envelope(data):
    (header_length,) = struct.unpack_from("<I", data)
    ends = np.cumsum([4 + header_length, *msgpack.loads(data[4 : 4 + header_length])])
    pickled, *buffers = (data[ends[at] : ends[at + 1]] for at in range(len(ends) - 1))
    return pickle.loads(pickled, buffers=buffers)


def chunk_name(index):
    return ",".join(map(str, index)) + ".dat"


def checksums_hold(folder, names, own):
    import xxhash  # Only the numpy 2 environment has it.

    def digest(data):
        return struct.pack("<Q", xxhash.xxh3_64_intdigest(data))

    data = (folder / ".meta").read_bytes()
    chunks = b"".join(digest((folder / name).read_bytes()) for name in names)
    return digest(data[:-8]) == data[-8:] and chunks == own["checksums"]


def read(folder):
    meta = read_meta(folder)
    counts = [len(lengths) for lengths in meta.get("nsplits", ())]

    def blocks(index):
        if len(index) == len(counts):
            return load_envelope((folder / chunk_name(index)).read_bytes())
        return [blocks((*index, at)) for at in range(counts[len(index)])]

    is_split = any(count > 1 for count in counts)
    value = np.block(blocks(())) if is_split else read_value(folder)
    names = [chunk_name(index) for index in np.ndindex(*counts)] if is_split else ["0,0.dat"]
    if isinstance(value, np.ndarray):
        assert (meta["shape"], meta["dtype"]) == (value.shape, value.dtype)
    assert np.__version__ < "2" or checksums_hold(folder, names, meta[".tensorwire"])
    return {"value": tagged(value), "nsplits": meta.get("nsplits"), "extra": [meta["step"], meta["tags"]]}


def write_split(folder, value, nsplits):
    """As MaxFrame 2 does. The handler knows one name, so each chunk is written under it and then moved."""
    edges = [
        np.cumsum([0, *np.nan_to_num(lengths, nan=whole)]).astype(int) for lengths, whole in zip(nsplits, value.shape)
    ]
    for index in np.ndindex(*map(len, nsplits)):
        write_value(folder, value[tuple(slice(edge[at], edge[at + 1]) for edge, at in zip(edges, index))])
        (folder / "0,0.dat").rename(folder / chunk_name(index))
    extra = {"nsplits": nsplits, "step": 7, "tags": ["a"], "order": Path("a class")}
    type(handler()).__base__.write_object_meta(handler(), FolderWriter(folder), value, extra)


def write(root):
    value = np.arange(30 * 20 * 10, dtype="<i4").reshape(30, 20, 10)
    layouts = {
        "c-order": value,
        "fortran": np.asfortranarray(value),
        "big-endian": value.astype(">i4"),
        "permuted": value.transpose(1, 2, 0).copy().transpose(2, 0, 1),
        "strided": np.repeat(value, 2, axis=2)[:, :, ::2],
    }
    for name, array in layouts.items():
        write_value(root / name, array)
        write_split(root / f"{name}-split", array, ((7, 0, np.int64(23)), (np.nan,), (4, 6)))
    write_value(root / "no-meta", value)
    (root / "no-meta" / ".meta").unlink()


if __name__ == "__main__":
    verb, *paths = sys.argv[1:]
    if verb == "write":
        write(Path(paths[0]))
    else:
        print(json.dumps([read(Path(path)) for path in paths]))

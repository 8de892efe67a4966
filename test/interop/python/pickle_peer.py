"""The Python side of the tests of pickles, envelopes, frames and Ray rows. It runs under numpy 1 and 2.

    pickle_peer.py samples            pickles of many kinds, with their values; test/fixtures/pickle keeps one run
    pickle_peer.py layouts FOLDER     seeded arrays in every memory layout, written as envelopes
    pickle_peer.py FORMAT [FOLDER]    reads what is given on stdin or in the folder, and writes it back

Each prints JSON, with bytes as base64 and values in the tagged form.
"""

import base64
import collections
import datetime
import hashlib
import importlib.util
import json
import math
import os
import pickle
import sys
import warnings
from pathlib import Path

import maxframe_stub
import numpy as np

HAS_TORCH = importlib.util.find_spec("torch") is not None
NUMPY_CODES = ["b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", "c16"]


def text(data):
    return base64.b64encode(data).decode()


def tagged_tensor(dtype, shape, data):
    return {"$tensor": {"dtype": dtype, "shape": list(shape), "sha256": hashlib.sha256(data).hexdigest()}}


def tagged(value):
    if isinstance(value, (np.ndarray, np.generic)):
        array = np.asarray(value)
        little = array.byteswap() if array.dtype.byteorder == ">" else array
        return tagged_tensor(array.dtype.name, array.shape, little.tobytes())
    if hasattr(value, "untyped_storage"):
        dense = value.detach().new_empty(value.shape).copy_(value.detach())
        return tagged_tensor(str(value.dtype).split(".")[1], value.shape, bytes(dense.untyped_storage()))
    if isinstance(value, (bytes, bytearray)):
        return {"$bytes": {"length": len(value), "sha256": hashlib.sha256(value).hexdigest()}}
    if isinstance(value, dict):
        return {"$dict": [[tagged(key), tagged(item)] for key, item in value.items()]}
    if isinstance(value, (list, tuple)):
        return [tagged(item) for item in value]
    if isinstance(value, (set, frozenset)):
        return {"$set": [tagged(item) for item in value]}
    if isinstance(value, int) and abs(value) >= 2**53:
        return {"$bigint": str(value)}
    if isinstance(value, float) and (not math.isfinite(value) or repr(value) == "-0.0"):
        return {"$float": "-0" if value == 0 else repr(value)}
    return value


def reference(name):
    sys.path.insert(0, str(maxframe_stub.reference_folder()))
    return importlib.import_module(name)


class Point:
    pass


class Keyed:
    def __getnewargs_ex__(self):
        return (), {"size": 1}


def plain_samples():
    row = [1, 2]
    edges = [
        sign * 2**bits + step for bits in (7, 8, 15, 16, 31, 40, 47, 53, 63) for sign in (1, -1) for step in (-1, 0)
    ]
    ramp = np.arange(12, dtype="<i2").reshape(2, 3, 2)
    return {
        "scalars": [None, True, False, 0, 0.5, -0.0, math.inf, math.nan, 1e300],
        "ints": [*edges, 2**53 + 1, -(7**800)],
        "text": ["", "plain", "\ufeffé☃😀", "x" * 49, "\0"],
        "bytes": [b"", b"\x00\xff", bytearray(), bytearray(b"\x80a"), bytes(range(256))],
        "containers": [(), (1,), (1, 2), (1, 2, 3), (1, 2, 3, 4), set(), {1, "a"}, frozenset([(1, 2)]), {}, [[]]],
        "dicts": [
            {"z": 1, "10": 2, "2": 3, "__proto__": 4, 5: 6, (1, b"k"): None},
            collections.OrderedDict(b=1, a=2),
            collections.OrderedDict(),
            collections.defaultdict(list, a=[1]),
            collections.defaultdict(int),
            collections.Counter("aab"),
        ],
        "shared": [row, {"again": row}, (row, row)],
        "arrays": [ramp, ramp.T, ramp.transpose(1, 2, 0), ramp[:, ::-2], ramp.astype(">c8"), ramp[:0], np.float32(1.5)],
    }


def torch_samples():
    import ml_dtypes
    import torch

    ramp = torch.arange(6, dtype=torch.int32).reshape(2, 3)
    return {
        "ml_dtypes": [np.arange(3).astype(ml_dtypes.bfloat16), ml_dtypes.float8_e5m2(2)],
        "torch views": [ramp.t()[1:], ramp[:1].expand(4, 3), ramp[:0], ramp.to(torch.uint16), ramp.shape],
        "torch state": torch.nn.ParameterDict({"w": torch.nn.Parameter(torch.ones(2))}).state_dict(keep_vars=True),
    }


def refused_samples():
    looped_list, looped_tuple = [], ([], 1, 2, 3)
    looped_list.append(looped_list)
    looped_tuple[0].append(looped_tuple)
    refused = {
        "Point": Point(),
        "Keyed": Keyed(),
        "datetime.date": datetime.date(2020, 1, 2),
        "complex": 1j,
        "builtins.len": len,
        "list that contains itself": looped_list,
        "tuple that contains itself": looped_tuple,
        "O8": np.array([None]),
        "U2": np.array(["ab"]),
        "M8": np.array([1], dtype="M8[s]"),
        "recarray": np.zeros(1).view(np.recarray),
    }
    if HAS_TORCH:
        import ml_dtypes
        import torch

        refused["ml_dtypes.int4"] = np.zeros(1, ml_dtypes.int4)
        refused["conj"] = torch.ones(1, dtype=torch.complex64).conj()
        refused["float8_e4m3fnuz"] = torch.zeros(1, dtype=torch.float8_e4m3fnuz)
    return refused


def samples():
    values = {**plain_samples(), **(torch_samples() if HAS_TORCH else {})}
    result = [
        {"name": f"{name}, protocol {protocol}", "pickle": text(pickle.dumps(value, protocol)), "value": tagged(value)}
        for name, value in values.items()
        for protocol in ((2, 5) if "torch" in name else (2, 3, 4, 5))
    ]
    return result + [
        {"name": f"refusal of {name}", "pickle": text(pickle.dumps(value, 4)), "refusal": name}
        for name, value in refused_samples().items()
    ]


def layouts(folder):
    random = np.random.default_rng(5)
    expected = []
    for index in range(200):
        dtype = np.dtype(random.choice(["<", ">"]) + random.choice(NUMPY_CODES))
        shape = random.integers(0 if index % 10 == 0 else 1, 6, random.integers(0, 5))
        raw = random.integers(0, 2 if dtype.kind == "b" else 256, math.prod(shape) * dtype.itemsize, dtype="u1")
        array = raw.view(dtype).reshape(shape).transpose(random.permutation(len(shape)))
        if index % 3 == 0:
            array = array[(..., *(slice(None, None, random.choice([-2, -1, 1, 2])) for _ in shape))]
        maxframe_stub.write_value(Path(folder, str(index)), array)
        expected.append(tagged(array))
    return expected


def envelopes(folder):
    result = []
    for index in range(len(os.listdir(folder))):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            value = maxframe_stub.read_value(Path(folder, str(index)))
        maxframe_stub.write_value(Path(folder, str(index)), value)
        result.append(tagged(value))
    return result


def pickles():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        values = [pickle.loads(base64.b64decode(item)) for item in json.load(sys.stdin)]
    return [
        {"value": tagged(value), "repr": repr(value), "back": text(pickle.dumps(value, 2 + index % 4))}
        for index, value in enumerate(values)
    ]


def frames():
    program = reference("tensor_frames")
    result = []
    for message in json.load(sys.stdin):
        tensor = program.SimpleTensorDecoder().decode([bytearray(base64.b64decode(frame)) for frame in message])
        back = program.SimpleTensorEncoder().encode(tensor)
        result.append({"value": tagged(tensor), "back": [text(frame) for frame in back]})
    return result


def rows():
    import pyarrow as pa

    program = reference("ray_tensor_table")
    result = []
    for metadata, buffer in json.load(sys.stdin):
        columns = {"_buffer": [base64.b64decode(buffer)], "_metadata": [base64.b64decode(metadata)]}
        batch = program.deserialize_table_to_tensors(pa.table(columns))
        back = program.serialize_tensors_to_table(batch)
        result.append({"value": tagged(batch), "back": [text(back[name][0].as_py()) for name in reversed(columns)]})
    return result


if __name__ == "__main__":
    command = {run.__name__: run for run in (samples, layouts, envelopes, pickles, frames, rows)}[sys.argv[1]]
    json.dump(command(*sys.argv[2:]), sys.stdout)

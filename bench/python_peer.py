"""The Python side of the python suite.

python_peer.py codec KIND    times the package and pickle, and prints the microseconds as JSON
python_peer.py echo FORMAT   answers each length-prefixed message on standard input with the same batch
"""

import json
import pickle
import struct
import sys
import time

import numpy as np
import tensorwire


def filled(dtype, *shape):
    return (np.arange(np.prod(shape)) * 31 % 50_000).astype(dtype).reshape(shape)


def request(i):
    return {name: filled("i8", 1, 8 + i * 37 % 121) for name in ("input_ids", "attention_mask", "token_type_ids")}


def tokens(_):
    return {"input_ids": filled("i8", 32, 512), "attention_mask": filled("i8", 32, 512), "labels": filled("i8", 32)}


def ragged(i):
    return {"boxes": [filled("f4", 1 + (i + box * 7919) % 64, 4) for box in range(4096)]}


def vision(_):
    return {"pixels": filled("f4", 32, 3, 224, 224), "labels": filled("i8", 32)}


# Each kind, and how many different messages of it are sent in turn.
KINDS = {"request": (request, 256), "tokens": (tokens, 8), "ragged": (ragged, 3), "vision": (vision, 2)}


def race(contenders, rounds=15, sample_seconds=0.01):
    """Microseconds for each item: the lower quartile of samples that the contenders take in turns."""
    samples = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, (run, items) in contenders.items():
            start, calls = time.perf_counter(), 0
            while time.perf_counter() - start < sample_seconds:
                for item in items:
                    run(item)
                calls += len(items)
            samples[name].append((time.perf_counter() - start) * 1e6 / calls)
    return {name: sorted(times)[rounds // 4] for name, times in samples.items()}


def codec(kind):
    make, count = KINDS[kind]
    inputs = [(make(i), {"id": f"request-{i * 7919}"}) for i in range(count)]
    ours = [tensorwire.encode(batch, meta=meta) for batch, meta in inputs]
    theirs = [pickle.dumps(item, 5) for item in inputs]
    for data, (batch, meta) in zip(ours, inputs):
        decoded = tensorwire.decode(data)
        np.testing.assert_equal((dict(decoded), decoded.meta), (batch, meta))
    contenders = {
        "encode": (lambda item: tensorwire.encode(item[0], meta=item[1]), inputs),
        "pickle.dumps": (lambda item: pickle.dumps(item, 5), inputs),
        "decode": (tensorwire.decode, ours),
        "pickle.loads": (pickle.loads, theirs),
    }
    print(json.dumps(race(contenders)))


def each_tensor(tensors, change):
    return {name: [*map(change, x)] if isinstance(x, list) else change(x) for name, x in tensors.items()}


def echo_json(data):
    message = json.loads(data)
    batch = each_tensor(message["tensors"], lambda x: np.array(x["data"], x["dtype"]).reshape(x["shape"]))
    tensors = each_tensor(batch, lambda x: {"dtype": NAMES[x.dtype], "shape": x.shape, "data": x.ravel().tolist()})
    return [json.dumps({"tensors": tensors, "meta": message["meta"]}, separators=(",", ":")).encode()]


def echo_msgpack(data):
    import msgpack

    message = msgpack.unpackb(data)
    batch = each_tensor(message["tensors"], lambda x: np.ndarray(x["shape"], x["dtype"], x["data"]))
    tensors = each_tensor(batch, lambda x: {"dtype": NAMES[x.dtype], "shape": x.shape, "data": x.data})
    return [msgpack.packb({"tensors": tensors, "meta": message["meta"]})]


def echo_tensorwire(data):
    batch = tensorwire.decode(data)
    return tensorwire.encode_parts(batch) if len(data) > 2**22 else [tensorwire.encode(batch)]


# `dtype.name` takes microseconds, which the peers are spared.
NAMES = {np.dtype(name): name for name in ("int64", "float32")}


def echo(name):
    answer = {"tensorwire": echo_tensorwire, "msgpack": echo_msgpack, "JSON": echo_json}[name]
    with open(0, "rb") as source, open(1, "wb", 2**16) as sink:
        while prefix := source.read(8):
            parts = answer(source.read(struct.unpack("<Q", prefix)[0]))
            sink.writelines([struct.pack("<Q", sum(map(len, parts))), *parts])
            sink.flush()


if __name__ == "__main__":
    {"codec": codec, "echo": echo}[sys.argv[1]](sys.argv[2])

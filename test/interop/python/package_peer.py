"""Reads each message given on stdin with the Python package, and prints what it found or why it refused."""

import base64
import io
import json
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "python" / "src"))
import tensorwire


def described(value):
    if isinstance(value, list):
        return [described(item) for item in value]
    return {"dtype": value.dtype.name, "shape": value.shape, "data": value.tobytes().hex()}


def verdict(action):
    try:
        return {"found": [{"tensors": [[k, described(v)] for k, v in b.items()], "meta": b.meta} for b in action()]}
    except ValueError as error:
        return {"refused": str(error)}


def verdicts(data):
    return [verdict(lambda: [tensorwire.decode(data)]), verdict(lambda: list(tensorwire.read(io.BytesIO(data))))]


def rewritten(data):
    """The message again: from numpy's views, from Fortran-order copies with a checksum, from torch, and as a stream."""
    batch = tensorwire.decode(data)
    turned = {
        name: [np.array(x, order="F") for x in value] if isinstance(value, list) else np.array(value, order="F")
        for name, value in batch.items()
    }
    stream = io.BytesIO()
    tensorwire.write(stream, [batch, batch])
    messages = [
        tensorwire.encode(batch),
        tensorwire.encode(turned, meta=batch.meta, checksum=True),
        b"".join(tensorwire.encode_parts(tensorwire.decode(bytearray(data), as_torch=True, copy=False))),
        stream.getvalue(),
    ]
    return [base64.b64encode(message).decode() for message in messages]


def compressed(data):
    """The message again, plain and compressed."""
    batch = tensorwire.decode(data)
    return [base64.b64encode(tensorwire.encode(batch, compress=flag, checksum=flag)).decode() for flag in (False, True)]


if __name__ == "__main__":
    run = {"verdicts": verdicts, "rewritten": rewritten, "compressed": compressed}[sys.argv[1]]
    print(json.dumps([run(base64.b64decode(item)) for item in json.load(sys.stdin)]))

"""Follows compositions of the verbs with numpy. Reads them as JSON, and prints each result's shape and bytes."""

import json
import sys

import numpy as np


def cast(array, dtype, options):
    """The arithmetic that docs/tensors.md describes, with overflow clamped."""
    if "scale" in options:
        work = np.float64 if 8 in (array.itemsize, dtype.itemsize) else np.float32
        lengths = [-1 if axis == options.get("axis") else 1 for axis in range(array.ndim)]
        scale, bias = (np.array(options[name], work).reshape(lengths) for name in ("scale", "bias"))
        array = array.astype(work) * scale + bias
    if dtype.kind == "f":
        return array.astype(dtype)
    whole = (np.rint if options["round"] == "nearest" else np.trunc)(array.astype(np.float64))
    return np.clip(whole, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def stack(members, options, value):
    slot = [max(lengths) for lengths in zip(*(member.shape for member in members), strict=True)]
    if not slot:
        return np.stack(members)
    slot[0] = options.get("length", slot[0])
    padded = []
    for member in members:
        gaps = np.subtract(slot, member.shape)
        widths = [(gap, 0) if options["side"] == "left" else (0, gap) for gap in gaps]
        padded.append(np.pad(member, widths, constant_values=value))
    return np.stack(padded)


def follow(node):
    dtype = np.dtype(node["dtype"])
    if node["verb"] == "tensor":
        return np.array(node["values"], dtype).reshape(node["shape"])
    inputs = [follow(inner) for inner in node["of"]]
    first = inputs[0]
    verbs = {
        "bands": lambda: first,
        "reshape": lambda: first.reshape(node["shape"]),
        "cast": lambda: cast(first, dtype, node["options"]),
        "permute": lambda: first.transpose(node["axes"]),
        "slice": lambda: first[tuple(slice(*bounds) for bounds in node["slices"])],
        "unstack": lambda: np.moveaxis(first, node["axis"], 0)[node["index"]],
        "take": lambda: np.take(first, np.array(node["indices"], int).reshape(node["indexShape"]), node["axis"]),
        "pad": lambda: np.pad(first, node["widths"], constant_values=9) if first.ndim else first,
        "concat": lambda: np.concatenate(inputs, node["axis"]),
        "stack": lambda: stack(inputs, node["options"], 7),
        "mask": lambda: stack([np.ones_like(member) for member in inputs], node["options"], 0),
    }
    return np.asarray(verbs[node["verb"]]())


results = [follow(node) for node in json.load(sys.stdin)]
json.dump([[result.dtype.name, result.shape, result.tobytes().hex()] for result in results], sys.stdout)

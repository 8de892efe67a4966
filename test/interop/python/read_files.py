"""Reads safetensors, npy and npz files with their own libraries, and prints what each holds as one line of JSON."""

import hashlib
import json
import sys
import zipfile

import numpy as np


def tagged(dtype, shape, data):
    return {"$tensor": {"dtype": dtype, "shape": list(shape), "sha256": hashlib.sha256(data).hexdigest()}}


def tagged_array(array):
    return tagged(array.dtype.name, array.shape, array.tobytes())


def read_safetensors(path):
    import torch
    from safetensors import safe_open

    def tagged_torch(tensor):
        data = tensor.reshape(-1).view(torch.uint8).numpy().tobytes() if tensor.numel() else b""
        return tagged(str(tensor.dtype).removeprefix("torch."), tensor.shape, data)

    with safe_open(path, "pt") as file:
        names = file.keys()
        return {"tensors": {name: tagged_torch(file.get_tensor(name)) for name in names}, "meta": file.metadata()}


def read(path):
    if path.endswith(".safetensors"):
        return read_safetensors(path)
    if path.endswith(".npy"):
        return tagged_array(np.load(path))
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
    with np.load(path) as archive:
        return {"$dict": [[name, tagged_array(archive[name])] for name in archive.files]}


print(json.dumps([read(path) for path in sys.argv[1:]]))

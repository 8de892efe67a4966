"""Writes files with torch.save, and describes what torch.load makes of a file.

torch_peer.py make FOLDER    prints the tensors of each file that it wrote
torch_peer.py load FILE...   prints the tensors and other values of each, and the names that share a storage
torch_peer.py large FILE     writes a state dict of 2 GB
torch_peer.py same PT SAFETENSORS
"""

import argparse
import enum
import hashlib
import json
import sys
import warnings
import zipfile
from pathlib import Path

import safetensors.torch
import torch

DTYPES = [f"{kind}{bits}" for kind in ("uint", "int") for bits in (8, 16, 32, 64)]
DTYPES += ["bool", "float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64"]
DTYPES += ["complex64", "complex128"]


class Split(enum.Enum):
    TRAIN = 1


def describe(tensor):
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.detach().reshape(-1))
    digest = hashlib.sha256(flat.view(torch.uint8).numpy().tobytes()).hexdigest()[:16]
    return f"{str(tensor.dtype).removeprefix('torch.')} {list(tensor.shape)} {digest}"


def holds_tensor(value):
    members = value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else []
    return isinstance(value, torch.Tensor) or any(map(holds_tensor, members))


def leaves(value, name=None):
    """Each tensor, and each value without one, under its dotted name."""
    if isinstance(value, torch.Tensor) or not holds_tensor(value):
        yield name or "value", value
        return
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(member, str(key) if name is None else f"{name}.{key}")


def tensors_of(value):
    return {name: describe(leaf) for name, leaf in leaves(value) if isinstance(leaf, torch.Tensor)}


def every_dtype():
    raw = torch.arange(96, dtype=torch.uint8)
    return {name: raw > 40 if name == "bool" else raw.clone().view(getattr(torch, name)).view(2, -1) for name in DTYPES}


def views():
    base = torch.arange(24.0).view(4, 6)
    return {
        "base": base,
        "tied": base.detach(),
        "rows": base[1:3],
        "transposed": base.T,
        "stepped": base[1:, ::2],
        "expanded": base[2].expand(3, 6),
        "windows": base.view(-1).unfold(0, 5, 2),
        "scalar": base[3, 1],
        "none": base[:0],
        "empty": torch.zeros(0, 3),
        "wide": torch.arange(8, dtype=torch.int32).view(torch.uint16)[3:9:2],
        "channels_last": torch.arange(24).view(1, 2, 3, 4).contiguous(memory_format=torch.channels_last),
        "parameter": torch.nn.Parameter(torch.ones(2)),
        "list": [torch.ones(1), base[0]],
    }


def checkpoint():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(4, 3)).square().sum().backward()
    optimizer.step()
    return {"epoch": 3, "model": model.state_dict(), "optimizer": optimizer.state_dict()}


def strange():
    return {
        "sparse": torch.eye(2).to_sparse(),
        "quantised": torch.quantize_per_tensor(torch.ones(3), 0.5, 0, torch.qint32),
        "meta": torch.ones(2, device="meta"),
        "conjugate": torch.ones(1, dtype=torch.complex64).conj(),
        "rare": torch.ones(2).to(torch.float8_e4m3fnuz),
        "args": argparse.Namespace(rate=torch.ones(5, dtype=torch.float64)),
        "by_key": {Split.TRAIN: 1, torch.ones(1): 2, "plain": 3},
    }


def make(folder):
    expected = {}

    def save(name, value, others=None, **options):
        torch.save({**others, **value} if others else value, folder / name, **options)
        expected[name] = tensors_of(value)

    for suffix, is_zip in [("pt", True), ("pth", False)]:
        layout = {"_use_new_zipfile_serialization": is_zip}
        save(f"dtypes.{suffix}", every_dtype(), **layout)
        save(f"views.{suffix}", views(), **layout)
        save(f"checkpoint.{suffix}", checkpoint(), **layout)
        save(f"strange.{suffix}", {"weight": torch.arange(3.0)}, strange(), **layout)
        save(f"strange-module.{suffix}", {"weight": torch.ones(3)}, {"model": torch.nn.Linear(2, 2)}, **layout)
        save(f"protocol-5.{suffix}", checkpoint(), pickle_protocol=5, **layout)
        save(f"many.{suffix}", {f"layer.{i}": torch.full((3,), i) for i in range(3000)}, **layout)
        large = torch.arange(2500 * 1000).view(2500, 1000)
        save(f"large.{suffix}", {"all": large, "transposed": large.T, "columns": large[:, 5:9]}, **layout)
        save(f"value.{suffix}", torch.arange(6).view(2, 3), **layout)

    torch.serialization.set_crc32_options(False)
    save("no-crc.pt", views())
    torch.serialization.set_crc32_options(True)
    with torch.utils.serialization.config.patch({"save.storage_alignment": 4096}):
        save("aligned.pt", views())

    # As a file manager zips a folder again: deflated, in another order, and with an entry for the folder.
    with zipfile.ZipFile(folder / "views.pt") as old, zipfile.ZipFile(folder / "deflated.pt", "w") as new:
        new.mkdir("views")
        for name in reversed(old.namelist()):
            new.writestr(name, old.read(name), zipfile.ZIP_DEFLATED)
    expected["deflated.pt"] = tensors_of(torch.load(folder / "deflated.pt"))

    torch.serialization.register_package(0, lambda _: "cuda:0", lambda *_: None)
    save("gpu.pt", checkpoint())
    torch.jit.script(torch.nn.Linear(1, 1)).save(folder / "script.pt")
    return expected


def load(path):
    mapped, read = (torch.load(path, weights_only=True, mmap=mmap) for mmap in (True, False))
    assert tensors_of(mapped) == tensors_of(read)
    storages = {}
    for name, leaf in leaves(mapped):
        if isinstance(leaf, torch.Tensor) and leaf.numel():
            assert leaf.data_ptr() % 64 == 0 and leaf.is_contiguous()
            storages.setdefault(leaf.data_ptr(), []).append(name)
    assert zipfile.ZipFile(path).testzip() is None
    return {
        "tensors": tensors_of(read),
        "others": {name: repr(leaf) for name, leaf in leaves(read) if not isinstance(leaf, torch.Tensor)},
        "tied": [names for names in storages.values() if len(names) > 1],
    }


def large(path):
    """An embedding of 400 MB, and 48 layers."""
    shapes = {"embedding": (100_000, 1024)}
    for i in range(48):
        shapes |= {f"{i}.up": (4096, 1024), f"{i}.down": (1024, 4096), f"{i}.bias": (1024,)}
    torch.save({name: torch.rand(shape) for name, shape in shapes.items()}, path)


def same(pt, other):
    saved = torch.load(pt, weights_only=True, mmap=True)
    with safetensors.safe_open(other, "pt") as file:
        names = file.keys()
        return sorted(saved) == sorted(names) and all(torch.equal(saved[name], file.get_tensor(name)) for name in names)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    command, *paths = sys.argv[1:]
    if command == "load":
        print(json.dumps([load(path) for path in paths]))
    else:
        print(json.dumps({"make": make, "large": large, "same": same}[command](*map(Path, paths)), indent=1))

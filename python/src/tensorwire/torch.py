"""For torch's DataLoader: a dataset over files of batches, and a collate function that keeps every sample's meta."""

from __future__ import annotations

import cmath
import operator
import os
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from ._batch import Batch
from ._checksums import Checksum
from ._decode import decode
from ._encode import encode
from ._outputs import READ_OPTIONS
from ._shards import ShardIndex
from ._support import Memo, import_extra
from ._unpack import unpack

__all__ = ["ShardDataset", "collate"]

torch = import_extra("torch", "for tensorwire.torch")

# Linux allows a process 65,530 mappings in all.
MAX_MAPPED_FILES = 4096


class ShardDataset(torch.utils.data.Dataset):  # type: ignore[misc, name-defined]
    """The batches of many files, by index. Files are mapped into memory, and only their headers are read at first.

    An item is a Batch of torch tensors that are copies, so changing one in place does not change the next epoch.
    With `as_torch=False` it has read-only numpy views on the file.

    >>> loader = DataLoader(ShardDataset(sorted(glob("*.arrows"))), batch_size=32, num_workers=4, collate_fn=collate)
    """

    def __init__(
        self,
        paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        *,
        checksum: Checksum = "auto",
        as_torch: bool = True,
    ) -> None:
        self._options = READ_OPTIONS[checksum, as_torch, None, False]
        each_path = [paths] if isinstance(paths, (str, os.PathLike)) else paths
        self._shards = [ShardIndex(os.path.abspath(path)) for path in each_path]
        if not self._shards:
            raise ValueError("ShardDataset was given no paths; if they come from a pattern, it matched nothing")
        self._starts = [0, *accumulate(len(shard.places) for shard in self._shards)]
        self._maps = Memo(ShardIndex.map, MAX_MAPPED_FILES)

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Batch:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"the dataset has {len(self)} batches, so none at index {index}")
        index = operator.index(index) % len(self)
        number = bisect_right(self._starts, index) - 1
        shard, place = self._shards[number], index - self._starts[number]
        try:
            return unpack(shard.row(self._maps[shard], place), self._options)
        except ValueError as error:
            raise ValueError(f"batch {place} of {shard.path}: {error}") from error


def _as_tensor(value: Any) -> Any:
    # A message converts every dtype and layout, where `torch.tensor` refuses small floats and negative strides.
    return decode(encode({"": value}), as_torch=True)[""] if isinstance(value, (np.ndarray, np.generic)) else value


def _filled(name: str, shape: list[int], pad: float, like: Any) -> Any:
    try:
        value = torch.full((), pad, dtype=like.dtype)
        held, is_float = value.item(), like.is_floating_point() or like.is_complex()
        # A float may be rounded, but not to infinity or NaN.
        is_rounded = is_float and cmath.isfinite(pad) and cmath.isfinite(held)
        is_held = held == pad or is_rounded or (cmath.isnan(pad) and cmath.isnan(held))
    except RuntimeError:
        is_held = False
    if not is_held:
        raise ValueError(f"{name!r} is {like.dtype}, which cannot hold the pad value {pad}")
    return like.new_empty(shape).copy_(value)


def _stack(name: str, tensors: list[Any], pad: float | None, side: str) -> Any:
    first = tensors[0]
    for place, tensor in enumerate(tensors):
        if not isinstance(tensor, torch.Tensor):
            raise ValueError(f"{name!r} is a {type(tensor).__name__} in sample {place}; expected a tensor")  # noqa: TRY004
        is_alike = tensor.dtype == first.dtype and tensor.ndim == first.ndim
        if not is_alike or (pad is None and tensor.shape != first.shape):
            found = (
                f"{first.dtype}{list(first.shape)} in sample 0 and {tensor.dtype}{list(tensor.shape)} in sample {place}"
            )
            raise ValueError(f"{name!r} is {found}" + ("; give it a pad value" if is_alike else ""))
    if pad is None or all(tensor.shape == first.shape for tensor in tensors):
        # In a worker, this stacks straight into shared memory.
        return torch.utils.data.default_collate(tensors)
    shape = [max(lengths) for lengths in zip(*(tensor.shape for tensor in tensors))]
    stacked = _filled(name, [len(tensors), *shape], pad, first)
    for place, tensor in enumerate(tensors):
        region = [slice(length) for length in tensor.shape]
        if side == "left":
            region[0] = slice(shape[0] - len(tensor), None)
        stacked[(place, *region)] = tensor
    return stacked


def collate(
    samples: Sequence[Mapping[str, Any]],
    *,
    pad: float | Mapping[str, float] | None = 0,
    side: Literal["right", "left"] = "right",
) -> Batch:
    """Stacks each name's tensors along a new first axis. The result's `meta` is a list of every sample's.

    Tensors that differ in shape are padded to the largest with `pad`: one value, or a value for each name that may be
    padded, or None to refuse. `side` is where the samples' first axis is padded. A name that holds a list gives a list
    with each sample's list.

    >>> DataLoader(dataset, batch_size=32, collate_fn=partial(collate, pad={"ids": 0, "labels": -100}))
    """
    if side not in ("right", "left"):
        raise ValueError(f"side must be right or left; got {side!r}")
    if isinstance(samples, Mapping) or not samples:
        raise ValueError("collate takes a list of one or more samples; with batch_size=None, leave collate_fn out")
    for place, sample in enumerate(samples):
        if sample.keys() != samples[0].keys():
            raise ValueError(f"sample {place} has the names {list(sample)}, and sample 0 has {list(samples[0])}")
    if isinstance(pad, Mapping) and (unknown := [name for name in pad if name not in samples[0]]):
        raise ValueError(f"pad names {unknown}, but the samples have {list(samples[0])}")
    batch = Batch()
    for name in samples[0]:
        values = [sample[name] for sample in samples]
        if all(isinstance(value, (list, tuple)) for value in values):
            batch[name] = [[_as_tensor(item) for item in value] for value in values]
        else:
            value = pad.get(name) if isinstance(pad, Mapping) else pad
            batch[name] = _stack(name, [_as_tensor(item) for item in values], value, side)
    batch.meta = [getattr(sample, "meta", None) for sample in samples]
    return batch

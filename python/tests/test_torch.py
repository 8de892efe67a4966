"""torch tensors in and out, pinned memory, and tensorwire.torch."""

import pickle
from functools import partial

import numpy as np
import polars
import pyarrow as pa
import pytest
import torch
from torch.utils.data import DataLoader, default_collate

import tensorwire
from tensorwire.torch import ShardDataset, collate

RAMP = torch.arange(6.0).reshape(2, 3)
MIXED = {"a": torch.tensor(True), "b": [RAMP.bfloat16(), RAMP[:0]], "c": RAMP.to(torch.complex128)}


def sample(number):
    batch = tensorwire.Batch(ids=np.arange(1 + number % 3) + number, boxes=[np.ones((number, 4))])
    batch.meta = {"number": number}
    return batch


@pytest.fixture
def shards(tmp_path):
    counts = {"a": range(3), "empty": range(0), "b": range(3, 8)}
    for name, numbers in counts.items():
        tensorwire.write(tmp_path / name, map(sample, numbers), checksum=True)
    return [tmp_path / name for name in counts]


def test_views_on_writable_data():
    data = bytearray(tensorwire.encode(MIXED))
    views = tensorwire.decode(data, as_torch=True, copy=False)
    copies = tensorwire.decode(data, as_torch=True)
    torch.testing.assert_close(dict(views), MIXED)
    views["b"][0] += 1
    assert tensorwire.decode(data, as_torch=True)["b"][0].tolist() == (RAMP + 1).tolist()
    torch.testing.assert_close(dict(copies), MIXED)


@pytest.mark.parametrize(
    ("kind", "reason"),
    [(bytes, "read-only.*bytearray"), (lambda data: memoryview(bytearray(8) + data)[8:], "not aligned")],
)
def test_where_a_view_is_not_safe_it_warns_and_copies(kind, reason):
    data = kind(tensorwire.encode(MIXED))
    with pytest.warns(UserWarning, match=reason):
        batch = tensorwire.decode(data, as_torch=True, copy=False)
    batch["c"] += 1
    assert bytes(data) == tensorwire.encode(MIXED)


def test_writes_to_views_on_a_file_do_not_reach_it(shards):
    with open(shards[0], "rb") as file:
        for source in (shards[0], file):
            for batch in tensorwire.read(source, as_torch=True, copy=False):
                batch["ids"] += 1
    assert [batch["ids"][0] for batch in tensorwire.read(shards[0], checksum="require")] == [0, 1, 2]


def test_pinned_tensors_share_one_buffer(monkeypatch):
    """Pinning takes a GPU, so torch's allocation is replaced by one that records the request."""
    pinned, empty = [], torch.empty

    def allocate(*args, pin_memory, **options):
        pinned.append(pin_memory and empty(*args, **options))
        return pinned[-1]

    monkeypatch.setattr(torch, "empty", allocate)
    batch = tensorwire.decode(tensorwire.encode(MIXED), pin_memory=True)
    monkeypatch.undo()
    torch.testing.assert_close(dict(batch), MIXED)
    [buffer] = pinned
    assert {x.untyped_storage().data_ptr() for x in (batch["a"], *batch["b"], batch["c"])} == {buffer.data_ptr()}


def test_where_torch_cannot_pin_the_error_says_so():
    data = tensorwire.encode(MIXED)
    if torch.accelerator.is_available():
        assert tensorwire.decode(data, pin_memory=True)["c"].is_pinned()
    else:
        with pytest.raises(RuntimeError, match="cannot pin memory here"):
            tensorwire.decode(data, pin_memory=True)


def test_a_tensor_on_another_device_is_read_by_copy_():
    """It stands in for a CUDA tensor: it has no memory here, and answers only to `detach` and `copy_`."""

    class Remote(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, operation, types, args, kwargs=None):
            return remote() if operation is torch.ops.aten.detach.default else args[0].copy_(RAMP)

    def remote():
        return torch.Tensor._make_wrapper_subclass(Remote, RAMP.shape, dtype=RAMP.dtype, device="meta")

    assert tensorwire.encode({"x": remote()}) == tensorwire.encode({"x": RAMP.numpy()})


def test_inputs_are_viewed_and_left_as_they_were():
    x = torch.zeros(100)
    parts = tensorwire.encode_parts({"x": x, "w": torch.nn.Parameter(RAMP), "neg": (RAMP * 1j).conj().imag})
    x += 1
    batch = tensorwire.decode(b"".join(parts))
    assert [batch[name].tolist() for name in batch] == [[1] * 100, RAMP.tolist(), (-RAMP).tolist()]
    assert x.untyped_storage().resizable()


def test_a_dataset_indexes_across_files_and_gives_copies(shards):
    dataset = ShardDataset(shards, checksum="require")
    dataset[0]["ids"].add_(5)
    for each in (dataset, pickle.loads(pickle.dumps(dataset)), ShardDataset(map(str, shards), as_torch=False)):
        assert [tensorwire.encode(item) for item in each] == [tensorwire.encode(sample(n)) for n in range(8)]
    assert (len(dataset), dataset[-1].meta, len(ShardDataset(shards[0]))) == (8, {"number": 7}, 3)


@pytest.mark.parametrize("compression", ["uncompressed", "zstd"])
def test_a_dataset_reads_what_polars_wrote(tmp_path, compression):
    batches = [{"x": np.arange(length)} for length in (100, 1, 0, 50)]
    table = pa.concat_tables(map(tensorwire.to_table, batches))
    polars.from_arrow(table).write_ipc(tmp_path / "a", compression=compression)
    assert [item["x"].tolist() for item in ShardDataset(tmp_path / "a")] == [batch["x"].tolist() for batch in batches]


def test_a_dataset_names_the_file_at_fault(shards):
    dataset = ShardDataset(shards)
    shards[2].write_bytes(shards[2].read_bytes()[:-8])
    with pytest.raises(ValueError, match=f"batch 1 of {shards[2]}: the file has changed"):
        dataset[4]
    with pytest.raises(ValueError, match=f"{shards[2]}: the stream ends early"):
        ShardDataset(shards)
    with pytest.raises(ValueError, match="no paths"):
        ShardDataset([])


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_workers_keep_every_meta(shards):
    dataset = ShardDataset(shards)
    assert dataset[0].meta == {"number": 0}
    batches = list(DataLoader(dataset, batch_size=3, num_workers=2, collate_fn=partial(collate, pad=-1)))
    assert [meta["number"] for batch in batches for meta in batch.meta] == list(range(8))
    assert batches[1]["ids"].tolist() == [[3, -1, -1], [4, 5, -1], [5, 6, 7]]
    assert [[len(boxes) for boxes in each] for each in batches[2]["boxes"]] == [[6], [7]]


def test_collate_pads_every_axis_and_the_first_on_either_side():
    samples = [{"x": np.array([[1, 2]]), "y": np.uint8(1)}, {"x": np.array([[3], [4]]), "y": np.uint8(2)}]
    assert collate(samples)["x"].tolist() == [[[1, 2], [0, 0]], [[3, 0], [4, 0]]]
    batch = collate(samples, pad={"x": 9}, side="left")
    assert batch["x"].tolist() == [[[9, 9], [1, 2]], [[3, 9], [4, 9]]]
    assert (batch["y"].tolist(), batch.meta) == ([1, 2], [None, None])


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        ({"x": np.ones(2, "u1")}, {"pad": None}, "give it a pad value"),
        ({"x": np.ones(2, "u1")}, {"pad": -100}, "cannot hold"),
        ({"x": np.ones(2, "u1")}, {"pad": {"z": 0}}, "pad names"),
        ({"x": np.ones(1, "f4")}, {}, "float32.* in sample 1"),
        ({"x": [np.ones(1, "u1")]}, {}, "list in sample 1"),
        ({"y": np.ones(1, "u1")}, {}, "sample 1 has the names"),
    ],
)
def test_collate_refuses_what_does_not_fit(other, options, message):
    with pytest.raises(ValueError, match=message):
        collate([{"x": np.ones(1, "u1")}, other], **options)


def test_the_default_collate_warns_that_it_loses_meta():
    samples = [tensorwire.decode(tensorwire.encode({"x": RAMP}, meta=n), as_torch=True) for n in range(2)]
    with pytest.warns(UserWarning, match="only the first sample's meta"):
        assert default_collate(samples)["x"].shape == (2, 2, 3)
    assert [batch.meta for batch in DataLoader(samples, batch_size=None)] == [0, 1]


def test_a_pad_value_is_rounded_but_never_made_infinite_or_nan():
    def padding(dtype, pad):
        return str(collate([{"x": torch.ones(n).to(dtype)} for n in (0, 1)], pad=pad)["x"].float()[0, 0].item())

    held = [padding(torch.float16, float(pad)) for pad in ("2049", "-inf", "nan")]
    assert held == ["2048.0", "-inf", "nan"]
    for dtype, pad in [(torch.float16, -1e9), (torch.float8_e4m3fn, float("-inf"))]:
        with pytest.raises(ValueError, match="cannot hold the pad value"):
            padding(dtype, pad)

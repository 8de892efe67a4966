"""Compressed messages: round trips, views, limits and refusals."""

import io
import struct
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
import zstandard

import tensorwire
from tensorwire.torch import ShardDataset

FROZEN = Path(__file__).parents[2] / "test" / "fixtures" / "frozen" / "message"
TABLE_AT = 432
RANDOM = np.random.default_rng(18)
STEPS = RANDOM.integers(-1, 2, (400, 300, 3)) + (np.arange(400) == 0)[:, None, None] * RANDOM.integers(0, 256, (300, 3))
BATCH = {
    "ids": RANDOM.integers(0, 1000, (70, 500)).T,
    "noise": RANDOM.integers(0, 2**32, 999, dtype="u4"),
    "photo": STEPS.cumsum(axis=0).astype("u1"),
    "more": [np.ones(99, "c16"), np.ones((0, 3), "f2"), np.array(7, "i2")],
}
DATA = tensorwire.encode(BATCH, compress=True)


def with_frame(frame, size=1000):
    """A message of one uint8 tensor that is stored as this frame."""
    table = tensorwire.to_table({"x": np.zeros(size, "u1")}, compress=True)
    return pa.table({"_buffer": [frame], "_metadata": [table[1][0].as_py()[:-4] + struct.pack("<I", len(frame))]})


def test_every_writer_compresses_and_every_reader_expands(tmp_path):
    plain, stream = tensorwire.encode(BATCH), io.BytesIO()
    assert (DATA[TABLE_AT + 4], len(DATA) < len(plain) / 4) == (2, True)
    tensorwire.write(stream, BATCH, compress=True)
    tensorwire.write(tmp_path / "a.arrows", BATCH, compress=True, checksum=True)
    assert stream.getvalue() == b"".join(tensorwire.encode_parts(BATCH, compress=True)) == DATA
    assert (tmp_path / "a.arrows").stat().st_size == len(DATA)
    for batch in (
        tensorwire.decode(DATA),
        tensorwire.decode(DATA, as_torch=True),
        tensorwire.from_table(tensorwire.to_table(BATCH, compress=True, checksum=True), checksum="require"),
        *tensorwire.read(tmp_path / "a.arrows", checksum="require"),
        ShardDataset(tmp_path / "a.arrows")[0],
    ):
        assert tensorwire.encode(batch) == plain


def test_where_nothing_shrinks_the_message_is_the_plain_one():
    for batch in ({}, {"noise": BATCH["noise"]}, {"crumbs": [np.ones(1, "u1")] * 200, "zeros": np.zeros(300, "u1")}):
        assert tensorwire.encode(batch, compress=True) == tensorwire.encode(batch)


def test_a_tensor_that_is_stored_as_it_is_stays_a_view():
    data = bytearray(DATA)
    batch = tensorwire.decode(data)
    assert [np.shares_memory(batch[name], np.frombuffer(data, "u1")) for name in ("noise", "ids")] == [True, False]
    assert not batch["ids"].flags.writeable
    assert tensorwire.decode(data, copy=True)["ids"].flags.writeable
    assert torch.equal(tensorwire.decode(data, as_torch=True, copy=False)["ids"], torch.from_numpy(BATCH["ids"]))


def test_pinned_tensors_are_expanded(monkeypatch):
    empty = torch.empty
    monkeypatch.setattr(torch, "empty", lambda *args, pin_memory, **options: empty(*args, **options))
    assert tensorwire.encode(tensorwire.decode(DATA, pin_memory=True)) == tensorwire.encode(BATCH)


def test_the_frozen_messages_of_both_languages_hold_the_same():
    ours, theirs = (tensorwire.decode((FROZEN / f"v2-{name}.arrows").read_bytes()) for name in ("python", "checksum"))
    assert tensorwire.encode(ours) == tensorwire.encode(theirs)
    assert theirs["mask"].tolist() == [0] * 100 + [1] * 32_800 + [0] * 100


def test_max_expanded_bytes():
    data = tensorwire.encode({"x": np.zeros(1000, "u1")}, compress=True)
    assert tensorwire.decode(data, max_expanded_bytes=1000)["x"].shape == (1000,)
    for action in (tensorwire.decode, lambda *args, **options: list(tensorwire.read(*args, **options))):
        with pytest.raises(ValueError, match="expands to 1000 bytes, past max_expanded_bytes of 999"):
            action(data, max_expanded_bytes=999)
    bomb = bytearray(data)
    struct.pack_into("<Q", bomb, TABLE_AT + 24, 2**30 + 1)
    with pytest.raises(ValueError, match=f"max_expanded_bytes of {2**30}"):
        tensorwire.decode(bomb)
    with pytest.raises(ValueError, match=f"max_expanded_bytes of {2**30}"):
        tensorwire.decode(bomb, max_expanded_bytes=None)
    assert len(list(tensorwire.read(data, max_bytes=None, max_expanded_bytes=None))) == 1
    for option in ("max_bytes", "max_expanded_bytes"):
        for bad in ("1000", -1, float("nan")):
            with pytest.raises(ValueError, match=f"{option} must be a number of bytes"):
                list(tensorwire.read(data, **{option: bad}))


@pytest.mark.parametrize("is_sized", [True, False])
def test_a_frame_must_be_exactly_its_plane(is_sized):
    compress = zstandard.ZstdCompressor(write_content_size=is_sized).compress
    frame = compress(bytes(1000))
    assert not tensorwire.from_table(with_frame(frame))["x"].any()
    skippable = struct.pack("<II", 0x184D2A50, 0)
    for bad in (*map(compress, map(bytes, (999, 1001, 2**24))), frame + b"\0", frame * 2, frame[:-1], skippable, b""):
        with pytest.raises(ValueError, match="tensor 0: .*Zstandard frame"):
            tensorwire.from_table(with_frame(bad))


def test_without_zstandard_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "zstandard", None)
    for action in (lambda: tensorwire.decode(DATA), lambda: tensorwire.encode(BATCH, compress=True)):
        with pytest.raises(ImportError, match="pip install zstandard"):
            action()

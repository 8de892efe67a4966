"""encode and decode with numpy: bytes, views, copies and refusals."""

import copy
import pickle
import struct
import sys
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tensorwire

FROZEN = Path(__file__).parents[2] / "test" / "fixtures" / "frozen" / "message"
RAMP = np.arange(24, dtype="i2").reshape(2, 3, 4)
TABLE_AT = 432


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def with_meta_text(text):
    """A sound message around any text: a string of the same length is written, then replaced."""
    placeholder = "x" * (len(text) - 2)
    return tensorwire.encode({}, meta=placeholder).replace(f'"{placeholder}"'.encode(), text)


@pytest.mark.parametrize(("name", "checksum"), [("v1-dtypes", False), ("v1-checksum", True)])
def test_a_frozen_message_is_written_again_byte_for_byte(name, checksum):
    data = (FROZEN / f"{name}.arrows").read_bytes()
    batch = tensorwire.decode(data)
    assert tensorwire.encode(batch, checksum=checksum) == data
    assert b"".join(tensorwire.encode_parts(batch, checksum=checksum)) == data


@pytest.mark.parametrize("checksum", [False, True])
@pytest.mark.parametrize(
    "array",
    [RAMP.T, RAMP[::-1, ::2], RAMP.astype(">c8"), np.broadcast_to(RAMP, (2, 2, 3, 4)), np.float32(2), RAMP[:0].T]
    + [np.array(3, ">u4"), RAMP.astype(ml_dtypes.bfloat16).T, np.ma.masked_less(RAMP, 0), RAMP.astype(np.longlong)],
)
def test_any_layout_gives_the_bytes_of_its_dense_copy(array, checksum):
    dense = np.array(array, array.dtype.newbyteorder("="), order="C")
    batch, expected = ({"a": np.uint8(1), "x": [x, RAMP], "z": x} for x in (array, dense))
    data = tensorwire.encode(expected, checksum=checksum)
    assert tensorwire.encode(batch, checksum=checksum) == data
    assert b"".join(tensorwire.encode_parts(batch, checksum=checksum)) == data
    assert tensorwire.encode(tensorwire.from_table(tensorwire.to_table(batch)), checksum=checksum) == data
    assert tensorwire.decode(data)["z"].tolist() == array.tolist()


def test_encode_copies_once_and_the_others_never():
    x = np.ones((1000, 1000), "f4")
    data = tensorwire.encode({"x": x})
    assert peak_bytes(lambda: tensorwire.encode({"x": x}, checksum=True)) < 1.05 * x.nbytes
    assert peak_bytes(lambda: tensorwire.encode({"x": x.T}, checksum=True)) < 1.05 * x.nbytes
    assert peak_bytes(lambda: tensorwire.encode_parts({"x": x}, checksum=True)) < 0.05 * x.nbytes
    assert peak_bytes(lambda: tensorwire.decode(data)) < 0.05 * x.nbytes


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, lambda data: np.frombuffer(data, "u8")])
def test_decode_gives_read_only_views_or_writable_copies(kind):
    data = kind(tensorwire.encode({"x": RAMP}))
    view, own = (tensorwire.decode(data, copy=copy)["x"] for copy in (False, True))
    assert [np.shares_memory(x, np.frombuffer(data, "u1")) for x in (view, own)] == [True, False]
    assert [x.flags.writeable for x in (view, own)] == [False, True]
    assert view.tolist() == own.tolist() == RAMP.tolist()


def test_a_view_keeps_its_bytearray_from_being_resized():
    data = bytearray(tensorwire.encode({"x": RAMP}))
    view = tensorwire.decode(data)["x"]
    with pytest.raises(BufferError):
        data.clear()
    assert view.tolist() == RAMP.tolist()


def test_misaligned_data_is_copied_and_says_so_when_views_were_asked_for():
    data = memoryview(b"." + tensorwire.encode({"x": RAMP}))[1:]
    assert tensorwire.decode(data)["x"].flags.aligned
    with pytest.warns(UserWarning, match="not aligned") as caught:
        assert tensorwire.decode(data, copy=False)["x"].tolist() == RAMP.tolist()
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("text", "value"),
    [(b' {"a": 1.0}\n', {"a": 1.0}), (b"9007199254740993", 9007199254740992.0), (b'"\\ud800"', "\ud800")],
)
def test_meta_is_read_as_javascript_reads_it(text, value):
    assert repr(tensorwire.decode(with_meta_text(text)).meta) == repr(value)


@pytest.mark.parametrize(
    "text",
    [b"NaN", b"1e999", b"9" * 400, b"1 2", b"  ", b'"\xff"', b"\xef\xbb\xbf1", b"[" * 101 + b"]" * 101, b"[" * 10**5]
    + [b"[" + b"0," * 2**22 + b"0]"],
    ids=lambda text: repr(text[:8]),
)
def test_meta_that_javascript_refuses_is_refused(text):
    with pytest.raises(ValueError, match="meta"):
        tensorwire.decode(with_meta_text(text))


def test_meta_may_reach_its_limits():
    deep = b"[" * 100 + b"1" + b"]" * 100
    assert tensorwire.encode(tensorwire.decode(with_meta_text(deep))) == with_meta_text(deep)
    commas = ['\\"', "," * 2**22, "\\", ","]
    assert tensorwire.decode(tensorwire.encode({}, meta=commas)).meta == commas


@pytest.mark.parametrize(
    ("at", "field", "value", "message"),
    [
        (4, "H", 9, "version 1 or 2; got 9"),
        (6, "H", 1, "flags 1"),
        (52, "I", 1, "reserved"),
        (56, "Q", 8, "multiple of 16"),
        (56, "Q", 2**63 - 1008, "tensor 0"),
        (68, "H", 17, "dtype code 17"),
        (70, "H", 2, "ranks add up"),
        (72, "Q", 3, "ends at 72"),
        (72, "Q", 2**64 - 1, "does not fit"),
        (100, "i", -2, "do not add up"),
        (104, "B", 255, "UTF-8"),
    ],
)
def test_each_broken_rule_has_its_message(at, field, value, message):
    data = bytearray(tensorwire.encode({"x": RAMP}))
    struct.pack_into(f"<{field}", data, TABLE_AT + at, value)
    with pytest.raises(ValueError, match=message):
        tensorwire.decode(data)


def test_bad_arguments_are_named():
    data = tensorwire.encode({})
    for options in ({"checksum": True}, {"copy": "never"}, {"pin_memory": True, "copy": False}):
        with pytest.raises(ValueError, match=next(iter(options))):
            tensorwire.decode(data, **options)
    with pytest.raises(TypeError, match="got NoneType"):
        tensorwire.decode(None)
    with pytest.raises(TypeError, match="map names to tensors"):
        tensorwire.encode(RAMP)
    with pytest.raises(ValueError, match="under 2 GiB"):
        tensorwire.encode({"x": np.broadcast_to(np.uint8(0), 2**31)})
    with pytest.raises(ValueError, match="this has 2"):
        tensorwire.decode(data + data)


def test_checksums_without_xxhash(monkeypatch):
    data = tensorwire.encode({"x": RAMP}, checksum=True)
    monkeypatch.setitem(sys.modules, "xxhash", None)
    with pytest.warns(UserWarning, match="not verified"):
        tensorwire.decode(data)
    with pytest.raises(ImportError, match="pip install xxhash"):
        tensorwire.decode(data, checksum="require")


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda batch: pickle.loads(pickle.dumps(batch))])
def test_a_copy_of_a_batch_keeps_its_meta(clone):
    data = tensorwire.encode({"x": RAMP}, meta=[7])
    assert tensorwire.encode(clone(tensorwire.decode(data))) == data

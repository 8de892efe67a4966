"""write(append=True): the bytes, the repair of a cut tail, and the lock."""

import io
import os
import subprocess
import sys
import time
import warnings

import numpy as np
import pyarrow as pa
import pytest

import tensorwire


def numbered(*numbers, length=2):
    return [{"x": np.full(length, number)} for number in numbers]


def numbers_in(path):
    return [int(batch["x"][0]) for batch in tensorwire.read(path)]


def written(batches):
    sink = io.BytesIO()
    tensorwire.write(sink, batches)
    return sink.getvalue()


def by_pyarrow(table, new=pa.ipc.new_stream, **options):
    sink = io.BytesIO()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue()


WHOLE = written(numbered(1, 2))
TABLE = pa.ipc.open_stream(WHOLE).read_all().combine_chunks()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.arrows"


def test_appends_give_the_bytes_of_one_write(path):
    steps = [[], numbered(1), numbered(2, 3, length=40_000), [], numbered(4)]
    for batches in steps:
        tensorwire.write(path, batches, append=True)
    assert path.read_bytes() == written(batch for batches in steps for batch in batches)
    assert pa.ipc.open_stream(path.read_bytes()).read_all().num_rows == 4
    assert os.listdir(path.parent) == ["a.arrows"]


def test_a_failure_keeps_the_batches_before_it_and_a_file_can_be_appended_to_itself(path):
    with pytest.raises(ValueError, match="got str"):
        tensorwire.write(path, [*numbered(1, 2), {"x": "text"}], append=True)
    tensorwire.write(path, tensorwire.read(path), append=True)
    assert numbers_in(path) == [1, 2, 1, 2]
    with pytest.raises(TypeError, match="takes a path"):
        tensorwire.write(io.BytesIO(), [], append=True)
    with pytest.raises(ValueError, match="not a file"):
        tensorwire.write(path.parent, [], append=True)


def test_a_cut_at_any_byte_is_repaired(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    ends = {1: len(written(numbered(1))) - 8, 2: len(WHOLE) - 8}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for size in range(len(WHOLE)):
            path.write_bytes(WHOLE[:size])
            tensorwire.write(path, numbered(9), append=True)
            assert path.read_bytes() == written(numbered(*(n for n, end in ends.items() if end <= size), 9))
    assert "removed an unfinished batch of 8 bytes" in str(caught[0].message)


def test_a_flipped_bit_never_cuts_anything(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for at in range(len(WHOLE)):
        damaged = bytearray(WHOLE)
        damaged[at] ^= 1
        path.unlink(missing_ok=True)
        path.write_bytes(damaged)
        os.utime(path, (at, at))  # so that it is not taken for the file of the last turn
        try:
            tensorwire.write(path, [], append=True)
        except ValueError as error:
            assert "left as it was" in str(error)
        assert path.read_bytes() == damaged


@pytest.mark.parametrize("cut", [0, 8])
def test_it_goes_on_from_a_stream_by_pyarrow(path, cut):
    path.write_bytes(by_pyarrow(TABLE)[: -cut or None])
    tensorwire.write(path, numbered(3), append=True)
    assert numbers_in(path) == [1, 2, 3]
    assert pa.ipc.open_stream(path.read_bytes()).read_all().num_rows == 3


REFUSED = {
    "file form": by_pyarrow(TABLE, pa.ipc.new_file),
    "native dialect": by_pyarrow(pa.table({"_buffer": [b"1234"], "_metadata": [b"{}"]})),
    "Arrow compressed": by_pyarrow(TABLE, compression="zstd"),
    "its columns": by_pyarrow(TABLE.select([1, 0])),
    "runs past": by_pyarrow(TABLE)[:-20],
    "at byte 0": b"notes",
    "expected an Arrow message": WHOLE[:-8] + b"notes",
    "more follows": WHOLE + WHOLE,
    "another follows": written(numbered(1, length=1000))[:600] + WHOLE,
}


@pytest.mark.parametrize("reason", REFUSED)
def test_anything_else_is_left_alone(path, reason):
    path.write_bytes(REFUSED[reason])
    with pytest.raises(ValueError, match=reason):
        tensorwire.write(path, numbered(9), append=True)
    assert (path.read_bytes(), os.listdir(path.parent)) == (REFUSED[reason], ["a.arrows"])


def test_a_second_writer_is_refused(path):
    def batches():
        yield from numbered(1)
        for append in (True, False):
            with pytest.raises(BlockingIOError, match="being appended to"):
                tensorwire.write(path, numbered(7), append=append)
        assert numbers_in(path) == [1]
        yield from numbered(2)

    tensorwire.write(path, batches(), append=True)
    assert numbers_in(path) == [1, 2]


def test_the_lock_of_a_writer_that_died_is_taken(path):
    script = "import os, sys, tensorwire; tensorwire.write(sys.argv[1], map(os._exit, [0]), append=True)"
    environment = {**os.environ, "PYTHONPATH": os.path.dirname(tensorwire.__path__[0])}
    subprocess.run([sys.executable, "-c", script, path], check=True, env=environment)
    far = path.parent / ".a.arrows.lock" / "0000000000000000-1-1-00"
    assert len(os.listdir(far.parent)) == 1
    far.write_bytes(b".")
    with pytest.raises(BlockingIOError, match="in a minute"):
        tensorwire.write(path, numbered(7), append=True)
    os.utime(far, (time.time() - 70,) * 2)
    tensorwire.write(path, numbered(1), append=True)
    assert (numbers_in(path), os.listdir(path.parent)) == ([1], ["a.arrows"])

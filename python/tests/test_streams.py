"""read and write: files, pipes, sockets, damage, and the framing of other Arrow libraries."""

import gzip
import io
import os
import socket
import threading
from types import SimpleNamespace

import numpy as np
import polars
import pyarrow as pa
import pytest

import tensorwire

BATCHES = [{"x": np.arange(length)} for length in (3, 0, 1, 40_000)]
VALUES = [batch["x"].tolist() for batch in BATCHES]
TABLE = pa.concat_tables(map(tensorwire.to_table, BATCHES))


def values(source, **options):
    return [batch["x"].tolist() for batch in tensorwire.read(source, **options)]


def written(batches):
    sink = io.BytesIO()
    tensorwire.write(sink, batches)
    return sink.getvalue()


def by_pyarrow(table, new=pa.ipc.new_stream, **options):
    sink = io.BytesIO()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue()


def pipe(buffering):
    source, sink = os.pipe()
    return open(source, "rb", buffering), open(sink, "wb", buffering)


@pytest.mark.parametrize("connect", [socket.socketpair, lambda: pipe(0), lambda: pipe(-1)])
def test_each_batch_arrives_before_the_next_is_written(connect):
    source, sink = connect()
    arrived, waits, found = threading.Semaphore(0), [], []

    def batches():
        for batch in BATCHES:
            yield batch
            waits.append(arrived.acquire(timeout=20))

    def produce():
        with sink:
            tensorwire.write(sink, batches())

    threading.Thread(target=produce).start()
    with source:
        for batch in tensorwire.read(source):
            found.append(batch)
            arrived.release()
    assert ([batch["x"].tolist() for batch in found], waits) == (VALUES, [True] * 4)


def test_parts_go_to_sendmsg():
    source, sink = socket.socketpair()
    with source, sink:
        sink.sendmsg(tensorwire.encode_parts(BATCHES[0]))
        sink.shutdown(socket.SHUT_WR)
        assert values(source) == VALUES[:1]


def test_files_that_move_a_few_bytes_at_a_time():
    class Narrow(io.RawIOBase):
        def write(self, data):
            return file.write(data[:5])

    file = io.BytesIO()
    tensorwire.write(Narrow(), BATCHES[:3])
    file.seek(0)
    assert values(SimpleNamespace(read=lambda count: file.read(min(count, 3)))) == VALUES[:3]


def test_paths_of_files_and_pipes(tmp_path):
    with gzip.open(tmp_path / "a.gz", "wb") as file:
        tensorwire.write(file, BATCHES)
    with gzip.open(tmp_path / "a.gz") as file:
        assert values(file) == VALUES
    os.mkfifo(tmp_path / "fifo")
    threading.Thread(target=tensorwire.write, args=(tmp_path / "fifo", BATCHES)).start()
    assert values(tmp_path / "fifo") == VALUES
    with open(tmp_path / "a.gz") as file, pytest.raises(TypeError, match="'rb'"):
        values(file)


def test_views_on_a_file_hold_no_descriptor_and_outlive_the_file(tmp_path):
    path = tmp_path / "a.arrows"
    tensorwire.write(path, BATCHES[0])
    before = len(os.listdir("/dev/fd"))
    batches = [tensorwire.decode(path) for _ in range(50)]
    path.unlink()
    assert len(os.listdir("/dev/fd")) <= before
    assert [batch["x"].tolist() for batch in batches] == VALUES[:1] * 50


@pytest.mark.parametrize("kind", [bytes, io.BytesIO])
@pytest.mark.parametrize("data", [written(BATCHES[:3]), by_pyarrow(TABLE[:3])], ids=["ours", "pyarrow's"])
def test_a_cut_or_a_stray_tail_is_an_error_after_the_whole_batches(data, kind):
    assert values(kind(data + data)) == VALUES[:3] * 2
    for length in range(len(data)):
        with pytest.raises(ValueError, match="ends early"):
            values(kind(data[:length]))
    for damaged in [data[:-8], data[:-8] + bytes(8), *(data + tail for tail in (b"\n", bytes(8), data[-8:], data[:9]))]:
        found = []
        with pytest.raises(ValueError):
            found.extend(batch["x"].tolist() for batch in tensorwire.read(kind(damaged)))
        assert found == VALUES[:3]


@pytest.mark.parametrize("data", [written(BATCHES), by_pyarrow(TABLE)], ids=["ours", "pyarrow's"])
def test_max_bytes_and_the_errors_of_the_source_itself(data):
    with pytest.raises(ValueError, match="limit is 1000"):
        values(io.BytesIO(data), max_bytes=1000)
    source, sink = socket.socketpair()
    with source, sink, pytest.raises(TimeoutError):
        sink.sendall(data[:2000])
        source.settimeout(0.01)
        values(source)


FOREIGN = {
    "one record batch": by_pyarrow(TABLE.combine_chunks()),
    "file form": by_pyarrow(TABLE, pa.ipc.new_file),
    "compressed": by_pyarrow(TABLE, compression="zstd"),
    "more columns": by_pyarrow(TABLE.append_column("split", pa.array(list("abab")).dictionary_encode())),
    "polars stream": polars.from_arrow(TABLE).write_ipc_stream(None).getvalue(),
    "polars file": polars.from_arrow(TABLE).write_ipc(None).getvalue(),
    "ours, then pyarrow's": written(BATCHES[:1])[:-8] + by_pyarrow(TABLE[1:])[len(TABLE.schema.serialize()) :],
}


@pytest.mark.parametrize("kind", [bytes, io.BytesIO])
@pytest.mark.parametrize("name", FOREIGN)
def test_other_writers(name, kind):
    assert values(kind(FOREIGN[name])) == VALUES


def test_polars_makes_binary_views_which_are_read_without_a_copy():
    data = FOREIGN["polars stream"]
    table = pa.ipc.open_stream(data).read_all()
    assert table.schema.types == [pa.binary_view()] * 2
    assert tensorwire.from_table(table, -1)["x"].tolist() == VALUES[-1]
    assert np.shares_memory(list(tensorwire.read(data))[-1]["x"], np.frombuffer(data, "u1"))


def test_pyarrow_reads_our_stream_as_the_same_table():
    table = pa.ipc.open_stream(written(BATCHES)).read_all()
    assert table.equals(TABLE) and table.schema == tensorwire.SCHEMA


def test_max_bytes_holds_for_the_file_form(tmp_path):
    with pa.ipc.new_file(tmp_path / "a.arrow", TABLE.schema) as writer:
        writer.write_table(TABLE)
    assert values(tmp_path / "a.arrow", max_bytes=400_000) == VALUES
    with pytest.raises(ValueError, match="the limit is 1000"):
        values(tmp_path / "a.arrow", max_bytes=1000)

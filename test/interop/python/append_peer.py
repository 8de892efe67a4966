"""Appends numbered batches to a file, and prints each number once its batch is written. Or lists those of files."""

import itertools
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "python" / "src"))
import tensorwire


def stamped(number, byte_count):
    return {"id": np.array([number], np.uint32), "words": np.full(byte_count // 4, number, np.uint32)}


def endless(first):
    for number in itertools.count(first):
        yield stamped(number, 2_000_000 if number % 3 else 100)
        print(number, flush=True)


def held(number):
    yield stamped(number, 8)
    print(number, flush=True)
    sys.stdin.read()


command, path, *rest = sys.argv[1:]
if command == "list":
    import pyarrow as pa

    source = pa.memory_map(path)
    table = pa.ipc.open_stream(source).read_all()
    table.validate(full=True)
    assert source.tell() == source.size()
    print([int(tensorwire.from_table(table, row)["id"][0]) for row in range(table.num_rows)])
elif command == "shards":
    from tensorwire.torch import ShardDataset

    paths = [path, *rest]
    dataset = ShardDataset(paths, as_torch=False)
    backwards = [dataset[-1 - index] for index in range(len(dataset))]
    in_order = [batch for path in paths for batch in tensorwire.read(path)]
    print([[int(batch["id"][0]) for batch in batches] for batches in (in_order, backwards)])
else:
    try:
        batches = {"endless": endless, "hold": held}[command](int(rest[0]))
        tensorwire.write(path, batches, checksum=True, append=True)
    except BlockingIOError as error:
        print(error)

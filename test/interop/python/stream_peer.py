"""Reads a stream batch by batch with pyarrow, and writes its rows again in record batches of other sizes."""

import json
import sys

import pyarrow as pa

source, target = sys.argv[1:]
with pa.ipc.open_stream(pa.memory_map(source)) as reader:
    batches = list(reader)
for batch in batches:
    batch.validate(full=True)
print(json.dumps([[batch.num_rows, batch["_buffer"][0].as_py().hex()] for batch in batches]))

table = pa.Table.from_batches(batches).combine_chunks()
with pa.ipc.new_stream(target, table.schema) as writer:
    writer.write_batch(batches[0].slice(0, 0))
    writer.write_table(table.slice(0, 1))
    writer.write_table(table.slice(1), max_chunksize=4)

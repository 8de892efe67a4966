"""A Ray Data job: reads shards of packed batches, normalizes their images, and writes a shard for each batch.

python transform.py SHARDS RESULTS [--address RAY_ADDRESS]
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

# In a clone, this stands in for `pip install ./python`.
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python" / "src"))
import tensorwire


def open_shard(files: pa.Table) -> pa.Table:
    """Ray has no reader for Arrow IPC. From here on, each row of the dataset is one packed batch."""
    return pa.concat_tables(pa.ipc.open_file(file.as_buffer()).read_all() for file in files["bytes"])


def normalize(rows: pa.Table) -> pa.Table:
    batch = tensorwire.from_table(rows, checksum="require")
    batch["pixels"] = batch["pixels"].transpose(0, 3, 1, 2) / np.float32(255)
    batch["areas"] = [boxes[:, 2] * boxes[:, 3] for boxes in batch.pop("boxes")]
    return tensorwire.to_table(batch, checksum=True)


def save(rows: pa.Table, folder: Path) -> pa.Table:
    """The name comes from the batch, so a task that Ray retries writes the same file again."""
    path = folder / f"batch-{tensorwire.from_table(rows, checksum='skip').meta['batch']:05d}.arrow"
    with pa.ipc.new_file(str(path), rows.schema) as writer:
        writer.write_table(rows)
    return pa.table({"path": [str(path)]})


def local_settings(scratch: str) -> dict:
    """Keeps Ray on this machine: by default it asks cloud metadata services and a public DNS address where it is."""
    Path(scratch, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    os.environ.update(HOME=scratch, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
    return {
        "address": "local",
        "num_cpus": 2,
        "include_dashboard": False,
        "object_store_memory": 200 * 2**20,
        "_node_ip_address": "127.0.0.1",
        "_temp_dir": scratch,
    }


def run(shards: Path, results: Path, settings: dict) -> None:
    # Ray reads the environment as it is imported.
    import ray

    ray.init(**settings)
    try:
        # Sends the package with the tasks, so that workers need not have it installed.
        ray.cloudpickle.register_pickle_by_value(tensorwire)
        one_row = {"batch_format": "pyarrow", "batch_size": 1}
        saved = (
            ray.data.read_binary_files(str(shards))
            .map_batches(open_shard, **one_row)
            .map_batches(normalize, **one_row)
            .map_batches(save, fn_args=[results], **one_row)
            .take_all()
        )
        print(f"Ray wrote {len(saved)} batches")
    finally:
        ray.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--address", help="a running cluster, all of whose nodes see both folders")
    arguments = parser.parse_args()
    arguments.results.mkdir(parents=True, exist_ok=True)
    # Ray puts sockets in this folder, and a socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch:
        settings = {"address": arguments.address} if arguments.address else local_settings(scratch)
        run(arguments.shards.resolve(), arguments.results.resolve(), settings)


if __name__ == "__main__":
    main()

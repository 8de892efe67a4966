"""Writes Arrow columns as Ray, datasets, polars and pandas make them, with numpy's view of each in expected.json."""

import json
import os
import sys
from pathlib import Path

os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from ray.data.extensions import ArrowTensorArray

folder = Path(sys.argv[1])
random = np.random.default_rng(7)
expected = {}


def numbers(dtype, *shape):
    return (random.integers(0, 2 if dtype == "bool" else 100, shape)).astype(dtype)


def describe(value):
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "shape": list(value.shape), "hex": value.tobytes().hex()}
    return [describe(member) for member in value]


def expect(name, tensors, extras=None, skipped=()):
    described = {column: describe(value) for column, value in tensors.items()}
    expected[name] = {"tensors": described, "extras": extras or {}, "skipped": list(skipped)}


def write(name, table, **options):
    with pa.ipc.new_file(folder / name, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=2)


def write_ray():
    tensors = {
        "image": numbers("uint8", 3, 2, 300, 1),
        "mask": numbers("bool", 3, 2, 3),
        "mel": [numbers("float32", 2, 3), numbers("float32", 0, 1), numbers("float32", 1, 5)],
    }
    table = pa.table({name: ArrowTensorArray.from_numpy(value) for name, value in tensors.items()})
    write("ray.arrow", table, compression="zstd")
    expect("ray.arrow", tensors)


def write_datasets():
    tensors = {
        "cube": numbers("int16", 4, 2, 1, 3),
        "frames": [numbers("float32", length, 2) for length in (1, 0, 3, 2)],
        "boxes": [numbers("float64", length, 4) for length in (2, 1, 1, 3)],
        "label": numbers("int64", 4),
    }
    extras = {"text": ["a", None, "", "画像"], "tokens": [["a", "b"], [], ["c"], ["d"]]}
    features = {
        "cube": datasets.Array3D((2, 1, 3), "int16"),
        "frames": datasets.Array2D((None, 2), "float32"),
        "boxes": datasets.List(datasets.List(datasets.Value("float64"))),
        "label": datasets.Value("int64"),
        "text": datasets.Value("string"),
        "tokens": datasets.List(datasets.Value("string")),
        "ragged": datasets.List(datasets.List(datasets.Value("int8"))),
    }
    columns = {name: [row.tolist() for row in value] for name, value in tensors.items()}
    dataset = datasets.Dataset.from_dict(
        {**columns, **extras, "ragged": [[[1], [2, 3]]] * 4}, features=datasets.Features(features)
    )
    dataset.save_to_disk(folder / "saved", num_shards=2)
    expect("saved", tensors, extras, ["ragged"])
    labels = dataset.select_columns("label")
    datasets.DatasetDict(train=labels.select([0, 1, 2]), test=labels.select([3])).save_to_disk(folder / "splits")
    expect("splits", {"train.label": tensors["label"][:3], "test.label": tensors["label"][3:]})


def write_polars():
    tensors = {"pairs": numbers("int32", 3, 2), "grid": [numbers("int64", rows, 2) for rows in (1, 2, 3)]}
    extras = {"text": ["short", "longer than the twelve bytes of a view", None]}
    frame = pl.DataFrame({"pairs": tensors["pairs"], "grid": [row.tolist() for row in tensors["grid"]], **extras})
    frame = frame.with_columns(wide=pl.Series([1, 2, 3], dtype=pl.Int128))
    frame.write_ipc(folder / "polars.arrow", compat_level=pl.CompatLevel.newest())
    expect("polars.arrow", tensors, extras, ["wide"])
    # Our own batches, if the caller has put some there.
    if (folder / "batches.arrow").exists():
        frame = pl.read_ipc(folder / "batches.arrow")
        frame.write_ipc(folder / "views.arrow", compat_level=pl.CompatLevel.newest())
        frame.write_ipc_stream(folder / "views-lz4.arrows", compression="lz4", compat_level=pl.CompatLevel.newest())


def write_pandas():
    tensors = {dtype: np.array([1, np.nan, -2], dtype) for dtype in ("float16", "float32", "float64")}
    kinds = ["dog", None, "cat"]
    frame = pd.DataFrame({**tensors, "count": pd.array([1, None, 3], "Int64"), "kind": pd.Categorical(kinds)})
    write("pandas.arrow", pa.Table.from_pandas(frame))
    expect("pandas.arrow", tensors, {"kind": kinds}, ["count"])


def write_dictionaries():
    """The second dictionary adds to the first, and the third replaces both."""
    parts = [["a", "b"], ["a", "b", "c"], ["d"]]
    tables = [pa.table({"word": pa.array(words).dictionary_encode()}) for words in parts]
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True, compression="lz4")
    with pa.ipc.new_stream(folder / "words.arrows", tables[0].schema, options=options) as writer:
        for table in tables:
            writer.write_table(table)
    expect("words.arrows", {}, {"word": [word for words in parts for word in words]})


datasets.disable_progress_bars()
for write_files in (write_ray, write_datasets, write_polars, write_pandas, write_dictionaries):
    write_files()
(folder / "expected.json").write_text(json.dumps(expected))

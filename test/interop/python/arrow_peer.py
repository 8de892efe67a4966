"""The Python side of the tests of Arrow tables, columns and pyarrow.serialize blobs.

    arrow_peer.py samples [COUNT]    files and compressed frames, with their values; test/fixtures/arrow keeps one run
    arrow_peer.py COMMAND            reads the list given on stdin, and writes it back

Each prints JSON, with bytes as base64 and values in the tagged form.
"""

import base64
import collections
import contextlib
import json
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
from pickle_peer import reference, tagged, text

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "examples" / "python"))
import tensorwire

VARIABLE = "arrow.variable_shape_tensor"


def given():
    return [base64.b64decode(item) for item in json.load(sys.stdin)]


def open_table(data):
    table = (pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream)(data).read_all()
    table.validate(full=True)
    return table


def written(table, new=pa.ipc.new_stream, rows=None, **options):
    sink = pa.BufferOutputStream()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)
    return text(sink.getvalue())


def blob(value):
    return text(pa.serialize(value).to_buffer())


def blobs():
    warnings.simplefilter("ignore", FutureWarning)
    values = [pa.deserialize(data) for data in given()]
    return [{"value": tagged(value), "repr": repr(value)[:200], "back": blob(value)} for value in values]


def blob_samples():
    warnings.simplefilter("ignore", FutureWarning)
    ramp = np.arange(24).reshape(2, 3, 4)
    same = [
        [np.float16(number) for number in (-6e-8, 0.333, 65504, np.inf, np.nan)],
        [np.asfortranarray(ramp[:, :1]), ramp.transpose(1, 0, 2), ramp.astype(">c8"), np.array(True)],
        [collections.Counter("aab"), np.matrix([[1.5, 2]])],
    ]
    expected = [[float(number) for number in same[0]], *same[1:], [1, 2]]
    return [
        {"data": blob(value), "value": tagged(plain)}
        for value, plain in zip([*same, collections.deque([1, 2])], expected)
    ]


def ray_tables():
    program = reference("ray_tensor_table")
    result = []
    for table in map(open_table, given()):
        batches = [program.deserialize_table_to_tensors(table.take([row])) for row in range(table.num_rows)]
        back = pa.concat_tables(map(program.serialize_tensors_to_table, batches)).combine_chunks()
        result.append({"value": tagged(batches), "back": written(back)})
    return result


def from_torch():
    import torch

    generator = torch.Generator().manual_seed(1)

    def noise(name):
        dtype, top = getattr(torch, name), 2 if name == "bool" else 256
        return torch.randint(top, (3, 5 * dtype.itemsize), dtype=torch.uint8, generator=generator).view(dtype)

    batch = {name: [noise(name), noise(name).t()] for name in json.load(sys.stdin)}
    return {"value": tagged(batch), "data": written(reference("ray_tensor_table").serialize_tensors_to_table(batch))}


def rewrites():
    large = pa.schema([("_metadata", pa.large_binary()), ("_buffer", pa.large_binary())])
    return [
        {
            "plain": [written(table), written(table.select(large.names).cast(large))],
            "other": [written(table, pa.ipc.new_file, compression="lz4"), written(table, compression="zstd")],
        }
        for table in map(open_table, given())
    ]


def native(kind):
    result = []
    for data in given():
        try:
            batches = list(tensorwire.read(data, as_torch=kind == "torch"))
        except ValueError as error:
            result.append({"refused": str(error)})
            continue
        sink = pa.BufferOutputStream()
        tensorwire.write(sink, batches, checksum=True)
        each = [text(tensorwire.encode(batch)) for batch in batches]
        result.append({"value": tagged(batches), "stream": text(sink.getvalue()), "each": each})
    return result


def native_inputs():
    import pandas
    import torch

    def refusal(action):
        try:
            action()
        except ValueError as error:
            return str(error)
        return None

    nested = [1]
    for _ in range(100):
        nested = [nested]
    metas = [float("nan"), [float("inf")], 2**53, {1: 2}, b"x", {3}, nested, "\ud83d" + "\ude00"]
    ramp = np.arange(6, dtype=">i2").reshape(2, 3)
    waves = torch.tensor([[1 + 2j, 3j]], requires_grad=True)
    batch = {"big": ramp.T, "scalar": np.float32(2), "conjugate": waves.conj().t(), "tuple": (ramp[::-1, ::2],)}
    two_rows = pa.concat_tables([tensorwire.to_table({"x": np.uint8(row)}) for row in (4, 5)]).combine_chunks()
    masked = np.ma.masked_less(np.arange(3), 1)
    others = ([1], np.array(["a"]), pandas.Series([1.0]), torch.eye(2).to_sparse(), masked)
    return {
        "metas": [refusal(lambda meta=meta: tensorwire.encode({}, meta=meta)) for meta in metas],
        "tensors": [refusal(lambda x=x: tensorwire.encode({"x": x})) for x in others],
        "rows": [refusal(lambda: tensorwire.from_table(two_rows)), int(tensorwire.from_table(two_rows[1:])["x"])],
        "data": text(tensorwire.encode(batch, meta={"b": 1.0, "10": (1e21, 1e-7), "2": 2**53 - 1})),
    }


def native_overwrite():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "batches.arrows")
        tensorwire.write(path, {"x": np.arange(10_000)})
        [mapped] = tensorwire.read(path)
        tensorwire.write(path, ({"x": batch["x"][-2:]} for batch in tensorwire.read(path)))
        with contextlib.suppress(ValueError):
            tensorwire.write(path, [mapped, {"x": "text"}])
        values = [batch["x"].tolist() for batch in tensorwire.read(path)]
        files = [file.name for file in path.parent.iterdir()]
        return {"values": values, "mapped": int(mapped["x"][-1]), "files": files}


def flat(array):
    return array.to_numpy(zero_copy_only=False)


def column_value(field, array):
    if isinstance(field.type, pa.FixedShapeTensorType):
        if field.type.value_type == pa.bool_() or len(array.storage.flatten()) == 0:
            return flat(array.storage.flatten()).reshape(len(array), *field.type.shape)
        return array.to_numpy_ndarray()
    if pa.types.is_list(field.type):
        return [flat(row.values) for row in array]
    if getattr(field.type, "extension_name", None) == VARIABLE:
        array = array.storage
    elif (field.metadata or {}).get(b"ARROW:extension:name") != VARIABLE.encode():
        return flat(array)
    return [flat(row["data"].values).reshape(row["shape"].as_py()) for row in array]


def columns():
    return [
        {
            "value": tagged({f.name: column_value(f, table[f.name].combine_chunks()) for f in table.schema}),
            "back": written(table, pa.ipc.new_file, rows=2, compression="lz4"),
        }
        for table in map(open_table, given())
    ]


def sample_table():
    """Columns of four rows, and their values by the rules of the specification."""
    ramp = np.arange(96, dtype="f4").reshape(4, 2, 3, 4)
    rows = pa.FixedSizeListArray.from_arrays(pa.array(ramp.ravel()), 24)
    permuted = pa.fixed_shape_tensor(pa.float32(), [2, 3, 4], permutation=[2, 0, 1])
    swapped = ramp.transpose(0, 1, 3, 2)
    ragged = [np.arange(n * 3, dtype="i2").reshape(n, 3) for n in (2, 0, 1, 4)]
    storage = pa.struct([("data", pa.list_(pa.int16())), ("shape", pa.list_(pa.int32(), 2))])
    pairs = {
        "fixed": (pa.FixedShapeTensorArray.from_numpy_ndarray(ramp), ramp),
        "swapped": (pa.FixedShapeTensorArray.from_numpy_ndarray(swapped), swapped),
        "permuted": (pa.ExtensionArray.from_storage(permuted, rows), ramp.transpose(0, 3, 1, 2)),
        "variable": (pa.array([(x.ravel(), x.shape) for x in ragged], storage), [x.T for x in ragged]),
        "points": (pa.array([x.tolist() for x in ragged], pa.large_list(pa.list_(pa.int16(), 3))), ragged),
        "flags": (pa.array([True, False, False, True]), np.array([True, False, False, True])),
        "half": (pa.array(ramp[:, 0, 0, 0].astype("f2")), ramp[:, 0, 0, 0].astype("f2")),
    }
    others = {
        "view": pa.array(["a long string that is not inline"] * 4, pa.string_view()),
        "category": pa.array(["a", "b", "a", "c"]).dictionary_encode(),
        "either": pa.UnionArray.from_sparse(pa.array([0] * 4, pa.int8()), [pa.nulls(4)]),
        "gaps": pa.array([[1], [None], [], [2]]),
    }
    table = pa.table({**others, **{name: array for name, (array, _) in pairs.items()}})
    extension = {"ARROW:extension:name": VARIABLE, "ARROW:extension:metadata": '{"permutation":[1,0]}'}
    schema = pa.schema(f.with_metadata(extension) if f.name == "variable" else f for f in table.schema)
    return pa.table(table.columns, schema=schema), {name: value for name, (_, value) in pairs.items()}


def sample_bytes(random, size):
    kinds = [
        lambda: random.integers(0, 256, size // 8, "u1"),
        lambda: np.zeros(size * 50, "u1"),
        lambda: random.integers(0, 40, size // 8, "i8"),
        lambda: np.arange(size // 4, dtype="i4") // 3,
        lambda: random.choice([b"left ", b"right", b"the d", b"og\n\n\n"], size // 5),
    ]
    return [kind().tobytes() for kind in kinds]


def samples(count="0"):
    table, values = sample_table()
    files = [
        {"data": written(table), "value": tagged(values)},
        {"data": written(table, pa.ipc.new_file, rows=3, compression="zstd"), "value": tagged(values)},
        {"data": written(table[1:], compression="lz4"), "value": tagged({k: v[1:] for k, v in values.items()})},
    ]
    random = np.random.default_rng(1)
    codecs = [pa.Codec("lz4", 1), pa.Codec("zstd", 3)]
    plans = [(codec, data) for data in sample_bytes(random, 3000) for codec in codecs]
    for _ in range(int(count)):
        pieces = [piece[:400_000] for piece in sample_bytes(random, int(10 ** random.uniform(0, 5.8)))]
        data = b"".join(pieces[place] for place in random.integers(0, 5, random.integers(1, 5)))
        levels = {"lz4": random.choice([1, 9]), "zstd": random.choice([-5, 1, 3, 9, 16])}
        plans += [(pa.Codec(name, int(level)), data) for name, level in levels.items()]
    frames = [{"codec": codec.name, "data": text(codec.compress(data)), "value": tagged(data)} for codec, data in plans]
    return {"files": files, "frames": frames}


if __name__ == "__main__":
    commands = (blobs, blob_samples, ray_tables, from_torch, rewrites, columns, samples)
    commands += (native, native_inputs, native_overwrite)
    json.dump({run.__name__: run for run in commands}[sys.argv[1]](*sys.argv[2:]), sys.stdout)

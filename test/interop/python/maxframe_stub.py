"""Runs MaxFrame's tensor handler, unmodified and in place, on a folder.

The handler imports a few parts of MaxFrame, for which this module stands in. `write_value` and `read_value` go through
the handler's own methods; `read_meta` opens the `.meta` file that lies beside the data.
"""

import functools
import importlib.util
import os
import pickle
import sys
import types
from pathlib import Path

try:
    import msgpack
except ImportError:  # The numpy 1 environment has only the copy that pip carries.
    from pip._vendor import msgpack

    sys.modules["msgpack"] = msgpack

PICKLED_KEYS = ".pickled_keys"


class FolderReader:
    def __init__(self, folder):
        self.folder = Path(folder)

    def read_file(self, name):
        return (self.folder / name).read_bytes()


class FolderWriter:
    def __init__(self, folder):
        self.folder = Path(folder)

    def write_file(self, name, data):
        self.folder.mkdir(parents=True, exist_ok=True)
        with open(self.folder / name, "wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)


class BaseHandler:
    """Keeps `.meta`: a msgpack map in which whatever is not a plain scalar is a pickle."""

    def write_object_meta(self, writer, tileable, extra_meta=None):
        meta = {name: getattr(tileable, name) for name in ("shape", "dtype") if hasattr(tileable, name)}
        meta.update(extra_meta or {})
        pickled = [key for key, value in meta.items() if not isinstance(value, (str, bytes, int, float))]
        meta.update({key: pickle.dumps(meta[key], protocol=5) for key in pickled})
        writer.write_file(".meta", msgpack.dumps({**meta, PICKLED_KEYS: pickled}))

    def read_object_meta(self, reader):
        meta = msgpack.loads(reader.read_file(".meta"))
        for key in meta.pop(PICKLED_KEYS, []):
            meta[key] = pickle.loads(meta[key])
        return meta


def _dumps(value, buffer_callback=None):
    # MaxFrame pickles with cloudpickle, whose default is protocol 5 and whose output for plain data is pickle's.
    return pickle.dumps(value, protocol=5, buffer_callback=buffer_callback)


def reference_folder():
    """The folder of the reference programs. Where it is absent, exit status 77 has the test left out."""
    folder = Path(os.environ["TENSORWIRE_SHARED"], "reference")
    if not folder.exists():
        sys.exit(77)
    return folder


@functools.cache
def handler():
    stubs = {
        "maxframe": {},
        "maxframe.lib": {"wrapped_pickle": types.SimpleNamespace(dumps=_dumps, loads=pickle.loads)},
        "maxframe.tensor": {},
        "maxframe.tensor.core": {"TensorData": object},
        "maxframe.typing_": {"SlicesType": object, "TileableType": object},
        "maxframe.io": {},
        "maxframe.io.odpsio": {"ODPSVolumeReader": FolderReader, "ODPSVolumeWriter": FolderWriter},
        "maxframe.io.objects": {},
        "maxframe.io.objects.core": {
            "AbstractObjectIOHandler": BaseHandler,
            "register_object_io_handler": lambda _kind: lambda handler: handler,
        },
    }
    for name, members in stubs.items():
        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update(members, __path__=[])
    path = reference_folder() / "maxframe_envelope.py"
    spec = importlib.util.spec_from_file_location("maxframe.io.objects.tensor", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.TensorIOHandler()


def write_value(folder, value):
    """Writes `.meta` and `0,0.dat`."""
    writer = FolderWriter(folder)
    handler().write_object_meta(writer, value)
    handler()._write_object_body(writer, value, value)


def read_value(folder):
    """The value in `0,0.dat`, which is the only data file that this handler knows."""
    return handler()._read_object_body(FolderReader(folder), None, {})


def read_meta(folder):
    return handler().read_object_meta(FolderReader(folder))

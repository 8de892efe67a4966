"""The package and the single file, as they are imported."""

import subprocess
import sys

import pytest

import single_file

FOLDERS = {"package": single_file.PACKAGE.parent, "single file": single_file.TARGET.parent}


def run(code, folder, data=b""):
    return subprocess.run(
        [sys.executable, "-Bc", code], cwd=folder, input=data, stdout=subprocess.PIPE, check=True
    ).stdout


def test_the_single_file_is_made_from_the_package():
    assert single_file.TARGET.read_text(encoding="utf-8") == single_file.single_file(), "run python/single_file.py"


@pytest.mark.parametrize("form", FOLDERS)
def test_a_round_trip_imports_no_extra(form):
    code = """
import sys, numpy as np, tensorwire as t
batch = t.decode(t.encode({"x": np.arange(3)}))
print(batch["x"], {"torch", "pyarrow", "xxhash", "ml_dtypes", "zstandard"} & set(sys.modules))
"""
    assert run(code, FOLDERS[form]).strip() == b"[0 1 2] set()"


@pytest.mark.parametrize("form", FOLDERS)
def test_cloudpickle_sends_it_to_a_process_that_lacks_it(form, tmp_path):
    """This is how a Ray job reaches a cluster's workers."""
    send = """
import sys, cloudpickle, numpy as np, tensorwire as t
def task():
    return t.decode(t.encode({"x": np.arange(3)}, meta=[1.5], checksum=True)).meta, t.read, t.write, t.to_table
task()
cloudpickle.register_pickle_by_value(t)
sys.stdout.buffer.write(cloudpickle.dumps(task))
"""
    receive = "import pickle, sys; print(pickle.load(sys.stdin.buffer)()[0])"
    assert run(receive, tmp_path, run(send, FOLDERS[form])).strip() == b"[1.5]"

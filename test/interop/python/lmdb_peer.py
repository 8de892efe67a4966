"""Reads and changes LMDB files with py-lmdb. Usage: lmdb_peer.py COMMAND PATH [ARGUMENT]; prints JSON."""

import hashlib
import json
import os
import pickle
import random
import sys
import warnings

import lmdb

warnings.simplefilter("ignore")


def read_only(path):
    return lmdb.open(path, subdir=os.path.isdir(path), readonly=True, lock=False)


def writable(path, **options):
    return lmdb.open(path, subdir=False, map_size=2**41, sync=False, **options)


def loads(value):
    if value[0] == 0x80:
        return pickle.loads(value)
    import pyarrow

    return pyarrow.deserialize(value)


def digest(path):
    """The count and a hash of every pair, in key order. Each key is also looked up."""
    total = hashlib.sha256()
    count = 0
    with read_only(path) as env, env.begin() as txn:
        for key, value in txn.cursor():
            assert txn.get(key) == value
            total.update(b"%d %d " % (len(key), len(value)) + key + value)
            count += 1
    return {"count": count, "sha256": total.hexdigest()}


def records(path):
    """Every pair as Python prints it, which shows each type."""
    with read_only(path) as env, env.begin() as txn:
        return [ascii((key, loads(value))) for key, value in txn.cursor()]


def index(path):
    with read_only(path) as env, env.begin() as txn:
        keys = loads(txn.get(b"__keys__"))
        return {"length": loads(txn.get(b"__len__")), "numbered": keys == [b"%d" % i for i in range(len(keys))]}


def native(path, examples):
    """The first record of a native dataset, through the reader that ships for Python."""
    sys.path.insert(0, examples)
    import tensorwire

    with read_only(path) as env, env.begin() as txn:
        (batch,) = tensorwire.read(txn.get(loads(txn.get(b"__keys__"))[0]), checksum="require")
        return {"img": batch["img"].tobytes().decode(), "sents": batch.meta["sents"]}


def churn(path, seed):
    """Adds, replaces and deletes keys over several transactions."""
    rng = random.Random(int(seed))
    with writable(path) as env:
        for _ in range(8):
            with env.begin(write=True) as txn:
                cursor = txn.cursor()
                for _ in range(400):
                    key = b"%d" % rng.randrange(10**6)
                    value = rng.randbytes(rng.choice([0, 30, 2020, 2040, 9000]))
                    action = rng.randrange(3)
                    if action == 0 or not cursor.set_range(key) or cursor.key().startswith(b"__"):
                        txn.put(key + b"+", value)
                    elif action == 1:
                        txn.put(cursor.key(), value)
                    else:
                        cursor.delete()
    return digest(path)


def end_early(path):
    """Makes a whole file that is shorter than its last page, as pages taken and freed at once are never written."""
    with writable(path) as env:
        for round_ in range(20):
            with env.begin(write=True) as txn:
                txn.put(b"kept %d" % round_, b"value")
                if round_ > 5:
                    txn.put(b"dropped", bytes(round_ * 100_000))
                    txn.delete(b"dropped")
            if os.path.getsize(path) < (env.info()["last_pgno"] + 1) * env.stat()["psize"]:
                break
        else:
            raise AssertionError("LMDB wrote every page")
    return digest(path)


def named_databases(path):
    with writable(path, max_dbs=2) as env:
        inner = env.open_db(b"inner")
        with env.begin(write=True) as txn:
            txn.put(b"a", bytes(9000), db=inner)
            txn.put(b"outer", b"value")


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))

"""Times py-lmdb and pyarrow 11 on the records whose indices come on standard input."""

import hashlib
import json
import sys
import time
import warnings

import lmdb
import pyarrow as pa

warnings.simplefilter("ignore")
indices = json.load(sys.stdin)
env = lmdb.open(sys.argv[1], subdir=False, readonly=True, lock=False, readahead=False, meminit=False)
micros = {}
for name, buffers in [("py-lmdb", False), ("py-lmdb with buffers=True", True)]:
    with env.begin(buffers=buffers) as txn:
        keys = pa.deserialize(txn.get(b"__keys__"))
        digest = hashlib.sha256()
        for index in indices[:100]:
            digest.update(pa.deserialize(txn.get(keys[index]))["img"])
        micros[name] = []
        for _ in range(3):
            total = 0
            start = time.perf_counter()
            for index in indices:
                record = pa.deserialize(txn.get(keys[index]))
                total += len(record["img"]) + len(record["mask"])
            micros[name].append((time.perf_counter() - start) * 1e6 / len(indices))
print(json.dumps({"micros": micros, "digest": digest.hexdigest(), "total": total}))

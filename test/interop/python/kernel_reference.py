"""Gives the results that the kernels should, by torch, numpy, exact arithmetic and xxhash.

cast FOLDER: runs the jobs listed on standard input; job N reads FOLDER/<source> and writes FOLDER/N.
hash FILE: prints the XXH3-64 of each prefix whose length is listed on standard input.
slice: prints the indices that each [length, start, stop, step] on standard input picks.
"""

import json
import math
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import torch
import xxhash

torch.set_num_threads(1)
np.seterr(all="ignore")


def read_torch(raw, dtype):
    return torch.frombuffer(bytearray(raw), dtype=getattr(torch, dtype))


def by_torch(raw, job):
    values = read_torch(raw, job["from"])
    if "scale" in job:
        values = values.to(torch.float32) * job["scale"] + job["bias"]
    return values.to(getattr(torch, job["to"])).view(torch.uint8).numpy()


def by_numpy(raw, job):
    return np.frombuffer(raw, job["from"]).astype(job["to"])


def round_once(value, info):
    """The nearest number of the format's precision, ties to even, with no bound on its size."""
    if value == 0 or not math.isfinite(value):
        return value
    power = Fraction(2) ** (math.frexp(value)[1] - 1)
    unit = max(power, Fraction(info.tiny)) * Fraction(info.eps)
    return math.copysign(min(abs(round(Fraction(value) / unit)) * unit, 2**200), value)


def by_exact(raw, job):
    """torch only stores the rounded numbers, which it can do without rounding again."""
    dtype = getattr(torch, job["to"])
    info = torch.finfo(dtype)
    rounded = [round_once(value, info) for value in np.frombuffer(raw, "float64").tolist()]
    return torch.tensor(rounded, dtype=torch.float64).to(dtype).view(torch.uint8).numpy()


def main(command, path=None):
    requests = json.load(sys.stdin)
    if command == "cast":
        for number, job in enumerate(requests):
            run = {"torch": by_torch, "numpy": by_numpy, "exact": by_exact}[job["by"]]
            run(Path(path, job["source"]).read_bytes(), job).tofile(Path(path, str(number)))
    elif command == "hash":
        data = Path(path).read_bytes()
        print(json.dumps([str(xxhash.xxh3_64_intdigest(data[:length])) for length in requests]))
    else:
        print(json.dumps([np.arange(length)[slice(*parts)].tolist() for length, *parts in requests]))


main(*sys.argv[1:])

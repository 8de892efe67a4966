"""Times torch and numpy for the kernels suite. Each line of input names a library and a job, and gets one line back."""

import hashlib
import json
import sys
import time

import numpy as np
import torch

torch.set_num_threads(1)


def load(job):
    data = np.fromfile(job["file"], dtype=job["dtype"]).reshape(job["shape"])
    return data.transpose(job["axes"]) if job.get("axes") else data


def torch_ways(job):
    """Every way writes into warm memory that is already there."""
    source = torch.from_numpy(load(job))
    out = torch.empty(source.shape, dtype=getattr(torch, job["to"]))
    if "scale" not in job:
        return [lambda: out.copy_(source)], out.view(torch.uint8).numpy()
    ways = [lambda: out.copy_(source).mul_(job["scale"]), lambda: torch.mul(source, job["scale"], out=out)]
    return ways, out.numpy()


def numpy_ways(job):
    source = load(job)
    out = np.empty(source.shape, dtype=job["to"])
    if "scale" not in job:
        return [lambda: np.copyto(out, source, casting="unsafe")], out
    return [lambda: np.multiply(source, np.float32(job["scale"]), out=out)], out


def micros(way):
    """The second of two calls, so that the caches are as warm as for a contender that repeats."""
    way()
    start = time.perf_counter()
    way()
    return (time.perf_counter() - start) * 1e6


def main(libraries):
    prepared = {}
    for line in sys.stdin:
        request = json.loads(line)
        library = request["library"]
        if "job" in request:
            ways, out = libraries[library](request["job"])
            prepared[library] = min(ways, key=micros)
            print(hashlib.sha256(out).hexdigest(), flush=True)
        else:
            print(micros(prepared[library]), flush=True)


if __name__ == "__main__":
    main({"torch": torch_ways, "numpy": numpy_ways})

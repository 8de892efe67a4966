"""Writes two npz files with near values, and prints what numpy finds between them."""

import json
import sys

import numpy as np

folder, atol, rtol = sys.argv[1], float(sys.argv[2]), float(sys.argv[3])
random = np.random.default_rng(21)
DTYPES = ["u1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", "c16"]
SHAPE = (7, 11, 5)


def spoiled(values, dtype):
    if dtype[0] == "c":
        values = values + 1j * random.integers(0, 2, SHAPE)
    values = values.astype(dtype)
    if dtype[0] in "fc" and random.random() < 0.5:
        values.flat[random.integers(0, 8, 3)] = [np.nan, np.inf, -np.inf]
    return np.asfortranarray(values) if random.random() < 0.3 else values


a, b, expected = {}, {}, []
for first in DTYPES:
    for second in DTYPES:
        name = f"{first}-{second}"
        base = random.uniform(5, 200, SHAPE)
        a[name], b[name] = spoiled(base + random.normal(0, 0.5, SHAPE), first), spoiled(base, second)
        x, y = (each[name].astype("c16" if "c" in name else "f8") for each in (a, b))
        far = ~np.isclose(x, y, atol=atol, rtol=rtol, equal_nan=True)
        with np.errstate(invalid="ignore"):
            errors = np.where(far, np.nan_to_num(abs(x - y), nan=np.inf, posinf=np.inf), 0)
        if far.any():
            index = [int(i) for i in np.unravel_index(errors.argmax(), SHAPE)]
            error = float(errors.max()) if np.isfinite(errors.max()) else "Infinity"
            expected.append({"name": name, "count": int(far.sum()), "index": index, "error": error})

np.savez(f"{folder}/a.npz", **a)
np.savez_compressed(f"{folder}/b.npz", **b)
print(json.dumps(expected))

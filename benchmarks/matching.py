"""Compare the divergences at one job: finding a planted kernel by matching.

    OMP_NUM_THREADS=1 python -m benchmarks.matching [DIVERGENCE ...]

Each cell is the mean absolute error of the noise found, in standard deviations of the source.
"""

import sys
import time

import numpy as np
import pandas as pd

from benchmarks.common import load
from lecam.divergences import OBJECTIVES
from lecam.kernels import Chain, GainOffset, Noise, draw
from lecam.simulators.matching import match


def problems():
    """Yield a name, source, target and the true noise, with 4,000 rows a side (3,200 for satimage)."""
    rng = np.random.default_rng(0)
    source, clean = rng.normal(size=(2, 4000, 20))
    noise = 24**0.5 * np.eye(20)[0]
    yield "gaussian", source, draw(Noise(noise), clean), noise
    for table in ("pendigits", "satimage", "magic"):
        rows = rng.permutation(load(table).drop(columns="label").to_numpy(float))[:8000]
        source, clean = np.array_split(rows, 2)
        spread = source.std(0)
        noise = rng.uniform(0, 1.5, len(spread)) * spread
        sensor = GainOffset(rng.uniform(0.6, 1.5, len(spread)), rng.normal(0, 0.5, len(spread)) * spread)
        yield table, source, draw(Noise(noise), clean), noise
        yield f"{table}+gain", source, draw(Chain(sensor, Noise(noise)), clean), noise


def score(divergence):
    errors, start = {}, time.process_time()
    for name, source, target, truth in problems():
        spread = source.std(0)
        noise = Noise(spread / 2)
        kernel = Chain(GainOffset(np.ones_like(spread), 0 * spread), noise) if "gain" in name else noise
        match(kernel, source, target, divergence=divergence)
        errors[name] = np.mean(abs(np.array(noise.describe()["std"]) - truth) / spread)
    return errors | {
        "mean": np.mean(list(errors.values())),
        "seconds": (time.process_time() - start) / len(errors),
    }


if __name__ == "__main__":
    print(pd.DataFrame({name: score(name) for name in sys.argv[1:] or OBJECTIVES}).T.round(3).to_string())

"""Time the divergences beside geomloss, alibi-detect and POT, and measure the permutation test's level.

    python -m benchmarks.divergences [mmd] [memory] [test] [level] [sliced] [--peer-python PATH]

PATH is an interpreter with torch, geomloss, pykeops and alibi-detect, which needs an older NumPy than lecam.
Every figure comes from a process of its own, at one thread, in CPU seconds after a warm-up.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from functools import partial

import numpy as np
import torch

COLUMNS, BANDWIDTH = 32, 6.0
QUIET_AND_SERIAL = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "DO_NOT_TRACK"], "1")


def samples(rows, seed=0):
    x, y = np.random.default_rng(seed).standard_normal((2, rows, COLUMNS), dtype=np.float32)
    return x, y + np.float32(0.1)


def with_gradient(distance, x, y):
    x = torch.from_numpy(x).requires_grad_()
    value = distance(x, torch.from_numpy(y))
    value.backward()
    return [value.item(), x.grad.norm().item()]


def lecam_mmd(x, y):
    from lecam.divergences import mmd_squared

    return with_gradient(partial(mmd_squared, bandwidth=BANDWIDTH), x, y)


def geomloss_mmd(backend, x, y):
    from geomloss import SamplesLoss

    half = SamplesLoss("gaussian", blur=BANDWIDTH, backend=backend)
    return with_gradient(lambda x, y: 2 * half(x, y), x, y)


def lecam_test(x, y):
    from lecam.divergences import two_sample_test

    return [two_sample_test(x, y, 1000, bandwidth=BANDWIDTH).p_value]


def alibi_test(x, y):
    from alibi_detect.cd import MMDDrift

    detector = MMDDrift(x, backend="pytorch", sigma=np.array([BANDWIDTH]), n_permutations=1000, device="cpu")
    return [float(detector.predict(y)["data"]["p_val"])]


def directions():
    vectors = np.random.default_rng(1).standard_normal((32, COLUMNS), dtype=np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def lecam_sliced(x, y):
    from lecam.divergences import sliced_wasserstein

    return sliced_wasserstein(x, y, directions())


def pot_sliced(convert, x, y):
    import ot

    return ot.sliced_wasserstein_distance(convert(x), convert(y), projections=convert(directions().T))


def product(x, y):
    square = torch.ones(len(x), len(x))
    return [(square @ square)[0, 0].item()]


TASKS = {
    "lecam mmd": lecam_mmd,
    "geomloss tensorized": partial(geomloss_mmd, "tensorized"),
    "geomloss keops": partial(geomloss_mmd, "online"),
    "lecam test": lecam_test,
    "alibi-detect": alibi_test,
    "lecam sliced": lambda x, y: [lecam_sliced(x, y)],
    "POT numpy": lambda x, y: [float(pot_sliced(np.asarray, x, y))],
    "POT torch": lambda x, y: [float(pot_sliced(torch.as_tensor, x, y))],
    "lecam sliced gradient": partial(with_gradient, lecam_sliced),
    "POT gradient": partial(with_gradient, partial(pot_sliced, torch.as_tensor)),
    "matrix product": product,
}


def work(task, rows):
    """Run one task for three seconds, or once if it is slower, and print its median time."""
    TASKS[task](*samples(64))
    x, y, times = *samples(rows), []
    while sum(times) < 3:
        start = time.process_time()
        values = TASKS[task](x, y)
        times.append(time.process_time() - start)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(json.dumps({"seconds": float(np.median(times)), "megabytes": megabytes, "values": values}))


def measure(task, rows, python=sys.executable):
    command = [python, "-m", "benchmarks.divergences", "--work", task, str(rows)]
    output = subprocess.check_output(command, env=os.environ | QUIET_AND_SERIAL, text=True)
    found = json.loads(output.splitlines()[-1])
    values = ", ".join(f"{value:.6g}" for value in found["values"])
    print(
        f"{task:<22}{rows:>8,} rows {found['seconds']:>10.4g} s {found['megabytes']:>6.0f} MB  {values}",
        flush=True,
    )
    return found["seconds"]


def race(ours, peers, rows, python=sys.executable):
    seconds = measure(ours, rows)
    print(f"  {min(measure(peer, rows, python) for peer in peers) / seconds:.1f} times the faster peer")
    return seconds


def mmd(python):
    peak = 2 * 3072**3 / measure("matrix product", 3072)
    for rows in (256, 4096, 16_384):
        seconds = race("lecam mmd", ["geomloss tensorized", "geomloss keops"], rows, python)
        # The least work: 2n² distances after symmetry and 2n² gradient terms, each of 2d operations.
        print(f"  {8 * COLUMNS * rows**2 / seconds / peak:.0%} of the peak of {peak / 1e9:.0f} GFLOP/s")


def level(python, repeats=5000):
    from lecam.divergences import two_sample_test

    rng = np.random.default_rng(0)
    laws = {"normal": rng.standard_normal, "0 or 1": lambda shape: rng.integers(2, size=shape)}
    for name, law in laws.items():
        for statistic in ("mmd", "energy"):
            tests = (two_sample_test(law((60, 8)), law((40, 8)), statistic=statistic, seed=i) for i in range(repeats))
            rejected = np.mean([test.p_value <= 0.05 for test in tests])
            print(f"{statistic}, {name}: rejects {rejected:.4f} of {repeats}")


def sliced(python):
    race("lecam sliced", ["POT numpy", "POT torch"], 100_000)
    race("lecam sliced gradient", ["POT gradient"], 100_000)


PARTS = {
    "mmd": mmd,
    "memory": lambda python: measure("lecam mmd", 100_000),
    "test": lambda python: race("lecam test", ["alibi-detect"], 2000, python),
    "level": level,
    "sliced": sliced,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.work:
        work(arguments.work[0], int(arguments.work[1]))
    else:
        for part in arguments.parts:
            PARTS[part](arguments.peer_python)

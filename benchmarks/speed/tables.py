"""Wall time and peak memory of the table commands and their Python twins, beside a skada script.

The tables are drawn by scikit-learn's `make_classification`, with gain, offset and noise planted in the target.
The script only aligns (CORAL), boosts and predicts: it gives no diagnosis, risk estimate or report.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

PEER = """
import numpy as np, pandas as pd, skada
from sklearn.ensemble import HistGradientBoostingClassifier
source, target = pd.read_csv("source.csv"), pd.read_csv("target.csv")
labels = source.pop("label")
domains = np.repeat([1, -2], [len(source), len(target)])
x, z = np.split(skada.CORALAdapter().fit_transform(np.vstack([source, target]), sample_domain=domains), [len(source)])
pd.DataFrame(HistGradientBoostingClassifier().fit(x, labels).predict_proba(z)).to_csv("peer.csv")
"""
PYTHON = """
import time, lecam, pandas as pd
source, target, transfer = pd.read_csv("source.csv"), pd.read_csv("target.csv"), lecam.transfer
def timed(name, call):
    start = time.perf_counter()
    value = call()
    print(f"  Python, {name:<24}{time.perf_counter() - start:8.3f} s", flush=True)
    return value
result = timed("transfer", lambda: transfer(source, target, "label"))
timed("predict", lambda: result.predict(target))
timed("predict, one row", lambda: result.predict(target[:1]))
timed("fit_simulator", lambda: lecam.fit_simulator(source, target, label="label"))
"""
COMMANDS = [
    "--help",
    "transfer source.csv target.csv --label label -o out --overwrite",
    "predict out target.csv -o predictions.csv",
    "simulate out source.csv -o simulated.csv",
    "certify out labelled.csv --random-sample",
    "diagnose source.csv target.csv",
]


def write_tables(folder: Path, rows: int) -> None:
    x, y = make_classification(2 * rows, 16, n_informative=8, n_redundant=4, n_classes=10, class_sep=2, random_state=0)
    rng = np.random.default_rng(0)
    x[rows:] = (
        rng.uniform(0.6, 1.5, 16) * x[rows:] + rng.normal(0, 1, 16) + rng.normal(0, rng.uniform(0, 2, 16), (rows, 16))
    )
    frame = pd.DataFrame(x.round(5)).add_prefix("x").assign(label=y)
    frame[:rows].to_csv(folder / "source.csv", index=False)
    frame[rows:].drop(columns="label").to_csv(folder / "target.csv", index=False)
    frame[rows : rows + 200].to_csv(folder / "labelled.csv", index=False)


def timed(name: str, arguments: list[str], folder: str) -> None:
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{name} failed"
    print(f"  {name:<32}{time.perf_counter() - start:8.2f} s {usage.ru_maxrss / 1024:7.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[4000, 200_000])
    for rows in parser.parse_args().rows:
        print(f"{rows:,} rows a side, 16 columns, 10 classes", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            write_tables(Path(folder), rows)
            for command in COMMANDS:
                timed(f"lecam {command.split()[0]}", ["-m", "lecam", *command.split()], folder)
            timed("skada CORAL and boosting", ["-c", PEER], folder)
            subprocess.run([sys.executable, "-c", PYTHON], cwd=folder, check=True)


if __name__ == "__main__":
    main()

"""CPU time and peak memory of `lecam cells` on the pancreas and on large made-up files, beside a scikit-learn script.

The script only normalises, fits logistic regression to the source as it is, and writes a labelled copy.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from multiprocessing import get_context
from pathlib import Path

from benchmarks.common import DATA

PEER = """
import sys, anndata, numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
source, target = map(anndata.read_h5ad, sys.argv[1:3])
genes = source.var_names.intersection(target.var_names)
x, z = ((1e4 * normalize(side[:, genes].X.astype("f"), "l1")).log1p() for side in (source, target))
target.obs["prediction"] = LogisticRegression(max_iter=1000).fit(x, source.obs["cell_type"]).predict(z)
target.write_h5ad("peer.h5ad")
"""
GENES, TYPES, DISTINCT = 20_000, 12, 4000


def write_cells(path: Path, cells: int, is_target: bool, by_column: bool = False) -> None:
    """Cells of about 2,000 detected genes. Drawing is slow, so 4,000 distinct ones are repeated."""
    import anndata
    import numpy as np

    from lecam.genomics.cells.demo import Tissue

    tissue, capture = Tissue.random(TYPES, GENES, fold=20), np.random.default_rng(0).lognormal(0, 0.7, GENES)
    depth, capture = (2500, capture) if is_target else (4000, 1.0)
    parts = [tissue.read(500, depth, capture=capture, seed=2 * k + is_target) for k in range(DISTINCT // 500)]
    data = anndata.concat(parts * (cells // DISTINCT), index_unique="-")
    data.X = data.X.tocsc() if by_column else data.X
    if is_target:
        del data.obs["cell_type"]
    data.write_h5ad(path)
    print(f"{path.name}: {data.shape[0]:,} × {data.shape[1]:,}, {data.X.nnz:,} non-zero", flush=True)


def measure(name: str, arguments: list[object], folder: str) -> None:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, *map(str, arguments)], cwd=folder, **quiet).pid, 0)
    assert status == 0, f"{name} failed"
    print(f"  {name:<16}{usage.ru_utime + usage.ru_stime:7.1f} CPU s {usage.ru_maxrss / 2**20:6.2f} GB", flush=True)


def compare(source: Path, target: Path, folder: str, peer: bool) -> None:
    lecam = ["-m", "lecam"]
    measure(
        "lecam cells", [*lecam, "cells", source, target, "--label", "cell_type", "-o", "out", "--overwrite"], folder
    )
    measure("load, predict", ["-c", f"import lecam; lecam.load('out').predict({str(target)!r})"], folder)
    if peer:
        measure("scikit-learn", ["-c", PEER, source, target], folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", nargs=2, type=int, default=[4000, 100_000], metavar=("SOURCE", "TARGET"))
    parser.add_argument("--by-column", action="store_true", help="store the counts as CSC")
    parser.add_argument("--no-peer", action="store_true")
    options, real = parser.parse_args(), (DATA / "genomics" / "single_cell").resolve()
    with tempfile.TemporaryDirectory() as folder:
        if not options.no_peer:
            print("pancreas")
            compare(real / "pancreas_smartseq2.h5ad", real / "pancreas_indrop.h5ad", folder, peer=True)
        paths = Path(folder, "source.h5ad"), Path(folder, "target.h5ad")
        with get_context("spawn").Pool(1) as pool:  # a child's peak memory counts its parent's, which must stay small
            pool.starmap(write_cells, [(paths[k], options.cells[k], bool(k), options.by_column) for k in (0, 1)])
        compare(*paths, folder, not options.no_peer)


if __name__ == "__main__":
    main()

"""Deficiency, the divergences and the shift tools, each beside its fastest peer that is installed."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed.timing import Call, Case, Peer

ROOT = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})\n"


def cases(folder: Path, large: bool, seed: int) -> Iterator[Case]:
    """Write the inputs, and yield the cases."""
    yield from _deficiency(folder, large, seed)
    yield from _divergences(large, seed)
    yield from _shift(large, seed)


def _peer(name: str, package: str, setup: str, call: str) -> Peer | None:
    return Peer(name, Call(f"{setup}\nimport {package}", call)) if find_spec(package) else None


def _deficiency(folder: Path, large: bool, seed: int) -> Iterator[Case]:
    states, outcomes = (10, 250) if large else (4, 8)
    rng = np.random.default_rng(seed)
    for name in "ab":
        table = pd.DataFrame(rng.dirichlet(np.ones(outcomes), states)).add_prefix("outcome ").rename_axis("state")
        table.to_csv(folder / f"{name}.csv")
        table.assign(**dict(zip(table, rng.multinomial(5000, table).T, strict=True))).to_csv(
            folder / f"{name}-counts.csv"
        )
    size = f"{states} states × {outcomes} outcomes"
    setup = f"""{ROOT}import pandas as pd
from lecam import compare_instruments, experiments as ex
a, b = (ex.FiniteExperiment(pd.read_csv(name, index_col=0)) for name in ("a.csv", "b.csv"))"""
    highs = _peer("HiGHS", "highspy", f"{setup}\nfrom benchmarks.deficiency import highs", "highs(a, b, 'ipm')")
    yield Case("deficiency, one way", size, None, Call(setup, "ex.deficiency(a, b)"), highs)
    yield Case(
        "deficiency, from counts",
        size,
        "deficiency a-counts.csv b-counts.csv",
        Call(setup, "compare_instruments('a-counts.csv', 'b-counts.csv')"),
    )


def _divergences(large: bool, seed: int) -> Iterator[Case]:
    def setup(rows: int) -> str:
        return (
            f"{ROOT}from benchmarks.divergences import *\nfrom lecam import divergences\nx, y = samples({rows}, {seed})"
        )

    rows = 4096 if large else 512
    size, given = f"{rows:,} × 32 a side", setup(rows)
    geomloss = _peer("geomloss", "geomloss", given, "geomloss_mmd('tensorized', x, y)")
    yield Case("MMD and its gradient", size, None, Call(given, "lecam_mmd(x, y)"), geomloss)
    geomloss = _peer("geomloss", "geomloss", given, "with_gradient(geomloss.SamplesLoss('energy'), x, y)")
    energy = Call(given, "with_gradient(divergences.energy_distance, x, y)")
    yield Case("energy distance and its gradient", size, None, energy, geomloss)
    alibi = None if large else _peer("alibi-detect", "alibi_detect", given, "alibi_test(x, y)")  # minutes when large
    yield Case("two-sample test, 1,000 permutations", size, None, Call(given, "lecam_test(x, y)"), alibi)

    rows = 100_000 if large else 2000
    pot = _peer("POT", "ot", given := setup(rows), "pot_sliced(np.asarray, x, y)")
    yield Case("sliced Wasserstein", f"{rows:,} × 32 a side", None, Call(given, "lecam_sliced(x, y)"), pot)


def _shift(large: bool, seed: int) -> Iterator[Case]:
    start = f"{ROOT}from benchmarks.shift_tools import *\nrng = np.random.default_rng({seed})\n"

    rows = 2500 if large else 500
    setup = f"{start}source, target, _, _ = ratio_problem('mean', rng, {rows})"
    skada = _peer("skada KMM", "skada", setup, "skada_weights(source, target, None)")
    yield Case(
        "density ratio", f"{rows:,} × 20 a side", None, Call(setup, "shift.density_ratio(source, target)"), skada
    )

    rows = 50_000 if large else 2000
    setup = f"""{start}labels, skewed = rng.integers(10, size={rows}), rng.choice(10, {rows}, p=rng.dirichlet([2] * 10))
source, target = (rng.normal(2 * np.eye(10)[y]) for y in (labels, skewed))
model = LogisticRegression().fit(source[:1000], labels[:1000])
on_source, on_target = model.predict_proba(source), model.predict_proba(target)"""
    theirs = f"{setup}\ncall = share_estimators(model, source, labels, target)['QuaPy EMQ, BCTS']"
    ours = Call(setup, "shift.calibrated_em(on_source, labels, on_target)")
    yield Case("label shift", f"{rows:,} a side, 10 classes", None, ours, _peer("QuaPy", "quapy", theirs, "call()"))

    rows = 10_000 if large else 1000
    setup = (
        f"{start}x = rng.normal(size=({rows}, 20))\ny = np.sign(x @ rng.normal(size=20) + rng.logistic(size={rows}))"
    )
    cvxpy = _peer("cvxpy", "cvxpy", setup, "assert cvxpy_scores(x, y, 0.1, 'logistic', {}) is not None")
    yield Case("robust fit", f"{rows:,} × 20", None, Call(setup, "shift.fit_robust_linear(x, y, 0.1)"), cvxpy)

"""The monitor's false alarms over many looks, and its delay after a planted change.

The target and the later rows are drawn, with fresh noise, from the half of a public table that is not the source.
"""

import numpy as np
import pandas as pd
from scipy import stats

import lecam
from benchmarks import planted_shifts
from benchmarks.common import load
from benchmarks.runs import run_cases, share, true_risk
from lecam.kernels import Chain, GainOffset, Noise, draw

ROWS, BATCH, LOOKS, BEFORE, AFTER = 3000, 200, 200, 20, 30
TABLES = [table for table in planted_shifts.TABLES if table != "concrete"]


def changes(rows: pd.DataFrame, names: list[str], rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Sizes are in the target's standard deviations."""
    name, luck = rng.choice(names), rng.standard_normal((len(rows), len(names))) * rows[names].std().to_numpy()
    cells = rows[name]
    return {
        "one column's offset, 0.25": rows.assign(**{name: cells + 0.25 * cells.std()}),
        "one column's offset, 0.5": rows.assign(**{name: cells + 0.5 * cells.std()}),
        "one column's offset, 1": rows.assign(**{name: cells + cells.std()}),
        "one column's noise, 1": rows.assign(**{name: cells + luck[:, names.index(name)]}),
        "every column's noise, 0.5": rows.assign(**(rows[names] + 0.5 * luck)),
        "a tenth of one column lost": rows.assign(**{name: cells.mask(rng.random(len(rows)) < 0.1)}),
    }


def tested_each_time(target: pd.DataFrame, later: pd.DataFrame) -> bool:
    """The usual practice: Kolmogorov and Smirnov's test on every batch, at 5% shared among the columns."""
    batches = later.to_numpy().reshape(-1, BATCH, later.shape[1])
    tests = (stats.ks_2samp(target.to_numpy(), batch, method="asymp").pvalue for batch in batches)
    return any(p.min() < 0.05 / len(p) for p in tests)


def run(table: str, seed: int) -> dict:
    rng = np.random.default_rng([seed, *table.encode()])
    frame = load(table).sample(frac=1, random_state=rng)
    names = list(frame.drop(columns="label").select_dtypes("number"))
    frame[names] = (frame[names].astype(float) - frame[names].mean()) / frame[names].std()
    d, pool = len(names), frame[ROWS:]
    kernel = Chain(GainOffset(rng.uniform(0.6, 1.5, d), rng.normal(0, 0.5, d)), Noise(rng.uniform(0, 1.5, d)))

    def fresh(count: int) -> tuple[pd.DataFrame, pd.Series]:
        rows = pool.sample(count, replace=True, random_state=rng, ignore_index=True)
        rows[names] = draw(kernel, rows[names].to_numpy(), rng)
        return rows.drop(columns="label"), rows["label"]

    def covered(batches: list, rows: pd.DataFrame, labels: pd.Series) -> list[bool]:
        answers = np.split(result.predict(rows), len(batches))
        risks = [true_risk(own, labels[k * BATCH :][:BATCH], result.task) for k, own in enumerate(answers)]
        return [b.risk.lower <= risk <= b.risk.upper for b, risk in zip(batches, risks, strict=True) if b.risk.basis]

    target, (steady, labels) = fresh(ROWS)[0], fresh(LOOKS * BATCH)
    result = lecam.transfer(frame[:ROWS], target, "label", learner="linear", seed=seed)
    found = lecam.monitor(result, steady, rows=BATCH)
    figures = {
        "default": found.alarm,
        "no tolerance": lecam.monitor(result, steady, rows=BATCH, tolerance=0).alarm,
        "a test of each batch": tested_each_time(target[names], steady[names]),
        "covered": covered(found.batches, steady, labels),
        "delays": {},
        "covered after": [],
    }
    after, labels = fresh(AFTER * BATCH)
    for change, rows in changes(after, names, rng).items():
        batches = lecam.monitor(result, pd.concat([steady[: BEFORE * BATCH], rows]), rows=BATCH).batches[BEFORE:]
        figures["delays"][change] = next((k + 1 for k, batch in enumerate(batches) if batch.alarm), np.inf)
        figures["covered after"] += covered(batches, rows, labels)
    return figures


def report(runs: pd.DataFrame) -> None:
    for name in ("default", "no tolerance", "a test of each batch"):
        print(f"False alarms in {LOOKS} looks, {name}:", share(runs[name]))
    for name in ("covered", "covered after"):
        print(f"Batches with an interval, {name}:", share(runs[name].explode().dropna().astype(bool)))
    delays = pd.DataFrame(runs["delays"].tolist())
    print("Batches to the alarm", delays.quantile([0.5, 0.9], interpolation="higher").T, sep="\n")
    print(f"Found within {AFTER}", np.isfinite(delays).sum(), sep="\n")


if __name__ == "__main__":
    report(run_cases("monitoring", __doc__, lambda seeds: [(t, s) for s in seeds for t in TABLES], run, [*range(10)]))

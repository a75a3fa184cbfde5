"""Does `diagnose` name the planted kind of shift, and how often does it cry wolf?

A kind counts as named when one of the (at most two) explanations that survive consists of exactly that kind.
"""

import pandas as pd
from scipy.stats import binom

import lecam
from benchmarks import planted_shifts
from benchmarks.runs import run_cases, share

KINDS = ("none", "noise", "gain", "shares", "selection")


def run(table: str, kind: str, rows: int, seed: int) -> dict:
    planted = planted_shifts.plant(table, kind, seed, rows)
    task = "regression" if table in planted_shifts.REGRESSION else "classification"
    diagnosis = lecam.diagnose(planted.source, planted.unlabelled, "label", task=task, learner="linear", seed=seed)
    surviving = [e["parts"] for e in diagnosis.explanations if e["status"] == "fits"]
    named = not diagnosis.shift if kind == "none" else [kind] in surviving
    found = {"shift": diagnosis.shift, "surviving": surviving, "direction": diagnosis.direction}
    return {
        "table": table,
        "kind": kind,
        "rows": rows,
        "named": named,
        "alone": named and len(surviving) == 1,
    } | found


def cases(seeds: list[int]) -> list[tuple]:
    tables = planted_shifts.TABLES
    kinds = [(t, k, 4000) for t in tables for k in KINDS if not (t in planted_shifts.REGRESSION and k == "shares")]
    calm = [(t, "none", rows) for t in tables for rows in (60, 100, 200, 400, 1000)]
    return [(*case, seed) for seed in seeds for case in kinds + calm]


def report(runs: pd.DataFrame) -> None:
    full, alarms = runs[runs["rows"] == 4000], runs.loc[runs["kind"] == "none", "shift"]
    print(full.groupby("kind", sort=False)[["named", "alone"]].agg(share).to_string())
    print("Named:", share(full["named"]))
    print(pd.crosstab(full["kind"], full["direction"]))
    print(f"False alarms: {share(alarms)}, p = {binom.sf(alarms.sum() - 1, len(alarms), 0.05):.2f} against 5%")
    print(runs.loc[~runs["named"], ["table", "kind", "rows", "surviving"]].to_string())


if __name__ == "__main__":
    report(run_cases("diagnosis", __doc__, cases, run, seeds=[0, 1, 2]))

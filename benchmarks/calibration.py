"""Do the intervals hold the truth, and does the gate keep out risks over the budget?

It runs shifts inside and outside lecam's family at 100 to 10,000 rows, and pools them with the figures that
`benchmarks.planted` and `benchmarks.real` have left. Each run is judged at its default budget, at a budget drawn
within 25% of the true risk, and at the worst budget of all: just below the true risk.
"""

import json
from itertools import product

import numpy as np
import pandas as pd

import lecam
from benchmarks import planted_shifts
from benchmarks.common import OUTPUT
from benchmarks.runs import coverage, judged, run_cases, share

GROUPS = {
    "in the family": ("none", "slight-noise", "noise", "gain+noise", "shares", "gain+noise+shares"),
    "crosstalk": ("crosstalk",),
    "selection": ("selection",),
    "outside the family": ("heavy-tails", "warp", "spikes", "selection+noise"),
    "undetectable": ("swapped-labels",),
}
ROWS = (100, 300, 1000, 3000, 10_000)


def run(group: str, table: str, shift: str, rows: int, learner: str, seed: int) -> dict:
    planted = planted_shifts.plant(table, shift, 1000 * seed + rows, rows, rows)
    target = planted.target
    if shift == "swapped-labels":
        target = target.assign(label=target["label"].sample(frac=1, random_state=seed).to_numpy())
    task = "regression" if table in planted_shifts.REGRESSION else "classification"
    result = lecam.transfer(planted.source, planted.unlabelled, "label", task=task, learner=learner, seed=seed)
    return {"group": group, "table": table, "shift": shift, "rows": rows, "learner": learner} | judged(result, target)


def cases(seeds: list[int]) -> list[tuple]:
    """Every table and shift at three of the five sizes, in rotation; a third of them with the linear learner."""
    shifts = [(group, shift) for group, names in GROUPS.items() for shift in names]
    found = []
    for seed, (t, table), (s, (group, shift)) in product(seeds, enumerate(planted_shifts.TABLES), enumerate(shifts)):
        if not (table in planted_shifts.REGRESSION and "shares" in shift):
            for k in range(1 if group == "undetectable" else 3):
                learner = "linear" if (t + s + k) % 3 == 0 else "auto"
                found.append((group, table, shift, ROWS[(seed + t + s + 2 * k) % 5], learner, seed))
    return found


def earlier(name: str, pattern: str, group: str) -> pd.DataFrame:
    return pd.DataFrame([json.loads(file.read_text()) for file in (OUTPUT / name).glob(pattern)]).assign(group=group)


def summary(runs: pd.DataFrame) -> pd.Series:
    least, classes = runs["deploys_from"].astype(float), runs[runs["task"] == "classification"]
    return pd.Series(
        {
            "with an interval": share(runs["lower"].notna()),
            "median width": round((classes["upper"] - classes["lower"]).median(), 3),
            "held the truth": coverage(runs["lecam"], runs["lower"], runs["upper"]),
            "deploys": (runs["verdict"] == "deploy").sum(),
            "false: default": ((runs["verdict"] == "deploy") & (runs["lecam"] > runs["budget"])).sum(),
            "false: near": ((least <= runs["near"]) & (runs["lecam"] > runs["near"])).sum(),
            "false: worst": (least < runs["lecam"]).sum(),
        }
    )


def report(own: pd.DataFrame) -> None:
    parts = [
        own,
        earlier("planted", "*.json", "planted suite"),
        earlier("real", "suite*", "real suite"),
        earlier("real", "held-out*", "real, held out"),
    ]
    runs = pd.concat(parts, ignore_index=True)
    runs["near"] = runs["lecam"] * np.random.default_rng(0).uniform(0.75, 1.25, len(runs))
    detectable = runs[runs["group"] != "undetectable"]
    print(
        runs.groupby("group", sort=False).apply(summary).to_string(),
        summary(detectable).to_string(),
        sep="\n\n",
    )
    print("\n", detectable.groupby("rows").apply(summary).to_string())


if __name__ == "__main__":
    report(run_cases("calibration", __doc__, cases, run, seeds=[0]))

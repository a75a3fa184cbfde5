"""What learning a simulator costs: the gain over source-only, against target rows and columns.

The source has 2,000 rows. Models are scored on target rows that the fit never saw.
"""

from itertools import product

import pandas as pd
from matplotlib.figure import Figure

import lecam
from benchmarks import planted_shifts
from benchmarks.common import OUTPUT
from benchmarks.runs import judged, run_cases

ROWS = (30, 100, 300, 1000, 10_000)
SETTINGS = [
    *(("letter", "gain+noise", columns) for columns in (4, 8, 16)),
    *(("magic", "gain+noise", columns) for columns in (3, 10)),
    ("letter", "none", 16),
    ("magic", "selection", 10),
]


def run(table: str, shift: str, columns: int, rows: int, seed: int) -> dict:
    planted = planted_shifts.plant(table, shift, seed, 2000, min(rows, 6000) if shift == "selection" else rows)
    names = list(planted.unlabelled.columns.to_series().sample(frac=1, random_state=seed)[:columns])
    result = lecam.transfer(planted.source[[*names, "label"]], planted.target[names], "label", seed=seed)
    row = judged(result, planted.spare[[*names, "label"]])
    setting = {"table": table, "shift": shift, "columns": columns, "rows": rows}
    return setting | row | {"gain": 100 * (row["source"] - row["lecam"])}


def cases(seeds: list[int]) -> list[tuple]:
    return [(*setting, rows, seed) for seed, setting, rows in product(seeds, SETTINGS, ROWS)]


def report(runs: pd.DataFrame) -> None:
    print(runs.pivot_table("gain", ["table", "shift", "columns"], "rows", ["mean", "min"]).round(1).to_string())
    print(pd.crosstab(runs["strategy"], runs["rows"]))
    figure = Figure(figsize=(9, 4), layout="constrained")
    for axes, (table, own) in zip(figure.subplots(1, 2, sharey=True), runs.groupby("table"), strict=True):
        for (shift, columns), part in own.groupby(["shift", "columns"]):
            gains = part.groupby("rows")["gain"]
            style = "o-" if shift == "gain+noise" else "s--"
            axes.plot(gains.mean(), style, markersize=4, label=f"{shift}, {columns} columns")
            axes.fill_between(gains.min().index, gains.min(), gains.max(), alpha=0.15)
        axes.axhline(0, color="black", linewidth=0.6)
        axes.set(
            title=table,
            xscale="log",
            xlabel="unlabelled target rows",
            xticks=ROWS,
            xticklabels=[f"{r:,}" for r in ROWS],
        )
        axes.legend(fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2, frameon=False)
    figure.axes[0].set_ylabel("accuracy over source-only, points")
    figure.savefig(OUTPUT / "simulator-cost.png", dpi=100)


if __name__ == "__main__":
    report(run_cases("simulator_cost", __doc__, cases, run, seeds=[0, 1]))

"""The count kernel and the gate on made-up cells: planted kernels, a new type, and a type that has changed."""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from lecam import transfer_cells
from lecam.genomics.cells.demo import Tissue

GENES, TYPES, CELLS = 400, 6, 1200
CASES = ("kernel", "weak markers", "donors", "new type", "new subtype", "changed type")


def trial(case: str, seed: int) -> dict[str, object]:
    """One run, with the kernel, depth and mix drawn at random."""
    rng = np.random.default_rng([seed, CASES.index(case)])
    tissue = Tissue.random(TYPES, GENES, fold=2.5 if case == "weak markers" else 8, seed=seed)
    levels, shares = tissue.levels.copy(), rng.dirichlet(np.full(TYPES, 1.5)) + 0.02
    if case == "donors":
        levels += rng.normal(0, rng.uniform(0.1, 0.6), levels.shape)
    if case == "new subtype":  # the last type becomes the first, with its own markers besides
        levels[-1] = np.maximum(levels[-1], levels[0])
    if case == "changed type":
        levels[0] += rng.uniform(0.2, 0.8) * (levels[1] - levels[0])
    source = tissue.read(CELLS, 20_000, shares=[1] * (TYPES - 1) + [not case.startswith("new")], seed=2 * seed)
    capture, depth = rng.lognormal(0, rng.uniform(0.3, 1), GENES), np.exp(rng.uniform(np.log(40), np.log(1000)))
    kernel = {"overdispersion": rng.uniform(0, 0.6), "ambient": rng.uniform(0, 0.1)}
    target = replace(tissue, levels=levels).read(
        CELLS, depth, shares=shares, capture=capture, seed=2 * seed + 1, **kernel
    )

    truth = target.obs.pop("cell_type")
    truth = truth.where(truth.isin(source.obs["cell_type"]), "unknown").to_numpy(str)
    result = transfer_cells(source, target, "cell_type", max_risk=0.1, seed=seed)
    probabilities, risk = result.predict_proba(target), result.risk
    answers = np.array(result.classes)[probabilities.argmax(1)]
    error, (_, fitted, noise, ambient) = np.mean(answers != truth), result.simulator.describe()["steps"]
    found = pd.Series(fitted["relative"])[target.var_names]
    return {
        "case": case,
        "seed": seed,
        "depth": depth,
        "error": error,
        "stated error": 1 - probabilities.max(1).mean(),
        "over budget": error > risk.budget,
        "deploy": result.verdict == "deploy",
        "false deploy": result.verdict == "deploy" and error > risk.budget,
        "interval": risk.basis is not None,
        "covered": risk.basis is not None and risk.lower <= error <= risk.upper,
        "estimate off": abs(risk.estimate - error) if risk.basis else np.nan,
        "new found": np.mean(answers[truth == "unknown"] == "unknown") if case.startswith("new") else np.nan,
        "false unknown": np.mean(answers[truth != "unknown"] == "unknown"),
        "capture r": np.corrcoef(np.log(found), np.log(capture))[0, 1],
        "overdispersion off": abs(noise["variance"] - kernel["overdispersion"]),
        "ambient off": abs(ambient["share"] - kernel["ambient"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs=2, type=int, default=[100, 112], metavar=("FROM", "TO"))
    runs = pd.DataFrame([trial(case, seed) for case in CASES for seed in range(*parser.parse_args().seeds)])
    summary = {name: "sum" if runs[name].dtype == bool else "mean" for name in runs.columns[3:]}
    print(runs.groupby("case", sort=False).agg(summary).round(3).T.to_string())
    print("\nIntervals that miss, false deploys, and new types that were missed:")
    missed = (
        (runs["interval"] & ~runs["covered"])
        | runs["false deploy"]
        | (runs["case"] == "new type") & (runs["new found"] < 0.8)
    )
    print(runs[missed].iloc[:, :13].round(3).to_string(index=False))


if __name__ == "__main__":
    main()

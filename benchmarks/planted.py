"""The planted suite: lecam beside the oracle and skada, all with lecam's default learner."""

from dataclasses import replace

import numpy as np
import pandas as pd
import skada

import lecam
from benchmarks import planted_shifts
from benchmarks.runs import coverage, judged, run_cases, share, true_risk
from lecam.adaptation.options import Options
from lecam.adaptation.remedies import Remedies
from lecam.api.inputs import read_inputs
from lecam.data.problem import Roles
from lecam.learners.training import fit
from lecam.shift import adjust
from lecam.shift.calibration import fit_calibration

NOISY = ("noise", "gain+noise")
SKADA = {
    "CORAL": skada.CORALAdapter,
    "linear OT": skada.LinearOTMappingAdapter,
    "reweighting": skada.DiscriminatorReweightAdapter,
}


def oracle_scores(remedies: Remedies, planted: planted_shifts.Planted) -> np.ndarray:
    """The same learner, trained with the true kernel and corrected to the true class shares."""
    problem, kernel = remedies.problem, planted.kernel.bind(remedies.problem.schema)
    remedy = remedies.simulated(kernel) if len(kernel) else remedies.source
    scores = remedy.fitted.model.scores(problem.target.x)
    if planted.shares is None:
        return scores
    rows, held_out = remedies.judge(remedy).simulate(kernel)
    calibrated = fit_calibration(held_out, problem.y[rows]).apply(scores)
    return adjust(calibrated, remedy.shares, planted.shares[problem.outcome.classes])


def skada_scores(remedies: Remedies, adapter: type) -> np.ndarray:
    """skada adapts the numeric columns, with medians for missing cells; the learner is then trained on them."""
    problem = remedies.problem
    x, n, numeric = (
        np.vstack([problem.source.x, problem.target.x]),
        len(problem.source),
        problem.schema.numeric,
    )
    numbers = np.where(np.isnan(x[:, numeric]), np.nanmedian(x[:n, numeric], axis=0), x[:, numeric])
    adapted = adapter().fit_transform(numbers, sample_domain=np.where(np.arange(len(x)) < n, 1, -2))
    weights = None
    if isinstance(adapted, tuple):
        adapted, weights = adapted[0], adapted[1]["sample_weight"][:n]
    x[:, numeric] = adapted
    return fit("auto", replace(remedies.lesson, x=x[:n], weights=weights), remedies.seed).scores(x[n:])


def run(table: str, shift: str, seed: int) -> dict:
    planted = planted_shifts.plant(table, shift, seed)
    row = {"table": table, "shift": shift, "seed": seed}
    if shift == "crosstalk":
        result = lecam.transfer(planted.source, planted.unlabelled, "label", kernel="noise", seed=seed)
        return row | judged(result, planted.target)
    row |= judged(lecam.transfer(planted.source, planted.unlabelled, "label", seed=seed), planted.target)
    remedies = Remedies(read_inputs(planted.source, planted.unlabelled, Roles("label")).problem, Options(seed=seed))

    def risk(scores: np.ndarray) -> float:
        answers = remedies.problem.outcome.decode(remedies.loss.decide(scores, None))
        return true_risk(answers, planted.target["label"], row["task"])

    row["oracle"] = row["source"] if shift == "none" else risk(oracle_scores(remedies, planted))
    return row | {name: risk(skada_scores(remedies, adapter)) for name, adapter in SKADA.items() if shift in NOISY}


def report(runs: pd.DataFrame) -> None:
    crosstalk, runs = runs[runs["shift"] == "crosstalk"], runs[runs["shift"] != "crosstalk"]
    cases = runs.groupby(["task", "table", "shift"], sort=False)[
        ["source", *SKADA, "lecam", "oracle", "estimate"]
    ].mean()
    print("Risk, mean over seeds", cases.round(4).to_string(), sep="\n")
    classes, numbers = runs[runs["task"] == "classification"], runs[runs["task"] == "regression"]
    gaps = 100 * (cases["lecam"] - cases["oracle"])["classification"]
    print(
        f"Points below the oracle: mean {gaps.mean():.2f}, worst case {gaps.max():.2f}, worst run "
        f"{100 * (classes['lecam'] - classes['oracle']).max():.2f}"
    )
    ratios = (cases["lecam"] / cases["oracle"] - 1)["regression"]
    print(
        f"Error over the oracle's: mean {ratios.mean():.1%}, worst case {ratios.max():.1%}, worst run "
        f"{(numbers['lecam'] / numbers['oracle'] - 1).max():.1%}"
    )
    noisy = cases.dropna(subset=list(SKADA))
    distances = pd.DataFrame({"lecam": noisy["lecam"], "skada": noisy[list(SKADA)].min(axis=1)}).sub(
        noisy["oracle"], axis=0
    )
    for level in (["task", "shift"], ["task", "table"]):
        print(
            "Distance to the oracle (skada: its best method in each case)",
            distances.groupby(level).mean().eval("ratio = lecam / skada").round(4),
            sep="\n",
        )
    calm = runs[runs["shift"] == "none"]
    print(
        "No shift, worst table's risk over source-only's:",
        (calm["lecam"] - calm["source"]).groupby(calm["table"]).mean().max(),
    )
    before = pd.DataFrame(runs["before"].tolist(), runs.index, ["estimate", "lower", "upper"], dtype=float)
    for name, truth, claims in (("adapted", runs["lecam"], runs), ("unadapted", runs["source"], before)):
        own = claims.loc[classes.index]
        print(
            f"{name}: off by {100 * (own['estimate'] - truth).abs().mean():.2f} points; interval in "
            f"{share(own['lower'].notna())}, "
            f"median width {(own['upper'] - own['lower']).median():.3f}, holds "
            f"{coverage(truth[own.index], own['lower'], own['upper'])}; "
            f"regression holds {coverage(*(v[numbers.index] for v in (truth, claims['lower'], claims['upper'])))}"
        )
    deploys = runs["verdict"] == "deploy"
    print("Deploys with no shift:", share(deploys[runs["shift"] == "none"]))
    print(
        "Deploys with the risk under two thirds of the budget:",
        share(deploys[runs["lecam"] < runs["budget"] * 2 / 3]),
    )
    print("Deploys with the risk over the budget:", share(deploys[runs["lecam"] > runs["budget"]]))
    print(
        "Crosstalk with a noise-only kernel, refused with no estimate:",
        share((crosstalk["verdict"] == "refuse") & crosstalk["estimate"].isna()),
    )


def cases(seeds: list[int]) -> list[tuple]:
    misfits = [(table, "crosstalk") for table in planted_shifts.TABLES]
    return [(*case, seed) for seed in seeds for case in planted_shifts.cases() + misfits]


if __name__ == "__main__":
    report(run_cases("planted", __doc__, cases, run, seeds=[3, 4, 5]))

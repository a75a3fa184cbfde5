"""How fast the deficiency estimated from labelled samples approaches the true one."""

from typing import Annotated

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from lecam.experiments import FiniteExperiment, deficiency, discretise_family, discretise_samples
from lecam.reproductions.base import Option, Reproduction, Row

SIZES = (100, 400, 1600, 6400, 25_600)


def run(
    *,
    sigma: Annotated[float, Option("The poor instrument's noise; the good one's is 1.", 1, 10)] = 2.0,
    repeats: Annotated[int, Option("Pairs of samples at each size.", 2, 1000)] = 40,
    seed: int = 0,
) -> Reproduction:
    rng = np.random.default_rng(seed)

    def exact(noise: float) -> FiniteExperiment:
        return discretise_family(lambda mean: stats.norm(mean, noise), (-1, 1), noise * np.linspace(-4, 4, 81))

    def sampled(noise: float, size: int) -> FiniteExperiment:
        labels = np.resize([-1, 1], size)
        return discretise_samples(rng.normal(labels, noise), labels, cells=2 * round(size ** (1 / 3)))

    truth = deficiency(exact(sigma), exact(1)).value
    estimates = np.array([[deficiency(sampled(sigma, n), sampled(1, n)).value for _ in range(repeats)] for n in SIZES])
    errors = np.sqrt(np.mean((estimates - truth) ** 2, axis=1))
    rows = [Row("truth", "deficiency", truth)]
    for size, values, error in zip(SIZES, estimates, errors, strict=True):
        rows += [Row(f"{size} rows", "mean estimate", values.mean()), Row(f"{size} rows", "RMS error", error)]
    rows.append(Row("all sizes", "slope of log error", np.polyfit(np.log(SIZES), np.log(errors), 1)[0]))

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        left.boxplot(estimates.T, tick_labels=[f"{size:,}" for size in SIZES])
        left.axhline(truth, color="grey", linestyle=":")
        left.set(title="Estimates, and the truth (dotted)", xlabel="rows per instrument", ylabel="deficiency")
        right.loglog(SIZES, errors, marker="o", label="measured")
        right.loglog(SIZES, errors[0] * np.sqrt(SIZES[0] / np.array(SIZES)), ":", color="grey", label="1 / √rows")
        right.set(title="Root mean squared error", xlabel="rows per instrument")
        right.legend()

    notes = (
        f"Two classes with means -1 and 1, read with noise {sigma:g} and with noise 1. Each sample is cut "
        "into 2·rows^(1/3) cells, so the cells shrink as it grows. A slope of -0.5 is the parametric rate. "
        "There is no published figure for this set-up."
    )
    return Reproduction(rows, notes, draw)

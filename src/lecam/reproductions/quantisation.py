"""What rounding a Gaussian reading costs, at worst and for estimating its mean."""

from typing import Annotated

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from lecam.experiments import DecisionProblem, FiniteExperiment, deficiency, discretise_family
from lecam.reproductions.base import Option, Reproduction, Row

WIDTHS = (0.1, 0.25, 0.5, 1, 2, 3, 4, 5)


def run(
    *,
    sigma: Annotated[float, Option("The reading's standard deviation.", 0.25, 2)] = 1.0,
    reach: Annotated[float, Option("The mean lies within this distance of zero.", 0.1, 3)] = 1.0,
    floor: Annotated[bool, Option("Round down, with a bin edge at zero, not to the nearest.")] = False,
    seed: int = 0,
) -> Reproduction:
    means = np.linspace(-reach, reach, 11)
    estimation = DecisionProblem((means[:, None] - np.linspace(-reach, reach, 401)) ** 2)

    def binned(origin: float, width: float) -> FiniteExperiment:
        count = np.ceil((reach + 3.5 * sigma) / width)
        return discretise_family(
            lambda mean: stats.norm(mean, sigma), means, origin + width * np.arange(-count, count + 1)
        )

    unrounded = estimation.bayes(binned(0, sigma / 200)).risk
    costs, inflations, rows = [], [], []
    for width in WIDTHS:
        origin = 0 if floor else width / 2
        # Halves of a narrow bin are enough: across one, the density is nearly straight.
        parts = 2 * np.ceil(width / (0.1 * sigma)) * (2 if width > 2 * sigma else 1)
        rounded, fine = binned(origin, width), binned(0, width / parts)
        costs.append(deficiency(rounded, fine, method="exact").value)
        inflations.append(estimation.bayes(rounded).risk / unrounded)
        name = f"width {width:g}"
        rows += [Row(name, "deficiency", costs[-1]), Row(name, "risk inflation", inflations[-1])]

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        left.plot(WIDTHS, costs, marker="o")
        left.set(title="Deficiency of the rounded reading", xlabel="bin width", ylabel="worst-case added risk")
        right.plot(WIDTHS, inflations, marker="o", color="C1")
        right.set(title="Risk of estimating the mean", xlabel="bin width", ylabel="rounded / unrounded")

    notes = (
        f"One reading from N(mean, {sigma:g}²), with 11 means from {-reach:g} to {reach:g}. Finely binned "
        "readings stand for unrounded ones, so each deficiency is a close lower bound; the reverse "
        "deficiency is zero. Risk is the Bayes squared error. There is no published figure for this set-up."
    )
    return Reproduction(rows, notes, draw)

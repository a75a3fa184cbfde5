"""Compare simulated and target rows over a few cells of the model's output, and reweight the loss to match."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lecam.data.sampling import effective_rows, mean_and_variance
from lecam.risk.intervals import Interval, binomial_upper, margin, mean_interval

CELLS = 4


@dataclass(frozen=True)
class Cells:
    """The cell of each row on one side, with the rows' weights and their independent units."""

    index: np.ndarray
    weights: np.ndarray
    units: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        """Each cell's share of the weight."""
        return np.bincount(self.index, self.weights, CELLS) / self.weights.sum()

    @property
    def rows(self) -> float:
        """How many independent rows the shares are worth."""
        return min(effective_rows(1.0 * (self.index == k), self.weights, self.units) for k in np.unique(self.index))


def cut(summary: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The edges that split simulated rows, by one number each, into cells of equal weight."""
    return np.quantile(summary, np.arange(1, CELLS) / CELLS, weights=weights, method="inverted_cdf")


def partition_distance(simulated: ArrayLike, target: ArrayLike, alpha: float = 0.05) -> Interval:
    """Total variation between two sets of cell counts. Each bound is one-sided at `alpha`."""
    simulated, target = np.asarray(simulated, dtype=float), np.asarray(target, dtype=float)
    n, m = simulated.sum(), target.sum()
    distance = float(np.abs(simulated / n - target / m).sum() / 2)
    lower = distance - margin(n, m, alpha / 2 ** len(simulated))
    return Interval(distance, max(lower, 0.0), min(distance + margin(n, m, alpha), 1.0))


def partition_risk_bound(simulated: ArrayLike, target: ArrayLike, errors: ArrayLike, alpha: float = 0.05) -> float:
    """A finite-sample bound on the target's error rate, if no cell's error rate is higher there.

    The arguments are counts by cell: simulated rows, target rows, and errors among the simulated.
    """
    simulated_bound = binomial_upper(np.sum(errors), np.sum(simulated), alpha / 2)
    return min(simulated_bound + partition_distance(simulated, target, alpha / 2).upper, 1.0)


def binned_risk_bound(simulated: ArrayLike, target: ArrayLike, errors: ArrayLike, alpha: float = 0.05) -> float:
    """As `partition_risk_bound`, but bounding each cell's error rate and weighting it by the target's share."""
    target = np.asarray(target, dtype=float)
    level = alpha / (2 * len(target))
    rates = [binomial_upper(x, n, level) for x, n in zip(np.asarray(errors), np.asarray(simulated), strict=True)]
    return min(float(target @ rates / target.sum() + np.sqrt(np.log(2 / alpha) / (2 * target.sum()))), 1.0)


def reweighted_risk(losses: np.ndarray, simulated: Cells, target: Cells, bound: float | None, alpha: float) -> Interval:
    """Simulated loss, reweighted to the target's cell shares, with an approximate two-sided interval.

    The interval allows for the target rows' own luck too, so it is for the loss that they actually meet.
    Where no simulated row stands for a cell, the upper end counts the largest loss there.
    """
    own, wanted = simulated.shares, target.shares
    unseen = float(wanted[own == 0].sum())
    weights = simulated.weights * (np.maximum(wanted, 1e-9) / np.maximum(own, 1e-300))[simulated.index]
    mean = float(np.average(losses, weights=weights))
    by_cell = np.bincount(simulated.index, weights * losses, CELLS) / np.bincount(simulated.index, weights, CELLS).clip(
        1e-300
    )
    variance = mean_and_variance(losses - by_cell[simulated.index], weights, simulated.units)[1]
    m = effective_rows(by_cell[target.index], target.weights, target.units)
    # In groups, target losses cluster as the simulated ones do.
    clustering = effective_rows(losses, weights) / effective_rows(losses, weights, simulated.units)
    sizes = [len(side.units) / len(pd.unique(side.units)) for side in (simulated, target)]
    if sizes[0] > 1:
        m = min(m, len(target.index) / (1 + (clustering - 1) * (sizes[1] - 1) / (sizes[0] - 1)))
    variance += float(np.average((losses - mean) ** 2, weights=weights)) / m
    rows = 1 / (1 / effective_rows(losses, weights, simulated.units) + 1 / m)
    interval = mean_interval(mean, variance, rows, bound, alpha)
    worst = losses.max() if bound is None else bound
    return Interval(
        mean, interval.lower * (1 - unseen), float(interval.upper + unseen * max(worst - interval.upper, 0))
    )

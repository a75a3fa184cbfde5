"""How each column differs between source and target."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, kolmogorov

from lecam.data.problem import Problem
from lecam.data.sampling import Sample, effective_rows, subsample
from lecam.diagnosis.explanations import Explanation
from lecam.kernels import draw
from lecam.results.profile import Profile

MOST_ROWS = 20_000
BINS = 24
MOST_CATEGORIES = 8


@dataclass(frozen=True)
class ColumnShift:
    """The largest gap between a column's two distribution functions (for categories, their total variation)."""

    name: str
    distance: float
    p_value: float


def column_shifts(problem: Problem, seed: int) -> list[ColumnShift]:
    """Test every column, the most changed first. The p-values are not corrected for their number."""
    rng = np.random.default_rng(seed)
    source, target = (side[subsample(len(side), MOST_ROWS, rng)] for side in (problem.source, problem.target))
    shifts = [
        ColumnShift(name, *_compare(source, target, j, size))
        for j, (name, size) in enumerate(zip(problem.schema.names, problem.schema.sizes, strict=True))
    ]
    return sorted(shifts, key=lambda shift: -shift.distance)


def _compare(source: Sample, target: Sample, j: int, categories: int) -> tuple[float, float]:
    """Kolmogorov and Smirnov's test, with missing cells last; or, for categories, Pearson's."""
    sides = [np.nan_to_num(side.x[:, j], nan=categories or np.finfo(float).max) for side in (source, target)]
    pooled = np.sort(np.concatenate(sides))
    n, m = (
        len(side) if side.groups is None else effective_rows(1.0 * (cells > np.median(pooled)), units=side.groups)
        for side, cells in zip((source, target), sides, strict=True)
    )
    rows = n * m / (n + m)
    if not categories:
        first, second = (np.searchsorted(np.sort(cells), pooled, side="right") / len(cells) for cells in sides)
        distance = float(np.abs(first - second).max())
        return distance, float(kolmogorov(distance * np.sqrt(rows)))
    first, second, both = (
        np.bincount(cells.astype(int), minlength=categories + 1) / len(cells) for cells in (*sides, pooled)
    )
    cell = np.where(both * min(n, m) >= 5, np.arange(len(both)), len(both))  # rare categories are pooled
    gaps, expected = np.bincount(cell, first - second), np.bincount(cell, both)
    statistic = rows * (gaps[expected > 0] ** 2 / expected[expected > 0]).sum()
    return float(np.abs(first - second).sum() / 2), float(chdtrc(max((expected > 0).sum() - 1, 1), statistic))


def profiles(problem: Problem, explanation: Explanation, names: list[str], seed: int) -> list[Profile]:
    """The named columns' histograms, with the source simulated as the explanation says."""
    rng = np.random.default_rng(seed)
    rows = subsample(len(problem.source), MOST_ROWS, rng)
    source, target = problem.source.x[rows], problem.target.x[subsample(len(problem.target), MOST_ROWS, rng)]
    sides = [source, draw(explanation.kernel, source, rng), target]
    weights = [np.ones(len(source)), explanation.weights[rows], np.ones(len(target))]
    return [_profile(problem, name, sides, weights) for name in names]


def _profile(problem: Problem, name: str, sides: list[np.ndarray], weights: list[np.ndarray]) -> Profile:
    j = problem.schema.names.index(name)
    columns, levels = [side[:, j] for side in sides], problem.schema.categories[j]
    present = [cells[~np.isnan(cells)] for cells in columns]
    if levels is None:
        ends = np.array([np.quantile(cells, [0.005, 0.995]) for cells in present if len(cells)] or [np.arange(2.0)])
        edges = np.histogram_bin_edges(ends, BINS)
    else:
        edges = np.arange(len(levels) + 1) - 0.5
    shares = np.array(
        [np.histogram(cells, edges, weights=w / w.sum())[0] for cells, w in zip(columns, weights, strict=True)]
    )
    missing = [float(np.average(np.isnan(cells), weights=w)) for cells, w in zip(columns, weights, strict=True)]
    if levels is None:
        return Profile(name, edges.tolist(), None, shares, missing)
    common = np.argsort(-shares.sum(0), kind="stable")[:MOST_CATEGORIES]
    return Profile(name, None, [levels[k] for k in common], shares[:, common], missing)

"""Classifiers that try to tell simulated rows from the target's."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from lecam.data.sampling import Sample, effective_rows, folds, subsample
from lecam.data.schema import Schema
from lecam.divergences.classifier import tv_lower_bound
from lecam.learners.boosting import boost
from lecam.learners.features import Features

JITTER = 0.2
"""Noise, in standard deviations, added to both sides, or a tree would refute any kernel by exact values alone."""
MOST_ROWS = 6000
MOST_COLUMNS = 48


@dataclass(frozen=True)
class Side:
    """Rows, their weights, and the half of the source or target that each comes from."""

    sample: Sample
    weights: np.ndarray
    half: np.ndarray

    @classmethod
    def of(cls, sample: Sample, weights: np.ndarray | None, seed: int) -> "Side":
        """Thin and halve the rows. With one seed, any two draws of the same rows are split alike."""
        rng = np.random.default_rng(seed)
        kept = subsample(len(sample), MOST_ROWS, rng)
        weights = np.ones(len(kept)) if weights is None else weights[kept].clip(1e-12)
        return cls(sample[kept], weights, folds(sample[kept], 2, rng))

    def share(self, flags: np.ndarray) -> tuple[float, float]:
        """The weighted share of flagged rows, and the independent rows that it is worth."""
        return float(np.average(flags, weights=self.weights)), effective_rows(flags, self.weights, self.sample.units)


@dataclass(frozen=True)
class Mismatch:
    """How much better than chance a critic did on held-out rows, the lower bound on TV, and the standard error."""

    estimate: float
    lower: float
    error: float

    @property
    def unexplained(self) -> float:
        """The share of the target to treat as unexplained. A critic sees only part of a mismatch, so it is tripled."""
        return float(np.clip(3 * (self.estimate - self.error), 0, 1))


def mismatch(schema: Schema, simulated: Side, target: Side, alpha: float, seed: int) -> Mismatch:
    """Bound from below the total variation between simulated and target rows. Zero proves nothing."""
    flags = _flags(schema, [simulated, target], JITTER, np.random.default_rng(seed))
    (wrong, n), (right, m) = simulated.share(flags[0]), target.share(flags[1])
    lower = tv_lower_bound(min(wrong, 1) * n, n, min(right, 1) * m, m, alpha)
    return Mismatch(max(right - wrong, 0.0), lower, float(np.sqrt((1 / n + 1 / m) / 4)))


def duel(schema: Schema, first: Side, second: Side, target: Side, seed: int) -> tuple[float, float]:
    """How much nearer the target is to the first of two simulations, by a critic trained to tell those two apart.

    Returns the difference between the target's two distances, in total variation, and its standard error.
    """
    sides = [first, second, target]
    flags = _flags(schema, sides, 0.0, np.random.default_rng(seed))
    (a, n_a), (b, n_b), (t, m) = (side.share(flagged) for side, flagged in zip(sides, flags, strict=True))
    return abs(b - t) - abs(t - a), float(np.sqrt((1 / n_a + 1 / n_b + 4 / m) / 4))


def out_of_reach(source: np.ndarray, units: np.ndarray, target: np.ndarray) -> float:
    """The excess share of target rows that are farther from any source row than 99% of source rows are."""
    source = source.astype(float)
    lengths, twice = (source**2).sum(1), 2 * source.T

    def least(rows: np.ndarray, own_units: np.ndarray | None) -> np.ndarray:
        """Each row's squared distance to the nearest source row of another unit."""
        squares = lengths - rows @ twice
        if own_units is not None:
            squares[own_units[:, None] == units] = np.inf
        return squares.min(1) + (rows**2).sum(1)

    others = np.concatenate([least(source[k : k + 64], units[k : k + 64]) for k in range(0, len(source), 64)])
    nearest = np.concatenate([least(target[k : k + 64].astype(float), None) for k in range(0, len(target), 64)])
    return max(float(np.mean(nearest > 1.001 * np.quantile(others, 0.99, method="higher") + 1e-3)) - 0.01, 0.0)


def _flags(schema: Schema, sides: list[Side], jitter: float, rng: np.random.Generator) -> list[np.ndarray]:
    """For each side, which rows look like the second side's and not the first's, judged from the other half."""
    pooled = np.vstack([side.sample.x for side in sides])
    features = Features.fit(schema, pooled)
    numbers = features(pooled)[:, : len(features.numbers)]
    numbers += jitter * rng.standard_normal(numbers.shape, dtype=np.float32)
    blank = np.isnan(pooled[:, features.numbers])
    cells = np.hstack([np.where(blank, np.nan, numbers), np.nan_to_num(pooled[:, ~schema.numeric], nan=-1)])
    origin = np.repeat(np.arange(len(sides)), [len(side.half) for side in sides])
    half = np.concatenate([side.half for side in sides])
    weights = np.concatenate([side.weights / side.weights.sum() for side in sides]) * (origin < 2)
    flags = np.zeros(len(pooled))
    for k in (0, 1):
        train, test = (half != k) & (origin < 2), half == k
        if len(np.unique(origin[train])) < 2 or not cells.shape[1] or not weights[test].any():
            continue
        x = np.hstack([_most_different(cells, train, origin), _directions(numbers.clip(-6, 6), train)])
        fewest = np.bincount(origin[train]).min()
        settings = {
            "max_iter": 30,
            "learning_rate": 0.2,
            "max_bins": 63,
            "min_samples_leaf": int(np.clip(fewest // 8, 2, 40)),
        }
        critic = boost(x[train], origin[train], True, weights[train] * 2 * fewest, **settings)
        scores = critic.decision_function(x[test])
        flags[test] = scores > np.quantile(scores, 0.5, weights=weights[test], method="inverted_cdf")
    return np.split(flags, np.cumsum([len(side.half) for side in sides[:-1]]))


def _most_different(cells: np.ndarray, train: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """The columns in which the training rows of the two sides differ most, in level or in spread."""
    cells = cells[:, ~np.isnan(cells[train]).all(0)]
    if cells.shape[1] <= MOST_COLUMNS:
        return cells
    first, second = (np.nan_to_num(cells[train & (origin == side)]) for side in (0, 1))
    gaps = np.abs(first.mean(0) - second.mean(0)) + np.abs(first.std(0) - second.std(0))
    return cells[:, np.argsort(-gaps / (first.std(0) + second.std(0) + 1e-9))[:MOST_COLUMNS]]


def _directions(numbers: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Principal components and distances, which show trees how columns move together."""
    if numbers.shape[1] < 2:
        return numbers[:, :0]
    centred = numbers - numbers[train].mean(0)
    _, sizes, axes = randomized_svd(centred[train], min(24, *centred[train].shape), n_iter=2, random_state=0)
    components = centred @ axes.T
    within = ((components / (sizes + 1e-3 * sizes[0] + 1e-9)) ** 2).sum(1)
    beyond = (centred**2).sum(1) - (components**2).sum(1) if len(axes) < numbers.shape[1] else within
    return np.column_stack([components, within, beyond])

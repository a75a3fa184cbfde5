"""What a learner is given, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lecam.data.sampling import Sample, folds
from lecam.data.schema import Schema
from lecam.kernels import Chain, draw
from lecam.learners.features import Features
from lecam.learners.models import Model, score_in_blocks
from lecam.simulators.lost import dead_columns

FOLDS = 5
SHARED = -1
"""The fold of rows that every model trains on, and that none is judged by."""
PLENTY = 25_000
"""From this many rows, a fifth of them are enough to judge by, and one model serves in place of one for each fold."""
MOST_JUDGED = 20_000


def deal(sample: Sample, strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. Where rows are plenty, in every class, most are shared."""
    fold = folds(sample, FOLDS, rng, strata)
    if sample.unit_count < PLENTY:
        return fold
    is_judged = folds(sample, max(FOLDS, len(sample) // MOST_JUDGED), rng, strata) == 0
    fewest = min(np.bincount(strata, rows).min() for rows in (is_judged, ~is_judged))
    return np.where(is_judged, fold, SHARED) if fewest >= min(30, 3000 / (strata.max() + 1)) else fold


@dataclass(frozen=True)
class Lesson:
    """Labelled rows, to be seen through a kernel and with weights, if given.

    `y` holds class codes, or numbers if `classes` is 0. The last `real` rows come from the target itself,
    and skip the kernel.
    """

    schema: Schema
    x: np.ndarray
    y: np.ndarray
    classes: int
    fold: np.ndarray
    squared: bool = False
    kernel: Chain | None = None
    weights: np.ndarray | None = None
    real: int = 0

    @cached_property
    def judged(self) -> np.ndarray:
        """The numbers of the rows that some model does not see."""
        return np.flatnonzero(self.fold != SHARED)

    @property
    def twins(self) -> int:
        """How many models it takes for every judged row to be unseen by its own."""
        return FOLDS if self.real or len(self.judged) == len(self.x) else 1

    def seen_by(self, twin: int) -> np.ndarray:
        """Which rows one of those models trains on."""
        return self.fold == SHARED if self.twins == 1 else self.fold != twin

    def draw(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A fresh draw of the given rows."""
        x = self.x.take(rows, 0)
        if self.kernel and not self.real:
            return draw(self.kernel, x, rng)
        if self.kernel:
            simulated = rows < len(self.x) - self.real
            x[simulated] = draw(self.kernel, x[simulated], rng)
        return x

    @cached_property
    def is_random(self) -> bool:
        """Whether two draws of a row differ."""
        rows = np.arange(min(len(self.x), 1000))
        first, second = (self.draw(rows, np.random.default_rng(seed)) for seed in (0, 1))
        return not np.array_equal(first, second, equal_nan=True)

    def copies(self, rows: np.ndarray, total: int) -> np.ndarray:
        """The rows, repeated towards `total` if fresh draws add anything, for a learner that needs a fixed table."""
        return np.tile(rows, np.clip(total // len(self.x), 1, 20) if self.is_random else 1)

    @cached_property
    def features(self) -> Features:
        """The inputs to learn from; dead columns are not among them."""
        rng = np.random.default_rng(0)
        rows = self.draw(rng.permutation(len(self.x))[:50_000], rng)
        return Features.fit(self.schema, rows, without=dead_columns(self.kernel or Chain()))

    def errors(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A smooth loss for each row, by which learners are stopped and compared."""
        if self.classes:
            return (scores**2).sum(1) - 2 * scores[np.arange(len(rows)), self.y[rows]] + 1
        return np.abs(scores[:, 0] - self.y[rows]) ** (2 if self.squared else 1)

    def error(self, scores: np.ndarray, rows: np.ndarray) -> float:
        """The weighted mean of `errors`."""
        return float(
            np.average(self.errors(scores, rows), weights=None if self.weights is None else self.weights[rows])
        )


@dataclass(frozen=True)
class Fitted:
    """The model to keep, and for each fold one like it that never saw that fold.

    `is_ensemble` says that `model` is the average of `folds`, and not a fit of its own to all rows.
    """

    name: str
    model: Model
    folds: list[Model]
    is_ensemble: bool = True

    def held_out(self, x: np.ndarray, fold: np.ndarray) -> np.ndarray:
        """Score each row with the model that did not see its fold."""
        parts = [score_in_blocks(self.folds[k], x[fold == k]) for k in np.unique(fold)]
        return np.concatenate(parts)[np.argsort(np.argsort(fold, kind="stable"))]

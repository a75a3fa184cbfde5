"""Which target rows may certify a model, and in what order they are to be labelled."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lecam.adaptation.predictor import Predictor
from lecam.data.problem import Problem
from lecam.data.sampling import Sample


@dataclass(frozen=True)
class Queue:
    """Fingerprints of rows: the target's in the order of `to_label.csv`, and those that were trained on.

    `repeats` is the share of source rows that have a twin in the source, as rows of few values do by chance.
    """

    waiting: np.ndarray
    source: np.ndarray
    repeats: float
    taught: np.ndarray
    taught_groups: np.ndarray

    @classmethod
    def of(cls, problem: Problem, predictor: Predictor, seed: int) -> tuple["Queue", np.ndarray]:
        """The queue, and the numbers of the target rows that are in it, in its order."""
        taught = problem.taught[0] if problem.taught else problem.target[np.arange(0)]
        source, counts = np.unique(fingerprints(predictor, problem.source.x), return_counts=True)
        repeats = float(counts[counts > 1].sum() / counts.sum()) if problem.source.groups is None else 0.0
        groups = taught.groups if problem.group and taught.groups is not None else np.arange(0)
        known = (source, repeats, fingerprints(predictor, taught.x), np.unique(groups))
        prints = fingerprints(predictor, problem.target.x)
        fresh = cls(prints[:0], *known).is_fresh(problem.target, prints)
        order = np.random.default_rng([seed, 1]).permutation(np.flatnonzero(fresh))
        return cls(prints[order], *known), order

    def is_top(self, prints: np.ndarray) -> bool:
        """Whether these rows are exactly the first so many in the queue."""
        return np.array_equal(np.sort(prints), np.sort(self.waiting[: len(prints)]))

    def is_fresh(self, rows: Sample, prints: np.ndarray) -> np.ndarray:
        """Which rows the model has not been trained on, nor on others of their group."""
        fresh = np.ones(len(prints), dtype=bool)
        if self.is_top(prints):
            return fresh
        if len(self.taught):
            used = pd.Series(self.taught).value_counts().reindex(prints, fill_value=0).to_numpy()
            fresh = pd.Series(prints).groupby(prints).cumcount().to_numpy() >= used  # of twins, as many as were used
        if rows.groups is not None:
            fresh &= ~np.isin(rows.groups, self.taught_groups)
        in_source = pd.Index(prints).isin(self.source)
        return fresh & ~in_source if in_source.mean() > 2 * self.repeats + 0.05 else fresh


def fingerprints(predictor: Predictor, x: np.ndarray) -> np.ndarray:
    """A number for each row's features, in single precision so that it survives a spreadsheet."""
    cells = np.nan_to_num(x[:, ~predictor.is_dead], nan=-7.7e37).clip(-1e38, 1e38)
    prints = np.zeros(len(x), dtype=np.uint64)
    for column in (cells.astype(np.float32) + np.float32(0)).view(np.uint32).T:  # adding 0 turns -0 into 0
        prints = (prints ^ (prints >> np.uint64(29)) ^ column) * np.uint64(0x9E3779B97F4A7C15)
    return prints

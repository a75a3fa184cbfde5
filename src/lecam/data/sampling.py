"""Rows that may come in groups, and how to split and thin them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Sample:
    """Encoded rows. Rows that share a number in `groups`, such as one patient's, are not independent."""

    x: np.ndarray
    groups: np.ndarray | None = None

    @classmethod
    def of(cls, x: np.ndarray, groups: np.ndarray | None = None) -> "Sample":
        """Rows in their groups. Without any, many exact copies of fine-grained rows (oversampling) are grouped."""
        if groups is None and pd.Series(np.nansum(x, axis=1)).nunique() < 0.75 * len(x):
            copies = pd.util.hash_pandas_object(pd.DataFrame(x), index=False)
            distinct = pd.DataFrame(x[~copies.duplicated()])
            if 1 < len(distinct) < 0.75 * len(x) and (distinct.nunique() > 0.8 * len(distinct)).sum() >= 2:
                groups = pd.factorize(copies)[0]
        return cls(x, groups)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: np.ndarray) -> "Sample":
        return Sample(self.x[rows], None if self.groups is None else self.groups[rows])

    @property
    def units(self) -> np.ndarray:
        """The independent unit that each row belongs to: its group, or else itself."""
        return np.arange(len(self.x)) if self.groups is None else self.groups

    @property
    def unit_count(self) -> int:
        """How many independent units there are."""
        return len(self.x) if self.groups is None else len(pd.unique(self.groups))


def folds(sample: Sample, count: int, rng: np.random.Generator, strata: np.ndarray | None = None) -> np.ndarray:
    """Deal rows at random into folds. Groups stay whole; without groups, each stratum is spread evenly."""
    if sample.groups is not None:
        groups = np.unique(sample.groups, return_inverse=True)[1]
        return (rng.permutation(groups.max() + 1) % count)[groups]
    order = rng.permutation(len(sample))
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    return np.argsort(order) % count


def subsample(rows: int, most: int, rng: np.random.Generator, strata: np.ndarray | None = None) -> np.ndarray:
    """About `most` row numbers in random order, drawn uniformly but with up to 20 kept from every stratum."""
    order = rng.permutation(rows)
    if strata is None or rows <= most:
        return order[:most]
    return order[(np.arange(rows) < most) | first_of_each(strata[order], 20)]


def first_of_each(strata: np.ndarray, count: int) -> np.ndarray:
    """Which rows are among the first so many of their stratum."""
    return pd.Series(strata).groupby(strata).cumcount().to_numpy() < count


def mean_and_variance(
    values: np.ndarray, weights: np.ndarray | None = None, units: np.ndarray | None = None
) -> tuple[float, float]:
    """A weighted mean and its sampling variance, where only rows of different units are independent."""
    weights = np.ones(len(values)) if weights is None else weights
    mean = float(np.average(values, weights=weights))
    pulls = weights * (values - mean) / weights.sum()
    if units is not None:
        pulls = np.bincount(pd.factorize(units)[0], pulls)
    return mean, float(pulls @ pulls) * len(pulls) / max(len(pulls) - 1, 1)


def effective_rows(values: np.ndarray, weights: np.ndarray | None = None, units: np.ndarray | None = None) -> float:
    """How many independent, unweighted rows would tell as much about the mean of `values`.

    Where the values are all equal, the rows of one unit count as one.
    """
    weights = np.ones(len(values)) if weights is None else weights
    by_unit = weights if units is None else np.bincount(pd.factorize(units)[0], weights)
    fewest, most = (float(w.sum() ** 2 / (w @ w)) for w in (by_unit, weights))
    mean, variance = mean_and_variance(values, weights, units)
    spread = np.average((values - mean) ** 2, weights=weights)
    return float(np.clip(spread / variance, fewest, most)) if variance > 1e-20 * spread > 0 else fewest

"""Arithmetic on sparse counts, (cells, genes), that keeps them sparse."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

DEPTH_STEP = 0.2
"""Cells whose log depths round to the same multiple of this share their expected counts."""


def depths(counts: csr_array) -> np.ndarray:
    """Each cell's total count."""
    return np.asarray(counts.sum(axis=1), dtype=float)


def with_values(counts: csr_array, values: np.ndarray) -> csr_array:
    """Other values in the same places."""
    return csr_array((values, counts.indices, counts.indptr), shape=counts.shape)


def per_entry(counts: csr_array, by_cell: np.ndarray) -> np.ndarray:
    """A cell's value, repeated for each of its stored entries."""
    return np.repeat(by_cell, np.diff(counts.indptr))


def proportions(counts: csr_array) -> csr_array:
    """Each gene's share of its cell."""
    return with_values(counts, counts.data / per_entry(counts, depths(counts).clip(1).astype(np.float32)))


def log_normalised(counts: csr_array, scale: float = 1e4) -> csr_array:
    """log(1 + scale · proportion)."""
    return with_values(counts, np.log1p(float(scale) * proportions(counts).data))


def components(counts: csr_array, count: int, seed: int) -> np.ndarray:
    """Coordinates along the leading directions of log counts, scaled to the median depth."""
    from sklearn.utils.extmath import randomized_svd  # slow to import, and predicting does without

    features = log_normalised(counts, np.median(depths(counts)))
    scores, sizes, _ = randomized_svd(features, min(count, *features.shape), n_iter=2, random_state=seed)
    return (scores * sizes).astype(float)


def normalised(rows: np.ndarray) -> np.ndarray:
    """Rows scaled to sum to 1."""
    return rows / rows.sum(axis=-1, keepdims=True)


def log_likelihoods(counts: csr_array, profiles: np.ndarray, dispersion: float) -> np.ndarray:
    """Each cell's negative binomial log-likelihood under each profile, (cells, profiles), up to a term per cell.

    A count has mean m = depth · profile and variance m + dispersion · m². At one depth that is linear in the counts.
    """
    levels = np.round(np.log(depths(counts).clip(1)) / DEPTH_STEP)
    result = np.empty((counts.shape[0], len(profiles)))
    for level in np.unique(levels):
        odds = dispersion * np.exp(level * DEPTH_STEP) * profiles.T
        zeros = np.log1p(odds)
        result[levels == level] = counts[levels == level] @ (np.log(odds) - zeros) - zeros.sum(0) / dispersion
    return result


@dataclass(frozen=True)
class Pools:
    """Sets of cells: how many each holds, their total count, and their mean proportions, (sets, genes)."""

    cells: np.ndarray
    totals: np.ndarray
    means: np.ndarray

    @classmethod
    def of(cls, counts: csr_array, membership: np.ndarray) -> "Pools":
        """Pool cells by their weights in each set, (cells, sets)."""
        cells = membership.sum(0) + 1e-9
        sums = (proportions(counts).T @ membership.astype(np.float32)).T
        return cls(cells, depths(counts) @ membership + 1e-9, sums / cells[:, None])

    def __getitem__(self, sets: np.ndarray) -> "Pools":
        return Pools(self.cells[sets], self.totals[sets], self.means[sets])

    def on(self, genes: np.ndarray) -> "Pools":
        """The same sets, as if only these genes had been read."""
        share = self.means[:, genes].sum(1) + 1e-12
        return Pools(self.cells, self.totals * share, self.means[:, genes] / share[:, None])

    @property
    def bulk(self) -> np.ndarray:
        """The proportions of all the cells together; none is zero."""
        return normalised(self.cells @ self.means / self.cells.sum() + 0.1 / self.totals.sum())

    @property
    def profiles(self) -> np.ndarray:
        """The means, each with one typical cell added, so that a small set rules nothing out."""
        typical = np.median(self.means, axis=0) + 0.01 * self.bulk
        return normalised(self.cells[:, None] * self.means + typical)


def scatter(counts: csr_array, membership: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The mean square of each set's true proportions about the centres, relative to them, less counting noise."""
    shares, weights = proportions(counts), membership / (membership.sum(0) + 1e-9)
    squares = with_values(counts, shares.data**2 * (1 - 1 / counts.data))
    return ((squares.T @ weights).T - 2 * centres * (shares.T @ weights).T) / centres**2 + 1


def typical(values: np.ndarray, pools: Pools) -> float:
    """The median of a second moment over sets and genes, weighted by how well the counts measure it."""
    expected = pools.means * (pools.totals / pools.cells)[:, None]
    weights = pools.cells[:, None] * (expected / (1 + expected)) ** 2
    return float(np.quantile(values.ravel(), 0.5, weights=weights.ravel() + 1e-12, method="inverted_cdf"))

"""Turn votes into expected dosages and their variances, by regression on held-out reference people.

A copied allele is not always shared: the rarer the allele and the shorter the copy, the likelier that it arose after
the two lineages parted. Each band of allele counts therefore gets its own weights.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np

from lecam.genomics.array.votes import KINDS, Ballot
from lecam.genomics.array.windows import Window

BAND_STARTS = np.array([0, 1, 2, 3, 6, 13, 30, 81, 250, 1000])
TERMS = 4 * KINDS + 2
RAW_DOSAGE, RAW_VARIANCE = np.eye(TERMS)[0], np.zeros(TERMS)
"""What the copying model alone would say. The weights are drawn towards these where there are few data."""
PRIOR = np.repeat([3, 3, 0.6, 0.06, 3], [KINDS, KINDS, KINDS, KINDS, 2])


class Bands:
    """A window's variants, sorted by the band of their count of minor alleles among the haplotypes to copy."""

    def __init__(self, window: Window, ballot: Ballot, counts: np.ndarray) -> None:
        band_of_count = np.searchsorted(BAND_STARTS, np.arange(window.haplotypes + 1), side="right") - 1
        bands = band_of_count.astype(np.uint8).take(counts)
        self.order = np.argsort(bands, kind="stable")
        edges = np.searchsorted(bands.take(self.order), np.arange(len(BAND_STARTS) + 1, dtype=np.uint8))
        self.slices = [slice(*ends) for ends in itertools.pairwise(edges)]
        self.frequency = counts.take(self.order).astype(np.float32) / window.haplotypes
        self.branch = 1 - 1 / np.sqrt(window.company.take(self.order))
        self.steps = ballot.steps.take(self.order)


class Evidence:
    """What the reference says of one person's variants, as terms to weigh.

    The terms are the votes; the votes times the length of the allele's branch in the genealogy, as told by its
    company; the votes times the person's kinship with the reference; the allele's frequency, times how long copies
    last there; and a curve in the plain vote.
    """

    def __init__(self, votes: np.ndarray, totals: np.ndarray, bands: Bands) -> None:
        self.order, self.bands, self.kinship = bands.order, bands.slices, float(totals[:, 1].mean())
        self.terms = np.empty((TERMS, len(votes)), np.float32)
        plain, by_branch, by_kinship, baseline = self.terms[:-2].reshape(4, KINDS, -1)
        plain[:] = votes.take(self.order, axis=0).T
        np.multiply(plain, bands.branch, out=by_branch)
        np.multiply(plain, self.kinship, out=by_kinship)
        np.multiply(totals.T.take(bands.steps, axis=1), bands.frequency, out=baseline)
        self.terms[-2] = least_variance(plain[0])
        self.terms[-1] = self.terms[-2] * (1 - 2 * (plain[0] - (plain[0] > 1)))

    def dosage(self, weights: np.ndarray) -> np.ndarray:
        """The expected copies of each minor allele."""
        return self._weigh(weights).clip(0, 2)

    def variance(self, weights: np.ndarray, dosage: np.ndarray) -> np.ndarray:
        """The truth's variance around the dosage. The weights give its excess over `least_variance`."""
        least = least_variance(dosage)
        return np.maximum(least + self._weigh(weights), least / 2)

    def _weigh(self, weights: np.ndarray) -> np.ndarray:
        values = np.empty(len(self.order), np.float32)
        by_band = [row @ self.terms[:, band] for row, band in zip(weights, self.bands, strict=True)]
        values[self.order] = np.concatenate(by_band)
        return values


def least_variance(mean: np.ndarray) -> np.ndarray:
    """The least variance that a whole number from 0 to 2 can have, given its mean."""
    fraction = mean - (mean > 1)
    return fraction * (1 - fraction)


@dataclass
class Regression:
    """Least squares in each band, gathered one person at a time into two folds."""

    raw: np.ndarray
    squares: np.ndarray = field(default_factory=lambda: np.zeros((2, len(BAND_STARTS), TERMS, TERMS)))
    products: np.ndarray = field(default_factory=lambda: np.zeros((2, len(BAND_STARTS), TERMS)))

    def add(self, fold: int, evidence: Evidence, outcome: np.ndarray, importance: np.ndarray) -> None:
        """Learn from one person's outcomes, each counting for its importance."""
        terms, outcome = evidence.terms * importance[evidence.order], outcome[evidence.order]
        for k, band in enumerate(evidence.bands):
            self.squares[fold, k] += terms[:, band] @ evidence.terms[:, band].T
            self.products[fold, k] += terms[:, band] @ outcome[band]

    def weights(self, folds: slice = slice(None)) -> np.ndarray:
        """The weights, (bands, terms), that some of the folds give."""
        squares, products = self.squares[folds].sum(axis=0), self.products[folds].sum(axis=0)
        weights = np.linalg.solve(squares + np.diag(PRIOR), (products + PRIOR * self.raw)[..., None])[..., 0]
        weights[0] = 0  # nobody carries the allele
        return weights.astype(np.float32)

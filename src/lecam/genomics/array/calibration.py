"""Turn votes into expected dosages and their variances, by regression on held-out reference people.

A copied allele is not always shared: the rarer the allele and the older the copy, the likelier that it arose after the
two lineages parted. Each band of allele counts therefore gets its own weights.
"""

from dataclasses import dataclass, field

import numpy as np

from lecam.genomics.array.copying import AGES

BAND_STARTS = np.array([0, 1, 2, 3, 6, 13, 30, 81, 250, 1000])
RAW_DOSAGE = np.array([1.0] * AGES + [0.0] * (2 + AGES))
RAW_VARIANCE = np.array([0.0] * AGES + [1.0] + [0.0] * (1 + AGES))
"""What the copying model alone would say. The weights are drawn towards these where there are few data."""
PRIOR = np.array([0.5] * (AGES + 2) + [0.01] * AGES)


class Evidence:
    """What the reference says of one person's variants, as terms to weigh, sorted into bands."""

    def __init__(self, votes: np.ndarray, ages: np.ndarray, counts: np.ndarray, haplotypes: int) -> None:
        """`votes` and `ages` are (variants, ages), and `counts` the minor alleles among the other haplotypes."""
        bands = (np.searchsorted(BAND_STARTS, np.arange(haplotypes + 1), side="right") - 1).astype(np.uint8)[counts]
        self.order = np.argsort(bands, kind="stable")
        edges = np.searchsorted(bands[self.order], np.arange(len(BAND_STARTS) + 1))
        self.bands = [slice(*ends) for ends in zip(edges, edges[1:], strict=False)]
        self.terms = terms = np.empty((len(RAW_DOSAGE), len(counts)), np.float32)
        terms[:AGES] = votes.take(self.order, axis=0).T
        total = terms[:AGES].sum(axis=0)
        fraction = total - (total > 1)
        terms[AGES] = fraction * (1 - fraction)
        terms[AGES + 1] = terms[AGES] * (1 - 2 * fraction)
        terms[AGES + 2 :] = ages.take(self.order, axis=0).T * (counts[self.order] / np.float32(haplotypes))

    def weigh(self, weights: np.ndarray) -> np.ndarray:
        """The sum of the terms under each band's weights, cut to the range 0 to 2, in the variants' order."""
        values = np.empty(len(self.order), np.float32)
        values[self.order] = np.concatenate(
            [row @ self.terms[:, band] for row, band in zip(weights, self.bands, strict=True)]
        )
        return values.clip(0, 2)


@dataclass
class Regression:
    """Least squares in each band, gathered one person at a time into two folds."""

    raw: np.ndarray
    squares: np.ndarray = field(default_factory=lambda: np.zeros((2, len(BAND_STARTS), len(PRIOR), len(PRIOR))))
    products: np.ndarray = field(default_factory=lambda: np.zeros((2, len(BAND_STARTS), len(PRIOR))))

    def add(self, fold: int, evidence: Evidence, outcome: np.ndarray, counted: np.ndarray) -> None:
        """Learn from one person's outcomes at the counted variants."""
        terms, outcome = evidence.terms * counted[evidence.order], outcome[evidence.order]
        for k, band in enumerate(evidence.bands):
            self.squares[fold, k] += terms[:, band] @ evidence.terms[:, band].T
            self.products[fold, k] += terms[:, band] @ outcome[band]

    def weights(self, folds: slice = slice(None)) -> np.ndarray:
        """The weights, (bands, terms), that some of the folds give."""
        squares, products = self.squares[folds].sum(axis=0), self.products[folds].sum(axis=0)
        weights = np.linalg.solve(squares + np.diag(PRIOR), (products + PRIOR * self.raw)[..., None])[..., 0]
        weights[0] = 0  # nobody carries the allele
        return weights.astype(np.float32)

"""The saved models. Each cell is judged alone, so its answer does not depend on the rest of its batch."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from lecam.data.outcome import Outcome
from lecam.genomics.cells.counts import depths, log_likelihoods, log_normalised

UNKNOWN = "unknown"
SOILED = 0.02
"""The odds that half of a cell's counts come from other cells, as in a doublet."""
GROUP_CORRELATION = 0.02
"""As `Blend.correlation`, for choosing between groups, where no labels can calibrate it."""


@dataclass(frozen=True)
class Voices:
    """Two models of the types: logistic regression, which is best on deep cells, and the counts' likelihood."""

    weights: np.ndarray
    intercepts: np.ndarray
    profiles: np.ndarray
    dispersion: float

    def scores(self, counts: csr_array) -> np.ndarray:
        """Both models' log scores, (2, cells, types)."""
        linear = log_normalised(counts) @ self.weights + self.intercepts
        mixed = (self.profiles + self.profiles.mean(0)) / 2
        clean, soiled = np.hsplit(log_likelihoods(counts, np.vstack([self.profiles, mixed]), self.dispersion), 2)
        return np.stack([linear, np.logaddexp(clean, soiled + np.log(SOILED))])


@dataclass(frozen=True)
class Blend:
    """How two voices become probabilities.

    Genes move together, so n detected ones are worth n / (1 + correlation · n). `slip` is the share of labels that
    the counts do not explain at all.
    """

    linear: float
    likelihood: float
    correlation: float
    slip: float
    shares: np.ndarray

    def logits(self, scores: np.ndarray, detected: np.ndarray) -> np.ndarray:
        """Log probabilities, up to a term per cell and before the slip."""
        worth = self.likelihood / (1 + self.correlation * detected[:, None])
        return self.linear * scores[0] + worth * scores[1] + np.log(self.shares)

    def probabilities(self, scores: np.ndarray, detected: np.ndarray) -> np.ndarray:
        """The types' probabilities, (cells, types)."""
        return (1 - self.slip) * softmax(self.logits(scores, detected), axis=1) + self.slip * self.shares


@dataclass(frozen=True)
class Annotator:
    """A classifier, and the groups of cells seen on its platform, some of which may be of no source type."""

    voices: Voices
    blend: Blend
    groups: np.ndarray
    sizes: np.ndarray
    is_new: np.ndarray

    def probabilities(self, counts: csr_array) -> np.ndarray:
        """(cells, types + 1); the last column is "unknown". So is a cell without any counts."""
        detected = np.diff(counts.indptr)
        fits = self.fits(counts) / (1 + GROUP_CORRELATION * detected[:, None])
        unknown = np.where(depths(counts) > 0, softmax(fits + np.log(self.sizes), axis=1) @ self.is_new, 1).clip(0, 1)
        known = self.blend.probabilities(self.voices.scores(counts), detected)
        return np.column_stack([known * (1 - unknown[:, None]), unknown])

    def fits(self, counts: csr_array) -> np.ndarray:
        """Each cell's log-likelihood in each group."""
        return log_likelihoods(counts, self.groups, 1.0)


@dataclass(frozen=True)
class Model:
    """The types, the genes that are used, and an annotator for each platform."""

    types: list[str | int | float | bool]
    genes: list[str]
    source: Annotator
    target: Annotator

    def outcome(self, name: str) -> Outcome:
        """The types as a label column of this name."""
        return Outcome(name, self.types, self.types)

    def probabilities(self, counts: csr_array, domain: str) -> np.ndarray:
        """Probabilities for cells of the "source", the "target", or whichever fits each cell better ("mixed")."""
        if domain != "mixed":
            return getattr(self, domain).probabilities(counts)
        is_source = self.source.fits(counts).max(1) > self.target.fits(counts).max(1)
        return np.where(is_source[:, None], self.source.probabilities(counts), self.target.probabilities(counts))

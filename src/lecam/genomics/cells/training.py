"""Train on labelled cells, real or simulated, and score each with models that never saw its source cell."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from lecam.genomics.cells.counts import Pools, log_normalised, normalised
from lecam.genomics.cells.kernel import CountKernel
from lecam.genomics.cells.model import Annotator, Blend, Voices

FOLDS = 3
RIDGE = 10.0
BLEND_PRIOR, BLEND_SPREAD = np.log([1.0, 0.5, 0.1, 0.002]), np.array([0.5, 0.5, 1.0, 1.0])
"""A log-normal prior on the blend's four numbers, which decides where held-out cells are all but never wrong."""


@dataclass(frozen=True)
class Labelled:
    """Cells, their types, their folds, and the source cell that each is a draw of."""

    counts: csr_array
    y: np.ndarray
    fold: np.ndarray
    origin: np.ndarray

    def __getitem__(self, cells: np.ndarray) -> "Labelled":
        return Labelled(self.counts[cells], self.y[cells], self.fold[cells], self.origin[cells])

    @property
    def membership(self) -> np.ndarray:
        """(cells, types), 0 or 1."""
        return np.eye(self.y.max() + 1)[self.y]

    def weights(self, shares: np.ndarray) -> np.ndarray:
        """Weights, summing to 1, under which the types have these shares."""
        return (shares / np.bincount(self.y))[self.y]


@dataclass(frozen=True)
class Trained:
    """One pair of voices for each fold that it has not seen, and their blend."""

    folds: list[Voices]
    blend: Blend

    @property
    def voices(self) -> Voices:
        """The folds' average, which has seen every cell."""
        parts = ("weights", "intercepts", "profiles")
        means = {part: np.mean([getattr(voices, part) for voices in self.folds], axis=0) for part in parts}
        return replace(self.folds[0], **means)

    def held_out(self, counts: csr_array, fold: np.ndarray) -> np.ndarray:
        """Each cell's logits from the voices that left out its fold."""
        return self.blend.logits(_held_out(self.folds, counts, fold), np.diff(counts.indptr))

    def annotator(self, groups: Pools, is_new: np.ndarray) -> Annotator:
        """Add the platform's groups, and an imagined one with no type's markers for strays that formed no group."""
        voices = self.voices
        blank = normalised(np.quantile(voices.profiles, 0.5, axis=0, method="lower"))
        sizes = np.append(normalised(groups.cells), 1e-3)
        return Annotator(voices, self.blend, np.vstack([groups.profiles, blank]), sizes, np.append(is_new, True))


def train(source: Labelled, drawn: Labelled, kernel: CountKernel, dispersion: float, shares: np.ndarray) -> Trained:
    """Fit the voices to `drawn`, the source seen through the kernel, and blend them for these shares of the types."""
    folds = []
    for k in range(FOLDS):
        seen = source[source.fold != k]
        profiles = kernel.expected(Pools.of(seen.counts, seen.membership).profiles)
        folds.append(Voices(*_logistic(drawn[drawn.fold != k]), profiles, dispersion))
    return Trained(folds, _blend(_held_out(folds, drawn.counts, drawn.fold), drawn, shares))


def _held_out(folds: list[Voices], counts: csr_array, fold: np.ndarray) -> np.ndarray:
    scores = np.empty((2, len(fold), len(folds[0].intercepts)))
    for k, voices in enumerate(folds):
        scores[:, fold == k] = voices.scores(counts[fold == k])
    return scores


def _logistic(cells: Labelled) -> tuple[np.ndarray, np.ndarray]:
    """Ridge logistic regression with equal types. Centring inside the products converges fast, and stays sparse."""
    x, truth = log_normalised(cells.counts), cells.membership
    types = truth.shape[1]
    mass = len(truth) * cells.weights(np.full(types, 1 / types))
    centre = x.T @ mass / len(truth)

    def unpacked(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = flat[types:].reshape(-1, types)
        return weights.astype(np.float32), 10 * flat[:types] - centre @ weights

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights, intercepts = unpacked(flat)
        logs = log_softmax(x @ weights + intercepts, axis=1)
        errors = mass[:, None] * (np.exp(logs) - truth)
        slope = x.T @ errors.astype(np.float32) - np.outer(centre, errors.sum(0)) + RIDGE * weights
        value = RIDGE / 2 * flat[types:] @ flat[types:] - mass @ (logs * truth).sum(1)
        return value, np.append(10 * errors.sum(0), slope)

    start = np.zeros((x.shape[1] + 1) * types)
    return unpacked(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60, "ftol": 1e-3}).x)


def _blend(scores: np.ndarray, drawn: Labelled, shares: np.ndarray) -> Blend:
    """The blend of highest posterior density, counting each source cell once however often it was drawn."""
    detected, weights = np.diff(drawn.counts.indptr), drawn.weights(shares)
    cells = 1 / (np.bincount(drawn.origin, weights) ** 2).sum()

    def blend(steps: np.ndarray) -> Blend:
        linear, likelihood, correlation, slip = np.exp(BLEND_PRIOR + BLEND_SPREAD * steps).tolist()
        return Blend(linear, likelihood, correlation, slip, shares)

    def loss(steps: np.ndarray) -> float:
        right = blend(steps).probabilities(scores, detected)[np.arange(len(weights)), drawn.y]
        return steps @ steps / 2 - cells * weights @ np.log(right)

    return blend(minimize(loss, np.zeros(4), method="L-BFGS-B", bounds=[(-5, 5)] * 4, options={"ftol": 1e-4}).x)

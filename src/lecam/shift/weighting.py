"""Estimate target risk by weighting source losses."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from lecam.errors import InputError
from lecam.shift.checks import Refusal, number, numbers, same_length

COVARIATE_SHIFT = (
    "Covariate shift with overlap: labels follow the features in the same way in both domains, "
    "and every kind of target row also occurs in the source."
)
MIN_EFFECTIVE_ROWS = 30.0
MAX_UNREACHED = 0.1


@dataclass(frozen=True, eq=False)
class Weights:
    """Importance weights at the source rows, with mean 1.

    `unreached` is the estimated share of the target that no source row stands for. Scaling the weights to
    mean 1 hides that share, so the effective sample size alone does not show it.
    """

    weights: np.ndarray = field(repr=False)
    unreached: float
    assumption: str

    @property
    def effective_sample_size(self) -> float:
        """The number of unweighted rows that would be as informative."""
        return effective_sample_size(self.weights)

    @property
    def chi_square(self) -> float:
        """The chi-square divergence of the target from the source."""
        return chi_square(self.weights)

    @property
    def refusal(self) -> str | None:
        """Why the overlap is too poor for weighting, or None if it will do."""
        return _overlap_refusal(self.weights, self.unreached, MIN_EFFECTIVE_ROWS)


@dataclass(frozen=True)
class WeightedRisk:
    """Three estimates of target risk. With estimated weights, the errors omit that of the weights."""

    plain: float
    """mean(w·loss): unbiased with true weights."""
    self_normalised: float
    """sum(w·loss) / sum(w): free of the weights' scale, with bias O(1/n)."""
    clipped: float
    """mean(min(w, threshold)·loss): steadier, and biased low."""
    threshold: float
    clipping_bias: float
    """The most that clipping takes off in this sample; unseen tails may take more."""
    variance_bound: float
    """max_loss²·mean(w²)/n, for the plain estimate."""
    standard_error: float
    """Of the self-normalised estimate."""
    effective_sample_size: float
    chi_square: float
    assumption: str


def effective_sample_size(weights: ArrayLike) -> float:
    """Give (sum w)² / sum(w²): n for equal weights, 1 when one row has them all."""
    relative = _checked(weights)
    relative = relative / relative.max()
    return float(relative.sum() ** 2 / (relative @ relative))


def chi_square(weights: ArrayLike) -> float:
    """Estimate the chi-square divergence of target from source: E[w²] - 1 for weights of mean 1."""
    return max(np.size(weights) / effective_sample_size(weights) - 1, 0.0)


def clipping_threshold(weights: ArrayLike) -> float:
    """Find the cap t that minimises squared bias plus variance: the root of sum (w - t)+ = t."""
    # sum (w - t)+ is the largest of (sum of the k heaviest) - k·t, so the root is the largest of their roots.
    heaviest = np.sort(_checked(weights))[::-1].cumsum()
    return float((heaviest / np.arange(2, len(heaviest) + 2)).max())


def weighted_risk(
    losses: ArrayLike,
    weights: ArrayLike | Weights,
    *,
    max_loss: float = 1.0,
    min_effective_rows: float = MIN_EFFECTIVE_ROWS,
) -> WeightedRisk:
    """Estimate target risk from held-out source losses in [0, max_loss].

    Assumes covariate shift with overlap, or what a `Weights` object states. Raises `Refusal` when the weights
    leave fewer than `min_effective_rows`, or over a tenth of the target is out of the source's reach.
    """
    given = weights if isinstance(weights, Weights) else Weights(_checked(weights), 0.0, COVARIATE_SHIFT)
    w, loss = given.weights, numbers(losses, "losses", 1, 0, number(max_loss, "max_loss"))
    same_length(losses=loss, weights=w)
    if reason := _overlap_refusal(w, given.unreached, min_effective_rows):
        raise Refusal(reason)
    threshold = clipping_threshold(w)
    capped = np.minimum(w, threshold)
    self_normalised = float(w @ loss / w.sum())
    return WeightedRisk(
        plain=float(np.mean(w * loss)),
        self_normalised=self_normalised,
        clipped=float(np.mean(capped * loss)),
        threshold=threshold,
        clipping_bias=max_loss * float(np.mean(w - capped)),
        variance_bound=max_loss**2 * float(np.mean(w**2)) / len(w),
        standard_error=float(np.linalg.norm(w * (loss - self_normalised)) / w.sum()),
        effective_sample_size=given.effective_sample_size,
        chi_square=given.chi_square,
        assumption=given.assumption,
    )


def _checked(weights: ArrayLike) -> np.ndarray:
    array = numbers(weights, "weights", low=0)
    if not array.any():
        raise InputError("weights are all zero.")
    return array


def _overlap_refusal(weights: np.ndarray, unreached: float, min_effective_rows: float) -> str | None:
    if unreached > MAX_UNREACHED:
        return (
            f"Overlap is too poor for weighting: about {unreached:.0%} of the target is unlike any "
            "source row. Label some of those rows."
        )
    if (rows := effective_sample_size(weights)) < min_effective_rows:
        return (
            f"Overlap is too poor for weighting: the {len(weights)} weighted rows count as {rows:.1f}, "
            f"and {min_effective_rows:g} are needed. Gather more source rows like the target's."
        )
    return None

"""Ways to read a target row before a model that was trained on the source scores it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lecam.baselines.moments import Covariance, Scale

MIN_CELLS = 10  # a column with fewer observed cells in the target is not aligned
REFINEMENTS = 10


@dataclass(frozen=True)
class View:
    """gain·x + offset on the numeric columns, then arcsinh if `tame`. Category codes pass through.

    A missing number is read as `fill`, a mean, which unlike a median leans to no class.
    """

    numeric: np.ndarray
    fill: np.ndarray
    gain: np.ndarray
    offset: np.ndarray
    tame: bool = False

    def __call__(self, X: np.ndarray) -> np.ndarray:
        viewed = X.copy()
        viewed[:, self.numeric] = self.points(X)
        return viewed

    def points(self, X: np.ndarray) -> np.ndarray:
        """The numeric columns alone, for measuring distances."""
        numbers = X[:, self.numeric]
        numbers = np.where(np.isnan(numbers), self.fill, numbers) * self.gain + self.offset
        return np.arcsinh(numbers) if self.tame else numbers


def standard_view(source: np.ndarray, numeric: np.ndarray, *, tame: bool) -> View:
    """Read rows as they are, in the source's standard units; `tame` draws in heavy tails."""
    scale = Scale.of(source[:, numeric])
    return View(numeric, scale.centre, 1 / scale.spread, -scale.centre / scale.spread, tame)


def scaled_view(view: View, target: np.ndarray, goal: Scale) -> View:
    """Change a view so that the target's columns take the goal's centres and spreads before taming."""
    numbers = target[:, view.numeric]
    scale, known = Scale.of(numbers), np.isfinite(numbers).sum(axis=0) >= MIN_CELLS
    stuck = np.ptp(scale.standardise(numbers), axis=0) < 1e-9
    gain = np.where(stuck, view.gain, goal.spread / scale.spread)
    offset = goal.centre - gain * scale.centre
    fill, gain, offset = np.where(known, [scale.centre, gain, offset], [view.fill, view.gain, view.offset])
    return replace(view, fill=fill, gain=gain, offset=offset)


def share_matched_view(
    view: View,
    source: np.ndarray,
    y: np.ndarray,
    target: np.ndarray,
    scores: Callable[[np.ndarray], np.ndarray],
) -> View:
    """Scale the target to the source as it would be with the target's class shares.

    Plain scaling mistakes other shares for an offset. Starting from it, estimate the shares from the
    scores, reweight the source to them, scale again, and repeat.
    """
    standard = replace(view, tame=False).points(source)
    weights = np.ones(len(y))
    for _ in range(REFINEMENTS):
        shares = scores(scaled_view(view, target, Scale.of(standard, weights))(target)).mean(axis=0)
        weights = shares[y] / np.bincount(y)[y]
    return scaled_view(view, target, Scale.of(standard, weights))


def recentred_view(view: View, source: np.ndarray, target: np.ndarray) -> View:
    """Remove the shift in the means, except along directions in which source rows vary widely.

    Another population moves the means along those directions, and an offset moves them in any. With
    shifts of covariance C and I for the two, the offset's expected part of a shift d is (C + I)⁻¹ d.
    """
    shift = view.points(target).mean(axis=0)
    pooled = Covariance.of(view.points(source), shrinkage=0.5)  # (C + I) / 2
    return replace(view, offset=view.offset - pooled.power(shift, -1) / 2)

"""Risk from labelled target rows, which needs no assumption about the shift."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import rel_entr

from lecam.data.sampling import effective_rows, mean_and_variance
from lecam.risk.intervals import Interval, binomial_lower, binomial_upper, mean_interval
from lecam.risk.losses import Loss

FEWEST_UNBOUNDED = 30
"""Fewer labels than this say too little about the tail of an unbounded loss."""
MOST_NEEDED = 100_000


def look_level(alpha: float, look: int) -> float:
    """The two-sided level for the first, second, ... set of labels. Over all looks, these sum to `alpha`."""
    return alpha / (look * (look + 1))


def labelled_risk(loss: Loss, losses: np.ndarray, y: np.ndarray, units: np.ndarray, alpha: float) -> Interval | None:
    """The two-sided interval from a random sample; None if there are too few rows for any.

    For independent rows it is exact for a bounded loss, and approximate for an unbounded one.
    """
    if loss.costs is None:
        mean, variance = mean_and_variance(losses, units=units)
        rows = effective_rows(losses, units=units)
        return _unbounded(mean, variance, rows, alpha) if len(losses) >= FEWEST_UNBOUNDED and rows > 2 else None
    if not loss.is_balanced:
        return _bounded(loss, float(losses.mean()), effective_rows(losses, units=units), alpha)
    count = len(loss.costs) + int((y < 0).any())
    parts = [
        _bounded(loss, float(losses[y == c].mean()), effective_rows(losses[y == c], units=units[y == c]), alpha / count)
        for c in np.unique(y)
    ]
    unseen = count - len(parts)  # a class with no labelled row may be all right or all wrong
    return Interval(
        float(np.mean([part.estimate for part in parts])),
        sum(part.lower for part in parts) / count,
        (sum(part.upper for part in parts) + unseen) / count,
    )


def labels_needed(loss: Loss, risk: float, variation: float, budget: float, alpha: float) -> int | None:
    """How many random labels would show that the risk is within the budget, if they came out at `risk`.

    `variation` is an unbounded loss's standard deviation over its mean. None means more than 100,000.
    """
    classes = len(loss.costs) if loss.is_balanced and loss.costs is not None else 1

    def enough(rows: int) -> bool:
        if loss.costs is None:
            return (
                rows >= FEWEST_UNBOUNDED
                and _unbounded(risk, (variation * risk) ** 2 / rows, rows, alpha).upper <= budget
            )
        return _bounded(loss, risk, rows / classes, alpha / classes).upper <= budget

    if not enough(MOST_NEEDED):
        return None
    low, high = 0, MOST_NEEDED
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def _bounded(loss: Loss, mean: float, rows: float, alpha: float) -> Interval:
    if loss.name != "cost":
        return Interval(
            mean, binomial_lower(mean * rows, rows, alpha / 2), binomial_upper(mean * rows, rows, alpha / 2)
        )
    bound = loss.bound or 1.0
    share = mean / bound

    def excess(p: float) -> float:  # Hoeffding's bound in its relative-entropy form holds for any bounded loss
        return float(rows * (rel_entr(share, p) + rel_entr(1 - share, 1 - p)) - np.log(2 / alpha))

    lower, upper = (brentq(excess, share, end) if excess(end) > 0 else round(end) for end in (1e-15, 1 - 1e-15))
    return Interval(mean, bound * lower, bound * upper)


def _unbounded(mean: float, variance: float, rows: float, alpha: float) -> Interval:
    """A small sample tends to miss the tail and so to understate its own variance, which is padded for that."""
    return mean_interval(mean, variance * (1 + FEWEST_UNBOUNDED / rows), rows, None, alpha)

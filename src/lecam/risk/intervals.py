"""Confidence bounds on a mean loss."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, stdtrit


@dataclass(frozen=True)
class Interval:
    """An estimate and its bounds."""

    estimate: float
    lower: float
    upper: float


def binomial_lower(hits: float, rows: float, alpha: float) -> float:
    """The exact one-sided lower bound on a proportion (Clopper and Pearson)."""
    return float(betaincinv(hits, rows - hits + 1, alpha)) if hits > 1e-9 else 0.0


def binomial_upper(hits: float, rows: float, alpha: float) -> float:
    """The exact one-sided upper bound on a proportion."""
    return 1 - binomial_lower(rows - hits, rows, alpha)


def margin(n: float, m: float, alpha: float) -> float:
    """Hoeffding's one-sided margin on the difference of two proportions, from n and m rows."""
    return float(np.sqrt((1 / n + 1 / m) * np.log(1 / alpha) / 2))


def mean_interval(mean: float, variance: float, rows: float, bound: float | None, alpha: float) -> Interval:
    """An approximate two-sided interval on a mean loss, given its estimate's variance and effective rows.

    A bounded loss gets the binomial interval of equal variance, which does not collapse when no row errs.
    An unbounded one gets Student's interval on the logarithm, which allows for its long upper tail.
    """
    if bound is None:
        spread = stdtrit(max(rows - 1, 1), 1 - alpha / 2) * np.sqrt(variance) / max(mean, 1e-300)
        return Interval(mean, mean * float(np.exp(-spread)), mean * float(np.exp(min(spread, 50))))
    share = min(mean / bound, 1)
    if variance > 0 and 0 < share < 1:
        rows = min(share * (1 - share) * bound**2 / variance, rows / min(share, 1 - share, 0.25))
    hits = share * rows
    return Interval(mean, bound * binomial_lower(hits, rows, alpha / 2), bound * binomial_upper(hits, rows, alpha / 2))

"""The worst risk over all reweightings of a sample within a Kullback-Leibler radius."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from lecam.shift.checks import number, numbers


@dataclass(frozen=True, eq=False)
class RobustRisk:
    """The worst risk, and the weights (mean 1) that attain it: proportional to exp(loss / temperature).

    `temperature` is the dual variable. It is None at the two ends, where the risk is the mean or the maximum.
    """

    value: float
    temperature: float | None
    weights: np.ndarray = field(repr=False)
    radius: float

    @property
    def assumption(self) -> str:
        """What must hold for `value` to bound the target risk."""
        return (
            f"The target is a reweighting of these rows, with KL(target || rows) at most {self.radius:g}. "
            "Rows unlike any of these, and sampling error, are not covered."
        )


def kl_robust_risk(losses: ArrayLike, radius: float) -> RobustRisk:
    """Solve the dual, inf over t > 0 of t·radius + t·log mean exp(loss / t).

    Assumes that the target reweights these rows, with KL(target || rows) <= radius, in nats.
    """
    loss, radius = numbers(losses, "losses"), number(radius, "radius")
    if radius == 0:
        return RobustRisk(float(loss.mean()), None, np.ones(len(loss)), radius)
    below_top = loss - loss.max()
    worst = below_top == 0
    if radius >= -np.log(worst.mean()) - 1e-12:
        return RobustRisk(float(loss.max()), None, worst / worst.mean(), radius)
    span = -below_top.min()
    scaled = below_top / span

    def excess(tilt: float) -> float:
        """The divergence of the tilted weights less the radius; it rises with the tilt."""
        weights = np.exp(tilt * scaled)
        total = weights.sum()
        return tilt * (weights @ scaled) / total - np.log(total / len(loss)) - radius

    low, high = 0.0, np.sqrt(2 * radius) / scaled.std()  # The answer for Gaussian losses.
    while excess(high) < 0:
        low, high = high, 2 * high
    tilt = brentq(excess, low, high, xtol=1e-12 * high)
    weights = np.exp(tilt * scaled)
    weights /= weights.mean()
    return RobustRisk(float(weights @ loss / len(loss)), float(span / tilt), weights, radius)

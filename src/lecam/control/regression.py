"""A conditional Gaussian law: a straight line and, where that is not enough, a network on top."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lecam.control.networks import Network, spread

if TYPE_CHECKING:
    from torch import Tensor

PRECISION = 1e-4
"""Errors below this share of a quantity's spread count as rounding."""


@dataclass(frozen=True, eq=False)
class Regression:
    """The mean is x·weights + bias, plus `deviation` times the first half of the network's outputs.

    The second half scales the standard deviation, which is `deviation` without a network.
    """

    weights: np.ndarray
    bias: np.ndarray
    deviation: np.ndarray
    network: Network | None

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of each output."""
        mean = x @ self.weights + self.bias
        if self.network is None:
            return mean, np.broadcast_to(self.deviation, mean.shape)
        outputs, size = self.network(x), len(self.bias)
        return mean + self.deviation * outputs[:, :size], self.deviation * np.exp(4 * np.tanh(outputs[:, size:] / 4))

    def slopes(self, x: np.ndarray) -> np.ndarray:
        """The mean's Jacobian at each row, (rows, outputs, inputs)."""
        if self.network is None:
            return np.broadcast_to(self.weights.T, (len(x), *self.weights.T.shape))
        return self.weights.T + self.deviation[:, None] * self.network.jacobian(x, len(self.bias))


def least_squares(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and bias of the best straight line."""
    centre, scale = x.mean(0), spread(x)
    weights = np.linalg.lstsq((x - centre) / scale, y - y.mean(0), rcond=1e-6)[0] / scale[:, None]
    return weights, y.mean(0) - centre @ weights


def regress(x: np.ndarray, y: np.ndarray, updates: int, rng: np.random.Generator) -> Regression:
    """Fit y given x, with `updates` steps of training if it takes a network."""
    weights, bias = least_squares(x, y)
    errors = y - x @ weights - bias
    deviation = errors.std(0) + 1e-12
    inexact = deviation > PRECISION * spread(y)
    if not _is_curved(x, errors[:, inexact] / deviation[inexact], rng):
        return Regression(weights, bias, deviation, None)
    from lecam.control.network_fitting import fit_network  # here, so that a saved policy loads without torch

    network = fit_network(x, errors / deviation, 2 * y.shape[1], _weighted_likelihood, updates, rng)
    return Regression(weights, bias, deviation, network)


def _is_curved(x: np.ndarray, errors: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether random curves of x explain a line's errors, or their sizes, by 1% more than luck allows."""
    x, count = (x - x.mean(0)) / spread(x), min(64, len(x) // 20 + 1)
    curves = np.cos(x @ rng.normal(0, x.shape[1] ** -0.5, (x.shape[1], count)) + rng.uniform(0, 7, count))
    targets = np.hstack([errors, np.abs(errors)])
    weights, bias = least_squares(curves, targets)
    explained = (curves @ weights + bias).var(0) / spread(targets) ** 2
    return bool((explained > 0.01 + (count + 6 * count**0.5) / len(x)).any())


def _weighted_likelihood(outputs: "Tensor", y: "Tensor") -> "Tensor":
    """The Gaussian loss, weighted by the deviation so that the hard rows are not given up on."""
    mean, size = outputs.chunk(2, 1)
    size = 4 * (size / 4).tanh()
    return (size.detach().exp() * (((y - mean) * (-size).exp()) ** 2 / 2 + size)).mean()

"""Small networks as plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "linear": lambda x: x,
}


@dataclass(frozen=True, eq=False)
class Network:
    """Layers of (weights, bias, activation), on inputs that are standardised and then clipped."""

    layers: list[tuple[np.ndarray, np.ndarray, str]]
    centre: np.ndarray
    scale: np.ndarray
    clip: float = 10.0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        x = np.clip((x - self.centre) / self.scale, -self.clip, self.clip)
        for weights, bias, activation in self.layers:
            x = ACTIVATIONS[activation](x @ weights + bias)
        return x

    def jacobian(self, x: np.ndarray, outputs: int) -> np.ndarray:
        """The slopes of the first outputs, (rows, outputs, inputs), for a network from `fit_network`."""
        x, slopes = np.clip((x - self.centre) / self.scale, -self.clip, self.clip), []
        for weights, bias, _ in self.layers[:-1]:
            x = np.tanh(x @ weights + bias)
            slopes.append(1 - x**2)
        jacobian = self.layers[-1][0].T[:outputs]
        for (weights, _, _), slope in zip(self.layers[-2::-1], slopes[::-1], strict=True):
            jacobian = ((jacobian * slope[:, None]).reshape(-1, weights.shape[1]) @ weights.T).reshape(
                len(x), outputs, -1
            )
        return jacobian / self.scale


def spread(x: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or 1 where it is constant."""
    deviation = x.std(0)
    return np.where(deviation > 1e-9 * np.abs(x).max(0), deviation, 1.0)

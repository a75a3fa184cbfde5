"""Small networks as plain arrays, and fitting them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

WIDTH = 64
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


def fit_network(
    x: np.ndarray,
    y: np.ndarray,
    outputs: int,
    loss: Callable[[Tensor, Tensor], Tensor],
    updates: int,
    rng: np.random.Generator,
) -> Network:
    """Train two tanh layers to minimise `loss(outputs, y)`."""
    centre, scale = x.mean(0), spread(x)
    inputs, targets = torch.tensor((x - centre) / scale).float().clamp(-10, 10), torch.tensor(y).float()
    shapes = [(x.shape[1], WIDTH, 1), (WIDTH, WIDTH, 1), (WIDTH, outputs, 0.1)]
    weights = [torch.tensor(rng.normal(0, size / n**0.5, (n, m))).float().requires_grad_() for n, m, size in shapes]
    biases = [torch.zeros(m, requires_grad=True) for _, m, _ in shapes]
    optimiser = torch.optim.AdamW([*weights, *biases], betas=(0.9, 0.99), fused=True)
    with torch.enable_grad():
        for update in range(updates):
            optimiser.param_groups[0]["lr"] = 0.015 * min((update + 1) / 30, 1 - update / updates)
            rows = torch.from_numpy(rng.integers(len(x), size=256))
            hidden = inputs[rows]
            for w, b in zip(weights[:-1], biases[:-1], strict=True):
                hidden = torch.addmm(b, hidden, w).tanh()
            optimiser.zero_grad()
            loss(torch.addmm(biases[-1], hidden, weights[-1]), targets[rows]).backward()
            optimiser.step()
    layers = zip(weights, biases, ("tanh", "tanh", "linear"), strict=True)
    return Network([(plain(w), plain(b), activation) for w, b, activation in layers], centre, scale)


def plain(tensor: Tensor) -> np.ndarray:
    """A copy of a tensor as an array."""
    return tensor.detach().cpu().numpy().astype(float)

"""Train a small network in torch, and keep it as plain arrays."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from lecam.control.networks import Network, spread

WIDTH = 64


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

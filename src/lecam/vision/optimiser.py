"""An optimiser for convolutions that are followed by normalisation, which needs far fewer steps than Adam."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from lecam.vision.devices import mixed_precision


class Orthogonal(torch.optim.Optimizer):
    """Momentum whose update is made nearly orthogonal (Muon, by Jordan and others), on filters of constant norm."""

    def __init__(self, filters: Iterable[Tensor], lr: float, momentum: float = 0.8) -> None:
        super().__init__(filters, {"lr": lr, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weights in group["params"]:
                velocity = self.state[weights].setdefault("velocity", torch.zeros_like(weights))
                velocity.mul_(group["momentum"]).add_(weights.grad)
                with mixed_precision(weights.device):
                    update = _orthogonal(weights.grad.add(velocity, alpha=group["momentum"]).flatten(1))
                weights.mul_(len(weights) ** 0.5 / weights.norm()).sub_(update.view(weights.shape), alpha=group["lr"])


def _orthogonal(matrix: Tensor) -> Tensor:
    """Push the singular values towards 1, by three steps of a quintic Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(3):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix

"""A conditional normalising flow: a kernel that can match any target, and so also destroy the label."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Generator, Tensor, nn

from lecam.kernels.base import Kernel, normal, seeded

LAYERS, WIDTH, BATCH = 4, 64, 256


class Flow(Kernel):
    """Turn normal noise into a target row by affine couplings that depend on the source row, and add that row.

    It acts on the numeric `columns`, given by position, and starts as a little noise. Missing cells stay missing.
    """

    kind = "flow"
    expressive = True
    columns: Tensor
    units: Tensor

    def __init__(self, source: np.ndarray, target: np.ndarray, columns: np.ndarray) -> None:
        super().__init__()
        sides = [side[:, columns] for side in (source, target)]
        units = np.array([[np.nanmean(side, 0), np.nanstd(side, 0) + 1e-12] for side in sides])
        self.register_buffer("columns", torch.tensor(columns))
        self.register_buffer("units", torch.tensor(units))
        self.couplings = nn.ModuleList(_conditioner(len(columns)) for _ in range(LAYERS))

    @classmethod
    def fit(
        cls,
        source: np.ndarray,
        target: np.ndarray,
        numeric: np.ndarray,
        distance: Callable[[Tensor, Tensor], Tensor],
        *,
        steps: int = 500,
        seed: int = 0,
    ) -> Self:
        """Train on unpaired rows with Adam, so that the draws match the target in this `distance`."""
        columns = np.flatnonzero(numeric & np.isfinite(source).any(0) & np.isfinite(target).any(0))
        with seeded(seed), torch.enable_grad():
            flow, generator = cls(source, target, columns), Generator().manual_seed(seed)
            sides = [flow._standard(torch.tensor(side), k) for k, side in enumerate((source, target))]
            optimiser = torch.optim.Adam(flow.parameters())
            for step in range(steps if len(columns) else 0):
                x, z = (side[torch.randint(len(side), (BATCH,))] for side in sides)
                optimiser.param_groups[0]["lr"] = 3e-3 * (1 - step / steps)
                optimiser.zero_grad()
                distance(flow._drawn(x.nan_to_num(), generator) * z.isfinite(), z.nan_to_num()).backward()
                optimiser.step()
        return flow.requires_grad_(False).eval()

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        standard = self._standard(x, 0)
        z = self._drawn(standard.nan_to_num(), generator) * self.units[1, 1] + self.units[1, 0]
        return x.index_copy(1, self.columns, (z + 0 * standard).to(x.dtype))

    def log_density(self, z: Tensor, x: Tensor) -> Tensor:
        """The logarithm of the density of reading each row of `z`, given that row of `x`."""
        x = self._standard(x, 0)
        noise, total = self._standard(z, 1) - x, -self.units[1, 1].log().sum()
        for k in reversed(range(LAYERS)):
            shift, log_scale = self._coupling(k, noise, x)
            noise, total = (noise - shift) / log_scale.exp(), total - log_scale.sum(1)
        return total - (noise.square() + math.log(2 * math.pi)).sum(1) / 2

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "weights": sum(parameter.numel() for parameter in self.parameters())}

    def _standard(self, rows: Tensor, side: int) -> Tensor:
        return ((rows[:, self.columns] - self.units[side, 0]) / self.units[side, 1]).to(next(self.parameters()).dtype)

    def _drawn(self, x: Tensor, generator: Generator) -> Tensor:
        noise = normal(x.shape, x, generator)
        for k in range(LAYERS):
            shift, log_scale = self._coupling(k, noise, x)
            noise = noise * log_scale.exp() + shift
        return x + noise

    def _coupling(self, k: int, noise: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """Layer k moves every other column, by amounts that depend on the rest and on the source row."""
        moved = torch.arange(x.shape[1], device=x.device) % 2 == k % 2
        shift, log_scale = self.couplings[k](torch.cat([noise * ~moved, x], 1)).chunk(2, 1)
        return shift * moved, (2 * log_scale.tanh() - 0.6) * moved


def _conditioner(columns: int) -> nn.Sequential:
    last = nn.Linear(WIDTH, 2 * columns)
    for parameter in last.parameters():
        nn.init.zeros_(parameter)
    return nn.Sequential(nn.Linear(2 * columns, WIDTH), nn.SiLU(), last)

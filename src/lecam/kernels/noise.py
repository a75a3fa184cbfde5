"""Kernels that add noise."""

from typing import Any

import torch
from torch import Tensor

from lecam.kernels.base import ColumnKernel, PerColumn, normal


class Noise(ColumnKernel):
    """Add independent noise, N(0, std²), with `std` in each column's units."""

    kind = "noise"
    std: Tensor

    def __init__(self, std: PerColumn) -> None:
        super().__init__(std=std)
        self.check((self.std >= 0) & self.std.isfinite(), "std must be finite and not negative")

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        return x + self.std * normal(x.shape, x, generator)

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "std": self.by_column(self.std.abs())}  # a fit may cross zero


class CorrelatedNoise(ColumnKernel):
    """Add noise that columns share, N(0, factor·factorᵀ); `factor` is (columns, causes), in data units."""

    kind = "correlated_noise"
    factor: Tensor

    def __init__(self, factor: PerColumn) -> None:
        super().__init__(factor=factor)
        self.check(self.factor.isfinite() & (self.factor.ndim == 2), "factor must be a finite matrix")

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        return x + normal((len(x), self.factor.shape[1]), self.factor, generator) @ self.factor.T


class SignalNoise(ColumnKernel):
    """Add noise that grows with the reading, of standard deviation scale·|x|^power.

    Power 1 is a relative error; power 0.5 is shot noise.
    """

    kind = "signal_noise"
    neutral = {"power": 1.0}
    scale: Tensor
    power: Tensor

    def __init__(self, scale: PerColumn, power: PerColumn = 1.0) -> None:
        super().__init__(scale=scale, power=power)
        self.check((self.scale >= 0) & (self.power > 0), "scale must not be negative, nor power zero or less")

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        size = x.nan_to_num().abs().clamp_min(1e-30) ** self.power.detach()
        return x + self.scale * size * normal(x.shape, x, generator)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"scale": self.by_column(self.scale.abs())}

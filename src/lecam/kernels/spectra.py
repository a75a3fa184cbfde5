"""Kernels for spectra: numeric columns that are consecutive, evenly spaced wavelengths."""

import math
from typing import Any

import torch
from torch import Tensor

from lecam.kernels.base import ColumnKernel, PerColumn


class Smoothing(ColumnKernel):
    """Lower the resolution: average neighbouring columns with Gaussian weights, `std` columns wide."""

    kind = "smoothing"
    std: Tensor

    def __init__(self, std: PerColumn) -> None:
        super().__init__(std=std)
        self.check((self.std >= 0) & self.std.isfinite(), "std must be finite and not negative")

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        std = self.std.abs().clamp_min(1e-3).expand(x.shape[1])  # a fit may cross zero
        reach = min(math.ceil(4 * std.max().item()), x.shape[1])
        steps = torch.arange(-reach, reach + 1, device=x.device)[:, None]
        return _mix(x, steps, (-0.5 * (steps / std) ** 2).softmax(0))

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "std": self.by_column(self.std.abs())}


class WavelengthShift(ColumnKernel):
    """Move peaks `shift` columns to the right, by cubic interpolation. The ends repeat."""

    kind = "wavelength_shift"
    shift: Tensor

    def __init__(self, shift: PerColumn) -> None:
        super().__init__(shift=shift)
        self.check(self.shift.isfinite(), "shift must be finite")

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        back = -self.shift.expand(x.shape[1])
        whole = back.detach().floor()
        t = back - whole
        catmull_rom = [-t * (1 - t) ** 2, 2 - 5 * t**2 + 3 * t**3, t + 4 * t**2 - 3 * t**3, -(t**2) * (1 - t)]
        steps = whole.long() + torch.arange(-1, 3, device=x.device)[:, None]
        return _mix(x, steps, torch.stack(catmull_rom) / 2)


def _mix(x: Tensor, steps: Tensor, weights: Tensor) -> Tensor:
    """Column j becomes the sum over k of weights[k, j] · x[j + steps[k, j]].

    A missing cell stays missing, and the cell that would have read it reads itself instead.
    """
    columns = (torch.arange(x.shape[1], device=x.device) + steps).clamp(0, x.shape[1] - 1)
    own = x.nan_to_num()
    mixed = torch.zeros_like(x)
    for read, weight in zip(columns, weights, strict=True):
        other = x[:, read]
        mixed = mixed + weight * torch.where(other.isnan(), own, other)
    return torch.where(x.isnan(), x, mixed)

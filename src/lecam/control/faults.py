"""Kernels for faults that only a stream of readings has."""

import math
from typing import Any

import torch
from torch import Tensor

from lecam import kernels
from lecam.errors import InputError
from lecam.kernels.base import PerColumn

LONGEST_DELAY = 1000


class Delay(kernels.ColumnKernel):
    """Read the state of `steps` steps ago, and the episode's first state until then. It acts before other kernels."""

    kind = "delay"
    fixed = True
    steps: Tensor

    def __init__(self, steps: PerColumn) -> None:
        super().__init__(steps=steps)
        whole = (self.steps % 1 == 0) & (self.steps >= 0) & (self.steps <= LONGEST_DELAY)
        self.check(whole, f"steps must be whole numbers from 0 to {LONGEST_DELAY}")

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        raise InputError("A delay acts on episodes, not on rows: use it in a SensorWrapper.")


class LostFrames(kernels.Kernel):
    """Blank a whole row with probability `rate`, as when a packet is lost."""

    kind = "lost_frames"

    def __init__(self, rate: float) -> None:
        super().__init__()
        if not 0 <= rate <= 1:
            raise InputError("In a lost_frames kernel, rate must lie between 0 and 1.")
        self.rate = float(rate)

    def forward(self, x: Tensor, generator: torch.Generator) -> Tensor:
        return x.masked_fill(torch.rand(len(x), 1, generator=generator, device=x.device) < self.rate, math.nan)

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "rate": self.rate}

"""Kernels that change how a reading depends on the true value, with no randomness."""

import math
from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor

from lecam.data.schema import Schema
from lecam.kernels.base import ColumnKernel, PerColumn


class GainOffset(ColumnKernel):
    """Read gain·x + offset, with `offset` in each column's units."""

    kind = "gain_offset"
    neutral = {"gain": 1.0}
    gain: Tensor
    offset: Tensor

    def __init__(self, gain: PerColumn = 1.0, offset: PerColumn = 0.0) -> None:
        super().__init__(gain=gain, offset=offset)
        self.check(self.gain.isfinite().all() & self.offset.isfinite(), "gain and offset must be finite")

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        return torch.where(x.isnan(), x, self.gain * x.nan_to_num() + self.offset)


class Crosstalk(ColumnKernel):
    """Read matrix·x: row i says how much of each column's true value column i picks up.

    By name, `{"a": {"b": 0.2}}` adds 0.2·b to a. A missing cell stays missing, and leaks its `fill`.
    """

    kind = "crosstalk"
    matrix: Tensor
    fill: Tensor

    def __init__(self, matrix: PerColumn, fill: PerColumn = 0.0) -> None:
        if isinstance(matrix, Mapping):
            names = list(dict.fromkeys([*matrix, *(name for row in matrix.values() for name in row)]))
            matrix = {a: [matrix.get(a, {}).get(b, float(a == b)) for b in names] for a in names}
        super().__init__(matrix=matrix, fill=fill)
        square = self.matrix.ndim == 2 and self.matrix.shape[0] == self.matrix.shape[1]
        self.check(self.matrix.isfinite() & square, "matrix must be square and finite")

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        mixed = torch.where(x.isnan(), self.fill.detach(), x).to(self.matrix.dtype) @ self.matrix.T
        return torch.where(x.isnan(), x, mixed)

    def describe(self) -> dict[str, Any]:
        if self.columns is None:
            return super().describe()
        rows = {name: self.by_column(row) for name, row in zip(self.columns, self.matrix, strict=True)}
        return super().describe() | {"matrix": rows}


class Warp(ColumnKernel):
    """Read through a curve: straight lines between the points (`true`, `read`), and flat beyond the ends.

    Each has a row of points per column, with `true` ascending.
    """

    kind = "warp"
    true: Tensor
    read: Tensor

    def __init__(self, true: PerColumn, read: PerColumn) -> None:
        super().__init__(true=true, read=read)
        matched = self.true.ndim == 2 and self.true.shape == self.read.shape and self.true.shape[1] > 1
        self.check(torch.tensor(matched), "true and read must list equally many points for each column")
        self.check(self.true.diff() >= 0, "true must ascend")

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        true, values = self.true.detach(), x.nan_to_num().T.contiguous().to(self.true.dtype)
        right = torch.searchsorted(true, values.detach()).clamp(1, true.shape[1] - 1)
        start, end = true.gather(1, right - 1), true.gather(1, right)
        along = ((values - start) / (end - start).clamp_min(1e-300)).clamp(0, 1)
        return torch.where(x.isnan(), x, self.read.gather(1, right - 1).lerp(self.read.gather(1, right), along).T)


class Quantise(ColumnKernel):
    """Round to the nearest origin + k·step. Gradients pass through as if nothing were rounded."""

    kind = "quantise"
    fixed = True
    step: Tensor
    origin: Tensor

    def __init__(self, step: PerColumn, origin: PerColumn = 0.0) -> None:
        super().__init__(step=step, origin=origin)
        self.check((self.step >= 0) & self.step.isfinite(), "step must be finite and not negative")

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        rounded = self.origin + self.step * ((x - self.origin) / self.step).round()
        return torch.where(self.step > 0, rounded, x).detach() + (x - x.detach())


class Saturate(ColumnKernel):
    """Clip readings to [low, high]; a limit that is not given does not apply."""

    kind = "saturate"
    neutral = {"low": -math.inf, "high": math.inf}
    low: Tensor
    high: Tensor

    def __init__(self, low: PerColumn | None = None, high: PerColumn | None = None) -> None:
        super().__init__(low=low, high=high)

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        return torch.where(x < self.low, self.low, torch.where(x > self.high, self.high, x))

    def bind(self, schema: Schema) -> Self:
        super().bind(schema).check(self.low <= self.high, "low must not exceed high")
        return self

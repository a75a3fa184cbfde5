"""Kernels that lose or garble whole cells."""

import math
from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor

from lecam.data.names import require, text
from lecam.data.schema import Schema
from lecam.errors import InputError
from lecam.kernels.base import ColumnKernel, Kernel, PerColumn


class Missing(ColumnKernel):
    """Blank each cell with probability `rate`, whatever its value."""

    kind = "missing"
    fixed = takes_categories = True
    rate: Tensor

    def __init__(self, rate: PerColumn) -> None:
        super().__init__(rate=rate)
        self.check((self.rate >= 0) & (self.rate <= 1), "rate must lie between 0 and 1")

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        return x.masked_fill(torch.rand(x.shape, generator=generator, device=x.device) < self.rate, math.nan)


class Dead(ColumnKernel):
    """Make columns carry nothing: `{"a": 0.0, "b": None}` sticks a at 0 and empties b."""

    kind = "dead"
    fixed = takes_categories = True
    neutral = {"value": math.nan}
    value: Tensor

    def __init__(self, value: PerColumn) -> None:
        super().__init__(value=value)

    def degrade(self, x: Tensor, generator: torch.Generator) -> Tensor:
        return self.value.to(x.dtype).expand_as(x).clone()


class Confusion(Kernel):
    """Misread one column's categories: `{"cat": {"dog": 0.1}}` reads a tenth of the cats as dogs.

    Whatever probability a category's row leaves over is that of reading it rightly.
    """

    kind = "confusion"

    def __init__(self, column: str, probabilities: Mapping[str, Mapping[str, float]]) -> None:
        super().__init__()
        self.column = column
        self.probabilities = {
            text(true): {text(read): float(p) for read, p in row.items() if text(read) != text(true)}
            for true, row in probabilities.items()
        }
        for true, row in self.probabilities.items():
            if not all(p >= 0 for p in row.values()) or sum(row.values()) > 1 + 1e-9:
                raise InputError(f"The confusions of {true!r} must be probabilities that sum to at most 1.")
        self.index: int | None = None
        self.register_buffer("cumulative", torch.empty(0))

    def bind(self, schema: Schema) -> Self:
        self.column = require(self.column, schema.names, "the features")
        self.index = schema.names.index(self.column)
        levels = schema.categories[self.index] or []
        matrix = torch.zeros(len(levels), len(levels), dtype=torch.float64)
        for true, row in self.probabilities.items():
            for read, p in row.items():
                if unknown := {true, read} - set(levels):
                    raise InputError(f"{unknown.pop()!r} is not a category of column {self.column!r}.")
                matrix[levels.index(true), levels.index(read)] = p
        self.cumulative = (matrix + torch.diag(1 - matrix.sum(1))).cumsum(1)
        return self

    def forward(self, x: Tensor, generator: torch.Generator) -> Tensor:
        if self.index is None:
            raise InputError("The confusion kernel names its column, so it needs bind(schema) first.")
        true = x[:, self.index].detach()
        luck = torch.rand(len(x), 1, generator=generator, device=x.device)
        read = (luck > self.cumulative[true.nan_to_num().long(), :-1]).sum(1)
        out = x.clone()
        out[:, self.index] = torch.where(true.isnan(), true, read.to(x.dtype))
        return out

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "column": self.column, "probabilities": self.probabilities}

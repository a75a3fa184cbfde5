"""The boundary of the package: anything array-like in, two checked and centred tensors out."""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from lecam.errors import InputError

Rows: TypeAlias = Any  # an array, frame, list or tensor, with one row per observation
Scalar: TypeAlias = Any  # a float, or a tensor if any input was one
Seed: TypeAlias = int | torch.Generator


@dataclass(frozen=True)
class Samples:
    """Two samples, (n, d) and (m, d), less their common centre, with float64 weights that sum to one."""

    x: Tensor
    y: Tensor
    x_weights: Tensor
    y_weights: Tensor
    centre: Tensor
    weighted: bool
    result_dtype: torch.dtype | None  # None asks for a float

    def result(self, value: Tensor) -> Scalar:
        """Give a value back in the form that the input came in."""
        return value.item() if self.result_dtype is None else value.to(self.result_dtype)

    def probe(self, rows: int) -> Tensor:
        """Up to `rows` evenly spaced rows of each sample, pooled, without gradient."""
        return torch.cat([side.detach()[:: math.ceil(len(side) / rows)] for side in (self.x, self.y)])

    def resolving(self, length: float) -> "Samples":
        """Move to float64 if |x|² + |y|² - 2x·y would blur distances of this length in float32."""
        if self.x.dtype == torch.float64:
            return self
        radius = max(side.detach().norm(dim=1).max().item() for side in (self.x, self.y))
        return self if radius < 30 * length else replace(self, x=self.x.double(), y=self.y.double())


def check_samples(x: Rows, y: Rows, x_weights: Rows = None, y_weights: Rows = None) -> Samples:
    """Check two samples and their weights, and bring them to one device and precision."""
    tensors = [value for value in (x, y, x_weights, y_weights) if isinstance(value, Tensor)]
    device = tensors[0].device if tensors else None
    if hasattr(x, "columns") and hasattr(y, "columns"):
        if unmatched := set(x.columns) ^ set(y.columns):
            raise InputError(
                f"Only one of x and y has the columns {sorted(map(str, unmatched))[:6]}. Frames are matched by name; "
                "give arrays to match by position."
            )
        y = y[list(x.columns)]
    x, y = _matrix(x, "x"), _matrix(y, "y")
    if x.shape[1] != y.shape[1]:
        raise InputError(f"x has {x.shape[1]} columns and y has {y.shape[1]}; they must have the same.")
    dtype = torch.promote_types(x.dtype, y.dtype)
    x, y = x.to(device, dtype), y.to(device, dtype)
    x_mean, y_mean = x.detach().mean(0), y.detach().mean(0)
    for name, mean in (("x", x_mean), ("y", y_mean)):
        if not math.isfinite(mean.sum().item()):
            raise InputError(f"{name} holds NaN or infinite values; drop or fill them first.")
    centre = x_mean.lerp(y_mean, 0.5)
    if centre.norm() > (x.detach()[:15] - centre).norm(dim=1).median() / 4:
        x, y = x - centre, y - centre
    else:  # near enough to the origin already, which saves a copy
        centre = torch.zeros_like(centre)
    return Samples(
        x,
        y,
        _weights(x_weights, x, "x_weights"),
        _weights(y_weights, y, "y_weights"),
        centre=centre,
        weighted=x_weights is not None or y_weights is not None,
        result_dtype=dtype if tensors else None,
    )


def halves(samples: Samples, seed: Seed) -> tuple[Samples, Samples]:
    """Split the rows of positive weight at random, into half to train on and half to score."""
    generator = generator_from(seed)

    def split(weights: Tensor) -> tuple[Tensor, ...]:
        rows = weights.nonzero().flatten()
        if len(rows) < 4:
            raise InputError(f"Each sample needs at least 4 rows to train and score on; one has {len(rows)}.")
        return rows[torch.randperm(len(rows), generator=generator)].chunk(2)

    def take(i: Tensor, j: Tensor) -> Samples:
        a, b = samples.x_weights[i], samples.y_weights[j]
        return replace(samples, x=samples.x[i], y=samples.y[j], x_weights=a / a.sum(), y_weights=b / b.sum())

    first, second = map(take, split(samples.x_weights), split(samples.y_weights))
    return first, second


def check_count(value: int, name: str, least: int = 1, most: int = 1_000_000) -> None:
    """Refuse anything but a whole number in range."""
    if not isinstance(value, Integral) or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")


def generator_from(seed: Seed) -> torch.Generator:
    """A CPU generator, so that a seed gives the same draws on every device."""
    return seed if isinstance(seed, torch.Generator) else torch.Generator().manual_seed(int(seed))


def as_tensor(values: Rows, name: str) -> Tensor:
    """Real numbers as a float32 or float64 tensor."""
    if isinstance(values, Tensor):
        return values if values.dtype == torch.float64 else values.float()
    try:
        array = np.asarray(values)
        dtype = np.float32 if array.dtype in (np.float16, np.float32) else np.float64
        return torch.from_numpy(np.require(array, dtype, ["C", "W"]))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error


def _matrix(values: Rows, name: str) -> Tensor:
    tensor = as_tensor(values, name)
    if tensor.ndim == 0 or tensor.numel() == 0:
        raise InputError(f"{name} needs at least one row and one column; its shape is {tuple(tensor.shape)}.")
    return tensor if tensor.ndim == 2 else tensor.reshape(len(tensor), -1)


def _weights(values: Rows, rows: Tensor, name: str) -> Tensor:
    if values is None:
        return rows.new_full((len(rows),), 1 / len(rows), dtype=torch.float64)
    weights = as_tensor(values, name).to(rows.device, torch.float64)
    if weights.shape != (len(rows),):
        raise InputError(f"{name} needs one number for each of {len(rows)} rows, not {tuple(weights.shape)}.")
    if not (weights.isfinite().all() and weights.min() >= 0 and weights.max() > 0):
        raise InputError(f"{name} must be finite, not negative and not all zero.")
    return weights / weights.sum()

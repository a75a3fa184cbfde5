"""Kernels as NumPy functions of a few rows. One call to torch would cost half of a Hopper step.

Whatever is random is drawn ahead, in blocks, by the kernel itself. A kernel that is not known here runs in torch.
"""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np
import torch

from lecam import kernels
from lecam.control.faults import LostFrames

Stage = Callable[[np.ndarray], np.ndarray]

FIRST_BLOCK, LARGEST_BLOCK = 256, 2048
_SCALING = (kernels.GainOffset, kernels.Dead)
_AFFINE = (*_SCALING, kernels.Noise, kernels.CorrelatedNoise, kernels.Missing, LostFrames)


def stages(steps: list[Any], width: int, rng: np.random.Generator) -> list[Stage]:
    """Functions that, one after another, draw what these bound kernels would."""
    found = []
    for affine, group in groupby(steps, lambda step: type(step) in _AFFINE):
        run = list(group)
        found += [_affine(run, width, rng)] if affine else [_single(step, width, rng) for step in run]
    return found


def setting(step: Any, name: str, width: int) -> np.ndarray:
    """A kernel's setting for every column, including those that it leaves alone."""
    values = np.full(width, step.neutral.get(name, 0.0))
    values[_columns(step)] = getattr(step, name).detach().numpy()
    return values


def _affine(steps: list[Any], width: int, rng: np.random.Generator) -> Stage:
    """Such kernels read slope·x, plus whatever they would read at zero."""
    at_zero = _supply(kernels.Chain(*steps), np.zeros(width), rng)
    if not (scaling := [step for step in steps if type(step) in _SCALING]):
        return lambda x: x + at_zero(len(x))
    slope = np.diff(kernels.draw(kernels.Chain(*scaling), np.outer([0, 1], np.ones(width))), axis=0)
    return lambda x: slope * x + at_zero(len(x))


def _single(step: Any, width: int, rng: np.random.Generator) -> Stage:
    match type(step):
        case kernels.Saturate:
            low, high = setting(step, "low", width), setting(step, "high", width)
            return lambda x: np.minimum(np.maximum(x, low), high)
        case kernels.Quantise:
            size, origin = setting(step, "step", width), setting(step, "origin", width)
            rounded, size = size > 0, np.where(size > 0, size, 1)
            return lambda x: np.where(rounded, origin + size * np.rint((x - origin) / size), x)
        case kernels.SignalNoise:
            at_one, power = _supply(step, np.ones(width), rng), setting(step, "power", width)
            return lambda x: x + np.abs(x) ** power * (at_one(len(x)) - 1)
        case kernels.Crosstalk:
            mixing, fill = kernels.draw(step, np.eye(width)), setting(step, "fill", width)
            return lambda x: np.where(x == x, x, fill) @ mixing + 0 * x  # the last term keeps a NaN
        case kernels.Warp:
            return _warp(step.true.detach().numpy(), step.read.detach().numpy(), _columns(step))
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    return torch.no_grad()(lambda x: step(torch.tensor(x, dtype=torch.float64), generator).numpy())


def _warp(true: np.ndarray, read: np.ndarray, columns: Any) -> Stage:
    starts, lengths, rises = true[:, :-1], np.diff(true).clip(1e-200), np.diff(read)

    def warp(x: np.ndarray) -> np.ndarray:
        x = x.astype(float)
        along = np.minimum(np.maximum((x[:, columns, None] - starts) / lengths, 0), 1)
        x[:, columns] = read[:, 0] + np.vecdot(along, rises)
        return x

    return warp


def _supply(kernel: torch.nn.Module, row: np.ndarray, rng: np.random.Generator) -> Callable[[int], np.ndarray]:
    """A function that gives that many more of the kernel's readings of one row."""
    block, used, size = np.empty(0), 0, 0

    def take(count: int) -> np.ndarray:
        nonlocal block, used, size
        if (used := used + count) > size:
            size = max(min(2 * size, LARGEST_BLOCK), FIRST_BLOCK, 8 * count)
            block, used = kernels.draw(kernel, np.tile(row, (size, 1)), rng), count
        return block[used - count : used]

    return take


def _columns(step: Any) -> Any:
    return slice(None) if step.index is None else step.index

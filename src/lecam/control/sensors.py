"""Kernels applied step by step to running episodes, at NumPy's speed."""

import copy
import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lecam import kernels
from lecam.data.schema import Schema
from lecam.errors import InputError
from lecam.kernels.base import PerColumn

LONGEST_DELAY = 1000
BLOCK = 512
"""Random draws are made for this many readings at once: one call to torch costs half of a Hopper step."""

Stage = Callable[[np.ndarray], np.ndarray]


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


_SCALING = (kernels.GainOffset, kernels.Dead)
_AFFINE = (*_SCALING, kernels.Noise, kernels.CorrelatedNoise, kernels.Missing, LostFrames)


class Sensors:
    """A kernel reading `count` episodes side by side. A dropped reading is NaN or, with `hold`, the last one."""

    def __init__(
        self, kernel: nn.Module, width: int, count: int, *, names: Sequence[str] | None = None, hold: bool = False
    ) -> None:
        steps = _bound(kernel, width, names)
        self._width, self._block = width, max(BLOCK, 8 * count)
        lags = sum((self._setting(step, "steps") for step in steps if isinstance(step, Delay)), np.zeros(width))
        slots = int(lags.max()) + 1
        self._past, self._clock = np.zeros((count, slots, width)), 0
        self._delayed = [((slot - lags) % slots * width + np.arange(width)).astype(int) for slot in range(slots)]
        self._steps = [step for step in steps if not isinstance(step, Delay)]
        complete = (kernels.GainOffset, kernels.Noise, kernels.CorrelatedNoise, *_FORMULAS)
        self._holds = hold and any(type(step) not in complete for step in self._steps)
        self._held = np.zeros((count, width))
        self.seed(None)

    def seed(self, seed: int | Sequence[int] | None) -> None:
        """Restart the random stream, apart from that of an environment with the same seed."""
        self._rng = np.random.default_rng(seed).spawn(1)[0]
        self._stages: list[Stage] = []
        for affine, group in groupby(self._steps, lambda step: type(step) in _AFFINE):
            steps = list(group)
            self._stages += [self._affine(steps)] if affine else map(self._stage, steps)

    def restart(self, states: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        """The first readings of new episodes in `rows`, given their first states."""
        self._past[rows] = states[:, None]
        readings = self._degrade(states)
        if self._holds:
            for _ in range(100):  # a sensor that holds its value was already reading before the episode began
                if not np.isnan(readings).any():
                    break
                readings = np.where(np.isnan(readings), self._degrade(states), readings)
            self._held[rows] = readings = np.nan_to_num(readings)
        return readings

    def read(self, states: np.ndarray) -> np.ndarray:
        """The next reading of every episode, (count, width) -> (count, width). It may be reused by the next call."""
        if len(self._delayed) > 1:
            self._clock = slot = (self._clock + 1) % len(self._delayed)
            self._past[:, slot] = states
            states = self._past.reshape(len(states), -1).take(self._delayed[slot], 1)
        readings = self._degrade(states)
        if self._holds:
            np.putmask(self._held, readings == readings, readings)
            return self._held
        return readings

    def _degrade(self, x: np.ndarray) -> np.ndarray:
        for stage in self._stages:
            x = stage(x)
        return x

    def _affine(self, steps: list[Any]) -> Stage:
        """Such kernels read slope·x plus whatever they would read at zero, which can be drawn ahead."""
        at_zero = self._draws(kernels.Chain(*steps), 0)
        if not (scaling := [step for step in steps if type(step) in _SCALING]):
            return lambda x: x + at_zero(len(x))
        slope = np.diff(kernels.draw(kernels.Chain(*scaling), np.outer([0, 1], np.ones(self._width))), axis=0)
        return lambda x: slope * x + at_zero(len(x))

    def _stage(self, step: Any) -> Stage:
        if type(step) in _FORMULAS:
            return _FORMULAS[type(step)](self, step)
        generator = torch.Generator().manual_seed(int(self._rng.integers(2**62)))
        return torch.no_grad()(lambda x: step(torch.tensor(x, dtype=torch.float64), generator).numpy())

    def _draws(self, kernel: nn.Module, value: float) -> Callable[[int], np.ndarray]:
        """A supply of the kernel's readings of a constant."""
        block, used = np.empty(0), self._block

        def take(count: int) -> np.ndarray:
            nonlocal block, used
            if (used := used + count) > self._block:
                block, used = kernels.draw(kernel, np.full((self._block, self._width), value), self._rng), count
            return block[used - count : used]

        return take

    def _setting(self, step: Any, name: str) -> np.ndarray:
        """A setting for every column, including those that the kernel leaves alone."""
        values = np.full(self._width, step.neutral.get(name, 0.0))
        values[slice(None) if step.index is None else step.index] = getattr(step, name).detach().numpy()
        return values

    def _saturate(self, step: Any) -> Stage:
        low, high = self._setting(step, "low"), self._setting(step, "high")
        return lambda x: np.minimum(np.maximum(x, low), high)

    def _quantise(self, step: Any) -> Stage:
        size, origin = self._setting(step, "step"), self._setting(step, "origin")
        rounded, size = size > 0, np.where(size > 0, size, 1)
        return lambda x: np.where(rounded, origin + size * np.rint((x - origin) / size), x)

    def _signal_noise(self, step: Any) -> Stage:
        at_one, power = self._draws(step, 1), self._setting(step, "power")
        return lambda x: x + np.abs(x) ** power * (at_one(len(x)) - 1)

    def _crosstalk(self, step: Any) -> Stage:
        mixing, fill = kernels.draw(step, np.eye(self._width)), self._setting(step, "fill")
        return lambda x: np.where(x == x, x, fill) @ mixing + 0 * x  # the last term keeps a NaN


_FORMULAS: dict[type, Callable[[Sensors, Any], Stage]] = {
    kernels.Saturate: Sensors._saturate,
    kernels.Quantise: Sensors._quantise,
    kernels.SignalNoise: Sensors._signal_noise,
    kernels.Crosstalk: Sensors._crosstalk,
}


def _bound(kernel: nn.Module, width: int, names: Sequence[str] | None) -> list[Any]:
    """Copies of a kernel's steps that know their columns: `names`, x0, x1, ..., or the kernel's own if it names all."""
    if not isinstance(kernel, nn.Module):
        raise InputError(f"Expected a lecam kernel, such as Noise(0.1), not a {type(kernel).__name__}.")
    chain = kernels.Chain(copy.deepcopy(kernel))
    if names is None:
        names = Schema.numbers(width).names
        own = (getattr(step, "columns", None) or [] for step in chain)
        names = next((columns for columns in own if len(columns) == width and set(columns) != set(names)), names)
    if len(names) != width:
        raise InputError(f"There are {len(names)} names for an observation of size {width}.")
    steps = list(chain.bind(Schema(list(names), [None] * width)))
    kernels.draw(kernels.Chain(*(step for step in steps if not isinstance(step, Delay))), np.zeros((2, width)))
    return steps

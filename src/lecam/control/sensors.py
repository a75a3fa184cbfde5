"""A kernel applied step by step to running episodes."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from lecam import kernels
from lecam.control.faults import Delay
from lecam.control.stages import setting, stages
from lecam.data.schema import Schema
from lecam.errors import InputError

_NEVER_DROP = (
    kernels.CorrelatedNoise,
    kernels.Crosstalk,
    kernels.GainOffset,
    kernels.Noise,
    kernels.Quantise,
    kernels.Saturate,
    kernels.SignalNoise,
    kernels.Warp,
)


class Sensors:
    """A kernel reading `count` episodes side by side. A dropped reading is NaN or, with `hold`, the last one."""

    def __init__(
        self, kernel: nn.Module, width: int, count: int, *, names: Sequence[str] | None = None, hold: bool = False
    ) -> None:
        steps = _bound(kernel, width, names)
        lags = sum((setting(step, "steps", width) for step in steps if isinstance(step, Delay)), np.zeros(width))
        slots = int(lags.max()) + 1
        # A ring of past states and, for each slot as the newest, where in the ring each sensor's reading lies.
        self._past, self._slots, self._clock = np.zeros((slots, count, width)), slots, 0
        cells = np.arange(count * width).reshape(count, width)
        self._delayed = [((slot - lags.astype(int)) % slots) * cells.size + cells for slot in range(slots)]
        self._ring = self._past.reshape(-1)
        self._steps = [step for step in steps if not isinstance(step, Delay)]
        self._holds = hold and any(type(step) not in _NEVER_DROP for step in self._steps)
        self._held = np.zeros((count, width))
        self.seed(None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_stages", "_ring")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy draws from its own generator, and not from its original's blocks."""
        vars(self).update(state)
        self._ring, self._stages = self._past.reshape(-1), stages(self._steps, self._past.shape[2], self._rng)

    def seed(self, seed: int | Sequence[int] | None) -> None:
        """Restart the random stream, apart from that of an environment with the same seed."""
        self._rng = np.random.default_rng(seed).spawn(1)[0]
        self._stages = stages(self._steps, self._past.shape[2], self._rng)

    def restart(self, states: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        """The first readings of new episodes in `rows`, given their first states."""
        self._past[:, rows] = states
        readings = self._degrade(states)
        if self._holds:
            for _ in range(100):  # a sensor that holds its value was already reading before the episode began
                if not np.isnan(readings).any():
                    break
                readings = np.where(np.isnan(readings), self._degrade(states), readings)
            self._held[rows] = readings = np.nan_to_num(readings)
        return readings

    def read(self, states: np.ndarray) -> np.ndarray:
        """The next reading of every episode, (count, width) -> (count, width). The next call may overwrite it."""
        if self._slots > 1:
            self._clock = slot = (self._clock + 1) % self._slots
            self._past[slot] = states
            states = self._ring[self._delayed[slot]]
        readings = self._degrade(states)
        if self._holds:
            np.putmask(self._held, readings == readings, readings)
            return self._held
        return readings

    def _degrade(self, x: np.ndarray) -> np.ndarray:
        for stage in self._stages:
            x = stage(x)
        return x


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

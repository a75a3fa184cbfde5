"""Policies as plain arrays. A saved one runs without torch, Gymnasium or Stable-Baselines3."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lecam.control.actions import Actions
from lecam.control.history import History
from lecam.control.networks import Network
from lecam.errors import InputError

Actor = Callable[[np.ndarray], np.ndarray]
"""Takes the next reading of each of several episodes, and gives their actions."""


@dataclass(eq=False)
class Policy:
    """Call `reset()` when an episode begins, then call the policy on each reading. Pass NaN for a dropped one.

    `fallback` is the reading assumed until a sensor has given one.
    """

    actions: Actions
    fallback: np.ndarray

    def __post_init__(self) -> None:
        self._actor: Actor | None = None

    def start(self, count: int) -> Actor:
        """Begin `count` episodes side by side."""
        history, decide = History(count, 1, self.fallback, 0), self.decide
        return lambda readings: decide(history.add(readings))

    def decide(self, readings: np.ndarray) -> np.ndarray:
        """The actions for complete readings, for a policy without memory."""
        raise NotImplementedError

    def reset(self) -> None:
        """Forget the episode so far."""
        self._actor = None

    def __call__(self, reading: ArrayLike) -> Any:
        row = np.asarray(reading, dtype=float).reshape(1, -1)
        if row.size != len(self.fallback):
            raise InputError(f"This policy takes an observation of size {len(self.fallback)}, not {row.size}.")
        self._actor = self._actor or self.start(1)
        return self._actor(row)[0]


@dataclass(eq=False)
class OwnPolicy(Policy):
    """A function of the user's from one observation to its action. It is code, so it is never saved."""

    function: Callable[[np.ndarray], Any]
    dtype: Any

    def decide(self, readings: np.ndarray) -> np.ndarray:
        answers = [self.function(row) for row in readings.astype(self.dtype)]
        try:
            actions = np.array(answers, dtype=float).reshape(len(readings), len(self.actions.low))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The source policy must return one action of size {len(self.actions.low)}, not {answers[0]!r}."
            ) from error
        if np.isnan(actions).any():
            raise InputError("The source policy returned NaN.")
        actions = np.clip(actions, *self.actions.ends).astype(self.actions.dtype)
        return actions[:, 0] if self.actions.discrete else actions


@dataclass(eq=False)
class StaticPolicy(Policy):
    """Act with gain · reading + offset."""

    gain: np.ndarray
    offset: np.ndarray

    def decide(self, readings: np.ndarray) -> np.ndarray:
        return self.actions.choose(readings @ self.gain.T + self.offset)


@dataclass(eq=False)
class NetworkPolicy(Policy):
    """Act with a network on the latest reading."""

    network: Network

    def decide(self, readings: np.ndarray) -> np.ndarray:
        return self.actions.choose(self.network(readings))


@dataclass(eq=False)
class HistoryPolicy(Policy):
    """Estimate the state as window · weights + bias, from the last `frames` readings and actions, and act on that."""

    frames: int
    weights: np.ndarray
    bias: np.ndarray
    inner: Policy

    def start(self, count: int) -> Actor:
        history, last = History(count, self.frames, self.fallback, self.actions.width), np.zeros(1)

        def act(readings: np.ndarray) -> np.ndarray:
            nonlocal last
            actions = self.inner.decide(history.add(readings, last) @ self.weights + self.bias)
            last = self.actions.encode(actions)
            return actions

        return act

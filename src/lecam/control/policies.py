"""Policies as plain arrays. A saved one runs without Gymnasium or Stable-Baselines3."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from lecam.errors import InputError

if TYPE_CHECKING:
    from lecam.control.networks import Network

Actor = Callable[[np.ndarray], np.ndarray]
"""Takes the next reading of each of several episodes, and gives their actions."""


@dataclass(frozen=True, eq=False)
class Actions:
    """An action space: a box from `low` to `high` or, if `discrete`, the whole numbers from one to the other."""

    low: np.ndarray
    high: np.ndarray
    discrete: bool
    dtype: str

    @property
    def width(self) -> int:
        """How many numbers `encode` gives for an action."""
        return int(self.high[0] - self.low[0]) + 1 if self.discrete else len(self.low)

    @property
    def centre(self) -> np.ndarray:
        """The middle of the box; along an unbounded side, the point nearest to zero."""
        return np.clip(np.where(self._bounded, self.low, 0) / 2 + np.where(self._bounded, self.high, 0) / 2, *self.ends)

    @property
    def reach(self) -> np.ndarray:
        """Half the size of the box, or 1 along an unbounded side."""
        return np.where(self._bounded, self.high - self.centre, 1)

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """`low` and `high`."""
        return self.low, self.high

    @property
    def _bounded(self) -> np.ndarray:
        return (np.abs(self.low) < 1e6) & (np.abs(self.high) < 1e6)

    def choose(self, outputs: np.ndarray) -> np.ndarray:
        """The actions for rows of outputs: clipped to the box, or the choice with the highest score."""
        chosen = outputs.argmax(1) + self.low[0] if self.discrete else np.clip(outputs, *self.ends)
        return chosen.astype(self.dtype)

    def encode(self, actions: np.ndarray) -> np.ndarray:
        """Actions as rows of floats. A choice becomes its indicator, less the mean."""
        if not self.discrete:
            return np.asarray(actions, dtype=float)
        return (np.reshape(actions, (-1, 1)) == self.low + np.arange(self.width)) - 1 / self.width


class History:
    """The last few readings of several episodes, newest first, each with the action before it.

    A dropped reading repeats the one before it, or `fallback` if there is none.
    """

    def __init__(self, count: int, frames: int, fallback: np.ndarray, actions: int) -> None:
        self._frames, self._fallback = np.zeros((count, frames, len(fallback) + actions)), fallback
        self._fresh = np.ones(count, dtype=bool)

    def restart(self, rows: np.ndarray) -> None:
        """Let the next reading of these rows begin a new episode."""
        self._fresh[rows] = True

    def add(self, readings: np.ndarray, actions: np.ndarray | float = 0) -> np.ndarray:
        """Take the readings that follow the actions, and give each episode's window as one row."""
        self._frames = self.after(readings, actions)
        self._fresh[:] = False
        return self._frames.reshape(len(readings), -1)

    def after(self, readings: np.ndarray, actions: np.ndarray | float) -> np.ndarray:
        """What the windows would be after `add`."""
        width, fresh = len(self._fallback), self._fresh
        frames = np.concatenate([self._frames[:, :1], self._frames[:, :-1]], 1)
        frames[fresh, 0, :width] = self._fallback
        np.copyto(frames[:, 0, :width], readings, where=np.isfinite(readings))
        frames[:, 0, width:] = actions
        frames[fresh, 0, width:] = 0
        frames[fresh] = frames[fresh, :1]
        return frames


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

    network: "Network"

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

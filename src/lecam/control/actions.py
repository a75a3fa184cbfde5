"""An action space as plain arrays."""

from dataclasses import dataclass

import numpy as np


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

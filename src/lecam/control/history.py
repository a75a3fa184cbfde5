"""What a policy remembers of an episode."""

import numpy as np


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

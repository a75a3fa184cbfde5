"""Logged and simulated episodes."""

from dataclasses import dataclass, replace

import numpy as np

Piece = tuple[np.ndarray, np.ndarray, bool]
"""A stretch of a log as it was read: readings, actions, and whether it begins an episode."""


@dataclass(frozen=True, eq=False)
class Episode:
    """Readings, and the encoded action taken after each. A piece from the middle of an episode is not `from_reset`."""

    readings: np.ndarray
    actions: np.ndarray
    from_reset: bool

    def __len__(self) -> int:
        return len(self.readings)


@dataclass(frozen=True, eq=False)
class Run(Episode):
    """A simulated episode. It has one more state than it has readings."""

    states: np.ndarray
    rewards: np.ndarray
    terminated: bool


def returns(runs: list[Run]) -> np.ndarray:
    """Each run's total reward."""
    return np.array([run.rewards.sum() for run in runs])


def thinned(episodes: list[Episode], steps: int) -> list[Episode]:
    """About that many steps, in episodes taken evenly from among these."""
    count = min(max(round(len(episodes) * steps / sum(map(len, episodes))), 1), len(episodes))
    chosen = [episodes[k] for k in np.linspace(0, len(episodes) - 1, count).round().astype(int)]
    return [replace(e, readings=e.readings[:steps], actions=e.actions[:steps]) for e in chosen]

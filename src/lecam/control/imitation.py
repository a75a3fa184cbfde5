"""A stand-in for the policy behind the logs."""

from dataclasses import dataclass

import numpy as np

from lecam.control.actions import Actions
from lecam.control.episodes import Episode
from lecam.control.history import History
from lecam.control.policies import Actor, Policy
from lecam.control.regression import Regression, regress

FRAMES = 3


@dataclass(eq=False)
class Imitation(Policy):
    """Draws actions as the logs' policy did, given the last few readings. With `jitter`, it strays further."""

    law: Regression
    jitter: np.ndarray | float
    rng: np.random.Generator

    def start(self, count: int) -> Actor:
        history, last = History(count, FRAMES, self.fallback, self.actions.width), np.zeros(1)

        def act(readings: np.ndarray) -> np.ndarray:
            nonlocal last
            mean, deviation = self.law.predict(history.add(readings, last))
            if self.actions.discrete:
                shares = np.clip(mean + 1 / self.actions.width, 1e-9, 1) + self.jitter
                actions = self.actions.choose(np.log(shares) + self.rng.gumbel(size=mean.shape))
            else:
                actions = self.actions.choose(self.rng.normal(mean, np.hypot(deviation, self.jitter)))
            last = self.actions.encode(actions)
            return actions

        return act


def imitate(
    episodes: list[Episode], actions: Actions, fallback: np.ndarray, updates: int, rng: np.random.Generator
) -> Imitation:
    """Learn the logs' policy well enough to steer the simulator to where the logs went."""
    x, y = [], []
    for episode in episodes:
        steps = np.arange(len(episode) - 1)
        last_seen = np.maximum.accumulate(np.isfinite(episode.readings) * np.arange(len(episode))[:, None])
        held = np.take_along_axis(episode.readings, last_seen, 0)
        frames = np.hstack([np.where(held == held, held, fallback), np.pad(episode.actions[:-1], ((1, 0), (0, 0)))])
        x.append(frames[np.maximum(steps[:, None] - np.arange(FRAMES), 0)].reshape(len(steps), -1))
        y.append(episode.actions[:-1])
    return Imitation(actions, fallback, regress(np.concatenate(x), np.concatenate(y), updates, rng), 0, rng)

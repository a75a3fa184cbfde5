"""The simulator's dynamics as a model that a filter can use, and a stand-in for the policy behind the logs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lecam.control.episodes import Episode, Run
from lecam.control.networks import spread
from lecam.control.policies import Actions, Actor, History, Policy
from lecam.control.regression import PRECISION, Regression, regress

if TYPE_CHECKING:
    from lecam.control.world import World

FRAMES = 3


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The law of the next state given (state, action), that of the first state, and the states' usual range."""

    step: Regression
    correlation: np.ndarray
    start_mean: np.ndarray
    start_covariance: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    variance: np.ndarray
    """The mean variance of a step's surprise."""
    discrete: bool

    @property
    def linear(self) -> bool:
        """Whether the next state is linear in state and action, plus noise of a constant size."""
        return self.step.network is None

    @property
    def floor(self) -> np.ndarray:
        """The least variance that a sensor is given, which keeps a filter well conditioned."""
        return (PRECISION * self.scale) ** 2

    def linearise(self, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each row: the next state's mean and covariance, its slope in the state, and each actuator's effect."""
        x, width = np.hstack([states, actions]), states.shape[1]
        (mean, deviation), slopes = self.step.predict(x), self.step.slopes(x)
        covariance = deviation[:, :, None] * self.correlation * deviation[:, None]
        if self.discrete:  # a network's slope between the choices means nothing
            return mean, covariance, slopes[:, :, :width], (actions @ self.step.weights[width:])[:, :, None]
        return mean, covariance, slopes[:, :, :width], slopes[:, :, width:] * actions[:, None]


def transitions(runs: list[Run]) -> tuple[np.ndarray, np.ndarray]:
    """Each step's state and action as one row, and its next state."""
    before = np.concatenate([np.hstack([run.states[:-1], run.actions]) for run in runs])
    return before, np.concatenate([run.states[1:] for run in runs])


def learn_dynamics(world: "World", runs: list[Run], updates: int, rng: np.random.Generator) -> Dynamics:
    """Fit the dynamics to simulated episodes."""
    before, after = transitions(runs)
    step = regress(before, after, updates, rng)
    mean, deviation = step.predict(before)
    errors = np.clip((after - mean) / deviation, -6, 6)
    correlation = errors.T @ errors / len(errors)
    if step.network:  # combinations that are nearly exact at the true state are less so at a filter's estimate
        correlation = 0.9 * correlation + 0.1 * np.eye(world.width)
    starts = world.starts.mean(0), np.atleast_2d(np.cov(world.starts.T))
    return Dynamics(
        step, correlation, *starts, after.mean(0), spread(after), (deviation**2).mean(0), world.actions.discrete
    )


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

"""The simulator's dynamics as a model that a filter can use."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lecam.control.episodes import Run
from lecam.control.networks import spread
from lecam.control.regression import PRECISION, Regression, regress

if TYPE_CHECKING:
    from lecam.control.world import World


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

"""Maximum likelihood for the sensors' gains, offsets and noise, by Fisher scoring."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lecam.control.dynamics import Dynamics
from lecam.control.filtering import Pass, Track, run_filter
from lecam.control.sensor_model import SensorModel


@dataclass(frozen=True, eq=False)
class Estimate:
    """Sensors fitted to a track, and the filter's pass at that fit.

    `slack` is the variance that a step needs beyond the dynamics' own: the error of a learned, linearised model.
    """

    model: SensorModel
    slack: np.ndarray
    track: Track
    dynamics: Dynamics
    fit: Pass

    @cached_property
    def prior(self) -> np.ndarray:
        """The precision of a vague prior on each parameter, which settles only what the logs cannot."""
        scale, ones = self.dynamics.scale, np.ones(len(self.dynamics.scale))
        gains = np.abs(self.model.gain).clip(1)
        sizes = 3 * gains * np.hypot(scale, self.dynamics.centre) + 3 * self.model.noise
        return np.r_[2 * gains, sizes, 2 * np.ones(len(self.model.actuator)), ones, scale] ** -2.0

    @cached_property
    def _scores(self) -> np.ndarray:
        return self.track.blocks(self.fit.score)

    def newton(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The step of the free parameters towards their best values, and those values' covariance.

        The covariance is the model's own, widened in every direction in which the scores scatter more than it says.
        """
        root = np.linalg.inv(np.linalg.cholesky(self.fit.information[np.ix_(free, free)] + np.diag(self.prior[free])))
        pull = (np.pad(self.model.response, (0, 2 * len(self.slack))) * self.prior)[free]
        scores = self._scores[:, free] @ root.T
        sizes, directions = np.linalg.eigh(np.atleast_2d(np.cov(scores.T)) * len(scores))
        widened = root.T @ directions * np.sqrt(np.maximum(sizes, 1))
        return root.T @ (scores.sum(0) - root @ pull), widened @ widened.T

    def noise_step(self) -> tuple[np.ndarray, np.ndarray]:
        """The step of each sensor's variance towards its best value, and that value's standard error."""
        observed, expected = self.fit.sensor_noise
        scores = self.track.blocks(observed - expected) * self.model.gain**2
        slope = (expected[self.track.scored] ** 2).sum(0).clip(1e-300)
        return scores.sum(0) / slope, scores.std(0) * np.sqrt(len(scores)) / slope


def sensor_parameters(model: SensorModel) -> np.ndarray:
    """The positions of the live sensors' gains and offsets among the filter's parameters."""
    return np.flatnonzero(np.tile(model.live, 2))


def refine(
    track: Track,
    dynamics: Dynamics,
    model: SensorModel,
    slack: np.ndarray | None = None,
    *,
    free: np.ndarray | None = None,
    rounds: int = 15,
) -> Estimate:
    """Improve a model until its steps are small beside their standard errors. The delays stay as the track has them."""
    free = sensor_parameters(model) if free is None else free
    slack = dynamics.variance * (not dynamics.linear) if slack is None else slack
    for remaining in reversed(range(rounds)):
        estimate = Estimate(model, slack, track, dynamics, run_filter(track, dynamics, model, slack))
        (step, covariance), (noise_step, noise_error) = estimate.newton(free), estimate.noise_step()
        variance = model.noise**2 + dynamics.floor * model.gain**2
        change = np.clip(0.8 * noise_step, -0.9 * model.noise**2, 9 * variance + noise_error)
        observed, expected = estimate.fit.process_noise[:, track.scored].sum(1)
        new_slack = slack * np.clip((observed + 1e-300) / (expected + 1e-300), 0.2, 5) ** 1.5
        settled = (
            (step**2 <= 0.05 * np.diag(covariance)).all()
            and (np.abs(change) <= 0.15 * noise_error + dynamics.floor * model.gain**2).all()
            and (np.abs(new_slack - slack) <= 0.05 * (slack + dynamics.variance)).all()
        )
        if settled or not remaining:
            break
        response = model.response
        if not dynamics.linear:  # a linearised model holds only near where it was linearised
            reach = np.r_[0.3 * np.abs(model.gain).clip(1), 0.3 * estimate.prior[len(slack) :] ** -0.5]
            step /= max(1, np.abs(step / reach[free]).max())
        response[free] += step
        variance = model.noise**2 + change
        noise = np.sqrt(variance * (variance > 3 * dynamics.floor * model.gain**2))
        model, slack = replace(model.with_response(response), noise=noise), new_slack
    return estimate

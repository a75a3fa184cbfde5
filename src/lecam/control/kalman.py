"""A policy for clean states, behind a Kalman filter for the learned sensors."""

from dataclasses import dataclass

import numpy as np

from lecam.control.dynamics import Dynamics
from lecam.control.policies import Actor, Policy
from lecam.control.sensor_model import SensorModel

UNKNOWN_START = 100
"""Where a first reading arrives, the prior is this many times wider than the states: in effect, flat."""


@dataclass(eq=False)
class KalmanPolicy(Policy):
    """Let `inner` act on the filter's estimate. The filter is an extended one if the dynamics are not linear.

    Its state is stacked with its past values if sensors are delayed, and `slack` is added to each step's variance.
    A sensor that drops readings may show that by repeating its last one.
    """

    dynamics: Dynamics
    sensors: SensorModel
    slack: np.ndarray
    inner: Policy

    def start(self, count: int) -> Actor:
        sensors, width, copies = self.sensors, len(self.slack), self.sensors.delay.max() + 1
        picks = sensors.gain[:, None] * np.eye(width * copies)[width * sensors.delay + np.arange(width)]
        noise = sensors.noise**2 + self.dynamics.floor
        mean, covariance = np.tile(self.dynamics.start_mean, (count, copies)), None
        last = np.full((count, width), np.nan)

        def act(readings: np.ndarray) -> np.ndarray:
            nonlocal mean, covariance, last
            seen = np.isfinite(readings) & sensors.live & ~((sensors.missing > 0) & (readings == last))
            covariance = np.tile(self._prior(seen), (copies, copies)) if covariance is None else covariance
            sensing, last = picks * seen[:, :, None], readings.copy()
            surprise, shared = np.where(seen, readings - sensors.offset - mean @ picks.T, 0), sensing @ covariance
            gain = np.linalg.solve(shared @ sensing.mT + np.diag(noise), shared).mT
            mean, kept = mean + (gain @ surprise[:, :, None])[:, :, 0], np.eye(width * copies) - gain @ sensing
            actions = self.inner.decide(mean[:, :width])
            mean, covariance = self._predict(mean, kept @ covariance @ kept.mT + (gain * noise) @ gain.mT, actions)
            return actions

        return act

    def _prior(self, seen: np.ndarray) -> np.ndarray:
        """The first state's covariance. The simulator's starts only stand in for sensors that miss it."""
        dynamics, widening = self.dynamics, np.where(seen, UNKNOWN_START, 1)
        usual = dynamics.start_covariance + np.diag((dynamics.start_mean - dynamics.centre) ** 2 + dynamics.scale**2)
        return usual * widening[:, :, None] * widening[:, None]

    def _predict(self, mean: np.ndarray, covariance: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        width = len(self.slack)
        ahead, disturbance, slope, _ = self.dynamics.linearise(mean[:, :width], self.actions.encode(actions))
        transition = np.tile(np.eye(mean.shape[1], k=-width), (len(mean), 1, 1))
        transition[:, :width, :width] = slope
        covariance = transition @ covariance @ transition.mT
        covariance[:, :width, :width] += disturbance + np.diag(self.slack)
        return np.hstack([ahead, mean[:, :-width]]), covariance

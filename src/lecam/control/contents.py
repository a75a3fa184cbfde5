"""What a result holds beside its record. None of it needs Gymnasium."""

from dataclasses import dataclass

import numpy as np

from lecam.control.policies import Policy
from lecam.control.sensor_model import SensorModel


@dataclass(frozen=True, eq=False)
class Traces:
    """For the worst sensors, by name: the 10%, 50% and 90% points over episodes at each step, then one episode.

    `logged` and `simulated` are readings under the logs' policy. `before` and `after` are true states, under the
    source policy and the new one. Each is (4, steps, sensors), and NaN where nothing was read.
    """

    names: list[str]
    logged: np.ndarray
    simulated: np.ndarray
    before: np.ndarray
    after: np.ndarray


@dataclass(frozen=True, eq=False)
class Contents:
    """The new policy, the source policy, the learned sensors, and the report's trajectories."""

    policy: Policy
    source: Policy | None
    sensors: SensorModel
    traces: Traces

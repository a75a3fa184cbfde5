"""Learn the sensors from logs.

The simulator is steered to where the logs went, and its dynamics are modelled there. The filter's fit to the logs is
then repeated on a twin: logs simulated with the fitted sensors. What the fit gets wrong on the twin, where the truth
is known, corrects the estimate and is allowed for in every check.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lecam.control.checks import Checks, check_fit
from lecam.control.conclusions import conclude, other_starts, weak_actuator
from lecam.control.delays import search_delays, settle_delays
from lecam.control.dynamics import Dynamics, learn_dynamics
from lecam.control.episodes import Episode, Run, thinned
from lecam.control.estimation import refine, sensor_parameters
from lecam.control.filtering import Track
from lecam.control.imitation import Imitation, imitate
from lecam.control.kalman import KalmanPolicy
from lecam.control.log_tables import Columns
from lecam.control.logs import Logs, read_logs
from lecam.control.options import check_whole
from lecam.control.policies import Policy
from lecam.control.sensor_model import SensorModel, first_guess, without_repeats
from lecam.control.world import World
from lecam.data.findings import Finding
from lecam.errors import InputError
from lecam.kernels import Chain

MOST_SENSORS, MOST_ACTIONS, MOST_DELAY = 48, 256, 50
MOST_REMEMBERED = 512
"""A filter holds each sensor's state at each step of the delay, and its memory grows with the square of that."""
FEWEST_STEPS = 50


@dataclass(frozen=True, eq=False)
class SensorFit:
    """The learned sensors, how sure they are, and how well they explain the logs."""

    model: SensorModel
    covariance: np.ndarray
    """Of the live sensors' gains and offsets, including those left neutral."""
    variance_error: np.ndarray
    rivals: dict[str, SensorModel]
    """Other explanations that the logs cannot rule out: another "actuator", other "starts", or a longer "delay"."""
    checks: Checks
    dynamics: Dynamics
    slack: np.ndarray
    logs: Logs
    visited: np.ndarray
    """The filter's estimates of the logged states."""
    explored: list[Run]
    twin: list[Run]

    @property
    def kernel(self) -> Chain:
        """The sensors as a kernel, for `SensorWrapper`."""
        return self.model.kernel

    def describe(self) -> dict[str, Any]:
        """The kernel's steps and settings, in the observations' own units."""
        return self.kernel.describe()

    def behind_filter(self, policy: Policy) -> KalmanPolicy:
        """A policy for clean states, acting on a Kalman filter's estimate. It is not told where episodes start."""
        return KalmanPolicy(policy.actions, policy.fallback, self.dynamics, self.model, self.slack, policy)

    def draw(self, model: SensorModel, rng: np.random.Generator) -> SensorModel:
        """Sensors that the logs would allow as well as they do the fitted model, or a rival."""
        response, free = model.response, sensor_parameters(self.model)
        response[free] = rng.multivariate_normal(response[free], self.covariance, check_valid="ignore")
        noise = np.sqrt(rng.normal(model.noise**2, self.variance_error).clip(0))
        return replace(model.with_response(response), noise=noise)


def fit_sensors(
    env: Any, logs: Any, *, max_delay: int = 5, simulator_steps: int = 30_000, seed: int = 0, **columns: Any
) -> SensorFit:
    """Learn each sensor's gain, offset, noise, delay and dropouts from logs of readings and actions.

    `logs` is a table with `episode` and `step` columns, or arrays: see `lecam.transfer_policy`, which also takes the
    keywords that name columns. The fit runs about `simulator_steps` of the environment, and more if it is linear.
    """
    world, rng = World.of(env), np.random.default_rng(seed)
    _check_limits(world, max_delay, simulator_steps)
    logs = _usable(read_logs(logs, world.width, world.actions, Columns(**columns)), world)
    explorer = _Explorer(world, logs, rng, simulator_steps // 30)
    guess = first_guess(logs.episodes, logs.names, len(world.actions.low))
    explored = explorer.run(replace(guess, dropped=guess.dropped.clip(0, 0.9)), simulator_steps // 4, jitter=1)
    episodes, stuck = without_repeats(logs.episodes, np.concatenate([run.states for run in explored]))
    guess = first_guess(episodes, logs.names, len(guess.actuator))
    guess = replace(guess, gain=1.0 * np.isnan(stuck), offset=np.nan_to_num(stuck))
    if not guess.live.any():
        raise InputError("Every sensor in the logs is empty or stuck at one value.")

    dynamics = learn_dynamics(world, explored, simulator_steps // 25, rng)
    longest = min(max_delay, int(np.median([len(episode) for episode in episodes])) // 3)
    rough = search_delays(episodes, dynamics, guess, longest)
    explored += explorer.run(rough, simulator_steps * 5 // 12, jitter=0.4)
    dynamics = learn_dynamics(world, explored, simulator_steps // 10, rng)
    real, later = settle_delays(episodes, dynamics, rough, longest)
    size = max(simulator_steps // 3, 2 * sum(map(len, episodes)) * dynamics.linear)
    twin = explorer.run(real.model, size, jitter=0)
    fake = refine(Track(list[Episode](twin), real.model.delay), dynamics, real.model, real.slack)

    model, covariance, variance_error = conclude(real, fake)
    others = {"delay": later, "actuator": weak_actuator(real, fake, model), "starts": other_starts(real, model)}
    rivals = {name: rival for name, rival in others.items() if rival}
    checks = check_fit(real, fake)
    visited = real.fit.filtered[real.track.scored]
    return SensorFit(
        model, covariance, variance_error, rivals, checks, dynamics, real.slack, logs, visited, explored, twin
    )


def _check_limits(world: World, max_delay: int, simulator_steps: int) -> None:
    if world.width > MOST_SENSORS:
        raise InputError(f"lecam fits at most {MOST_SENSORS} sensors, and this environment has {world.width:,}.")
    if (count := world.actions.width) > MOST_ACTIONS:
        raise InputError(f"lecam takes at most {MOST_ACTIONS} actuators or choices; this environment has {count:,}.")
    check_whole("max_delay", max_delay, 0, min(MOST_DELAY, MOST_REMEMBERED // world.width - 1))
    check_whole("simulator_steps", simulator_steps, 3000, 10**7)


def _usable(logs: Logs, world: World) -> Logs:
    """The logs, or as much of them as the filter's memory allows."""
    most, steps = int(np.clip(2.5e6 / world.width**2, 5000, 50_000)), sum(map(len, logs.episodes))
    if steps > 1.1 * most:
        episodes = thinned(logs.episodes, most)
        message = f"Of the {steps:,} logged steps, {sum(map(len, episodes)):,} were used, from episodes spread evenly."
        logs = Logs(episodes, logs.names, [*logs.findings, Finding("sampled_logs", message)])
    track = Track(logs.episodes, np.zeros(world.width, dtype=int))
    if (usable := (track.scored & np.isfinite(track.readings).any(1)).sum()) < FEWEST_STEPS:
        raise InputError(
            f"The logs have {usable} usable steps, and the sensors need at least {FEWEST_STEPS}. A step is usable if "
            "it has a reading and, after a missing step or action, 25 steps come before it."
        )
    return logs


class _Explorer:
    """Runs the simulator under an imitation of the logs' policy."""

    def __init__(self, world: World, logs: Logs, rng: np.random.Generator, updates: int) -> None:
        self._world, self._rng = world, rng
        self._policy: Imitation = imitate(logs.episodes, world.actions, world.starts.mean(0), updates, rng)
        self._lengths = [len(episode) for episode in logs.episodes]
        readings = np.concatenate([episode.readings for episode in logs.episodes])
        actions = np.concatenate([episode.actions[:-1] for episode in logs.episodes])
        self._bound = 30 * np.abs(np.vstack([np.nan_to_num(readings), world.starts])).max(0).clip(1)
        usual = np.where(actions.std(0) > 0, actions.std(0), np.minimum(world.actions.reach, 1))
        self._jitter = 0.3 if world.actions.discrete else 0.6 * usual

    def run(self, model: SensorModel, steps: int, jitter: float) -> list[Run]:
        """About that many steps, in episodes no longer than the logs'."""
        policy, runs = replace(self._policy, jitter=jitter * self._jitter), list[Run]()
        longest = min(max(self._lengths), steps // 8)
        while (taken := sum(map(len, runs))) < 0.95 * steps:
            count = max(int((steps - taken) / (taken / len(runs) if runs else longest)), 1)
            runs += self._world.run(policy, model.kernel, count, self._rng, longest=longest, bound=self._bound)
        return runs

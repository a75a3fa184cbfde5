"""Learn the sensors from logs.

The simulator is steered to where the logs went, and its dynamics are modelled there. The filter's fit to the logs is
then repeated on a twin: logs simulated with the fitted sensors. What the fit gets wrong on the twin, where the truth
is known, corrects the estimate and is allowed for in every check.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from lecam.control.checks import Checks, check_fit
from lecam.control.delays import search_delays, settle_delays
from lecam.control.dynamics import Dynamics, Imitation, imitate, learn_dynamics
from lecam.control.episodes import Episode, Run, thinned
from lecam.control.estimation import Estimate, refine, sensor_parameters, with_response
from lecam.control.filtering import Track
from lecam.control.logs import Columns, Logs, read_logs
from lecam.control.sensor_model import SensorModel, first_guess, without_repeats
from lecam.control.symptoms import DOUBT
from lecam.control.world import World
from lecam.data.findings import Finding
from lecam.errors import InputError
from lecam.kernels import Chain

MOST_SENSORS = 48
FEWEST_STEPS = 50
MODEL_ERROR = 0.005
"""A learned, nonlinear model pins no gain more closely than this, nor an offset as a share of its state's spread."""


@dataclass(frozen=True, eq=False)
class SensorFit:
    """The learned sensors, how sure they are, and how well they explain the logs."""

    model: SensorModel
    covariance: np.ndarray
    """Of the live sensors' gains and offsets, including those left neutral."""
    variance_error: np.ndarray
    rivals: dict[str, SensorModel]
    """Other explanations that the logs cannot rule out: "actuator" or "delay"."""
    checks: Checks
    dynamics: Dynamics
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

    def draw(self, rng: np.random.Generator) -> SensorModel:
        """Sensors that the logs would allow just as well."""
        model, free = self.model, sensor_parameters(self.model)
        response = np.r_[model.gain - 1, model.offset, model.actuator - 1]
        response[free] = rng.multivariate_normal(response[free], self.covariance, check_valid="ignore")
        noise = np.sqrt(rng.normal(model.noise**2, self.variance_error).clip(0))
        return replace(with_response(model, response), noise=noise)


def fit_sensors(
    env: Any, logs: Any, *, max_delay: int = 5, simulator_steps: int = 30_000, seed: int = 0, **columns: Any
) -> SensorFit:
    """Learn each sensor's gain, offset, noise, delay and dropouts from logs of readings and actions.

    `logs` is a table with `episode` and `step` columns, or arrays: see `lecam.transfer_policy`, which also takes the
    keywords that name columns. The fit runs about `simulator_steps` of the environment, and more if it is linear.
    """
    world, rng = World.of(env), np.random.default_rng(seed)
    if world.width > MOST_SENSORS:
        raise InputError(f"lecam fits at most {MOST_SENSORS} sensors, and this environment has {world.width}.")
    if not (0 <= max_delay <= 50 and simulator_steps >= 3000):
        raise InputError("max_delay must be from 0 to 50, and simulator_steps at least 3,000.")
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

    model, covariance, variance_error = _conclude(real, fake)
    rivals = {"delay": later} if later else {}
    if rival := _weak_actuator(real, fake, model):
        rivals["actuator"] = rival
    checks = check_fit(real, fake)
    visited = real.fit.filtered[real.track.scored]
    return SensorFit(model, covariance, variance_error, rivals, checks, dynamics, logs, visited, explored, twin)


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


def _conclude(real: Estimate, fake: Estimate) -> tuple[SensorModel, np.ndarray, np.ndarray]:
    """Correct the fit by its error on the twin, and keep only the gains and offsets that the logs call for."""
    free, response, variance = sensor_parameters(real.model), real.response, real.model.noise**2
    covariance, variance_error = real.newton(free)[1], real.noise_step()[1]
    if not real.dynamics.linear:
        bias, variance_bias = fake.response - response, fake.model.noise**2 - variance
        response, variance = response - bias, variance - variance_bias
        unseen = MODEL_ERROR * np.r_[np.ones(len(variance)), real.dynamics.scale][free]
        covariance = covariance + fake.newton(free)[1] + np.diag((DOUBT * bias[free]) ** 2 + unseen**2)
        variance_error = np.sqrt(variance_error**2 + fake.noise_step()[1] ** 2 + (DOUBT * variance_bias) ** 2)
    response[free] = _simplest(response[free], covariance)
    heard = variance > np.maximum(variance_error, real.dynamics.floor)
    return replace(with_response(real.model, response), noise=np.sqrt(variance * heard)), covariance, variance_error


def _simplest(values: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Set the least significant value to zero, and adjust the others to that, until all that are left stand out."""
    values, kept, least = values.copy(), np.ones(len(values), dtype=bool), -ndtri(0.005 / len(values))
    while kept.any():
        scores = np.where(kept, np.abs(values) / np.sqrt(np.diag(covariance).clip(1e-300)), np.inf)
        if scores[j := scores.argmin()] > least:
            break
        along = covariance[j] / covariance[j, j]
        values, covariance, kept[j] = values - along * values[j], covariance - np.outer(along, covariance[j]), False
    return values * kept


def _weak_actuator(real: Estimate, fake: Estimate, model: SensorModel) -> SensorModel | None:
    """The explanation by the actuators, if the logs no longer call for some sensor's gain once those are free."""
    free = np.r_[sensor_parameters(model), 2 * len(model.gain) + np.arange(len(model.actuator))]
    (step, covariance), (twin_step, twin_covariance) = real.newton(free), fake.newton(free)
    bias = (fake.response - real.response)[free] + twin_step
    covariance = 2 * (covariance + twin_covariance + np.diag(DOUBT * bias) ** 2)  # in doubt, keep the rival
    gains = np.flatnonzero(model.gain[model.live] != 1)
    if not len(gains):
        return None
    needed = _simplest((real.response[free] + step - bias)[gains], covariance[np.ix_(gains, gains)])
    if not len(needless := free[gains[needed == 0]]):
        return None
    start = replace(model, gain=np.where(np.isin(np.arange(len(model.gain)), needless), 1, model.gain))
    return refine(real.track, real.dynamics, start, real.slack, free=np.setdiff1d(free, needless), rounds=10).model

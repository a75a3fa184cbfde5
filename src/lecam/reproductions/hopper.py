"""Hopper through noisy sensors. Every agent starts from the same clean policy, and gets the same steps in all."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import stdtrit

from lecam.errors import needs
from lecam.kernels import Chain, Noise
from lecam.reproductions.base import Option, Reproduction, Row

with needs("control"):
    from lecam.control import ppo
    from lecam.control.assessment import assess
    from lecam.control.fitting import fit_sensors
    from lecam.control.invariant import mmd_penalty
    from lecam.control.options import Options
    from lecam.control.sensors import Sensors
    from lecam.control.training_env import COPIES
    from lecam.control.trials import evaluate, record_logs
    from lecam.control.world import World

NOISE = np.repeat([0.1, 1.0], [5, 6])
"""In metres or radians for the five positions, and the same per second for the six velocities."""
METHODS = ("naive", "invariant", "randomised", "true-kernel", "lecam")
PUBLISHED = {"naive": 959, "invariant": 157, "lecam": 37}
LOGGED_STEPS, FIT_STEPS, EPISODES, PENALTY = 10_000, 20_000, 30, 10
Figures = dict[tuple[str, str], float]


class RandomisedSensors(Sensors):
    """Domain randomisation: each episode draws each sensor's noise uniformly, from zero to `most`."""

    def __init__(self, most: np.ndarray) -> None:
        super().__init__(Chain(), len(most), COPIES)
        self._most, self._noise = most, np.zeros((COPIES, len(most)))

    def restart(self, states: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        self._noise[rows] = self._rng.uniform(0, self._most, states.shape)
        return self._rng.normal(states, self._noise[rows])

    def read(self, states: np.ndarray) -> np.ndarray:
        return self._rng.normal(states, self._noise)


class Trial:
    """One seed at one level of noise. The logs are those of `logger`, acting naively through the true sensors."""

    def __init__(self, world: World, logger: ppo.Agent, noise: float, seed: int) -> None:
        self.world, self.seed, self.noise, self.kernel = world, seed, noise * NOISE, Noise(noise * NOISE)
        length = len(record_logs(world, logger.policy, self.kernel, episodes=5, seed=seed)) / 5
        logs = record_logs(world, logger.policy, self.kernel, episodes=round(LOGGED_STEPS / length), seed=seed)
        spent = world.steps
        self.fit = fit_sensors(world, logs, simulator_steps=FIT_STEPS, seed=seed + 1)
        self.fit_steps = world.steps - spent

    def train(self, method: str, source: ppo.Agent, steps: int) -> ppo.Agent:
        """Go on from the source policy. Le Cam pays for its fit out of these steps."""
        settings: dict[str, Any] = {"sensors": None}
        if method == "invariant":
            readings = np.concatenate([episode.readings for episode in self.fit.logs.episodes])
            settings["penalty"] = mmd_penalty(readings, PENALTY, self.seed)
        elif method == "randomised":
            settings["sensors"] = RandomisedSensors(np.sqrt(source.states.var[: len(NOISE)]))
        elif method != "naive":
            settings["sensors"] = Sensors(self.fit.kernel if method == "lecam" else self.kernel, len(NOISE), COPIES)
        steps -= self.fit_steps * (method == "lecam")
        return ppo.train(self.world, steps=steps, seed=self.seed + 2, start=source, frames=Options.history, **settings)

    def score(self, method: str, agent: ppo.Agent, *, estimate: bool = False) -> Figures:
        """The return through the true sensors. With `estimate`, more closely, and beside lecam's estimate of it."""
        world, policy, episodes = self.world, agent.policy, 100 if estimate else EPISODES
        found = {"return": evaluate(world, policy, self.kernel, episodes=episodes, seed=self.seed + 3).mean()}
        if method == "naive":
            found["clean return"] = evaluate(world, policy, episodes=10, seed=self.seed + 3).mean()
        if estimate:
            risk = assess(world, policy, self.fit, [], episodes, 0.05, self.seed + 4).risk
            found |= {"estimated return": -risk.estimate, "estimate, low": -risk.upper, "estimate, high": -risk.lower}
            found["largest error in the noise"] = np.abs(self.fit.model.noise - self.noise).max()
        return {(method, metric): float(value) for metric, value in found.items()}


def trials(steps: int, noise: float, seeds: range) -> Iterator[Figures]:
    """Each seed's figures."""
    world = World("Hopper-v5")
    for seed in seeds:
        source = ppo.train(world, None, steps // 2, 10 * seed, anneal=False)
        trial, figures = Trial(world, source, noise, 10 * seed), Figures()
        for method in METHODS:
            figures |= trial.score(method, trial.train(method, source, steps // 2), estimate=method == "lecam")
        yield figures


def with_interval(values: list[float]) -> tuple[float, float]:
    """The mean over seeds, and half the width of its 95% interval."""
    count = len(values)
    half = stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(count) if count > 1 else 0
    return float(np.mean(values)), float(half)


def run(
    *,
    steps: Annotated[int, Option("Each agent's steps in all, half of them shared.", 50_000, 10**7)] = 100_000,
    noise: Annotated[float, Option("1 is 0.1 on positions and 1 on velocities; 0.1 is mild.", 0, 10)] = 1.0,
    seeds: Annotated[int, Option("How many times to repeat it, at about 3 minutes each.", 1, 30)] = 1,
    seed: int = 0,
) -> Reproduction:
    found = defaultdict(list)
    for figures in trials(steps, noise, range(seed, seed + seeds)):
        for key, value in figures.items():
            found[key].append(value)
    rows, scores = [], {method: values for (method, metric), values in found.items() if metric == "return"}
    for (method, metric), values in found.items():
        mean, half = with_interval(values)
        rows.append(
            Row(method, metric, mean, PUBLISHED.get(method) if (metric, steps) == ("return", 100_000) else None)
        )
        rows += [Row(method, "return, 95% margin", half)] * (metric == "return" and seeds > 1)

    def draw(figure: Figure) -> None:
        axes, (means, halves) = figure.subplots(), zip(*map(with_interval, scores.values()), strict=True)
        axes.bar(list(scores), means, yerr=halves, color="#a9c6ec", capsize=4)
        axes.plot(list(scores), list(scores.values()), "k.")
        axes.axhline(
            with_interval(found["naive", "clean return"])[0], color="grey", linestyle="--", label="naive, clean"
        )
        axes.set(title=f"Hopper through noisy sensors, after {steps:,} steps", ylabel="return")
        axes.legend()

    notes = (
        f"Hopper-v5 with noise {0.1 * noise:g} on positions and {noise:g} on velocities. All agents share "
        f"{steps // 2:,} clean steps of PPO, and go on for as many: naive and invariant on clean observations, "
        "the others through sensors with a history. Le Cam learns the sensors from about "
        f"{LOGGED_STEPS:,} logged steps of the shared policy, and pays for that fit's simulator steps out of its own. "
        "The paper gives neither its noise nor its learner's settings, so compare patterns, not levels."
    )
    return Reproduction(rows, notes, draw)

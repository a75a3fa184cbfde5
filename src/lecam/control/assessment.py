"""What a policy will return through the real sensors, and what stands in the way of trusting that."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from lecam.control.episodes import Run, returns
from lecam.control.fitting import SensorFit
from lecam.control.policies import Policy
from lecam.control.sensor_model import SensorModel
from lecam.control.world import World
from lecam.data.findings import Finding, listing
from lecam.risk.intervals import Interval

DRAWS = 12
"""The return is simulated again under this many sets of sensors that the logs would allow."""
MARGIN = 0.25
"""The logs speak for this share of their range beyond each end of it."""
FEWEST_CHECKED = 500


@dataclass(frozen=True, eq=False)
class Assessment:
    """A policy's runs through the learned sensors, and its negative return: in all, and under each rival alone."""

    runs: list[Run]
    risk: Interval
    rivals: dict[str, float]


def mean_risk(runs: list[Run], alpha: float) -> Interval:
    """The mean negative return, with Student's interval."""
    losses = -returns(runs)
    half = stdtrit(len(losses) - 1, 1 - alpha / 2) * losses.std(ddof=1) / np.sqrt(len(losses))
    return Interval(float(losses.mean()), float(losses.mean() - half), float(losses.mean() + half))


def enough_episodes(pilot: list[Run]) -> int:
    """How many episodes give the mean return to 2.5%: at least 100, and more only up to about 200,000 steps."""
    totals, length = returns(pilot), np.mean([len(run) for run in pilot])
    wanted = max(totals.var() / (0.025 * totals.mean()) ** 2 if totals.mean() else np.inf, 30_000 / length)
    return int(np.clip(min(wanted, 200_000 / length), 100, 2000))


def assess(
    world: World, policy: Policy, fit: SensorFit, rivals: list[str], episodes: int, alpha: float, seed: int
) -> Assessment:
    """Simulate a policy. The interval covers the simulation's luck, the sensors' uncertainty, and the rivals."""
    rng, few = np.random.default_rng(seed), max(episodes // 16, 4)

    def under_draws(model: SensorModel) -> np.ndarray:
        """Negative returns, with a row for each set of sensors near these."""
        actuator = model.actuator if (model.actuator != 1).any() else None
        kernels = (fit.draw(model, rng).kernel for _ in range(DRAWS))
        return -np.array([returns(world.run(policy, kernel, few, rng, actuator=actuator)) for kernel in kernels])

    runs = world.run(policy, fit.kernel, episodes, rng)
    risk, losses = mean_risk(runs, alpha), under_draws(fit.model)
    # What the draws' own luck explains of their scatter, and of their shift, is not the sensors' doing.
    luck, factor = losses.var(1, ddof=1).mean() / few, stdtrit(DRAWS - 1, 1 - alpha / 2)
    scatter, shift = max(losses.mean(1).var(ddof=1) - luck, 0), losses.mean() - risk.estimate
    shift *= max(1 - luck / DRAWS / (shift**2 + 1e-300), 0)
    half = np.hypot(risk.upper - risk.estimate, factor * np.sqrt(scatter))
    ends = [risk.lower, risk.upper, risk.estimate + shift - half, risk.estimate + shift + half]
    others, best = {}, min(losses.min(), -returns(runs).max())
    for name in rivals:
        if name != "actuator" or not world.actions.discrete:  # a choice cannot be scaled
            means = under_draws(fit.rivals[name]).mean(1)
            others[name], best = float(means.mean()), min(best, means.min())
            ends += [means.mean() + side * factor * means.std(ddof=1) for side in (-1, 1)]
    return Assessment(runs, Interval(risk.estimate, float(max(min(ends), best)), float(max(ends))), others)


def beyond_the_logs(fit: SensorFit, runs: list[Run], tolerance: float) -> tuple[list[Finding], list[Finding]]:
    """Where a policy goes that the logs did not: reasons to withhold a deploy, and lesser notes."""
    flags, notes, model = [], [], fit.model
    left = np.array([_outside(run.states[:-1], fit.visited).any(0) for run in runs]) & model.live
    if (share := left.any(1).mean()) > tolerance:
        names = [model.names[j] for j in np.argsort(-left.mean(0)) if left[:, j].any()]
        message = (
            f"In {share:.0%} of its episodes the policy takes {listing(names, 3)} far beyond the logs' range, where "
            "the sensors are untested. Log some episodes that go there."
        )
        flags.append(Finding("coverage", message))
    logged = np.concatenate([episode.actions[:-1] for episode in fit.logs.episodes])
    bolder = [_outside(run.actions, logged).any(1) for run in runs]
    if (share := np.concatenate(bolder).mean()) > tolerance:
        message = f"{share:.0%} of the policy's actions lie far beyond the logs', so their effect is untested."
        flags.append(Finding("action_coverage", message))
    elif np.mean([steps.any() for steps in bolder]) > tolerance:
        message = "The policy now and then acts more strongly than the logs ever do; the actuators must follow it."
        notes.append(Finding("action_coverage", message))
    return flags, notes


def doubts_about_the_fit(fit: SensorFit, tolerance: float) -> list[Finding]:
    """Reasons to withhold a deploy that do not depend on the policy."""
    flags, model = list(fit.checks.doubts), fit.model
    if fit.checks.steps < FEWEST_CHECKED:
        message = f"The logs have {fit.checks.steps} usable steps; checking the dynamics takes {FEWEST_CHECKED}."
        flags.append(Finding("rows", message))
    explored = np.concatenate([run.states for run in fit.explored])
    if not fit.dynamics.linear and (share := _outside(fit.visited, explored).any(1).mean()) > tolerance / 3:
        message = f"{share:.0%} of the logged states lie where the simulator, steered like the logs, never went."
        flags.append(Finding("unreached", message))
    gain_errors = np.sqrt(np.diag(fit.covariance))[: model.live.sum()] / np.abs(model.gain[model.live]).clip(1)
    if vague := [model.names[j] for j in np.flatnonzero(model.live)[gain_errors > 0.25]]:
        message = f"The logs do not move {listing(vague, 3)} enough to show the gain. Log livelier episodes."
        flags.append(Finding("excitation", message))
    return flags


def _outside(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    low, high = known.min(0), known.max(0)
    margin = MARGIN * (high - low) + 1e-6 * np.abs(high) + 1e-9
    return (values < low - margin) | (values > high + margin)

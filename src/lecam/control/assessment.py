"""What a policy will return through the real sensors, and what stands in the way of trusting that."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from lecam.control.episodes import Run, returns
from lecam.control.fitting import SensorFit
from lecam.control.policies import Policy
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
    rivals: dict[str, Interval]


def mean_risk(runs: list[Run], alpha: float) -> Interval:
    """The mean negative return, with Student's interval."""
    losses = -returns(runs)
    half = stdtrit(len(losses) - 1, 1 - alpha / 2) * losses.std(ddof=1) / np.sqrt(len(losses))
    return Interval(float(losses.mean()), float(losses.mean() - half), float(losses.mean() + half))


def assess(
    world: World, policy: Policy, fit: SensorFit, rivals: list[str], episodes: int, alpha: float, seed: int
) -> Assessment:
    """Simulate a policy. The interval covers the simulation's luck, the sensors' uncertainty, and the rivals."""
    rng, few = np.random.default_rng(seed), max(episodes // 10, 4)
    runs = world.run(policy, fit.kernel, episodes, rng)
    risk = mean_risk(runs, alpha)
    losses = -np.array([returns(world.run(policy, fit.draw(rng).kernel, few, rng)) for _ in range(DRAWS)])
    # What the draws' own luck explains of their scatter, and of their shift, is not the sensors' doing.
    luck = losses.var(1, ddof=1).mean() / few
    scatter, shift = max(losses.mean(1).var(ddof=1) - luck, 0), losses.mean() - risk.estimate
    shift *= max(1 - luck / DRAWS / (shift**2 + 1e-300), 0)
    half = np.hypot(risk.upper - risk.estimate, stdtrit(DRAWS - 1, 1 - alpha / 2) * np.sqrt(scatter))
    ends = [risk.lower, risk.upper, risk.estimate + shift - half, risk.estimate + shift + half]
    others = {}
    for name in rivals:
        model = fit.rivals[name]
        if name != "actuator" or not world.actions.discrete:  # a choice cannot be scaled
            actuator = model.actuator if name == "actuator" else None
            others[name] = mean_risk(world.run(policy, model.kernel, 3 * few, rng, actuator=actuator), alpha)
            ends += [others[name].lower, others[name].upper]
    best = min(losses.min(), -returns(runs).max(), *(other.lower for other in others.values()), risk.lower)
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
    gain_errors = np.sqrt(np.diag(fit.covariance))[: model.live.sum()]
    if vague := [model.names[j] for j in np.flatnonzero(model.live)[gain_errors > 0.25]]:
        message = f"The logs do not move {listing(vague, 3)} enough to show the gain. Log livelier episodes."
        flags.append(Finding("excitation", message))
    return flags


def _outside(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    low, high = known.min(0), known.max(0)
    margin = MARGIN * (high - low) + 1e-6 * np.abs(high) + 1e-9
    return (values < low - margin) | (values > high + margin)

"""Compare the logs with their simulated twin, through the filter's errors on each.

Those errors do not depend on the policy, so the twin's policy need only be roughly the logs'.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from lecam.control.dynamics import Dynamics
from lecam.control.estimation import Estimate, sensor_parameters
from lecam.control.filtering import run_filter
from lecam.control.networks import spread
from lecam.control.symptoms import DOUBT, MEANINGS, symptoms
from lecam.data.findings import Finding
from lecam.risk.intervals import Interval
from lecam.risk.partition import CELLS, cut, partition_distance

LEVEL = 0.002
"""How often each of the two families of tests should fail by luck."""
SLIGHT = 0.05
"""A symptom this weak, as a correlation, casts doubt on the sensors without refuting them."""


@dataclass(frozen=True)
class Checks:
    """What tells the logs from their twin: other `dynamics`, `sensors` of another kind, and lesser `doubts`."""

    dynamics: list[str]
    sensors: list[str]
    doubts: list[Finding]
    partition: Interval
    steps: int

    @property
    def refutation(self) -> str | None:
        """Why the simulator with these sensors cannot have made the logs, if so."""
        if not (signs := [*self.dynamics[:1], *self.sensors[:1]]):
            return None
        return (
            "The simulator and the learned sensors do not explain the logs: either the dynamics differ, or a sensor "
            f"has a fault that lecam does not model. {' '.join(signs)}"
        )


def check_fit(real: Estimate, fake: Estimate) -> Checks:
    """Test the fit to the logs against the same fit to the twin."""
    sensors, doubts = [], []
    for size, kind, name in sorted(_symptoms(real, fake), reverse=True):
        message = f"For sensor {name!r}, {MEANINGS[kind]}."
        if size > SLIGHT and kind != "dropouts":
            sensors.append(message)
        else:
            doubts.append(Finding(f"unmodelled_{kind}", f"{message} The simulation leaves that out."))
    steps = int((real.track.scored & real.fit.seen.any(1)).sum())
    dynamics = [*_other_dynamics(real, fake), *_other_disturbance(real, fake)]
    return Checks(dynamics, sensors, doubts, _partition(real, fake), steps)


def _symptoms(real: Estimate, fake: Estimate) -> list[tuple[float, str, str]]:
    """The strongest significant symptom of each kind: its size, its kind and its sensor."""
    context = np.hstack([real.fit.predicted, real.track.actions])[real.track.scored]
    # A state that the filter hardly sees move is no yardstick for the twin.
    scale = np.maximum(spread(context), 0.5 * np.hstack([fake.fit.predicted, fake.track.actions]).std(0))
    sides = [_means(estimate, context.mean(0), scale) for estimate in (real, fake)]
    tests, found = sum(mean.size for mean, _, _ in sides[0].values()), []
    for kind in sides[0].keys() & sides[1].keys():
        (mean, variance, count), (twin, twin_variance, _) = sides[0][kind], sides[1][kind]
        excess = twin**2 - twin_variance
        own_error = (excess - 3 * twin_variance).clip(0) + excess.mean(1, keepdims=True).clip(0) * (
            not real.dynamics.linear
        )
        gap = mean - twin if kind == "spikes" else np.abs(mean - twin)
        least = -stdtrit(count - 1, LEVEL / 2 / tests) * np.sqrt(variance + twin_variance + DOUBT**2 * own_error)
        if (sizes := gap * (gap > least)).any():
            found.append((float(sizes.max()), kind, real.model.names[sizes.max(1).argmax()]))
    return found


def _means(estimate: Estimate, centre: np.ndarray, scale: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray, int]]:
    """Each symptom's mean, the variance of that mean, and the number of independent terms behind it."""
    track, means = estimate.track, {}
    for kind, values in symptoms(estimate, centre, scale).items():
        if kind == "start":
            sums, rows = values[track.heads[track.from_reset]], track.from_reset.sum()
        else:
            sums, rows = track.blocks(values), track.scored.sum()
        if len(sums) > 1:
            means[kind] = sums.sum(0) / rows, np.maximum(sums.var(0) * len(sums) / rows, 0.5) / rows, len(sums)
    return means


def _other_dynamics(real: Estimate, fake: Estimate) -> list[str]:
    """Free one more parameter at a time, beside the sensors': an actuator's strength, a leak, or a drift."""
    names, sensors = real.model.names, sensor_parameters(real.model)
    signs = [(f"Actuator {k} acts", "more weakly", "more strongly") for k in range(len(real.model.actuator))]
    signs += [(repr(name), "decays faster", "decays more slowly") for name in names]
    signs += [(f"{name!r} drifts", "lower", "higher") for name in names]
    found = []
    for k, (subject, *ways) in enumerate(signs, 2 * len(names)):
        (step, covariance), (twin, twin_covariance) = (e.newton(np.r_[sensors, k]) for e in (real, fake))
        own_error = twin[-1] ** 2 if not real.dynamics.linear else max(twin[-1] ** 2 - 4 * twin_covariance[-1, -1], 0)
        score = (step[-1] - twin[-1]) / np.sqrt(covariance[-1, -1] + twin_covariance[-1, -1] + DOUBT**2 * own_error)
        if abs(score) > -ndtri(LEVEL / 4 / len(signs)):
            found.append((abs(score), f"{subject} {ways[int(score > 0)]} than in the simulator."))
    return [sign for _, sign in sorted(found, reverse=True)]


def _other_disturbance(real: Estimate, fake: Estimate) -> list[str]:
    """Whether the logs' states take larger random steps than the twin's or, where the model is exact, smaller ones."""
    dynamics = real.dynamics

    def excess(dynamics: Dynamics, slack: np.ndarray) -> np.ndarray:
        observed, expected = run_filter(real.track, dynamics, real.model, slack).process_noise
        sums = real.track.blocks(observed - expected)
        errors = np.maximum(sums.std(0) * np.sqrt(len(sums)), np.sqrt(2 * (expected**2).sum(0)))
        return sums.sum(0) / errors.clip(1e-300)

    allowed = 0.05 * dynamics.variance if dynamics.linear else 3 * fake.slack + dynamics.variance
    scores = {"more": excess(dynamics, allowed + dynamics.floor)}
    if dynamics.linear:
        calmer = replace(dynamics, correlation=0.95 * dynamics.correlation)
        scores["less"] = -excess(calmer, real.slack) * (dynamics.variance > 100 * dynamics.floor)
    return [
        f"{real.model.names[score.argmax()]!r} is disturbed {how} than in the simulator."
        for how, score in scores.items()
        if score.max() > -ndtri(LEVEL / 4 / len(score))
    ]


def _partition(real: Estimate, fake: Estimate) -> Interval:
    """The distance between the sizes of the filter's errors on the two, over a few cells."""
    sizes = []
    for estimate in (fake, real):
        rows = estimate.track.scored & estimate.fit.seen.any(1)
        size = (estimate.fit.surprises[rows] ** 2).sum(1) / estimate.fit.seen[rows].sum(1)
        sizes.append(np.maximum(size, 0.05))  # below this, errors differ only by rounding
    edges = cut(sizes[0], np.ones(len(sizes[0])))
    simulated, logged = (np.bincount(np.searchsorted(edges, size), minlength=CELLS) for size in sizes)
    return partition_distance(simulated, logged)

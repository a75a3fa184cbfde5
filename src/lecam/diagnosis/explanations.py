"""Which accounts of the difference between source and target fit the unlabelled rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from lecam.data.problem import Problem
from lecam.data.sampling import Sample, subsample
from lecam.diagnosis.critics import Mismatch, Side, duel, mismatch
from lecam.kernels import Chain, draw
from lecam.learners.features import Features
from lecam.risk.intervals import margin
from lecam.shift import density_ratio
from lecam.simulators.fitting import FEWEST_ROWS, Candidate
from lecam.simulators.units import dead_columns, lost_cells

ASSUMPTIONS = ("sensor", "population", "class-shares")


@dataclass(frozen=True)
class Explanation:
    """The target as the source, with these row weights, seen through this kernel.

    `kind` is none, class-shares, sensor or population. `status` is one of:
    fits; doubtful (not refuted, but the measured mismatch is over the tolerance); refuted; outdone (another
    explanation fits much better); no-overlap.
    """

    kind: str
    kernel: Chain
    weights: np.ndarray
    shares: np.ndarray | None = None
    rivals: dict[str, Chain] = field(default_factory=dict)
    mismatch: Mismatch | None = None
    status: str = "fits"

    def side(self, problem: Problem, seed: int) -> Side:
        """The source as this explanation says the target would show it."""
        side = Side.of(problem.source, self.weights, seed)
        return replace(side, sample=Sample(draw(self.kernel, side.sample.x, seed), side.sample.groups))


@dataclass(frozen=True)
class Explanations:
    """Every explanation tried, the likeliest first. `tied` means that the rows cannot choose between two."""

    tried: list[Explanation]
    tied: bool = False

    @property
    def surviving(self) -> list[Explanation]:
        """Those that fit."""
        return [explanation for explanation in self.tried if explanation.status == "fits"]


def from_candidate(problem: Problem, candidate: Candidate) -> Explanation:
    """The explanation that a kernel, with its class shares, offers."""
    kind = "sensor" if len(candidate.kernel) else "none" if candidate.shares is None else "class-shares"
    weights = share_weights(problem, candidate.shares)
    return Explanation(kind, candidate.kernel, weights, candidate.shares, candidate.rivals)


def share_weights(problem: Problem, shares: np.ndarray | None) -> np.ndarray:
    """The row weights that give the source these class shares."""
    if shares is None:
        return np.ones(len(problem.source))
    return (shares.clip(1e-9) * len(problem.y) / np.bincount(problem.y))[problem.y]


def explain(
    problem: Problem, candidate: Candidate, assume: str | None, tolerance: float, alpha: float, seed: int
) -> Explanations:
    """Test the candidate kernel and, unless `assume` rules it out, a change of population."""
    target = Side.of(problem.target, None, seed + 1)

    def tested(explanation: Explanation) -> Explanation:
        if explanation.status != "fits":
            return explanation
        found = mismatch(problem.schema, explanation.side(problem, seed), target, alpha / 2, seed)
        status = (
            "refuted" if found.lower > tolerance else "doubtful" if found.estimate > tolerance else "fits"
        )
        return replace(explanation, mismatch=found, status=status)

    population = (
        by_population(problem, assume == "population", seed) if assume in (None, "population") else None
    )
    if population and assume == "population":
        return Explanations([tested(population)])
    simulated = tested(from_candidate(problem, candidate))
    if population is None:
        return Explanations([simulated])
    population = tested(population)
    if population.status != "fits":
        return Explanations([simulated, population])
    if simulated.status != "fits":
        return Explanations([population, simulated])

    lead, error = duel(
        problem.schema, simulated.side(problem, seed), population.side(problem, seed), target, seed
    )
    tied = abs(lead) < 2 * error
    # Estimated weights are never exact, so only a clear and material lead sets an explanation aside.
    first, second = (simulated, population) if tied or lead > 0 else (population, simulated)
    if abs(lead) - 2 * error > tolerance / 3:
        second = replace(second, status="outdone")
    return Explanations([first, second], tied)


def by_population(problem: Problem, insist: bool, seed: int) -> Explanation | None:
    """The source reweighted towards the target; None where, unless `insist`, weights would change nothing."""
    if min(len(problem.source), len(problem.target)) < FEWEST_ROWS:
        return None
    lost = lost_cells(problem.schema, problem.source.x, problem.target.x)
    source = draw(lost, problem.source.x, seed)
    target = problem.target.x[subsample(len(problem.target), 20_000, np.random.default_rng(seed))]
    features = Features.fit(problem.schema, source, without=dead_columns(lost))
    ratio = density_ratio(features(source), features(target), seed=seed)
    independent = [len(np.unique(side.units)) for side in (problem.source, problem.target)]
    if not insist and ratio.total_variation < margin(*independent, 0.002):
        return None
    return Explanation(
        "population", lost, ratio.weights.clip(1e-9), status="no-overlap" if ratio.refusal else "fits"
    )

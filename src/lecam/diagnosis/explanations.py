"""Which accounts of the difference between source and target fit the unlabelled rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from lecam.data.problem import Problem
from lecam.data.sampling import Sample, subsample
from lecam.diagnosis.critics import Mismatch, Side, duel, mismatch, out_of_reach
from lecam.kernels import Chain, Confusion, Crosstalk, Dead, Missing, Warp, draw
from lecam.learners.features import Features
from lecam.risk.intervals import margin
from lecam.shift import density_ratio
from lecam.shift.weighting import MAX_UNREACHED
from lecam.simulators.fitting import FEWEST_ROWS, Candidate, Rival
from lecam.simulators.lost import dead_columns, lost_cells
from lecam.simulators.rivals import TEMPERED

SCREENED_ROWS = 20_000


@dataclass(frozen=True)
class Explanation:
    """The target as the source, with these row weights, seen through this kernel.

    `kind` is none, class-shares, sensor, population or warp (a sensor with a curved response). `status` is one of:
    fits; doubtful (not refuted, but the measured mismatch is over the tolerance); refuted; outdone (another
    explanation fits much better); no-overlap. `unreached` is the share of the target that no source row is near.
    """

    kind: str
    kernel: Chain
    weights: np.ndarray
    shares: np.ndarray | None = None
    rivals: dict[str, Rival] = field(default_factory=dict)
    mismatch: Mismatch | None = None
    status: str = "fits"
    unreached: float = 0.0

    @property
    def unexplained(self) -> float:
        """The share of the target that this explanation visibly fails to reproduce."""
        return max(self.mismatch.unexplained if self.mismatch else 0.0, self.unreached)

    @property
    def has_fitted_crosstalk(self) -> bool:
        """Whether the kernel mixes columns by a matrix that was fitted, and so has rivals, rather than given."""
        return bool(self.rivals.keys() - {TEMPERED}) and any(isinstance(step, Crosstalk) for step in self.kernel)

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
        return problem.weights
    return (shares.clip(1e-9) * len(problem.y) / np.bincount(problem.y))[problem.y]


def explain(
    problem: Problem, candidate: Candidate, assume: str | None, tolerance: float, alpha: float, seed: int
) -> Explanations:
    """Test the candidate kernel and, unless `assume` rules it out, a change of population."""
    court = _Court(problem, Side.of(problem.target, None, seed + 1), tolerance, alpha, seed)
    population = by_population(problem, assume == "population", seed) if assume in (None, "population") else None
    if population and assume == "population":
        return Explanations([court.tested(population)])
    simulated = court.tested(from_candidate(problem, candidate))
    if population is None:
        return Explanations([simulated])
    explanations = court.ranked(simulated, court.tested(population))
    if explanations.tied and (cause := _usual_cause(problem, simulated, explanations.tried[1])):
        explanations = Explanations(sorted(explanations.tried, key=lambda e: e.kind != cause))
    if [e.kind for e in explanations.surviving] != ["population"] or (warp := _by_warp(problem, population)) is None:
        return explanations

    # Weights can imitate any sensor whose readings stay within the source's range, so they need a flexible rival.
    population, simulated = explanations.tried
    first, second = court.ranked(population, court.tested(warp)).tried
    if first.kind == "population":
        return Explanations([first, second, simulated])
    if second.status == "outdone":  # a curve is only ever a rival: nothing is trained on it
        return Explanations([simulated, second, replace(first, status="doubtful")])
    return Explanations([second, first, simulated])


@dataclass(frozen=True)
class _Court:
    """Tests explanations against the target, and against one another."""

    problem: Problem
    target: Side
    tolerance: float
    alpha: float
    seed: int

    def tested(self, explanation: Explanation) -> Explanation:
        if explanation.status != "fits":
            return explanation
        side = explanation.side(self.problem, self.seed)
        found = mismatch(self.problem.schema, side, self.target, self.alpha / 2, self.seed)
        # On few rows a large mismatch can be chance, which is no reason to doubt that nothing has changed.
        doubtful = found.estimate > self.tolerance and (found.lower > 0 or explanation.kind != "none")
        # Fitted crosstalk can bend to almost anything, so it has to pass a sharp test with no visible fault.
        doubtful |= explanation.has_fitted_crosstalk and (found.lower > 0 or found.error > self.tolerance / 4)
        status = "refuted" if found.lower > self.tolerance else "doubtful" if doubtful else "fits"
        return replace(explanation, mismatch=found, status=status)

    def ranked(self, favourite: Explanation, other: Explanation) -> Explanations:
        """Order two tested explanations. Beside one that fits, the other stands unless it is refuted or outdone."""
        first, second = sorted([favourite, other], key=lambda e: e.status != "fits")
        if first.status != "fits" or second.status not in ("fits", "doubtful"):
            return Explanations([first, second])
        sides = [explanation.side(self.problem, self.seed) for explanation in (first, second)]
        lead, error = duel(self.problem.schema, sides[0], sides[1], self.target, self.seed)
        tied = abs(lead) < 2 * error and second.status == "fits"
        if lead < 0 and not tied and second.status == "fits":
            first, second, lead = second, first, -lead
        # Estimated weights are never exact, so only a clear and material lead sets an explanation aside.
        outdone = lead - 2 * error > self.tolerance / 3
        return Explanations([first, replace(second, status="outdone" if outdone else "fits")], tied)


def _usual_cause(problem: Problem, simulated: Explanation, population: Explanation) -> str | None:
    """Break a tie that only concerns stuck columns or categories, where a model halfway would suit neither story.

    Another mix of categories or of a yes/no column is usually another population; a stuck number, a dead sensor.
    """
    steps = [step for step in simulated.kernel if not isinstance(step, Missing)]
    if not steps or not all(isinstance(step, Confusion | Dead) for step in steps):
        return None
    stuck = set(dead_columns(simulated.kernel)) - set(dead_columns(population.kernel))
    numbers = [j for j, name in enumerate(problem.schema.names) if name in stuck and problem.schema.numeric[j]]
    is_graded = any(len(np.unique(problem.source.x[:, j])) > 3 for j in numbers)  # 0, 1 and NaN make three
    return "sensor" if is_graded else "population"


def _by_warp(problem: Problem, population: Explanation) -> Explanation | None:
    """The sensor that bends each column's readings so as to give it the target's quantiles."""
    columns = np.flatnonzero(problem.schema.numeric & ~np.isnan(problem.target.x).all(0))
    if not len(columns) or not losses_besides_subgroup(problem)[1].all():
        return None
    names = [problem.schema.names[j] for j in columns]
    true, read = (
        dict(zip(names, np.nanquantile(side.x[:, columns], np.linspace(0, 1, 41), axis=0).T, strict=True))
        for side in (problem.source, problem.target)
    )
    kernel = Chain(Warp(true, read).bind(problem.schema), population.kernel)
    return Explanation("warp", kernel, problem.weights)


def losses_besides_subgroup(problem: Problem) -> tuple[Chain, np.ndarray]:
    """The target's lost cells and dead columns, and which source rows are of its subgroup.

    A target column with one value, which enough source rows have too, may be one site or sex and not a stuck sensor.
    """
    schema, source, target = problem.schema, problem.source.x, problem.target.x
    members = np.ones(len(source), dtype=bool)
    defining: list[str] = []
    for name in dead_columns(lost := lost_cells(schema, source, target)):
        j = schema.names.index(name)
        if (alike := members & (source[:, j] == np.fmax.reduce(target[:, j]))).sum() >= FEWEST_ROWS:
            members, defining = alike, [*defining, name]
    return lost_cells(schema, source, target, defining) if defining else lost, members


def by_population(problem: Problem, insist: bool, seed: int) -> Explanation | None:
    """The source reweighted towards the target; None where, unless `insist`, weights would change nothing."""
    if min(len(problem.source), len(problem.target)) < FEWEST_ROWS:
        return None
    if not insist and len(problem.source) > 2 * SCREENED_ROWS:  # most populations are ruled out by far fewer rows
        rows = subsample(len(problem.source), SCREENED_ROWS, np.random.default_rng(seed))
        screened = by_population(replace(problem, source=problem.source[rows], y=problem.y[rows]), False, seed)
        if screened is None or screened.status != "fits":
            return screened and replace(screened, weights=problem.weights)
    lost, members = losses_besides_subgroup(problem)
    subgroup = problem.source[members]
    source, units = draw(lost, subgroup.x, seed), subgroup.units
    target = problem.target.x[subsample(len(problem.target), 20_000, np.random.default_rng(seed))]
    features = Features.fit(problem.schema, source[:: len(source) // 20_000 + 1], without=dead_columns(lost))
    ratio = density_ratio(features(source), features(target), seed=seed)
    is_tilted = ratio.total_variation > margin(subgroup.unit_count, problem.target.unit_count, 0.002)
    if not (insist or is_tilted or not members.all()):
        return None
    weights = np.full(len(members), 1e-9)
    weights[members] = ratio.weights.clip(1e-9) if is_tilted or members.all() else 1
    some = subsample(len(source), 2000, np.random.default_rng(seed))
    unreached = out_of_reach(features(source[some]), units[some], features(target[:2000]))
    status = "no-overlap" if (is_tilted and ratio.refusal) or unreached > MAX_UNREACHED else "fits"
    return Explanation("population", lost, weights * problem.weights, status=status, unreached=unreached)

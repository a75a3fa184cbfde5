"""Deficiency, distortion and the Blackwell order."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from lecam.errors import InputError
from lecam.experiments.decision import Decision, DecisionProblem
from lecam.experiments.finite import FiniteExperiment, check_cells, check_prior
from lecam.experiments.gaussian import GaussianDeficiency, GaussianExperiment, gaussian_deficiency
from lecam.experiments.programs import deficiency_program
from lecam.experiments.saddle import kernel_error, solve_saddle, witness_gap

Experiment: TypeAlias = FiniteExperiment | GaussianExperiment
Method: TypeAlias = Literal["auto", "exact", "iterative"]
SMALL, MEDIUM = 20_000, 1_000_000  # parameter values × outcomes × outcomes


@dataclass(frozen=True)
class Deficiency:
    """A deficiency, certain to lie in [lower, upper].

    `kernel` simulates the second experiment from the first with total variation `upper`. On `witness`, whose
    losses lie in [0, 1], the first experiment's Bayes risk exceeds the second's by at least `lower`.
    """

    lower: float
    upper: float
    converged: bool  # the bracket is as narrow as was asked
    method: str
    kernel: np.ndarray = field(repr=False)
    witness: DecisionProblem = field(repr=False)

    @property
    def value(self) -> float:
        """What the kernel achieves: the cautious end of the bracket."""
        return self.upper


@dataclass(frozen=True)
class Distortion:
    """The deficiencies in both directions. Le Cam's distance is the larger."""

    forward: Deficiency | GaussianDeficiency
    backward: Deficiency | GaussianDeficiency

    @property
    def value(self) -> float:
        return max(self.forward.value, self.backward.value)

    @property
    def lower(self) -> float:
        return max(self.forward.lower, self.backward.lower)

    @property
    def upper(self) -> float:
        return max(self.forward.upper, self.backward.upper)


@overload
def deficiency(
    first: FiniteExperiment, second: FiniteExperiment, tol: float = ..., *, method: Method = ...
) -> Deficiency: ...
@overload
def deficiency(first: GaussianExperiment, second: GaussianExperiment) -> GaussianDeficiency: ...
@overload
def deficiency(
    first: Experiment, second: Experiment, tol: float = ..., *, method: Method = ...
) -> Deficiency | GaussianDeficiency: ...
def deficiency(
    first: Experiment, second: Experiment, tol: float = 1e-3, *, method: Method = "auto"
) -> Deficiency | GaussianDeficiency:
    """The least worst-case total variation with which `first` can simulate `second`.

    It is zero if `first` is at least as informative. Small problems are solved exactly, and large ones until
    the bracket is no wider than `tol`.
    """
    if isinstance(first, GaussianExperiment) and isinstance(second, GaussianExperiment):
        return gaussian_deficiency(first, second)
    return _finite_deficiency(first, second, None, tol, method)


def bayes_deficiency(
    first: FiniteExperiment,
    second: FiniteExperiment,
    prior: ArrayLike | None = None,
    tol: float = 1e-3,
    *,
    method: Method = "auto",
) -> Deficiency:
    """Like `deficiency`, with the total variation averaged over a prior (uniform by default)."""
    return _finite_deficiency(first, second, check_prior(prior, len(_finite(first).parameters)), tol, method)


def distortion(first: Experiment, second: Experiment, tol: float = 1e-3) -> Distortion:
    """Le Cam's distance between two experiments, with the deficiency each way."""
    return Distortion(deficiency(first, second, tol), deficiency(second, first, tol))


def dominates(first: Experiment, second: Experiment, tol: float = 1e-7) -> bool:
    """Whether `first` can simulate `second` to within `tol`, and so is as good for every decision."""
    for width in (max(tol, 1e-2), tol / 2):
        found = deficiency(first, second, width)
        if found.upper <= tol or found.lower > tol:
            break
    if found.lower <= tol < found.upper and found.upper - found.lower > tol:
        raise InputError(f"The deficiency is at most {found.upper:.2g}; these are too large to settle at tol={tol}.")
    return found.lower <= tol


def blackwell_order(first: Experiment, second: Experiment, tol: float = 1e-7) -> str:
    """How `first` stands to `second`: "better", "worse", "equivalent" or "incomparable"."""
    forward, backward = dominates(first, second, tol), dominates(second, first, tol)
    return ("equivalent" if backward else "better") if forward else ("worse" if backward else "incomparable")


def transfer_bound(
    first: FiniteExperiment, second: FiniteExperiment, problem: DecisionProblem, *, minimax: bool = False
) -> Decision:
    """Carry `second`'s best rule over to `first` through the best kernel, and bound its risk there.

    The bound is `second`'s Bayes (or minimax) risk plus the loss range times the deficiency.
    """
    found = deficiency(first, second)
    best = (problem.minimax if minimax else problem.bayes)(first.align(second))
    return Decision(best.risk + problem.loss_range * found.upper, found.kernel @ best.rule, best.prior)


def _finite(experiment: Experiment) -> FiniteExperiment:
    if not isinstance(experiment, FiniteExperiment):
        raise InputError(
            f"Expected a FiniteExperiment, not a {type(experiment).__name__}. Wrap a table in one; "
            "to compare a Gaussian experiment with a finite one, use discretise_family."
        )
    return experiment


def _finite_deficiency(
    first: Experiment, second: Experiment, prior: np.ndarray | None, tol: float, method: str
) -> Deficiency:
    if not 0 <= tol < 1:
        raise InputError(f"tol must be at least 0 and below 1, not {tol!r}.")
    if method not in ("auto", "exact", "iterative"):
        raise InputError(f"method must be 'auto', 'exact' or 'iterative', not {method!r}.")
    first = _finite(first)
    second = first.align(_finite(second))
    p, q = first.probabilities, second.probabilities
    check_cells(p.shape[1] * q.shape[1], "The kernel")
    if method == "auto":
        method = "exact" if p.size * q.shape[1] <= (SMALL if tol >= 1e-5 else MEDIUM) else "iterative"
    kernel, weights, loss = deficiency_program(p, q, prior) if method == "exact" else solve_saddle(p, q, prior, tol)
    upper, gap = min(1.0, kernel_error(p, q, kernel, prior)), witness_gap(p, q, weights, loss)
    witness = DecisionProblem(loss if gap > 0 else np.zeros_like(loss), weights, second.outcomes)
    lower = min(max(gap, 0.0), upper)
    return Deficiency(lower, upper, upper - lower <= max(tol, 1e-7), method, kernel, witness)

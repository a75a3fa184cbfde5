"""Experiments with finitely many parameter values and outcomes."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lecam.errors import InputError

Statistic: TypeAlias = Callable[[Any], Hashable]
Names: TypeAlias = Iterable[Hashable] | None
MOST_CELLS = 25_000_000


class FiniteExperiment:
    """One distribution of outcomes (a row) for each value of the parameter.

    A data frame's index and columns name the parameter values and the outcomes.
    """

    counts: np.ndarray | None = None  # what the probabilities were estimated from, if anything

    def __init__(self, probabilities: ArrayLike, parameters: Names = None, outcomes: Names = None) -> None:
        if isinstance(probabilities, pd.DataFrame):
            parameters = probabilities.index if parameters is None else parameters
            outcomes = probabilities.columns if outcomes is None else outcomes
        matrix = finite_matrix(probabilities, "probabilities")
        self.parameters = names_for(parameters, matrix.shape[0], "parameter values")
        self.outcomes = names_for(outcomes, matrix.shape[1], "outcomes")
        self.probabilities = distributions(matrix, "probabilities", self.parameters)
        self.probabilities.flags.writeable = False

    @classmethod
    def from_counts(cls, counts: ArrayLike, parameters: Names = None, outcomes: Names = None) -> "FiniteExperiment":
        """Estimate an experiment from how often each outcome was seen, such as a confusion matrix."""
        matrix = finite_matrix(counts, "counts")
        if (matrix < 0).any() or (matrix % 1).any():
            raise InputError("Counts must be whole numbers, none negative.")
        totals = matrix.sum(1, keepdims=True)
        if not totals.all():
            raise InputError(f"Row {totals.argmin() + 1} of the counts is all zero, so its distribution is unknown.")
        experiment = cls(counts / totals if isinstance(counts, pd.DataFrame) else matrix / totals, parameters, outcomes)
        experiment.counts = matrix
        return experiment

    def __repr__(self) -> str:
        return f"FiniteExperiment(\n{self.to_frame()}\n)"

    def __mul__(self, other: "FiniteExperiment") -> "FiniteExperiment":
        return self.product(other)

    def to_frame(self) -> pd.DataFrame:
        """The probabilities, with their names."""
        index, columns = (pd.Index(names, tupleize_cols=False) for names in (self.parameters, self.outcomes))
        return pd.DataFrame(self.probabilities, index, columns)

    def product(self, *others: "FiniteExperiment") -> "FiniteExperiment":
        """Observe this experiment and the others independently. Outcomes are tuples."""
        factors = [self, *(self.align(other) for other in others)]
        check_cells(len(self.parameters) * np.prod([float(len(f.outcomes)) for f in factors]), "The product")
        joint = np.ones((len(self.parameters), 1))
        for factor in factors:
            joint = (joint[:, :, None] * factor.probabilities[:, None, :]).reshape(len(joint), -1)
        return FiniteExperiment(joint, self.parameters, product(*(factor.outcomes for factor in factors)))

    def repeat(self, draws: int) -> "FiniteExperiment":
        """Observe this experiment `draws` times independently."""
        if not 1 <= draws <= 24:
            raise InputError(f"draws must be from 1 to 24, not {draws!r}.")
        return self.product(*[self] * (draws - 1))

    def pushforward(self, kernel: ArrayLike, outcomes: Names = None) -> "FiniteExperiment":
        """Pass the outcome through a Markov kernel: one distribution of new outcomes for each old one."""
        return FiniteExperiment(self.probabilities @ self.check_kernel(kernel), self.parameters, outcomes)

    def induced(self, statistic: Statistic) -> "FiniteExperiment":
        """Observe only a function of the outcome."""
        codes, values = self.codes(statistic)
        return FiniteExperiment([np.bincount(codes, row) for row in self.probabilities], self.parameters, values)

    def restrict(self, parameters: Iterable[Hashable]) -> "FiniteExperiment":
        """Keep these parameter values, in this order."""
        names, places = list(parameters), {name: row for row, name in enumerate(self.parameters)}
        if unknown := [name for name in names if name not in places]:
            raise InputError(f"The experiment has no parameter value {unknown[0]!r}.")
        rows = [places[name] for name in names]
        if self.counts is not None:
            return FiniteExperiment.from_counts(self.counts[rows], names, self.outcomes)
        return FiniteExperiment(self.probabilities[rows], names, self.outcomes)

    def align(self, other: "FiniteExperiment") -> "FiniteExperiment":
        """`other` with its rows in this experiment's order: by name, or by position if either has none."""
        if not isinstance(other, FiniteExperiment):
            raise InputError(f"Expected a FiniteExperiment, not a {type(other).__name__}.")
        mine, theirs = self.parameters, other.parameters
        if mine == theirs or (len(mine) == len(theirs) and range(len(mine)) in (mine, theirs)):
            return other
        if set(mine) == set(theirs):
            return other.restrict(mine)
        raise InputError(f"Both need the same true states, but one has {_listed(mine)}, the other {_listed(theirs)}.")

    def posteriors(self, prior: ArrayLike | None = None) -> np.ndarray:
        """For each outcome (row), the probability of each parameter value; zeros if it cannot occur."""
        joint = self.probabilities.T * check_prior(prior, len(self.parameters))
        totals = joint.sum(1, keepdims=True)
        return joint / np.where(totals > 0, totals, 1)

    def codes(self, statistic: Statistic) -> tuple[np.ndarray, list[Hashable]]:
        """For each outcome, the place of its statistic among the values taken; and those values."""
        places: dict[Hashable, int] = {}
        codes = [places.setdefault(statistic(outcome), len(places)) for outcome in self.outcomes]
        return np.array(codes), list(places)

    def check_kernel(self, kernel: ArrayLike, name: str = "kernel") -> np.ndarray:
        """A matrix with one distribution for each outcome."""
        matrix = distributions(finite_matrix(kernel, name), name)
        if len(matrix) != len(self.outcomes):
            raise InputError(f"The {name} needs a row for each of {len(self.outcomes)} outcomes, not {len(matrix)}.")
        return matrix


def finite_matrix(values: ArrayLike, name: str) -> np.ndarray:
    """A float64 copy, with rows and columns and only finite numbers."""
    try:
        matrix = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} must be a table of numbers: {error}") from error
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"The {name} must be a table with rows and columns; the shape is {matrix.shape}.")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0] + 1
        raise InputError(f"Row {row}, column {column} of the {name} is missing, NaN or infinite.")
    return matrix


def distributions(matrix: np.ndarray, name: str, row_names: Sequence[Hashable] | None = None) -> np.ndarray:
    """The matrix without its rounding error, if each row is a distribution."""
    totals = matrix.sum(1)
    for row in np.flatnonzero((matrix < -1e-12).any(1) | (abs(totals - 1) > 1e-5)).tolist():
        fault = "has a negative entry" if matrix[row].min() < -1e-12 else f"sums to {totals[row]:.6g}, not 1"
        label = f" ({row_names[row]})" if row_names and row_names[row] != row else ""
        hint = " The columns sum to 1: transpose it." if np.allclose(matrix.sum(0), 1) else ""
        raise InputError(f"Row {row + 1}{label} of the {name} is not a distribution: it {fault}.{hint}")
    matrix = matrix.clip(0)
    return matrix / matrix.sum(1, keepdims=True)


def check_prior(prior: ArrayLike | None, size: int) -> np.ndarray:
    """A distribution over `size` parameter values; uniform by default."""
    if prior is None:
        return np.full(size, 1 / size)
    if np.shape(prior) != (size,):
        raise InputError(f"The prior needs one probability for each of {size} parameter values.")
    return distributions(finite_matrix(np.reshape(prior, (1, size)), "prior"), "prior")[0]


def check_cells(cells: float, what: str) -> None:
    """Refuse a table too large to hold."""
    if cells > MOST_CELLS:
        raise InputError(f"{what} would have {cells:,.0f} cells; the limit is {MOST_CELLS:,}. Merge some outcomes.")


def names_for(names: Names, size: int, what: str) -> Sequence[Hashable]:
    """Distinct names as plain Python values. A range stands for having no names."""
    if names is None or (isinstance(names, range | pd.RangeIndex) and list(names) == list(range(size))):
        return range(size)
    plain = tuple(name.item() if isinstance(name, np.generic) else name for name in names)
    if len(plain) != size or len(set(plain)) != size:
        raise InputError(f"The {size} {what} need one name each, all different; got {_listed(plain)}.")
    return plain


def _listed(names: Sequence[Hashable]) -> str:
    return ", ".join(map(repr, names[:8])) + (f", ... ({len(names)} in all)" if len(names) > 8 else "")

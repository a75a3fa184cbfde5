"""Correct for rows that were selected from a population with unequal chances."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lecam.errors import InputError
from lecam.shift.checks import numbers, same_length
from lecam.shift.ratios import MIN_ROWS, density_ratio
from lecam.shift.weighting import Weights

SELECTION_AT_RANDOM = (
    "Selection at random: given the features, being selected says nothing about the label, "
    "and every row of the population had some chance of selection."
)


def selection_weights(probabilities: ArrayLike, selected: ArrayLike | None = None) -> Weights:
    """Weight the selected rows by the inverse of their known chance of selection.

    Assumes selection at random. Give the chances of the selected rows alone, or those of the whole population
    with the indicator `selected`; only the latter reveals rows that had no chance.
    """
    chances = numbers(probabilities, "probabilities", 1, 0, 1)
    chosen = np.ones(len(chances), dtype=bool) if selected is None else _indicator(selected)
    same_length(probabilities=chances, selected=chosen)
    if not chances[chosen].all():
        raise InputError("A selected row has a selection probability of 0.")
    inverse = 1 / chances[chosen]
    return Weights(inverse / inverse.mean(), float(np.mean(chances == 0)), SELECTION_AT_RANDOM)


def estimate_selection_weights(
    population: Any, selected: ArrayLike, method: Any = "classifier", seed: int = 0
) -> Weights:
    """Weight the selected rows to stand for the whole population, learning their chances from the features.

    Assumes selection at random. `method` is that of `density_ratio`.
    """
    rows, chosen = numbers(population, "population", 2), _indicator(selected)
    same_length(population=rows, selected=chosen)
    share = float(chosen.mean())
    if share == 1:
        return Weights(np.ones(len(rows)), 0.0, SELECTION_AT_RANDOM)
    if min(chosen.sum(), (~chosen).sum()) < MIN_ROWS:
        raise InputError(
            f"Need {MIN_ROWS} selected rows and as many others; {chosen.sum()} of {len(rows)} are selected."
        )
    rest = density_ratio(rows[chosen], rows[~chosen], method, seed)
    return Weights(share + (1 - share) * rest.weights, (1 - share) * rest.unreached, SELECTION_AT_RANDOM)


def _indicator(selected: ArrayLike) -> np.ndarray:
    flags = numbers(selected, "selected")
    if not np.isin(flags, (0, 1)).all() or not flags.any():
        raise InputError("selected must be true or false for every row, and true for some.")
    return flags == 1

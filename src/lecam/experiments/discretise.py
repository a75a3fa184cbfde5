"""Turn a family of distributions, or labelled samples, into a finite experiment."""

from collections.abc import Callable, Hashable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lecam.errors import InputError
from lecam.experiments.finite import FiniteExperiment, check_cells
from lecam.experiments.posteriors import check_labelled, held_out_posteriors

TAIL = 1e-6


def discretise_family(
    family: Callable[[Any], Any], parameters: Iterable[Hashable], bins: int | ArrayLike = 100
) -> FiniteExperiment:
    """Bin the SciPy distribution `family(θ)` for each θ. Outcomes are intervals, closed on the right.

    `bins` is the inner edges, or the most equal bins to lay over the family's range. The outer two bins hold
    the tails. A whole-number family gets one bin for each value, if there are bins enough.
    """
    values = list(parameters)
    members = [family(value) for value in values]
    if not members or not all(hasattr(member, "cdf") for member in members):
        raise InputError("The family must give a SciPy distribution for each of one or more parameter values.")
    edges = _even_edges(members, int(bins)) if isinstance(bins, int | np.integer) else np.asarray(bins, dtype=float)
    if edges.ndim != 1 or not np.isfinite(edges).all() or (np.diff(edges) <= 0).any():
        raise InputError("The bin edges must be finite and increasing. Are the family's arguments all valid?")
    probabilities = np.diff([member.cdf(edges) for member in members], prepend=0, append=1)
    return FiniteExperiment(probabilities, values, pd.IntervalIndex.from_breaks([-np.inf, *edges, np.inf]))


def _even_edges(members: list[Any], bins: int) -> np.ndarray:
    check_cells(bins * len(members), "The experiment")
    if bins < 3:
        raise InputError(f"bins must be at least 3, not {bins}; for fewer, give the edges.")
    ends = np.array([(getattr(member, "ppf", None) or member.icdf)([TAIL, 1 - TAIL]) for member in members])
    low, high = ends.min(), ends.max()
    if (ends % 1 == 0).all() and high - low < bins:
        return np.arange(low, high)
    return np.linspace(low, high, bins - 1)


def discretise_samples(x: Any, labels: ArrayLike, cells: int | None = None, *, seed: int = 0) -> FiniteExperiment:
    """Count each class's rows in a few cells: by default twice as many as there are classes, and at least 8.

    Rows with few distinct values are their own cells, and one numeric column is cut at its quantiles.
    Otherwise a classifier learns from half the rows; the other half are grouped by its probabilities, and
    counted.
    """
    frame, codes, classes = check_labelled(x, labels)
    cells = max(8, 2 * len(classes)) if cells is None else cells
    if not 2 <= cells <= 1000:
        raise InputError(f"cells must be from 2 to 1,000, not {cells!r}.")
    if frame.nunique().max() <= cells and len(frame.drop_duplicates()) <= cells:
        places = frame.groupby(list(frame.columns), dropna=False, observed=True).ngroup().to_numpy()
        names = [", ".join(map(str, frame.iloc[row])) for row in np.unique(places, return_index=True)[1]]
    elif frame.shape[1] == 1 and frame.dtypes.iloc[0].kind in "iuf":
        places, names = _quantile_cells(frame.iloc[:, 0].to_numpy(float, na_value=np.nan), cells)
    else:
        rows, posteriors = held_out_posteriors(frame, codes, seed)
        codes, (places, names) = codes[rows], _posterior_cells(posteriors, classes, cells, seed)
    counts = np.zeros((len(classes), len(names)))
    np.add.at(counts, (codes, places), 1)
    if len(set(names)) < len(names):
        names = [f"{name} #{place + 1}" for place, name in enumerate(names)]
    used = np.flatnonzero(counts.any(0))
    return FiniteExperiment.from_counts(counts[:, used], classes, [names[place] for place in used])


def _quantile_cells(values: np.ndarray, cells: int) -> tuple[np.ndarray, list[str]]:
    edges = np.unique(np.quantile(values[np.isfinite(values)], np.arange(1, cells) / cells, method="lower"))
    places = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
    inner = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)]
    return places, [f"up to {edges[0]:.4g}", *inner, f"over {edges[-1]:.4g}", "missing"]


def _posterior_cells(
    posteriors: np.ndarray, classes: list[Hashable], cells: int, seed: int
) -> tuple[np.ndarray, list[str]]:
    from sklearn.cluster import KMeans

    points = np.sqrt(posteriors).round(3)  # Hellinger geometry keeps "likely" apart from "certain"
    clusters = KMeans(min(cells, len(np.unique(points, axis=0))), n_init=3, random_state=seed).fit_predict(points)
    centres = pd.DataFrame(posteriors).groupby(clusters).mean().to_numpy()
    order = np.lexsort((-centres.max(1), centres.argmax(1)))
    return np.argsort(order)[clusters], [f"{centre.max():.0%} {classes[centre.argmax()]}" for centre in centres[order]]

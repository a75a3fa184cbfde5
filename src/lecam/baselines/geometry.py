"""Where the target lies relative to the source, judged by nearest neighbours."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

SAME_ROW = 1e-9  # squared distances below this are rounding error


def squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """All squared distances, (rows, others)."""
    return euclidean_distances(rows, others, squared=True)


def distances_to_others(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Squared distances, infinite between a row and its copies so that none is its own neighbour."""
    distances = squared_distances(rows, others)
    distances[distances < SAME_ROW] = np.inf
    return distances


def spacing(rows: np.ndarray) -> float:
    """The mean squared distance from a row to the nearest different one; 0 if all are the same."""
    nearest = distances_to_others(rows, rows).min(axis=1)
    return float(np.where(np.isfinite(nearest), nearest, 0).mean())


@dataclass(frozen=True)
class Gap:
    """The mean squared distance from a target row to the nearest source row, as shares that sum to 1.

    `familiar` is the part that source rows also have between them. `scattered` is the further part
    that target rows have between them, as under noise or with few rows. `displaced` is the rest: the
    target holds together, but somewhere else. `residuals` are the steps from each target row's nearest
    source row to it, shortened by the familiar part.
    """

    familiar: float
    scattered: float
    displaced: float
    residuals: np.ndarray

    @classmethod
    def between(cls, source: np.ndarray, target: np.ndarray) -> "Gap":
        """Measure the gap between complete rows in comparable units."""
        steps = target - source[squared_distances(target, source).argmin(axis=1)]
        lengths = np.maximum((steps**2).sum(axis=1), SAME_ROW)
        usual = max(spacing(source), SAME_ROW)
        familiar = min(1.0, usual / lengths.mean())
        displaced = max(0.0, 1 - max(usual, spacing(target) or np.inf) / lengths.mean())
        residuals = steps * np.sqrt(np.maximum(0, 1 - usual / lengths))[:, None]
        return cls(familiar, 1 - familiar - displaced, displaced, residuals)


def clarity(source: np.ndarray, y: np.ndarray, target: np.ndarray, predicted: np.ndarray) -> float:
    """How plainly target rows lie among the source rows of their predicted class, from 0 to 1.

    The mean of 1 - (distance to that class) / (distance to any other), or 0 where another is nearer.
    """
    distances = squared_distances(target, source) + SAME_ROW
    same = predicted[:, None] == y
    own = distances.min(axis=1, where=same, initial=np.inf)
    other = distances.min(axis=1, where=~same, initial=np.inf)
    return float(np.maximum(0, 1 - np.sqrt(own / other)).mean())

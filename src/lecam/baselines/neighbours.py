"""Let neighbouring target rows vote on each other's class."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from lecam.baselines.geometry import distances_to_others
from lecam.baselines.moments import Scale

NEIGHBOURS = 8
ROUNDS = 10  # each round halves what is left to spread
ROWS_PER_CLASS = 2 * NEIGHBOURS  # with fewer, a row's neighbours are mostly of other classes


@dataclass(frozen=True)
class Neighbours:
    """Fixed target rows, the anchors, whose probabilities are averaged half and half with a row's own.

    Rows are near when they point the same way from the target's centre and have like probabilities.
    `reach` is added to each anchor's distances, so that central anchors are not everyone's neighbours.
    """

    scale: Scale
    anchors: np.ndarray
    reach: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def fit(cls, target: np.ndarray, probabilities: np.ndarray) -> "Neighbours | None":
        """Spread the probabilities among the target's rows; None if they are too few."""
        scale = Scale.of(target)
        anchors, first = np.unique(_place(scale, target, probabilities), axis=0, return_index=True)
        if len(anchors) < ROWS_PER_CLASS * probabilities.shape[1]:
            return None
        nearest = np.partition(distances_to_others(anchors, anchors), NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
        if not np.isfinite(nearest).all():
            return None
        own = spread = probabilities[first]
        neighbours = cls(scale, anchors, -nearest.mean(axis=1) / 2, own)
        votes = neighbours._votes(anchors)
        for _ in range(ROUNDS):
            spread = _average(own, votes @ spread)
        return replace(neighbours, probabilities=spread)

    def smooth(self, rows: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Average each row's probabilities with those of its nearest anchors."""
        votes = self._votes(_place(self.scale, rows, probabilities))
        return _average(probabilities, votes @ self.probabilities)

    def _votes(self, places: np.ndarray) -> sparse.csr_array:
        """Weights that fall to zero at the first anchor left out, so that ties cannot change the answer."""
        distances = distances_to_others(places, self.anchors) + self.reach
        edge = np.partition(distances, NEIGHBOURS, axis=1)[:, [NEIGHBOURS]]
        weights = np.maximum(edge - distances, 0)
        return sparse.csr_array(weights / (weights.sum(axis=1, keepdims=True) + 1e-6))


def _place(scale: Scale, rows: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return np.hstack([normalize(np.arcsinh(scale.standardise(rows))), np.sqrt(probabilities) / 2])


def _average(own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    total = own + theirs
    return total / total.sum(axis=1, keepdims=True)

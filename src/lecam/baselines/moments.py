"""A domain's means, spreads and correlations, and the maps that remove or restore them."""

from dataclasses import dataclass

import numpy as np
from sklearn.covariance import ledoit_wolf_shrinkage

MIN_SHRINKAGE = 1e-3  # keeps whitening finite when columns are collinear


@dataclass(frozen=True)
class Scale:
    """Each column's centre and spread, in the data's own units."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, weights: np.ndarray | None = None) -> "Scale":
        """Measure the observed cells of weighted rows. A constant or empty column gets spread 1."""
        observed = ~np.isnan(X)
        weights = np.ones(len(X)) if weights is None else weights
        total = np.maximum(weights @ observed, np.finfo(float).tiny)
        centre = weights @ np.where(observed, X, 0) / total
        spread = np.sqrt(weights @ np.where(observed, X - centre, 0) ** 2 / total)
        return cls(centre, np.where(spread > 1e-12 * np.abs(centre), spread, 1.0))

    def standardise(self, X: np.ndarray) -> np.ndarray:
        """Give X in standard units, with missing cells at the centre."""
        return np.nan_to_num((X - self.centre) / self.spread)

    def restore(self, Z: np.ndarray) -> np.ndarray:
        """Turn standard units back into the data's own."""
        return Z * self.spread + self.centre


@dataclass(frozen=True)
class Covariance:
    """axes.T @ diag(variances) @ axes + floor * I, which never needs a columns x columns matrix."""

    axes: np.ndarray
    variances: np.ndarray
    floor: float

    @classmethod
    def of(cls, Z: np.ndarray, shrinkage: float | None = None) -> "Covariance":
        """Shrink the covariance of centred rows towards the identity; None is the Ledoit-Wolf share."""
        if shrinkage is None:
            shrinkage = ledoit_wolf_shrinkage(Z, assume_centered=True)
        shrinkage = max(float(shrinkage), MIN_SHRINKAGE)
        _, singular, axes = np.linalg.svd(Z, full_matrices=False)
        return cls(axes, (1 - shrinkage) * singular**2 / len(Z), shrinkage)

    def power(self, Z: np.ndarray, exponent: float) -> np.ndarray:
        """Multiply rows by a power of the covariance: -0.5 whitens and 0.5 colours."""
        rest = self.floor**exponent
        return rest * Z + (Z @ self.axes.T * ((self.variances + self.floor) ** exponent - rest)) @ self.axes

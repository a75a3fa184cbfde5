"""Blocks of features in which a density ratio is linear."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import pdist

FeatureMap = Callable[[np.ndarray], np.ndarray]

_MAX_LINEAR = 512
_MAX_SQUARES = 128
_MAX_PRODUCTS = 8
_MAX_CENTRES = 48


def polynomial_maps(rows: np.ndarray) -> list[FeatureMap]:
    """Give the columns, their squares, and products of the leading principal components of `rows`.

    Principal components also stand in for the columns of a table that is too wide.
    """
    count, width = rows.shape
    if width > count:
        axes = np.linalg.svd(rows, full_matrices=False).Vh.T
    else:
        axes = np.linalg.eigh(rows.T @ rows).eigenvectors[:, ::-1]
    first, second = np.triu_indices(min(_MAX_PRODUCTS, axes.shape[1]))

    def at_most(limit: int, x: np.ndarray) -> np.ndarray:
        return x if width <= min(limit, count) else x @ axes[:, :limit]

    def products(x: np.ndarray) -> np.ndarray:
        leading = axes[:, :_MAX_PRODUCTS].T @ x.T
        return (leading[first] * leading[second]).T

    return [lambda x: at_most(_MAX_LINEAR, x), lambda x: at_most(_MAX_SQUARES, x) ** 2, products]


def gaussian_map(rows: np.ndarray, rng: np.random.Generator) -> FeatureMap:
    """Give Nyström features of a Gaussian kernel, narrow enough to see what polynomials miss."""
    centres = rows[rng.choice(len(rows), min(_MAX_CENTRES, len(rows) // 10), replace=False)]
    distances = pdist(centres)
    bandwidth = 0.4 * (float(np.median(distances[distances > 0])) if distances.any() else 1.0)
    centres = centres / bandwidth

    def kernel(x: np.ndarray) -> np.ndarray:
        exponent = x @ centres.T
        exponent -= np.einsum("ij,ij->i", x, x)[:, None] / 2
        exponent -= np.einsum("ij,ij->i", centres, centres) / 2
        return np.exp(exponent.clip(-20, 0, out=exponent), out=exponent)  # Denormal numbers would be slow.

    values, vectors = np.linalg.eigh(kernel(centres).astype(float))
    kept = values > 1e-5 * values[-1]
    whitening = (vectors[:, kept] / np.sqrt(values[kept])).astype(rows.dtype)
    return lambda x: kernel(x / bandwidth) @ whitening


def ramp_map(scores: np.ndarray, knots: int = 6) -> FeatureMap:
    """Give the bends of a piecewise linear function of one column, at its quantiles.

    Each bend has its linear part removed, so that it cannot stand in for the line.
    """
    corners = np.quantile(scores, np.linspace(0, 1, knots + 2)[1:-1]).astype(scores.dtype)
    line = np.column_stack([scores, np.ones(len(scores))])
    slopes = np.linalg.lstsq(line, np.abs(scores[:, None] - corners))[0][0]
    return lambda x: np.abs(x - corners) - x * slopes

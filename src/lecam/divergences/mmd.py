"""Maximum mean discrepancy and energy distance, exact over all pairs of rows."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from lecam.divergences.pairwise import Distance, Gaussian, Radial, pair_sum
from lecam.divergences.samples import Rows, Samples, Scalar, as_tensor, check_samples
from lecam.errors import InputError

Bandwidth: TypeAlias = float | Sequence[float] | None
SCALES = (0.25, 0.5, 1.0, 2.0, 4.0)


def mmd_squared(
    x: Rows,
    y: Rows,
    bandwidth: Bandwidth = None,
    *,
    unbiased: bool = False,
    x_weights: Rows = None,
    y_weights: Rows = None,
) -> Scalar:
    """Squared MMD under the kernel exp(-|x - y|² / 2h²).

    Several bandwidths h average their kernels; the default is the median distance between rows. The unbiased
    estimate leaves out each row's pairing with itself, and can be negative.
    """
    samples = check_samples(x, y, x_weights, y_weights)
    return samples.result(_discrepancy(*gaussian_kernel(samples, bandwidth), unbiased))


def multiscale_mmd_squared(
    x: Rows,
    y: Rows,
    scales: Sequence[float] = SCALES,
    *,
    unbiased: bool = False,
    x_weights: Rows = None,
    y_weights: Rows = None,
) -> Scalar:
    """Squared MMD averaged over bandwidths that are `scales` times the median distance."""
    bandwidths = (median_distance(x, y) * np.asarray(scales)).tolist()
    return mmd_squared(x, y, bandwidths, unbiased=unbiased, x_weights=x_weights, y_weights=y_weights)


def energy_distance(
    x: Rows, y: Rows, *, unbiased: bool = False, x_weights: Rows = None, y_weights: Rows = None
) -> Scalar:
    """2 E|X - Y| - E|X - X'| - E|Y - Y'|, in the data's units. It needs no bandwidth."""
    samples = check_samples(x, y, x_weights, y_weights)
    return samples.result(0.0 - _discrepancy(*distance_kernel(samples), unbiased))


def median_distance(x: Rows, y: Rows) -> float:
    """The median distance between unequal rows, among up to 128 of each sample; 1 if all are equal."""
    return _distance_quantile(check_samples(x, y), 0.5, rows=128)


def check_bandwidths(samples: Samples, bandwidth: Bandwidth) -> list[float]:
    """The bandwidths asked for, or the median distance."""
    if bandwidth is None:
        return [_distance_quantile(samples, 0.5, rows=128)]
    bandwidths = as_tensor(bandwidth, "bandwidth").flatten().tolist()
    if not bandwidths or not all(1e-100 < h < 1e100 for h in bandwidths):
        raise InputError(f"bandwidth must be positive and finite, not {bandwidth!r}.")
    return bandwidths


def gaussian_kernel(samples: Samples, bandwidth: Bandwidth) -> tuple[Radial, Samples]:
    """The Gaussian kernel, and the samples in a precision that suffices for it."""
    bandwidths = check_bandwidths(samples, bandwidth)
    return Gaussian(bandwidths), samples.resolving(min(bandwidths))


def distance_kernel(samples: Samples) -> tuple[Radial, Samples]:
    """The distance kernel, and the samples in a precision that resolves their closer pairs."""
    return Distance(), samples.resolving(_distance_quantile(samples, 0.02, rows=32))


def _distance_quantile(samples: Samples, share: float, rows: int) -> float:
    distances = torch.pdist(samples.probe(rows)).cpu().numpy()
    distances = distances[distances > 0]
    rank = int(share * len(distances))
    return float(np.partition(distances, rank)[rank]) if len(distances) else 1.0


def _discrepancy(kernel: Radial, samples: Samples, unbiased: bool) -> Tensor:
    def within(points: Tensor, weights: Tensor) -> Tensor:
        total = pair_sum(kernel, points, weights)
        if not unbiased:
            return total
        diagonal = weights @ weights
        if diagonal > 1 - 1e-12:
            raise InputError("The unbiased estimate needs at least two rows of positive weight in each sample.")
        return (total - kernel.at_zero * diagonal) / (1 - diagonal)

    between = pair_sum(kernel, samples.x, samples.x_weights, samples.y, samples.y_weights)
    return within(samples.x, samples.x_weights) + within(samples.y, samples.y_weights) - 2 * between

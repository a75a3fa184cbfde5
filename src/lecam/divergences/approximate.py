"""Estimates of the squared MMD in time linear in the rows."""

import math

import torch
from torch import Tensor

from lecam.divergences.mmd import Bandwidth, check_bandwidths
from lecam.divergences.samples import Rows, Scalar, Seed, check_count, check_samples, generator_from
from lecam.errors import InputError


def block_mmd_squared(
    x: Rows,
    y: Rows,
    bandwidth: Bandwidth = None,
    *,
    block_size: int = 64,
    x_weights: Rows = None,
    y_weights: Rows = None,
    seed: Seed = 0,
) -> Scalar:
    """Unbiased squared MMD from the pairs inside random blocks of rows. The shorter sample is used again."""
    check_count(block_size, "block_size", least=2, most=4096)
    samples = check_samples(x, y, x_weights, y_weights)
    bandwidths = check_bandwidths(samples, bandwidth)
    samples = samples.resolving(min(bandwidths))
    generator = generator_from(seed)
    count = math.ceil(max(len(samples.x), len(samples.y)) / block_size)

    def deal(points: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        places = torch.arange(count * min(block_size, len(points))) % len(points)
        rows = torch.randperm(len(points), generator=generator)[places].view(count, -1).to(points.device)
        return points[rows], weights[rows].to(points.dtype)

    def mean_kernel(first: tuple[Tensor, Tensor], second: tuple[Tensor, Tensor]) -> Tensor:
        squared = torch.cdist(first[0], second[0]).square()
        weights = first[1][:, :, None] * second[1][:, None, :]
        if first is second:
            weights.diagonal(dim1=1, dim2=2).zero_()
        if weights.sum() == 0:
            raise InputError("No block holds two rows of positive weight; use more rows or larger blocks.")
        terms = [((squared / (-2 * h * h)).clamp_min(-55).exp() * weights).sum() for h in bandwidths]
        return torch.stack(terms).mean() / weights.sum()

    xs, ys = deal(samples.x, samples.x_weights), deal(samples.y, samples.y_weights)
    return samples.result(mean_kernel(xs, xs) + mean_kernel(ys, ys) - 2 * mean_kernel(xs, ys))


def linear_mmd_squared(
    x: Rows,
    y: Rows,
    bandwidth: Bandwidth = None,
    *,
    x_weights: Rows = None,
    y_weights: Rows = None,
    seed: Seed = 0,
) -> Scalar:
    """Unbiased squared MMD from blocks of two rows: the cheapest estimate, and the noisiest."""
    return block_mmd_squared(x, y, bandwidth, block_size=2, x_weights=x_weights, y_weights=y_weights, seed=seed)


def random_feature_mmd_squared(
    x: Rows,
    y: Rows,
    bandwidth: Bandwidth = None,
    *,
    features: int = 256,
    x_weights: Rows = None,
    y_weights: Rows = None,
    seed: Seed = 0,
) -> Scalar:
    """Squared MMD from `features` random frequencies. Its mean over seeds is the biased `mmd_squared`."""
    check_count(features, "features", most=65_536)
    samples = check_samples(x, y, x_weights, y_weights)
    bandwidths = check_bandwidths(samples, bandwidth)
    samples = samples.resolving(min(bandwidths))
    widths = torch.tensor(bandwidths, dtype=torch.float64).repeat(math.ceil(features / len(bandwidths)))
    draws = torch.randn(samples.x.shape[1], len(widths), generator=generator_from(seed))
    frequencies = (draws / widths).to(samples.x)

    def embedding(points: Tensor, weights: Tensor) -> Tensor:
        total = points.new_zeros(2, len(widths))
        for rows, shares in zip(points.split(1024), weights.to(points.dtype).split(1024), strict=True):
            phases = rows @ frequencies
            total = total + torch.stack([shares @ phases.cos(), shares @ phases.sin()])
        return total

    gap = embedding(samples.x, samples.x_weights) - embedding(samples.y, samples.y_weights)
    return samples.result(gap.square().sum() / len(widths))

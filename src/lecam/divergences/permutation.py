"""Permutation tests of whether two samples share a distribution."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from lecam.divergences.mmd import Bandwidth, distance_kernel, gaussian_kernel
from lecam.divergences.pairwise import Radial, blocks
from lecam.divergences.samples import Rows, Scalar, check_count, check_samples
from lecam.errors import InputError

CELLS_AT_ONCE = 2**24


@dataclass(frozen=True)
class TwoSampleResult:
    """The statistic, its p-value, and its values under each permutation."""

    statistic: float
    p_value: float
    null: np.ndarray = field(repr=False)


@torch.no_grad()
def two_sample_test(
    x: Rows,
    y: Rows,
    permutations: int = 1000,
    *,
    statistic: str | Callable[[Rows, Rows], Scalar] = "mmd",
    bandwidth: Bandwidth = None,
    seed: int = 0,
) -> TwoSampleResult:
    """Test whether independent rows x and y share a distribution. A large p-value does not show that they do.

    `statistic` is "mmd" (biased, squared) or "energy", whose permutations share one pass over the pairs;
    or any function of two samples that grows with their difference, which is called once per permutation.
    """
    check_count(permutations, "permutations")
    samples = check_samples(x, y)
    n, m = len(samples.x), len(samples.y)
    rng = np.random.default_rng(seed)
    if callable(statistic):
        pooled = torch.cat([samples.x, samples.y]) + samples.centre
        rows = pooled if samples.result_dtype else pooled.numpy()
        orders = (rng.permutation(n + m) if index else np.arange(n + m) for index in range(permutations + 1))
        values = np.array([float(statistic(rows[order[:n]], rows[order[n:]])) for order in orders])
        if not np.isfinite(values).all():
            raise InputError("The statistic returned NaN or an infinite value.")
        scale = np.abs(values).max()
    elif statistic in ("mmd", "energy"):
        kernel, samples = gaussian_kernel(samples, bandwidth) if statistic == "mmd" else distance_kernel(samples)
        pooled = torch.cat([samples.x, samples.y])
        values = _discrepancies(kernel, pooled, n, permutations, rng) * (1 if statistic == "mmd" else -1)
        scale = np.abs(values).max() + kernel.at_zero * (1 / n + 1 / m)
    else:
        raise InputError(f"statistic must be 'mmd', 'energy' or a function, not {statistic!r}.")
    rounding = 64 * torch.finfo(pooled.dtype).eps * scale  # ties must count against rejection
    return TwoSampleResult(float(values[0]), float(np.mean(values >= values[0] - rounding)), values[1:])


def _discrepancies(kernel: Radial, pooled: Tensor, n: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """w'Kw for the observed signed weights w, then for `count` shuffles of them."""
    m = len(pooled) - n
    observed = torch.cat([pooled.new_full((n,), 1 / n), pooled.new_full((m,), -1 / m)]).cpu().numpy()
    at_once = max(64, min(2048, CELLS_AT_ONCE // len(pooled)))
    values = pooled.new_zeros(count + 1, dtype=torch.float64)
    for index, batch in enumerate(values.split(at_once)):
        shuffles = np.tile(observed, (len(batch), 1))
        moved = shuffles[1:] if index == 0 else shuffles
        rng.permuted(moved, axis=1, out=moved)
        signs = torch.from_numpy(shuffles).to(pooled.device)
        for rows, columns, block, _ in blocks(kernel, pooled, None):
            batch.add_((signs[:, rows] @ block).mul_(signs[:, columns]).sum(1), alpha=1 if rows == columns else 2)
    return values.cpu().numpy()

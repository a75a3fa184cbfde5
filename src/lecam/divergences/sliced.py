"""Sliced Wasserstein distance: one-dimensional transport along random directions."""

import math

import numpy as np
import torch
from torch import Tensor

from lecam.divergences.samples import (
    Rows,
    Samples,
    Scalar,
    Seed,
    as_tensor,
    check_count,
    check_samples,
    generator_from,
)
from lecam.errors import InputError

CELLS_AT_ONCE = 2**21


def sliced_wasserstein(
    x: Rows,
    y: Rows,
    directions: int | Rows = 128,
    *,
    p: float = 2,
    x_weights: Rows = None,
    y_weights: Rows = None,
    seed: Seed = 0,
) -> Scalar:
    """The p-th root of the mean, over directions, of W_p^p between the projected samples.

    `directions` is how many to draw at random, or a matrix with one direction per row.
    """
    if not 1 <= p < math.inf:
        raise InputError(f"p must be at least 1 and finite, not {p!r}.")
    samples = check_samples(x, y, x_weights, y_weights)
    units = _unit_vectors(directions, samples.x, seed)
    at_once = max(1, CELLS_AT_ONCE // (len(samples.x) + len(samples.y)))
    cost = torch.stack([_transport_cost(samples, some, p) for some in units.split(at_once)]).sum() / len(units)
    return samples.result(cost ** (1 / p) if cost > 0 else cost)  # the root has infinite slope at zero


def _unit_vectors(directions: int | Rows, like: Tensor, seed: Seed) -> Tensor:
    if np.ndim(directions) == 0:
        check_count(directions, "directions")
        directions = torch.randn(directions, like.shape[1], generator=generator_from(seed))
    vectors = as_tensor(directions, "directions").to(like)
    units = vectors / vectors.norm(dim=-1, keepdim=True)
    if units.ndim != 2 or units.shape[1] != like.shape[1] or not len(units) or not units.isfinite().all():
        raise InputError(f"directions must be finite, non-zero rows of length {like.shape[1]}.")
    return units


def _transport_cost(samples: Samples, units: Tensor, p: float) -> Tensor:
    """The sum of W_p^p over some directions: the integral of the gap between quantile functions."""
    u, v = units @ samples.x.T, units @ samples.y.T
    if samples.weighted:
        u_order, v_order = _argsort(u), _argsort(v)
        u, v = u.gather(1, u_order), v.gather(1, v_order)
        u_levels, v_levels = samples.x_weights[u_order].cumsum(1), samples.y_weights[v_order].cumsum(1)
    else:
        u, v = _sort(u), _sort(v)
        if u.shape == v.shape:
            return _power(u.sub_(v), p).mean(1).sum()
        u_levels, v_levels = samples.x_weights.cumsum(0)[None], samples.y_weights.cumsum(0)[None]
    levels = torch.cat([u_levels, v_levels], 1)
    order = _argsort(levels, merge=True)
    widths = levels.gather(1, order).diff(prepend=levels.new_zeros(len(levels), 1))
    from_u = (order < u.shape[1]).long()
    u_ranks = from_u.cumsum(1) - from_u
    v_ranks = torch.arange(levels.shape[1], device=u.device) - u_ranks
    u, v = (w.gather(1, r.clamp(max=w.shape[1] - 1).expand(len(w), -1)) for w, r in ((u, u_ranks), (v, v_ranks)))
    return (_power(u - v, p) * widths.to(u.dtype)).sum()


def _power(gaps: Tensor, p: float) -> Tensor:
    return gaps.square() if p == 2 else gaps.abs().pow(p)


def _sort(rows: Tensor) -> Tensor:
    """Sort each row, in place where possible. On the CPU, NumPy's sort is several times torch's speed."""
    if rows.requires_grad or not rows.is_cpu:
        return rows.gather(1, _argsort(rows))
    rows.numpy().sort()
    return rows


def _argsort(rows: Tensor, merge: bool = False) -> Tensor:
    """Order each row. With `merge`, ties keep their order, and sorted runs take linear time."""
    if not rows.is_cpu:
        return rows.argsort(stable=merge)
    return torch.from_numpy(rows.detach().numpy().argsort(stable=merge))

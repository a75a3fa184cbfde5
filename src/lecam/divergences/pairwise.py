"""Weighted sums of a radial kernel over all pairs of rows, one cache-sized block at a time.

A block's squared distances come from a single matrix product, with the norms folded in as two more columns.
A sample against itself visits only the upper blocks. The same pass forms the gradient, so none is kept.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import threshold

CPU_BLOCK, ACCELERATOR_BLOCK = 512, 8192


class Radial(Protocol):
    """A kernel that depends on the squared distance s alone."""

    at_zero: float
    input_scale: float  # blocks arrive as input_scale · s
    slope_scale: float  # dk/ds = slope_scale · slopes
    rounding: int  # how many rounding errors of the norms to take off s

    def __call__(self, block: Tensor, with_slopes: bool) -> tuple[Tensor, Tensor]:
        """Give values and slopes, overwriting the block. Slopes are arbitrary unless asked for."""


class Gaussian:
    """The mean of exp(-s / 2h²) over bandwidths h."""

    at_zero, rounding = 1.0, 0

    def __init__(self, bandwidths: Sequence[float]) -> None:
        self.ratios = [(bandwidths[0] / h) ** 2 for h in bandwidths]
        self.slope_scale = -0.5 / bandwidths[0] ** 2
        self.input_scale = self.slope_scale / math.log(2)  # exp2 is twice as fast as exp

    def __call__(self, block: Tensor, with_slopes: bool) -> tuple[Tensor, Tensor]:
        if len(self.ratios) == 1:
            return _exp2_(block), block
        values, slopes, term = torch.zeros_like(block), torch.zeros_like(block), torch.empty_like(block)
        for ratio in self.ratios:
            _exp2_(torch.mul(block, ratio, out=term))
            values.add_(term, alpha=1 / len(self.ratios))
            if with_slopes:
                slopes.add_(term, alpha=ratio / len(self.ratios))
        return values, slopes


class Distance:
    """The Euclidean distance, with slope zero between equal rows, where the true slope is infinite."""

    at_zero, input_scale, slope_scale, rounding = 0.0, 1.0, 0.5, 4

    def __call__(self, block: Tensor, with_slopes: bool) -> tuple[Tensor, Tensor]:
        inverse = threshold(block, 0, math.inf).rsqrt_()
        return block.mul_(inverse), inverse


def _exp2_(exponents: Tensor) -> Tensor:
    return exponents.clamp_(-80, 0).exp2_()  # subnormal results would be many times slower


def blocks(
    kernel: Radial, x: Tensor, y: Tensor | None, with_slopes: bool = False
) -> Iterator[tuple[slice, slice, Tensor, Tensor]]:
    """Yield (rows, columns, values, slopes), valid until the next; without y, x's own upper blocks."""
    shrink = 1 - kernel.rounding * torch.finfo(x.dtype).eps
    x_norms = (x * x).sum(1, keepdim=True).mul_(shrink)
    other, other_norms = (x, x_norms) if y is None else (y, (y * y).sum(1, keepdim=True).mul_(shrink))
    left = torch.cat([x * -2, x_norms, torch.ones_like(x_norms)], 1).mul_(kernel.input_scale)
    right = torch.cat([other, torch.ones_like(other_norms), other_norms], 1)
    size = CPU_BLOCK if x.is_cpu else ACCELERATOR_BLOCK
    buffer = x.new_empty(min(size, len(left)) * min(size, len(right)))
    for top in range(0, len(left), size):
        rows = slice(top, top + size)
        strip = left[rows]
        for start in range(top if y is None else 0, len(right), size):
            columns = slice(start, start + size)
            against = right[columns].T
            block = buffer[: len(strip) * against.shape[1]].view(len(strip), -1)
            torch.mm(strip, against, out=block)
            if y is None and start == top:
                block.diagonal().zero_()
            yield rows, columns, *kernel(block, with_slopes)


class _Side:
    """One sample's running sums, over the other's rows j, of w_j·k and of w_j·slope·(row_j, 1)."""

    def __init__(self, points: Tensor, weights: Tensor, moves: bool, pulls: bool) -> None:
        self.points, self.weights, self.moves = points, weights.to(points.dtype), moves
        self.potential = torch.zeros_like(weights)
        # Stored with one column per row: the product with a block is faster that way round.
        if pulls:
            self.moments = torch.cat([points.T * self.weights, self.weights[None]])
        if moves:
            self.pull = points.new_zeros(points.shape[1] + 1, len(points))

    def gradient(self, scale: float) -> Tensor | None:
        if not self.moves:
            return None
        return (self.points * self.pull[-1, :, None] - self.pull[:-1].T).mul_(self.weights[:, None] * scale)


class _PairSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernel: Radial, x: Tensor, a: Tensor, y: Tensor | None, b: Tensor | None) -> Tensor:
        _, x_moves, a_varies, y_moves, b_varies = ctx.needs_input_grad
        if y is None or b is None:
            first = second = _Side(x, a, x_moves, pulls=x_moves)
            y_moves, b_varies = x_moves, a_varies
        else:
            first, second = _Side(x, a, x_moves, pulls=y_moves), _Side(y, b, y_moves, pulls=x_moves)
        total = torch.zeros_like(a)
        for rows, columns, values, slopes in blocks(kernel, x, y, x_moves or y_moves):
            mirrored = y is None and rows != columns
            sums = values @ second.weights[columns]
            total[rows].add_(sums, alpha=2 if mirrored else 1)
            if a_varies:
                first.potential[rows].add_(sums)
            if x_moves:
                first.pull[:, rows].addmm_(second.moments[:, columns], slopes.T)
            if b_varies and (mirrored or y is not None):
                second.potential[columns].add_(first.weights[rows] @ values)
            if y_moves and (mirrored or y is not None):
                second.pull[:, columns].addmm_(first.moments[:, rows], slopes)
        if y is None:
            ctx.gradients = first.gradient(4 * kernel.slope_scale), 2 * first.potential, None, None
        else:
            scale = 2 * kernel.slope_scale
            ctx.gradients = first.gradient(scale), first.potential, second.gradient(scale), second.potential
        return total @ a

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        wanted = zip(ctx.gradients, ctx.needs_input_grad[1:], strict=True)
        return None, *(gradient * upstream if needed else None for gradient, needed in wanted)


def pair_sum(kernel: Radial, x: Tensor, a: Tensor, y: Tensor | None = None, b: Tensor | None = None) -> Tensor:
    """Σ a_i b_j k(x_i, y_j) in float64, differentiable once in all four; without y, x against itself."""
    inputs = [x, a, y, b]
    if not torch.is_grad_enabled():
        inputs = [value if value is None else value.detach() for value in inputs]
    return _PairSum.apply(kernel, *inputs)

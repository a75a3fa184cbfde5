"""A mixture model of a table: Gaussian in its numbers, independent in its categories.

A linear kernel with Gaussian noise maps such a mixture to another, so the target's likelihood is closed-form.
The log-density is linear in the rows' products, which makes it one matrix product for all components.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

BLUR = 0.1
"""Detail finer than this, in standard deviations, is ignored; it keeps repeated values from dominating."""
WIDEST_BLOCK = 48
MOST_COMPONENTS = 48


class Layout:
    """Arranges numbers into blocks of equal width; covariance between blocks is not modelled.

    A narrow table is one block. In a wide one the last block wraps round to the first columns.
    """

    def __init__(self, numbers: int, sizes: np.ndarray) -> None:
        self.numbers, self.sizes = numbers, sizes
        blocks = 1 if numbers <= WIDEST_BLOCK else math.ceil(numbers / 16)
        self.width = math.ceil(numbers / blocks)
        self.index = (torch.arange(blocks * self.width) % max(numbers, 1)).reshape(blocks, self.width)
        self.row, self.column = torch.triu_indices(self.width, self.width)
        self.owner = torch.tensor(np.repeat(np.arange(len(sizes)), sizes))
        self.same_column = (self.owner[:, None] == self.owner).double()

    def expand(self, x: Tensor) -> Tensor:
        """Each row's products, values and category indicators. Its numbers come first and are complete."""
        values = x[:, self.index].float()
        products = values[..., self.row] * values[..., self.column]
        levels = torch.tensor([level for size in self.sizes for level in range(size)])
        indicators = x[:, self.numbers + self.owner] == levels
        return torch.cat([products.flatten(1), values.flatten(1), indicators], dim=1)

    def log_density(self, expanded: Tensor, means: Tensor, covariances: Tensor, tables: Tensor) -> Tensor:
        """The (rows, components) log-densities of expanded rows, leaving out the constant in 2π."""
        precision, log_determinant = _Inverse.apply(covariances + BLUR**2 * torch.eye(self.width))
        pull = (precision * means[..., None, :]).sum(-1)
        quadratic = precision[..., self.row, self.column] * torch.where(self.row == self.column, -0.5, -1.0)
        slopes = torch.cat([quadratic.flatten(1), pull.flatten(1), tables.log()], dim=1)
        constant = -0.5 * ((pull * means).sum((1, 2)) + log_determinant.sum(1))
        return torch.addmm(constant.float(), expanded, slopes.float().T)


class _Inverse(torch.autograd.Function):
    """Inverse and log-determinant of positive definite matrices, from one factorisation."""

    @staticmethod
    def forward(ctx, matrix: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[no-untyped-def]
        root = torch.linalg.cholesky(matrix)
        inverse = torch.cholesky_inverse(root)
        ctx.save_for_backward(inverse)
        return inverse, 2 * root.diagonal(dim1=-2, dim2=-1).log().sum(-1)

    @staticmethod
    def backward(ctx, by_inverse: Tensor, by_log: Tensor) -> Tensor:  # type: ignore[no-untyped-def]
        (inverse,) = ctx.saved_tensors
        return by_log[..., None, None] * inverse - inverse @ by_inverse @ inverse


@dataclass(frozen=True)
class Mixture:
    """Components, each of one class. `weights` sum to 1 within a class."""

    layout: Layout
    classes: Tensor
    weights: Tensor
    means: Tensor  # (components, blocks, width)
    covariances: Tensor  # (components, blocks, width, width)
    tables: Tensor  # (components, all categories)

    def memberships(self, expanded: Tensor, y: Tensor) -> Tensor:
        """The probability that each row, given its class, came from each component."""
        joint = self.layout.log_density(expanded, self.means, self.covariances, self.tables)
        return (joint + self.weights.log().float()).masked_fill(y[:, None] != self.classes, -1e30).softmax(1)

    def updated(self, x: Tensor, y: Tensor) -> "Mixture":
        """The mixture after one step of EM on complete rows."""
        expanded = self.layout.expand(x)
        return _estimate(self.layout, self.classes, expanded, self.memberships(expanded, y))

    def complete(self, x: Tensor, y: Tensor, generator: torch.Generator, sweeps: int = 4) -> Tensor:
        """Draw the missing numbers, given the rest of their rows."""
        blank = x[:, : self.layout.numbers].isnan()
        rows = blank.any(1)
        x = _zero_filled(x, blank)
        for _ in range(sweeps if rows.any() else 0):
            memberships = self.memberships(self.layout.expand(x[rows]), y[rows])
            x[rows] = self._redraw(x[rows], blank[rows], memberships, generator)
        return x

    def _redraw(self, x: Tensor, blank: Tensor, memberships: Tensor, generator: torch.Generator) -> Tensor:
        """One Gibbs sweep over the blank cells."""
        index, numbers = self.layout.index, self.layout.numbers
        component = torch.multinomial(memberships, 1, generator=generator)[:, 0]
        precision = torch.linalg.inv(self.covariances + 1e-4 * torch.eye(self.layout.width))
        residual = x[:, index] - self.means[component]
        for j in blank[:, index].any(1).any(0).nonzero()[:, 0]:
            row = precision[:, :, j][component]
            luck = torch.randn(row.shape[:2], generator=generator)
            step = luck / row[..., j].sqrt() - (row * residual).sum(-1) / row[..., j]
            residual[..., j] += step * blank[:, index[:, j]]
        return torch.cat([(residual + self.means[component]).flatten(1)[:, :numbers], x[:, numbers:]], dim=1)


def fit_mixture(layout: Layout, x: Tensor, y: Tensor, generator: torch.Generator, steps: int = 15) -> Mixture:
    """Fit components to each class of standardised rows by EM, drawing missing numbers as it goes."""
    blank = x[:, : layout.numbers].isnan()
    x = _zero_filled(x, blank)
    expanded = layout.expand(x)
    classes, memberships = _first_guess(layout, x, expanded, y, generator)
    for _ in range(steps):
        mixture = _estimate(layout, classes, expanded, memberships)
        if blank.any():
            x = mixture._redraw(x, blank, memberships, generator)
            expanded = layout.expand(x)
        memberships = mixture.memberships(expanded, y)
    return _estimate(layout, classes, expanded, memberships)


def _zero_filled(x: Tensor, blank: Tensor) -> Tensor:
    return torch.cat([x[:, : blank.shape[1]].masked_fill(blank, 0.0), x[:, blank.shape[1] :]], dim=1)


def _first_guess(
    layout: Layout, x: Tensor, expanded: Tensor, y: Tensor, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Split each class by k-means, into as many parts as its rows can support."""
    points = torch.cat(
        [x[:, : layout.numbers].clamp(-4, 4).float(), expanded.flip(1)[:, : len(layout.owner)]], 1
    )
    cost = max(expanded.shape[1] / 250, 1) ** 0.5
    rows_each = max(3 * layout.width + 20, len(x) * cost / MOST_COMPONENTS)
    classes, parts = [], []
    for label in y.unique():
        own = points[y == label]
        count = max(1, round(len(own) / rows_each))
        centres = own[torch.randperm(len(own), generator=generator)[:count]]
        for _ in range(4):
            nearest = torch.eye(count)[torch.cdist(own, centres).argmin(1)]
            centres = nearest.T @ own / nearest.sum(0).clamp_min(1)[:, None]
        nearest = nearest[:, nearest.any(0)]
        parts.append(torch.zeros(len(x), nearest.shape[1]).masked_scatter((y == label)[:, None], nearest))
        classes += [label] * nearest.shape[1]
    return torch.stack(classes), torch.cat(parts, dim=1)


def _estimate(layout: Layout, classes: Tensor, expanded: Tensor, memberships: Tensor) -> Mixture:
    """Each component's moments, shrunk a little towards the typical component's."""
    blocks, width = layout.index.shape
    counts = memberships.sum(0).double() + 1e-6
    sums = (memberships.T @ expanded).double()
    products, totals, seen = sums.split([blocks * len(layout.row), blocks * width, len(layout.owner)], dim=1)
    size = counts[:, None, None, None]
    means = totals.reshape(len(counts), blocks, width) / size[..., 0]
    scatter = torch.zeros(len(counts), blocks, width, width, dtype=torch.float64)
    products = products.reshape(len(counts), blocks, len(layout.row))
    scatter[..., layout.row, layout.column] = scatter[..., layout.column, layout.row] = products
    scatter -= size * means[..., :, None] * means[..., None, :]
    prior = 2.0
    covariances = (scatter + prior * scatter.sum(0) / counts.sum()) / (size.clamp_min(1) - 1 + prior)
    rounding = 1e-5 * (means**2 + covariances.diagonal(dim1=-2, dim2=-1))  # the products are single precision
    seen = seen + (seen.sum(0) + 1) / counts.sum()
    weights = counts / torch.zeros(int(classes.max()) + 1).double().index_add(0, classes, counts)[classes]
    tables = seen / (seen @ layout.same_column)
    return Mixture(layout, classes, weights, means, covariances + torch.diag_embed(rounding), tables)

"""A mixture model of a table: Gaussian in its numbers, independent in its categories.

A linear kernel with Gaussian noise maps such a mixture to another, so the target's likelihood is closed-form.
The log-density is linear in the rows' products, which makes it one matrix product for all components.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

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
        products = torch.cat([values[..., :0], *(values[..., j, None] * values[..., j:] for j in range(self.width))], 2)
        levels = torch.tensor([level for size in self.sizes for level in range(size)])
        indicators = x[:, self.numbers + self.owner] == levels
        return torch.cat([products.flatten(1), values.flatten(1), indicators], dim=1)

    def blurred(self, x: Tensor, generator: torch.Generator) -> Tensor:
        """Rows with the noise added that `log_density` allows for."""
        return x + BLUR * torch.randn(x.shape, generator=generator) * (torch.arange(x.shape[1]) < self.numbers)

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
    def forward(ctx: Any, matrix: Tensor) -> tuple[Tensor, Tensor]:
        root = torch.linalg.cholesky(matrix)
        inverse = torch.cholesky_inverse(root)
        ctx.save_for_backward(inverse)
        return inverse, 2 * root.diagonal(dim1=-2, dim2=-1).log().sum(-1)

    @staticmethod
    def backward(ctx: Any, by_inverse: Tensor, by_log: Tensor) -> Tensor:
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

    def joint(self, expanded: Tensor, y: Tensor) -> Tensor:
        """The log-probability of each row with each component, given the row's class."""
        density = self.layout.log_density(expanded, self.means, self.covariances, self.tables)
        return (density + self.weights.log().float()).masked_fill(y[:, None] != self.classes, -1e30)

    def memberships(self, expanded: Tensor, y: Tensor) -> Tensor:
        """The probability that each row, given its class, came from each component."""
        return self.joint(expanded, y).softmax(1)

    def widened(self, variance: Tensor) -> "Mixture":
        """The mixture with this much more variance in each column."""
        return replace(self, covariances=self.covariances + torch.diag_embed(variance[self.layout.index]))

    def updated(self, x: Tensor, y: Tensor) -> "Mixture":
        """The mixture after one step of EM on complete rows."""
        expanded = self.layout.expand(x)
        return _estimate(self.layout, self.classes, expanded, self.memberships(expanded, y))

    def complete(self, x: Tensor, y: Tensor, generator: torch.Generator, clipped: Tensor | None = None) -> Tensor:
        """Draw the missing numbers given the rest of their rows, and those `clipped` above (1) or below (-1)."""
        blank = x[:, : self.layout.numbers].isnan()
        x = _zero_filled(x, blank)
        side = torch.zeros(blank.shape) if clipped is None else clipped
        rows = (blank | (side != 0)).any(1)
        limits = x[rows]
        for _ in range(4 if rows.any() else 0):
            memberships = self.memberships(self.layout.expand(x[rows]), y[rows])
            x[rows] = self.redraw(x[rows], blank[rows], memberships, generator, (side[rows], limits))
        return x

    def redraw(
        self,
        x: Tensor,
        blank: Tensor,
        memberships: Tensor,
        generator: torch.Generator,
        clipped: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """One Gibbs sweep over the blank cells, and over those known only to lie on one side of a limit."""
        index, numbers = self.layout.index, self.layout.numbers
        side, limits = (part[:, index] for part in clipped or (torch.zeros(blank.shape), x))
        unknown = blank[:, index] | (side != 0)
        component = torch.multinomial(memberships, 1, generator=generator)[:, 0]
        precision = torch.linalg.inv(self.covariances + (BLUR / 3) ** 2 * torch.eye(self.layout.width))
        means = self.means[component]
        residual = x[:, index] - means
        for j in unknown.any(1).any(0).nonzero()[:, 0]:
            row = precision[:, :, j][component]
            centre, spread = residual[..., j] - (row * residual).sum(-1) / row[..., j], row[..., j].rsqrt()
            edge = side[..., j] * (limits[..., j] - means[..., j] - centre) / spread
            beyond = torch.where(side[..., j] == 0, 1.0, torch.special.ndtr(-edge.clamp_max(6)))
            luck = -torch.special.ndtri(beyond * torch.rand(edge.shape, generator=generator).clamp_min(1e-6))
            luck = torch.where(side[..., j] == 0, luck, side[..., j] * torch.maximum(luck, edge))
            residual[..., j] = torch.where(unknown[..., j], centre + spread * luck, residual[..., j])
        return torch.cat([(residual + means).flatten(1)[:, :numbers], x[:, numbers:]], dim=1)


def best_mixture(layout: Layout, x: Tensor, y: Tensor, held: Tensor, generator: torch.Generator) -> Mixture:
    """The mixture, of a few sizes fitted without the `held` rows, that suits those rows best.

    Needless components model chance patterns, whose absence from the target would be mistaken for noise.
    """
    mixtures = [fit_mixture(layout, x[~held], y[~held], generator, detail) for detail in (0.02, 0.1, 0.35, 1)]
    if not held.any():
        return mixtures[0]
    rows = layout.expand(layout.blurred(mixtures[1].complete(x[held], y[held], generator), generator))
    scores = torch.stack([mixture.joint(rows, y[held]).logsumexp(1) for mixture in mixtures])
    return mixtures[(scores - scores.median(0).values).clamp(-5, 5).mean(1).argmax()]


def fit_mixture(layout: Layout, x: Tensor, y: Tensor, generator: torch.Generator, detail: float) -> Mixture:
    """Fit components to each class of standardised rows by EM, drawing missing numbers as it goes.

    `detail` is the number of components, as a share of the most that the rows could support.
    """
    blank = x[:, : layout.numbers].isnan()
    x = _zero_filled(x, blank)
    expanded = layout.expand(x)
    classes, memberships = _first_guess(layout, x, expanded, y, generator, detail)
    for _ in range(15 if blank.any() or len(classes) > len(y.unique()) else 0):
        mixture = _estimate(layout, classes, expanded, memberships)
        if blank.any():
            x = mixture.redraw(x, blank, memberships, generator)
            expanded = layout.expand(x)
        memberships = mixture.memberships(expanded, y)
    return _estimate(layout, classes, expanded, memberships)


def _zero_filled(x: Tensor, blank: Tensor) -> Tensor:
    return torch.cat([x[:, : blank.shape[1]].masked_fill(blank, 0.0), x[:, blank.shape[1] :]], dim=1)


def _first_guess(
    layout: Layout, x: Tensor, expanded: Tensor, y: Tensor, generator: torch.Generator, detail: float
) -> tuple[Tensor, Tensor]:
    """Split each class by k-means."""
    points = torch.cat([x[:, : layout.numbers].clamp(-4, 4).float(), expanded.flip(1)[:, : len(layout.owner)]], 1)
    cost = max(expanded.shape[1] / 250, 1) ** 0.5
    rows_each = max(3 * layout.width + 20, len(x) * cost / MOST_COMPONENTS)
    classes, parts = [], []
    for label in y.unique():
        own = points[y == label]
        count = max(1, round(detail * len(own) / rows_each))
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
    typical = scatter.sum(0) / counts.sum()
    # Where many rows agree exactly, as on a zero, borrowing the typical spread would pull that column's gain down.
    own = (scatter / size).diagonal(dim1=-2, dim2=-1) / typical.diagonal(dim1=-2, dim2=-1).clamp_min(1e-12)
    borrowed = (10 * own.clamp_min(0) + (5 / size[..., 0]) ** 2).clamp_max(1).sqrt()
    covariances = (scatter + 2 * typical * borrowed[..., :, None] * borrowed[..., None, :]) / (size.clamp_min(1) + 1)
    rounding = 1e-5 * (means**2 + covariances.diagonal(dim1=-2, dim2=-1))  # the products are single precision
    seen = seen + (seen.sum(0) + 1) / counts.sum()
    weights = counts / torch.zeros(int(classes.max()) + 1).double().index_add(0, classes, counts)[classes]
    tables = seen / (seen @ layout.same_column)
    return Mixture(layout, classes, weights, means, covariances + torch.diag_embed(rounding), tables)

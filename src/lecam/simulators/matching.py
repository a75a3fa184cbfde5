"""Fit any differentiable kernel by making its draws match a target sample."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from lecam.divergences import Objective, objective
from lecam.divergences.samples import as_tensor, check_count
from lecam.errors import InputError

DEFAULT_DIVERGENCE = "sliced-wasserstein"
ROUND = 40  # steps between measurements of the units
RATE = 0.06  # the first steps move a draw by about this many standard deviations per parameter
MOST_COUPLED = 400  # up to this many parameters, those that nearly cancel each other are stepped together


@dataclass(frozen=True)
class MatchResult:
    """Whether the parameters stopped travelling, the steps taken, and each step's divergence on its batch."""

    converged: bool
    steps: int
    history: list[float] = field(repr=False)


@torch.enable_grad()
def match(
    kernel: nn.Module,
    source: np.ndarray,
    target: np.ndarray,
    *,
    divergence: str | Objective = DEFAULT_DIVERGENCE,
    steps: int = 480,
    batch_size: int = 512,
    seed: int = 0,
) -> MatchResult:
    """Fit, in place, the trainable parameters of `kernel(x, generator)` so that it turns source into target.

    The kernel acts on float64 rows in the data's own units; they are compared in standardised units. NaN
    cells are taken to be missing at random. The step size falls to zero over `steps`; up to twice as many
    again are added while the parameters are still far away. Start noise at a visible size, such as half a
    standard deviation: near zero it has no slope. A match of marginals does not identify a kernel.
    """
    check_count(steps, "steps")
    check_count(batch_size, "batch_size", least=2)
    distance = objective(divergence, seed)
    parameters = [parameter for parameter in kernel.parameters() if parameter.requires_grad]
    if not parameters:
        return MatchResult(converged=True, steps=0, history=[])
    problem = _Problem(kernel, parameters, source, target, seed)
    coordinates = _Coordinates(problem)
    mean = power = torch.zeros_like(problem.position)
    history: list[float] = []
    rounds, settled = math.ceil(steps / ROUND), 0
    while settled < rounds and len(history) < 3 * rounds * ROUND:
        problem.standardise()
        coordinates.measure()
        gradients = []
        for _ in range(ROUND):
            loss = distance(*problem.batches(batch_size))
            gradients.append(coordinates.pull_back(problem.gradient(loss)))
            if not gradients[-1].isfinite().all():
                raise InputError("The kernel or the divergence gave a gradient that is NaN or infinite.")
            history.append(loss.item())
            # Adam, written out because the coordinates change under it.
            mean = mean.lerp(gradients[-1], max(0.2, 1 / len(history)))
            power = power.lerp(gradients[-1].square(), max(0.02, 1 / len(history)))
            direction = (mean / power.sqrt()).nan_to_num(0)
            problem.position -= coordinates.push(direction) * RATE * (1 - settled / rounds) ** 1.5
        recent = torch.stack(gradients)
        drift = (recent.sum(0) / recent.abs().sum(0)).nan_to_num(0).abs().max().item()
        settled += drift < 0.9  # a gradient that keeps its sign has further to go
    return MatchResult(converged=settled == rounds, steps=len(history), history=history)


class _Problem:
    """A kernel, its parameters as one vector, and standardised batches of its draws and of the target."""

    def __init__(
        self, kernel: nn.Module, parameters: list[nn.Parameter], source: np.ndarray, target: np.ndarray, seed: int
    ) -> None:
        self.kernel, self.parameters = kernel, parameters
        device = parameters[0].device
        self.source, self.target = (_checked(source, "source").to(device), _checked(target, "target").to(device))
        if self.source.shape[1] != self.target.shape[1]:
            raise InputError(f"The source has {self.source.shape[1]} columns, the target {self.target.shape[1]}.")
        self.source_gaps = self.source.isnan()
        self.source = self.source.where(~self.source_gaps, _moments(self.source)[0])
        self.centre, self.variance = _moments(self.target)
        self.target = self.target - self.centre
        self.generator = torch.Generator(device).manual_seed(seed)
        self.standardise()

    @property
    def position(self) -> Tensor:
        return parameters_to_vector(self.parameters).detach().double()

    @position.setter
    def position(self, vector: Tensor) -> None:
        for parameter, part in zip(self.parameters, vector.split([p.numel() for p in self.parameters]), strict=True):
            parameter.detach().copy_(part.view_as(parameter))

    def gradient(self, value: Tensor) -> Tensor:
        if not value.requires_grad:
            raise InputError("The kernel's draws, or the divergence, are not differentiable in its parameters.")
        parts = torch.autograd.grad(value, self.parameters, retain_graph=True, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts]).double()

    @torch.no_grad()
    def standardise(self) -> None:
        """Measure each column's unit, and a longer one for its mean while that is far from the target's."""
        drawn = self._draw(2048)
        mean, variance = _moments(drawn)
        if variance.isinf().any():
            raise InputError("The kernel's draws are infinite.")
        self.variance = self.variance.where(self.variance > 0, variance)  # a dead column keeps its first unit
        spread = ((variance + self.variance) / 2).sqrt()
        self.unit = spread.where(spread > 0, 1 + mean.abs())
        self.mean_unit = self.unit.maximum(mean.abs())

    def batches(self, size: int) -> tuple[Tensor, Tensor]:
        """Draws and target rows. Each also takes on the other's gaps, so that gaps do not tell them apart."""
        drawn, real = self._draw(size), self.target[self._rows(self.target, size)]
        if drawn.isnan().any() or real.isnan().any():
            drawn = drawn.masked_fill(self.target[self._rows(self.target, size)].isnan(), math.nan)
            real = real.masked_fill(self._draw(size).isnan(), math.nan)
        return self._scaled(drawn).float(), (real / self.unit).nan_to_num(0).float()

    def probe(self, count: int) -> Tensor:
        """Random vectors whose second moment is J'J, J being a scaled draw's slope in the parameters."""
        drawn = self._scaled(self._draw(64)) / math.sqrt(64)
        noise = (torch.empty_like(drawn).normal_(generator=self.generator) for _ in range(count))
        return torch.stack([self.gradient((drawn * weights).sum()) for weights in noise])

    def _draw(self, size: int) -> Tensor:
        """Draws for random source rows, less the target's mean."""
        rows = self._rows(self.source, size)
        drawn = self.kernel(self.source[rows], self.generator)
        return (drawn - self.centre).masked_fill(self.source_gaps[rows], math.nan)

    def _scaled(self, drawn: Tensor) -> Tensor:
        seen = ~drawn.isnan()
        drawn = drawn.where(seen, 0)
        mean = drawn.sum(0) / seen.sum(0).clamp(min=1)
        return ((drawn - mean) / self.unit + mean / self.mean_unit) * seen

    def _rows(self, table: Tensor, size: int) -> Tensor:
        return torch.randint(len(table), (size,), generator=self.generator, device=table.device)


class _Coordinates:
    """Directions in parameter space that each move a draw by about one unit, whatever their own units."""

    def __init__(self, problem: _Problem) -> None:
        self.problem = problem
        slopes = problem.probe(8).square().mean(0).sqrt()
        self.lengths = (1 / slopes).clamp(max=1 + problem.position.abs()).nan_to_num(1)
        self.mixing: Tensor | None = None

    def measure(self) -> None:
        """Measure the directions again where the parameters now stand."""
        self.mixing = None
        self._resize(self.lengths)
        if len(self.lengths) > MOST_COUPLED:
            return
        # A gain and an offset nearly cancel on a column far from zero: lengthen such directions.
        probes = self.pull_back(self.problem.probe(3 * len(self.lengths) + 16)).nan_to_num(0)
        norms = probes.norm(dim=0).where(probes.any(0), 1)
        values, vectors = torch.linalg.eigh((probes / norms).T @ (probes / norms))
        boost = (0.5 / values).sqrt().where((values > 1e-13) & (values < 0.1), 1)
        if boost.max() > 1:
            self.mixing = (vectors * boost) @ vectors.T * norms / norms[:, None]
            self._resize(self.mixing)

    def push(self, step: Tensor) -> Tensor:
        """The change of parameters for a step in these coordinates."""
        return self.lengths * (step if self.mixing is None else self.mixing @ step)

    def pull_back(self, gradient: Tensor) -> Tensor:
        """A gradient in these coordinates."""
        return self.lengths * gradient if self.mixing is None else (self.lengths * gradient) @ self.mixing

    def _resize(self, directions: Tensor) -> None:
        """Scale in place until slopes are near 1 a whole step away, which keeps log-scales from leaping."""
        start = self.problem.position
        for _ in range(60):
            step = self.push(torch.empty_like(start).normal_(generator=self.problem.generator).sign())
            slopes = torch.zeros_like(start)
            for position in (start + step, start - step):
                self.problem.position = position
                slopes = slopes.fmax(self.pull_back(self.problem.probe(8)).square().mean(0).sqrt())
            slopes = slopes.where(slopes > 0, 1)
            directions *= slopes.pow(-0.3).clamp(0.5, 2)
            if slopes.log().abs().max() < 1:
                break
        self.problem.position = start


def _moments(table: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and variance over the cells present; zeros for an empty column."""
    first = table.nanmedian(0).values.nan_to_num(0)  # so that a constant column has no variance at all
    mean = first + (table - first).nanmean(0).nan_to_num(0)
    return mean, (table - mean).square().nanmean(0).nan_to_num(0, math.inf)


def _checked(rows: np.ndarray, name: str) -> Tensor:
    table = as_tensor(rows, name).double()
    if table.ndim != 2 or len(table) < 2 or table.isinf().any() or table.isnan().all():
        raise InputError(f"The {name} must be a table of at least two rows, with numbers and none infinite.")
    return table

"""The likelihood of target rows under a kernel applied to the source's mixture, and its maximum."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import OptimizeResult, minimize
from torch import Tensor

from lecam.simulators.mixture import BLUR, Mixture

Settings = dict[str, Tensor]
"""A kernel from standardised source rows u to standardised target rows, by its parts:

    (diag(gain) + crosstalk)·u + offset + N(0, diag(noise² + signal_noise²·reading²) + F·Fᵀ)

with F = `correlated_noise`. `confusion` holds square roots of the odds of misreading a category, and `shares`
the logarithms of the class shares. The first three and `shares` are always present.
"""

CONFUSION_PRIOR = 10.0
"""Each category counts as having been read rightly this many times, so rare ones stay unconfused."""


@dataclass(frozen=True)
class Likelihood:
    """Scores expanded target rows. `grain` is each column's variance from rounding; `zero` is where 0 lies."""

    mixture: Mixture
    grain: Tensor
    zero: Tensor

    def rows(self, settings: Settings, expanded: Tensor) -> Tensor:
        """Each row's log-likelihood."""
        return self._joint(settings, expanded).logsumexp(1)

    def maximise(self, start: Settings, free: Mapping[str, Tensor], expanded: Tensor, steps: int = 40) -> Settings:
        """Climb from `start` by L-BFGS, moving only the entries that `free` marks."""
        counts = [int(mask.sum()) for mask in free.values()]
        if not sum(counts):
            return start

        def settings(vector: Tensor) -> Settings:
            parts = zip(free.items(), vector.split(counts), strict=True)
            return start | {name: start[name].masked_scatter(mask, part) for (name, mask), part in parts}

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            vector = torch.tensor(point, requires_grad=True)
            now = settings(vector)
            total = self.rows(now, expanded).sum(dtype=torch.float64)
            if "confusion" in now:
                total = total + CONFUSION_PRIOR * misreadings(now["confusion"]).diagonal().log().sum()
            mean = -total / len(expanded)
            return mean.item(), torch.autograd.grad(mean, vector)[0].numpy()

        recent: list[float] = []

        def stop_when_flat(intermediate_result: OptimizeResult) -> None:
            recent.append(intermediate_result.fun)
            if len(recent) > 3 and (recent[-4] - recent[-1]) * len(expanded) < 1:  # under one nat in all
                raise StopIteration

        first = torch.cat([start[name][mask] for name, mask in free.items()]).numpy()
        options = {"maxiter": steps, "maxcor": 30, "ftol": 0}
        with torch.enable_grad():
            best = minimize(loss, first, jac=True, method="L-BFGS-B", callback=stop_when_flat, options=options)
        return settings(torch.tensor(best.x))

    def information(self, settings: Settings, expanded: Tensor) -> Tensor:
        """Each block's Fisher information on (gains, offsets, noise variances, class shares), from these rows."""
        mixture, layout = self.mixture, self.mixture.layout
        blocks, width = layout.index.shape
        memberships = self._joint(settings, expanded).softmax(1)[:, :-1]
        by_class = memberships @ torch.eye(len(settings["shares"]))[mixture.classes]
        by_share = by_class - settings["shares"].softmax(0).float()
        means, covariances, spread = (part.float() for part in self.pushed(settings))
        precision = torch.linalg.inv(covariances + BLUR**2 * torch.eye(width))
        values = expanded[:, blocks * len(layout.row) :][:, : blocks * width].reshape(len(expanded), blocks, width)
        weight = memberships.T[:, :, None]
        matrices = []
        for b in range(blocks):
            pull = (values[:, b] - means[:, b, None]) @ precision[:, b]
            truth = mixture.means[:, b, None].float() + pull @ spread[:, b]
            by_gain = pull * truth - (precision[:, b] @ spread[:, b]).diagonal(dim1=1, dim2=2)[:, None]
            by_noise = (pull**2 - precision[:, b].diagonal(dim1=1, dim2=2)[:, None]) / 2
            scores = torch.cat([*((weight * part).sum(0) for part in (by_gain, pull, by_noise)), by_share], 1)
            matrices.append(scores.double().T @ scores.double())
        return torch.stack(matrices)

    def target_mixture(self, settings: Settings) -> Mixture:
        """The mixture that the kernel makes of the source's, with its classes merged."""
        mixture, (means, covariances, _) = self.mixture, self.pushed(settings)
        weights = settings["shares"].softmax(0)[mixture.classes] * mixture.weights
        return Mixture(mixture.layout, 0 * mixture.classes, weights, means, covariances, mixture.tables)

    def pushed(self, settings: Settings) -> tuple[Tensor, Tensor, Tensor]:
        """Each component's mean and covariance after the kernel, and its covariance with the source."""
        mixture, index = self.mixture, self.mixture.layout.index
        gain = settings["gain"][index]
        if "crosstalk" in settings:
            matrix = torch.diag_embed(gain) + settings["crosstalk"]
            means, spread = mixture.means @ matrix[0].T, matrix @ mixture.covariances
            covariances = spread @ matrix.mT
        else:
            means, spread = gain * mixture.means, gain[..., None] * mixture.covariances
            covariances = spread * gain[:, None]
        means = means + settings["offset"][index]
        variance = (settings["noise"] ** 2 + self.grain)[index]
        if "signal_noise" in settings:
            power = (means - self.zero[index]) ** 2 + covariances.diagonal(dim1=-2, dim2=-1)
            variance = variance + settings["signal_noise"][index] ** 2 * power / (1 + self.zero[index] ** 2)
        if "correlated_noise" in settings:
            covariances = covariances + settings["correlated_noise"] @ settings["correlated_noise"].T
        return means, covariances + torch.diag_embed(variance), spread

    def _joint(self, settings: Settings, expanded: Tensor) -> Tensor:
        """Log-probabilities of each row with each component; a last, very broad one absorbs outliers."""
        mixture, layout = self.mixture, self.mixture.layout
        means, covariances, _ = self.pushed(settings)
        tables = mixture.tables @ misreadings(settings["confusion"]) if "confusion" in settings else mixture.tables
        weights = settings["shares"].log_softmax(0)[mixture.classes] + mixture.weights.log()
        density = layout.log_density(
            expanded,
            torch.cat([means, torch.zeros_like(means[:1])]),
            torch.cat([covariances, 25 * torch.eye(layout.width).expand_as(covariances[:1])]),
            torch.cat([tables, mixture.tables.mean(0, keepdim=True)]),
        )
        joint = density + torch.cat([weights, torch.tensor([math.log(1e-3)])]).float()
        return joint.clamp_min(joint.detach().amax(1, keepdim=True) - 30)  # denormal numbers are very slow


def misreadings(confusion: Tensor) -> Tensor:
    """The probability of reading each category (row) as each other (column)."""
    odds = torch.eye(len(confusion)) + confusion**2
    return odds / odds.sum(1, keepdim=True)

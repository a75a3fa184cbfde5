"""Fit a recipe by the simulated method of moments: its images' mean statistics should equal the target's."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear
from torch import Tensor

from lecam.vision.kernels.optics import resized
from lecam.vision.recipe import RANGES, Recipe
from lecam.vision.statistics import statistics

CHUNK_PIXELS = 2**17
FURTHEST = 25
"""How far a setting may move at once, in its small steps."""
SLACK = 0.2
"""The share of each statistic's sampling variance that is added to it alone, since no camera is modelled exactly."""


@dataclass(frozen=True)
class Fit:
    """A recipe, and its residuals in standard errors."""

    recipe: Recipe
    residuals: np.ndarray

    @property
    def misfit(self) -> float:
        """About chi-squared, if the recipe is right."""
        return float(self.residuals @ self.residuals)


class Moments:
    """Compares simulated and target patches. `sources` has the source's at the target's scale (1), and any finer.

    Statistics are weighed by their inverse covariance, so what varies from scene to scene counts little. The
    directions in which classes differ count less still, so that another mix of classes does not pass for a camera.
    """

    def __init__(self, sources: dict[int, Tensor], classes: np.ndarray | None, target: Tensor, seed: int) -> None:
        self.sources, self.size, self.seed = sources, tuple(target.shape[2:]), seed
        self.spread = max(float(target.std()), 1e-3)
        self.few = max(CHUNK_PIXELS // target[0, 0].numel(), 48)
        self.classes, self.target = classes, target
        wanted = torch.cat([statistics(part, self.spread) for part in target.split(self.few)]).double().numpy()
        self.wanted, self.target_rows = wanted.mean(0), len(wanted)
        self.covariance = np.cov(wanted.T)
        self.root, self.chance = np.eye(len(self.wanted)), 0.0

    def thumbnails(self) -> "Moments":
        """The same comparison on patches of an eighth of the size."""
        size = [max(side // 8, 4) for side in self.size]
        return Moments(
            {1: resized(self.sources[1], size, "area")}, self.classes, resized(self.target, size, "area"), self.seed
        )

    def reweigh(self, recipe: Recipe) -> Fit:
        """Set the weights from the target and from this recipe's images."""
        simulated = self._statistics(recipe, len(self.sources[1]))
        between: np.ndarray | float = 0
        if self.classes is not None:
            names, counts = np.unique(self.classes, return_counts=True)
            means = np.array([simulated[self.classes == name].mean(0) for name in names])
            between = np.cov(means.T, aweights=counts, ddof=0) / len(names)
        error = (self.covariance + np.cov(simulated.T)) / 2 * (1 / len(simulated) + 1 / self.target_rows)
        slack = SLACK + len(error) / min(len(simulated), self.target_rows)  # few rows give a poor covariance
        self.root = cholesky(error + between + np.diag(slack * error.diagonal() + 1e-9), lower=True)
        left = self._whitened(self._whitened(error + between).T)
        self.chance = float(left.trace() + 3 * np.sqrt(2 * np.square(left).sum()))
        return Fit(recipe, self._whitened(simulated.mean(0) - self.wanted))

    def is_adequate(self, fit: Fit, leniency: float = 1) -> bool:
        """Whether the misfit is near what sampling error and other class shares could give."""
        return fit.misfit < 1.5 * leniency * self.chance

    def measure(self, recipe: Recipe) -> Fit:
        """The residuals, on all the patches."""
        return Fit(recipe, self._residuals(recipe, len(self.sources[1])))

    def slopes(self, recipe: Recipe, names: list[str]) -> np.ndarray:
        """How the residuals change with each setting, from a few patches and the same random numbers each time."""
        here, columns = self._residuals(recipe, self.few), []
        for name in names:
            step = self._step(recipe, name) * (
                1 if recipe[name] + self._step(recipe, name) <= RANGES[name].high else -1
            )
            columns.append((self._residuals(recipe.having(**{name: recipe[name] + step}), self.few) - here) / step)
        return np.column_stack(columns)

    def guesses(self, known: Fit, recipes: list[Recipe]) -> list[Fit]:
        """Other recipes' residuals, from a few patches, which are taken to differ from all as they do for `known`."""
        offset = known.residuals - self._residuals(known.recipe, self.few)
        return [Fit(recipe, self._residuals(recipe, self.few) + offset) for recipe in recipes]

    def improve(self, fit: Fit, names: list[str], steps: int) -> Fit:
        """Fit these settings by damped Gauss-Newton steps, on a few patches as `guesses` does."""
        offset, damping = fit.residuals - self._residuals(fit.recipe, self.few), 1e-3
        for _ in range(steps if names else 0):
            slopes, before = self.slopes(fit.recipe, names), fit.misfit
            for _ in range(5):
                moved = self.stepped(fit, slopes, names, damping).recipe
                trial = Fit(moved, self._residuals(moved, self.few) + offset)
                damping *= 0.1 if trial.misfit < before else 10
                if trial.misfit < before:
                    fit = trial
                    break
            if before - fit.misfit < max(2, 0.03 * before):
                break
        return fit

    def stepped(self, fit: Fit, slopes: np.ndarray, names: list[str], damping: float = 1e-6) -> Fit:
        """The best settings and their residuals, if those are linear in them."""
        now = np.array([fit.recipe[name] for name in names])
        limits = np.array([(RANGES[name].low, RANGES[name].high) for name in names]).T - now
        reach = FURTHEST * np.array([RANGES[name].step for name in names])
        limits, scales = limits.clip(-reach, reach), np.linalg.norm(slopes, axis=0) + 1e-6
        system = np.vstack([slopes / scales, np.sqrt(damping) * np.eye(len(names))])
        change = lsq_linear(system, np.r_[-fit.residuals, 0 * now], limits * scales, "bvls").x / scales
        values = np.clip(now + change, *(limits + now)).round(6).tolist()
        return Fit(fit.recipe.having(**dict(zip(names, values, strict=True))), fit.residuals + slopes @ change)

    def _step(self, recipe: Recipe, name: str) -> float:
        step = RANGES[name].step * (4 * self.spread if name in ("noise", "brightness") else 1)
        if name == "contrast":
            return step * max(abs(recipe[name]), 0.01)
        if name in ("blur", "grain", "noise", "shot_noise"):  # they act through their squares, which are flat at 0
            return float(np.hypot(recipe[name], 4 * step) - recipe[name]) / 4 + step / 2
        return step

    def _whitened(self, difference: np.ndarray) -> np.ndarray:
        return solve_triangular(self.root, difference, lower=True)

    def _residuals(self, recipe: Recipe, rows: int) -> np.ndarray:
        return self._whitened(self._statistics(recipe, rows).mean(0) - self.wanted)

    def _statistics(self, recipe: Recipe, rows: int) -> np.ndarray:
        kernel, generator = recipe.kernel(self.size), torch.Generator().manual_seed(self.seed)
        parts = self.sources[max(round(recipe.scale), 1)][:rows].split(self.few)
        return torch.cat([statistics(kernel(part, generator), self.spread) for part in parts]).double().numpy()

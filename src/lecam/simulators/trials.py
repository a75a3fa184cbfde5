"""Fit candidate kernels by likelihood, and weigh one against another on held-out rows.

No mixture fits real data exactly, so a richer kernel always raises the likelihood a little. It is believed only
if it helps on held-out target rows more than on held-out source rows sent through the simpler kernel.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from lecam.data.sampling import Sample, effective_rows, folds, subsample
from lecam.data.schema import Schema
from lecam.kernels import draw
from lecam.simulators.likelihood import Likelihood, Settings
from lecam.simulators.mixture import BLUR, Mixture, best_mixture
from lecam.simulators.units import Units

BASIC = ("gain", "offset", "noise")
EXTRAS = ("signal_noise", "correlated_noise", "crosstalk", "confusion")
PARTS = (*BASIC, *EXTRAS, "quantise", "saturate")
EVIDENCE = 3.0
"""How many standard errors it takes to prefer a richer kernel, or to rule out a rival."""
MOST_ROWS = 6000


@dataclass(frozen=True)
class Fit:
    """A kernel's settings, and which of their entries were free to move."""

    settings: Settings
    free: dict[str, Tensor]

    def changed(self, **settings: Tensor) -> "Fit":
        """The same fit with some settings replaced."""
        return replace(self, settings=self.settings | settings)


class Trials:
    """One source and target, split for fitting and judging. `y` holds class codes, all 0 without classes."""

    def __init__(
        self, schema: Schema, source: Sample, y: np.ndarray, target: Sample, parts: Collection[str], seed: int
    ) -> None:
        self.rng, self.generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
        self.parts = parts
        most = max(500, min(MOST_ROWS, 500_000 // len(schema.names)))
        shares = torch.tensor(np.bincount(y) / len(y))
        kept = subsample(len(y), most, self.rng, y)
        self.units = units = Units(schema, source.x, target.x, parts)
        self.layout = layout = units.layout
        source, y, target = source[kept], y[kept], target[subsample(len(target), most, self.rng)]
        self.source_rows = len(y)

        held = folds(source, 4, self.rng, y) == 0
        self.control, self.control_classes = source[held], y[held]
        held &= np.bincount(y[~held], minlength=y.max() + 1)[y] > 0  # every class needs a component
        rows, classes = units.source_rows(source.x), torch.tensor(y)
        mixture = best_mixture(layout, rows, classes, torch.tensor(held), self.generator)
        rows = mixture.complete(rows, classes, self.generator)
        misfit = self._misfit(mixture, rows[held], shares)
        grain, zero = torch.tensor(units.dither**2 / 6), torch.tensor(-units.centre / units.scale)
        self.likelihood = Likelihood(mixture.widened(misfit), grain, zero)
        self.final_likelihood = Likelihood(mixture.updated(rows, classes).widened(0.75 * misfit), grain, zero)

        self.held, self.filler = folds(target, 3, self.rng) == 0, None
        if np.isnan(units.x).any() or np.isnan(units.z).any():
            rows = units.target_rows(target.x, self.rng)
            self.filler = best_mixture(
                layout, rows, torch.zeros(len(rows), dtype=torch.long), torch.tensor(self.held), self.generator
            )
        self.target, self.target_units = self._expand(target.x), target.units
        self.unchanged = Fit(units.unchanged() | {"shares": shares.log()}, {})
        # Filled-in cells look slightly noisy, so the last fit does without the rows that lost any, if it can.
        whole = ~(np.isnan(target.x) & ~np.isnan(source.x).any(0))[:, units.numbers].any(1)
        self.whole = whole if whole.sum() >= 1000 else np.ones_like(whole)
        if units.clipped(target.x).any():
            self._unclip(target.x)

    def allows(self, part: str) -> bool:
        """Whether this table has what the part acts on. Parts that couple columns need a narrow table."""
        if part == "confusion":
            return 0 < len(self.layout.owner) <= 500
        if part == "shares":
            return len(self.unchanged.settings["shares"]) > 1
        if part in ("correlated_noise", "crosstalk"):
            return len(self.layout.index) == 1 and self.layout.numbers > 1
        return self.layout.numbers > 0

    def grow(self, fit: Fit, parts: Sequence[str], steps: int = 40) -> Fit:
        """Free some more parts, each from a start at which its gradient is not zero, and refit."""
        settings, free, d = dict(fit.settings), dict(fit.free), self.layout.numbers
        ones = torch.ones(d, dtype=torch.float64)
        for part in filter(self.allows, parts):
            match part:
                case "gain":
                    settings[part] = (0.85 if "noise" in parts else 1) * ones
                case "offset":
                    settings[part] = 0 * ones
                case "noise":
                    settings[part] = 0.5 * ones
                case "signal_noise":
                    settings[part] = 0.5 * settings["noise"].abs().clamp_min(0.2)
                    settings["noise"] = 0.85 * settings["noise"]
                case "correlated_noise":
                    settings[part] = 0.1 * torch.randn(d, min(3, d // 3 + 1), generator=self.generator).double()
                case "crosstalk":
                    settings[part] = torch.zeros(d, d, dtype=torch.float64)
                case "confusion":
                    apart = self.layout.same_column.clone().fill_diagonal_(0)
                    settings[part] = apart * (0.05 / apart.sum(1, keepdim=True)).sqrt()
            free[part] = (
                settings[part] > 0 if part == "confusion" else torch.ones_like(settings[part], dtype=torch.bool)
            )
            if part == "crosstalk":
                free[part].fill_diagonal_(False)
        return self.refit(Fit(settings, free), steps)

    def refit(self, fit: Fit, steps: int = 40, final: bool = False) -> Fit:
        """Maximise the likelihood from where the fit stands: on the training rows or, finally, on all."""
        likelihood, rows = (self.final_likelihood, self.whole) if final else (self.likelihood, ~self.held)
        return replace(fit, settings=likelihood.maximise(fit.settings, fit.free, self.target[rows], steps))

    def pin(self, fit: Fit, part: str, where: Tensor | None = None) -> Fit:
        """Set a part, or some of its entries, back to doing nothing."""
        neutral = self.unchanged.settings.get(part, torch.zeros_like(fit.settings[part]))
        left = torch.zeros_like(fit.free[part]) if where is None else fit.free[part] & ~where
        settings = fit.settings | {part: torch.where(left, fit.settings[part], neutral)}
        free = fit.free | {part: left}
        if not left.any():
            del free[part]
            if part in EXTRAS:
                del settings[part]
        return Fit(settings, free)

    def simulate(self, fit: Fit, chosen: np.ndarray) -> Tensor:
        """The chosen held-out source rows, as the fit says the target would show them."""
        return self._expand(draw(self.units.kernel(fit.settings), self.control.x[chosen], self.rng))

    def control_weights(self, fit: Fit) -> np.ndarray:
        """The weights that give the held-out source rows the fit's class shares."""
        shares = fit.settings["shares"].softmax(0).numpy().clip(1e-9)
        weights = shares[self.control_classes] / np.bincount(self.control_classes)[self.control_classes]
        return weights / weights.sum()

    def evidence(self, richer: Fit, simpler: Fit, all_rows: bool = False) -> float:
        """By how many standard errors `richer` helps the target more than it would if `simpler` were true."""
        held = self.held | all_rows
        chosen = np.resize(np.arange(len(self.control)), max(len(self.control), 600))
        real, simulated = (
            self.gain(richer, simpler, rows) for rows in (self.target[held], self.simulate(simpler, chosen))
        )
        ranks = stats.rankdata(np.concatenate([real, simulated])) / (len(real) + len(simulated) + 1)
        rarest = 0.5 / (len(self.control) + 1)  # however often they are drawn, the rows show no rarer tail
        real, simulated = np.split(stats.norm.ppf(ranks.clip(rarest, 1 - rarest)), [len(real)])
        weights = self.control_weights(simpler)[chosen]
        variance = 1 / effective_rows(real, units=self.target_units[held])
        variance += 1 / effective_rows(simulated, weights, self.control.units[chosen])
        return float((real.mean() - np.average(simulated, weights=weights)) / np.sqrt(variance))

    def gain(self, richer: Fit, simpler: Fit, rows: Tensor | None = None) -> np.ndarray:
        """What each row, by default each held-out target row, gains in log-likelihood."""
        rows = self.target[self.held] if rows is None else rows
        return (self.likelihood.rows(richer.settings, rows) - self.likelihood.rows(simpler.settings, rows)).numpy()

    def standard_errors(self, fit: Fit, parts: Collection[str]) -> Tensor:
        """The (3, columns) standard errors of gain, offset and noise variance, with `parts` free."""
        rows = self.target[:2000]
        width, classes = self.layout.width, len(fit.settings["shares"])
        if len(rows) < 20 * width:  # too few rows to measure the information by
            rows = self.simulate(fit, self.rng.choice(len(self.control), 20 * width, p=self.control_weights(fit)))
        information = self.final_likelihood.information(fit.settings, rows) / len(rows)
        free = torch.tensor([part in parts for part in BASIC for _ in range(width)] + ["shares" in parts] * classes)
        information = information * free * free[:, None] + 1e-4 * torch.eye(len(free))
        variance = torch.linalg.inv(information).diagonal(dim1=1, dim2=2)[:, : 3 * width]
        variance = variance * (1 / self.whole.sum() + 1 / self.source_rows)
        return variance.unflatten(1, (3, width)).transpose(0, 1).flatten(1)[:, : self.layout.numbers].sqrt()

    def _expand(self, z: np.ndarray) -> Tensor:
        rows = self.units.target_rows(z, self.rng)
        if self.filler is not None:
            classes = torch.zeros(len(rows), dtype=torch.long)
            rows = self.filler.complete(rows, classes, self.generator, self.units.clipped(z))
        return self.layout.expand(self.layout.blurred(rows, self.generator))

    def _unclip(self, z: np.ndarray) -> None:
        """Alternate between fitting a kernel and drawing, from it, what the clipped cells would have read."""
        fit = self.grow(self.unchanged, [*(part for part in BASIC if part in self.parts), "shares"], steps=10)
        for _ in range(8):
            self.filler = self.likelihood.target_mixture(fit.settings)
            self.target = self._expand(z)
            fit = self.refit(fit, steps=10)

    def _misfit(self, mixture: Mixture, rows: Tensor, shares: Tensor) -> Tensor:
        """The noise variance that held-out source rows seem to have. It is the mixture's error, not a sensor's."""
        zeros = torch.zeros(self.layout.numbers, dtype=torch.float64)
        if not len(rows):
            return zeros
        start = {"gain": zeros + 1, "offset": zeros, "noise": zeros + BLUR, "shares": shares.log()}
        expanded = self.layout.expand(self.layout.blurred(rows, self.generator))
        return Likelihood(mixture, zeros, zeros).maximise(start, {"noise": zeros == 0}, expanded, 15)["noise"] ** 2

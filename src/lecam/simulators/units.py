"""The bridge between tables in their own units and the standardised, smooth rows that the likelihood models."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor

from lecam import kernels
from lecam.data.schema import Schema
from lecam.simulators import signatures
from lecam.simulators.likelihood import Settings, misreadings
from lecam.simulators.lost import dead_columns, lost_cells
from lecam.simulators.mixture import BLUR, Layout

FARTHEST = 40.0
"""Standardised values are clipped here, which keeps their products within single precision."""
MOST_CATEGORIES = 2000
"""The likelihood holds this many in all; the columns with the most are left to the critics."""


class Units:
    """Standardises each side by its own centre and scale, and turns settings back into a kernel.

    Rounding and clipping, if `parts` allows them, are read from the target's values directly.
    """

    def __init__(self, schema: Schema, source: np.ndarray, target: np.ndarray, parts: Collection[str]) -> None:
        self.schema, self.lost = schema, lost_cells(schema, source, target)
        alive = ~np.isin(schema.names, dead_columns(self.lost)) & (np.fmax.reduce(source) > np.fmin.reduce(source))
        self.numbers = np.flatnonzero(alive & schema.numeric)
        by_size = np.argsort(schema.sizes, kind="stable")
        affordable = by_size[np.cumsum(schema.sizes[by_size]) <= MOST_CATEGORIES]
        self.categories = np.intersect1d(np.flatnonzero(alive & ~schema.numeric), affordable)
        self.names = [schema.names[j] for j in self.numbers]
        self.layout = Layout(len(self.numbers), schema.sizes[self.categories])
        self.x, self.z = (side[:: len(side) // 50_000 + 1, self.numbers] for side in (source, target))
        pairs = list(zip(self.x.T, self.z.T, strict=True))

        self.low, self.high = np.full((2, len(pairs)), [[-np.inf], [np.inf]])
        for j, (s, t) in enumerate(pairs if "saturate" in parts else ()):
            self.low[j], self.high[j] = -signatures.ceiling(-s, -t), signatures.ceiling(s, t)
        self.source_centre, self.source_scale = _centre_and_scale(self.x, np.ones(len(pairs)))
        self.centre, self.scale = _centre_and_scale(self.z, self.source_scale)

        self.step, self.origin = np.reshape([signatures.lattice(t) for _, t in pairs], (-1, 2)).T
        self.step = self.step * ("quantise" in parts)
        source_step = np.array([signatures.lattice(s)[0] for s, _ in pairs])
        self.z = np.where((self.z <= self.low) | (self.z >= self.high), np.nan, self.z)  # a limit is no reading
        repeats = np.array([[signatures.repeated_share(v) for v in side.T] for side in (self.x, self.z)]).T
        self.coarser = (
            (self.step / self.scale > 1.5 * source_step / self.source_scale)
            & ~np.isclose(self.step, source_step, rtol=0.01)
            & (repeats[:, 1] > (1.3 + 6 / min(len(self.x), len(self.z)) ** 0.5) * repeats[:, 0])
        )
        self.smeared = (repeats[:, 0] > 0.01) & (repeats[:, 1] < repeats[:, 0] / 20) & (len(target) >= 100)
        self.keeps_repeats = (repeats[:, 0] > 0.002) & (repeats[:, 1] > repeats[:, 0] / 2)
        self.has_new_levels = np.array([signatures.has_new_levels(s, t) for s, t in pairs], dtype=bool)
        self.has_new_levels &= self.keeps_repeats
        self.dither = self.coarser * self.step / self.scale

    def source_rows(self, x: np.ndarray) -> Tensor:
        """Standardised source rows."""
        return self._rows((x[:, self.numbers] - self.source_centre) / self.source_scale, x)

    def target_rows(self, z: np.ndarray, rng: np.random.Generator) -> Tensor:
        """Standardised target rows, spread evenly over their rounding steps."""
        numbers = (z[:, self.numbers] - self.centre) / self.scale
        numbers += self.dither * (rng.random(numbers.shape) - 0.5)
        return self._rows(numbers, z)

    def clipped(self, z: np.ndarray) -> Tensor:
        """1 where a target's number is at its upper limit, -1 where at its lower, and else 0."""
        return torch.tensor(1.0 * (z[:, self.numbers] >= self.high) - (z[:, self.numbers] <= self.low))

    def _rows(self, numbers: np.ndarray, whole: np.ndarray) -> Tensor:
        return torch.tensor(np.hstack([numbers.clip(-FARTHEST, FARTHEST), whole[:, self.categories]]))

    def unchanged(self) -> Settings:
        """The settings of the kernel that does nothing."""
        return {
            "gain": torch.tensor(self.source_scale / self.scale),
            "offset": torch.tensor((self.source_centre - self.centre) / self.scale),
            "noise": torch.zeros(len(self.names), dtype=torch.float64),
        }

    def kernel(self, settings: Settings, exact: bool = False) -> kernels.Chain:
        """The settings as a kernel in the data's units. `exact` first aligns repeated values exactly."""
        gain = settings["gain"].numpy() * self.scale / self.source_scale
        level = self.centre + self.scale * settings["offset"].numpy()  # the reading at the source's centre
        noise = settings["noise"].abs().numpy() * self.scale
        gain[np.abs(gain - 1) < 1e-12] = 1
        offset = level - gain * self.source_centre
        offset[np.abs(offset) < 1e-9 * (self.scale + np.abs(level))] = 0
        mixed = bool({"crosstalk", "correlated_noise", "signal_noise"} & settings.keys())
        aligned = np.zeros(len(gain), dtype=bool)
        if exact and not mixed:
            moved = (gain != 1) | (offset != 0) | self.has_new_levels
            for j in np.flatnonzero(moved & (noise < 0.3 * self.scale) & ~self.coarser):
                if found := signatures.exact_response(self.x[:, j], self.z[:, j], gain[j], offset[j]):
                    gain[j], offset[j] = found
                    aligned[j] = found != (1, 0)
            noise = np.where(aligned, 0, np.maximum(noise, self.smeared * BLUR / 5 * self.scale))
            for j in np.flatnonzero(self.keeps_repeats & (noise > 0) & ~self.coarser):
                noise[j] *= not signatures.too_sharp_for(self.x[:, j], self.z[:, j], noise[j], self.step[j])
        touched = ((gain != 1) | (offset != 0) | (noise > 0) | mixed) & ~aligned
        # On a grid as fine as the source's, the likelihood has counted the rounding as noise.
        regridded = exact & (self.step > 0) & touched & ~self.coarser
        noise[regridded] = _before_rounding(noise[regridded], self.step[regridded])

        steps: list[kernels.Kernel] = []
        if "crosstalk" in settings:
            leak = settings["crosstalk"].numpy() * self.scale[:, None] / self.source_scale
            matrix = self._named(self._named(row) for row in np.diag(gain) + leak)
            steps.append(kernels.Crosstalk(matrix, self._named(self.source_centre)))
            gain, offset = np.ones_like(gain), offset - leak @ self.source_centre
        if (gain != 1).any() or offset.any():
            steps.append(kernels.GainOffset(self._named(gain), self._named(offset)))
        if "signal_noise" in settings:
            relative = settings["signal_noise"].abs().numpy() / np.hypot(1, self.centre / self.scale)
            steps.append(kernels.SignalNoise(self._named(relative)))
        if "correlated_noise" in settings:
            factor = settings["correlated_noise"].numpy() * self.scale[:, None]
            steps.append(kernels.CorrelatedNoise(self._named(factor.tolist())))
        if noise.any():
            steps.append(kernels.Noise(self._named(noise)))
        if (rounded := regridded | self.coarser).any():
            steps.append(kernels.Quantise(self._named(self.step, rounded), self._named(self.origin, rounded)))
        if (clipped := np.isfinite(self.low) | np.isfinite(self.high)).any():
            steps.append(kernels.Saturate(self._named(self.low, clipped), self._named(self.high, clipped)))
        if "confusion" in settings:
            steps += self._confusions(misreadings(settings["confusion"]).numpy())
        return kernels.Chain(*steps, self.lost).bind(self.schema)

    def _named(self, values: Iterable[Any], where: np.ndarray | None = None) -> dict[str, Any]:
        pairs = enumerate(zip(self.names, values, strict=True))
        return {name: value for j, (name, value) in pairs if where is None or where[j]}

    def _confusions(self, matrix: np.ndarray) -> list[kernels.Kernel]:
        steps: list[kernels.Kernel] = []
        for position, j in enumerate(self.categories):
            own, levels = self.layout.owner.numpy() == position, self.schema.categories[j] or []
            table: dict[str, dict[str, float]] = {}
            for (true, read), p in np.ndenumerate(matrix[np.ix_(own, own)]):
                if true != read and p > 0.005:
                    table.setdefault(levels[true], {})[levels[read]] = float(p)
            if table:
                steps.append(kernels.Confusion(self.schema.names[j], table))
        return steps


def _before_rounding(noise: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The noise that, once rounded to whole steps, has this standard deviation."""
    before, moves = np.linspace(0.1, 1, 50), np.arange(1, 7)[:, None]
    after = np.sqrt((2 * (2 * moves - 1) * ndtr((0.5 - moves) / before)).sum(0))
    small = np.interp(noise / step, np.r_[0, after], np.r_[0, before])
    return step * np.where(noise / step < after[-1], small, np.sqrt(np.abs((noise / step) ** 2 - 1 / 12)))


def _centre_and_scale(x: np.ndarray, fallback: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean and standard deviation of the columns with their extreme hundredths pulled in."""
    if not x.size:
        return fallback, fallback
    trimmed = x.clip(*np.nanquantile(x, [0.01, 0.99], axis=0))
    scale = np.where(
        np.ptp(np.nan_to_num(trimmed - np.nanmin(trimmed, 0)), 0) > 0, np.nanstd(trimmed, 0), np.nanstd(x, 0)
    )
    return np.nanmean(trimmed, 0), np.where(np.nanmax(x, 0) > np.nanmin(x, 0), scale, fallback)

"""The family of cameras that `auto` searches: optics, tone, sensor and compression, in that order."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch

from lecam.kernels import Chain, Kernel
from lecam.vision import kernels
from lecam.vision.kernels.optics import gaussian


class Range(NamedTuple):
    """A setting's value when it does nothing, its limits, and a change that is small but visible."""

    neutral: float
    low: float
    high: float
    step: float


_TAPS = [(i, j) for i in range(3) for j in range(-2, 3) if (i, j) > (0, 0)]
RANGES = {
    "blur": Range(0, 0, 8, 0.03),
    "noise": Range(0, 0, 1, 0.003),
    "shot_noise": Range(0, 0, 1, 0.01),
    "brightness": Range(0, -1, 1, 0.01),
    "contrast": Range(1, -300, 300, 0.02),
    "gamma": Range(0, -2, 2, 0.03),
    "exposure": Range(0, -10, 1, 0.05),
    "saturation": Range(1, 0, 4, 0.04),
    "red": Range(1, 0, 4, 0.02),
    "blue": Range(1, 0, 4, 0.02),
    "length": Range(0, 0, 32, 0.25),
    "angle": Range(0, -360, 360, 4),
    "grain": Range(0, 0, 4, 0.03),
    "shared": Range(0, 0, 1, 0.03),
    "quality": Range(100, 5, 100, 6),
    **{f"tap {k}": Range(0, -1, 1, 0.004) for k in range(len(_TAPS))},
}
PARTS = {
    "blur": ["blur"],
    "noise": ["noise"],
    "shot_noise": ["shot_noise"],
    "brightness": ["brightness"],
    "contrast": ["contrast"],
    "gamma": ["gamma"],
    "auto_exposure": ["exposure"],
    "colour": ["saturation", "red", "blue"],
    "motion_blur": ["length", "angle"],
    "convolution": [name for name in RANGES if name.startswith("tap")],
    "grain": ["grain", "shared"],
    "jpeg": [],
    "resize": [],
    "zoom": [],
    "clip": [],
}
"""What a user can ask for by name, and the settings of each."""
_STDS = np.geomspace(0.2, 10, 200)
_SPREADS = [float(np.sqrt(np.cov(range(len(taps := gaussian(torch.tensor(s)))), aweights=taps, ddof=0))) for s in _STDS]


@dataclass(frozen=True)
class Recipe:
    """One camera. `values` are its settings that are not neutral, and `level` the source's mean pixel.

    The sensor has `scale` times the target's pixels a side, and is resampled to them by `method`. If `early`, its
    noise (and compression, at `values["quality"]`) comes before that. `ending` is what the target's pixels show
    directly: their limits, their rounding and their last compression.
    """

    level: float
    ending: dict[str, Kernel]
    values: dict[str, float] = field(default_factory=dict)
    scale: float = 1
    method: str = "area"
    early: bool = False

    def __getitem__(self, name: str) -> float:
        return self.values.get(name, RANGES[name].neutral)

    def having(self, **values: float) -> "Recipe":
        """With these settings added or changed."""
        return replace(self, values=self.values | values)

    def without(self, *names: str) -> "Recipe":
        """With these settings back at neutral, or these endings gone."""
        values, ending = ({k: v for k, v in part.items() if k not in names} for part in (self.values, self.ending))
        return replace(self, values=values, ending=ending)  # type: ignore[arg-type]

    @property
    def complexity(self) -> int:
        """How many choices it took."""
        return len(self.values) + (self.scale != 1) + len(self.ending.keys() - {"range", "quantise"})

    def kernel(self, size: tuple[int, ...]) -> Chain:
        """The steps, for images of the target's `size` or, if the sensor is finer, of the sensor's."""
        sensor = [max(round(side * self.scale), 2) for side in size]
        shrink = [kernels.Resize(sensor)] * (self.scale < 1)
        resample = [kernels.Resize(size, self.method)] * (self.scale != 1)
        noise = list(self._noise())
        if self.early:
            noise.append(kernels.Jpeg(round(self["quality"])) if "quality" in self.values else kernels.Clip())
        middle = [*noise, *resample] if self.early else [*resample, *noise]
        return Chain(*self._optics(), *self._tone(), *shrink, *middle, *self.ending.values()).requires_grad_(False)

    def _optics(self) -> Iterator[Kernel]:
        if self["blur"]:
            yield kernels.Blur(_std(self["blur"]))
        if self["length"]:
            yield kernels.MotionBlur(self["length"], self["angle"] % 180)
        if any(taps := [self[name] for name in PARTS["convolution"]]):
            weights = np.zeros((5, 5))  # symmetric about the centre, since spectra do not show a filter's phase
            for (i, j), tap in zip(_TAPS, taps, strict=True):
                weights[2 + i, 2 + j] = weights[2 - i, 2 - j] = tap
            weights[2, 2] = 1 - weights.sum()
            yield kernels.Convolution(weights)

    def _tone(self) -> Iterator[Kernel]:
        if self["gamma"]:
            yield kernels.Gamma(np.exp(self["gamma"]))
        level = self.level ** np.exp(self["gamma"])
        if self["exposure"]:
            yield kernels.AutoExposure(self["exposure"], round(level, 4))
        if self["contrast"] != 1:
            yield kernels.Contrast(self["contrast"], round(level, 4))
        if self["brightness"]:
            yield kernels.Brightness(self["brightness"])
        if any(self[name] != 1 for name in PARTS["colour"]):
            yield kernels.Colour([self["red"], 1, self["blue"]], self["saturation"])

    def _noise(self) -> Iterator[Kernel]:
        if self["shot_noise"]:
            yield kernels.ShotNoise(self["shot_noise"])
        if self["noise"] and self.values.keys() & PARTS["grain"]:
            yield kernels.Grain(self["noise"], _std(self["grain"]), self["shared"])
        elif self["noise"]:
            yield kernels.Noise(self["noise"])


def _std(spread: float) -> float:
    """The Gaussian whose sampled taps have this spread. Fitting `std` itself would stall: below 0.3 it does nothing."""
    return float(np.interp(spread, _SPREADS, _STDS))

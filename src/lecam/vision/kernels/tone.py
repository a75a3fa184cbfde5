"""Kernels that change each pixel's value."""

from collections.abc import Sequence

import torch
from torch import Generator, Tensor

from lecam.vision.kernels.base import ImageKernel, luma, rounded


class Brightness(ImageKernel):
    """Add `offset` to every pixel."""

    kind = "brightness"
    offset: Tensor

    def __init__(self, offset: float) -> None:
        super().__init__(offset=offset)

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        return x + self.offset


class Contrast(ImageKernel):
    """Multiply each pixel's distance from `pivot` by `factor`. A negative factor gives a negative image."""

    kind = "contrast"
    fixed = ("pivot",)
    factor: Tensor

    def __init__(self, factor: float, pivot: float = 0.5) -> None:
        super().__init__(factor=factor)
        self.pivot = float(pivot)

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        return torch.addcmul(self.pivot * (1 - self.factor), x, self.factor)


class AutoExposure(ImageKernel):
    """Move each image's mean towards `level`, by the share `pull` of the way."""

    kind = "auto_exposure"
    fixed = ("level",)
    pull: Tensor

    def __init__(self, pull: float, level: float = 0.5) -> None:
        super().__init__(pull=pull)
        self.level = float(level)

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        return x + self.pull * (self.level - x.mean((1, 2, 3), keepdim=True))


class Gamma(ImageKernel):
    """Raise each pixel to `power`; above 1 darkens."""

    kind = "gamma"
    limits = {"power": (0.01, 100)}
    power: Tensor

    def __init__(self, power: float) -> None:
        super().__init__(power=power)

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        return (x.clamp_min(1e-12).log() * self.power).exp()


class Colour(ImageKernel):
    """Scale the distance from grey by `saturation`, then red, green and blue by their `gains`."""

    kind = "colour"
    arrays = ("gains",)
    gains: Tensor
    saturation: Tensor

    def __init__(self, gains: Sequence[float] = (1.0, 1.0, 1.0), saturation: float = 1.0) -> None:
        super().__init__(gains=gains, saturation=saturation)
        self.check(self.gains.shape == (3,), "gains must be three numbers")

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        return torch.lerp(luma(x), x, self.saturation) * self.gains[:, None, None]


class Grey(ImageKernel):
    """Keep the brightness alone, as one channel."""

    kind = "grey"

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        return luma(x)


class Clip(ImageKernel):
    """Hold every pixel between `low` and `high`."""

    kind = "clip"
    fixed = ("low", "high")

    def __init__(self, low: float = 0.0, high: float = 1.0) -> None:
        super().__init__()
        self.low, self.high = float(low), float(high)
        self.check(self.low <= self.high, "low must not exceed high")

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        return x.clamp(self.low, self.high)


class Quantise(ImageKernel):
    """Round every pixel to a multiple of `step`; by default, to eight bits."""

    kind = "quantise"
    fixed = ("step",)

    def __init__(self, step: float = 1 / 255) -> None:
        super().__init__()
        self.step = float(step)
        self.check(self.step > 0, "step must be positive")

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        return rounded(x / self.step).mul_(self.step)

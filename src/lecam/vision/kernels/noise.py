"""Kernels that add noise."""

import torch
from torch import Generator, Tensor

from lecam.kernels.base import normal
from lecam.vision.kernels.base import ImageKernel
from lecam.vision.kernels.optics import WIDEST, gaussian, smoothed


class Noise(ImageKernel):
    """Add independent noise, N(0, std²), to every pixel and channel."""

    kind = "noise"
    limits = {"std": (0, 10)}
    std: Tensor

    def __init__(self, std: float) -> None:
        super().__init__(std=std)

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        return torch.addcmul(x, self.std, normal(x.shape, x, generator))


class ShotNoise(ImageKernel):
    """Add normal noise of standard deviation scale·√x, as from counting 1/scale² photons in a white pixel."""

    kind = "shot_noise"
    limits = {"scale": (0, 10)}
    scale: Tensor

    def __init__(self, scale: float) -> None:
        super().__init__(scale=scale)

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        return torch.addcmul(x, self.scale * x.detach().relu().sqrt_(), normal(x.shape, x, generator))


class Grain(ImageKernel):
    """Add noise of `std` that is blurred over `size` pixels. The channels have `shared` of its variance in common."""

    kind = "grain"
    limits = {"std": (0, 10), "size": (0, WIDEST), "shared": (0, 1)}
    std: Tensor
    size: Tensor
    shared: Tensor

    def __init__(self, std: float, size: float = 0.0, shared: float = 0.0) -> None:
        super().__init__(std=std, size=size, shared=shared)

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        shared, taps = self.shared.clamp(1e-9, 1 - 1e-7), gaussian(self.size)
        own, common = normal(x.shape, x, generator), normal(x[:, :1].shape, x, generator)
        grain = smoothed((1 - shared).sqrt() * own + shared.sqrt() * common, taps)
        return torch.addcmul(x, self.std / (taps @ taps), grain)

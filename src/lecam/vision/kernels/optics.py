"""Kernels that spread light over neighbouring pixels, or change the grid."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional

from lecam.vision.kernels.base import ImageKernel

WIDEST = 256
"""The largest blur, in pixels."""
METHODS = ("area", "bilinear", "bicubic")


class Blur(ImageKernel):
    """Convolve with a Gaussian of standard deviation `std` pixels, sampled at the pixels' centres."""

    kind = "blur"
    limits = {"std": (0, WIDEST)}
    std: Tensor

    def __init__(self, std: float) -> None:
        super().__init__(std=std)

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        return smoothed(x, gaussian(self.std))


class MotionBlur(ImageKernel):
    """Smear along a line of `length` pixels, at `angle` degrees anticlockwise from the horizontal."""

    kind = "motion_blur"
    limits = {"length": (0, WIDEST)}
    length: Tensor
    angle: Tensor

    def __init__(self, length: float, angle: float = 0.0) -> None:
        super().__init__(length=length, angle=angle)

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        reach = max(math.ceil(self.length.item() / 2), 1)
        pixels = torch.arange(-reach, reach + 1, device=x.device)[:, None]
        path = self.length * ((torch.arange(8 * reach, device=x.device) + 0.5) / (8 * reach) - 0.5)
        angle = self.angle.deg2rad()
        down, across = ((1 - (pixels - path * part).abs()).relu() for part in (-angle.sin(), angle.cos()))
        return convolved(x, down @ across.T / len(path))


class Convolution(ImageKernel):
    """Filter every channel with a matrix of `weights`, whose sides are odd."""

    kind = "convolution"
    arrays = ("weights",)
    weights: Tensor

    def __init__(self, weights: Any) -> None:
        super().__init__(weights=weights)
        self.check(self.weights.ndim == 2 and self.weights.numel() % 2, "weights must be a matrix with odd sides")

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        return convolved(x, self.weights)


class Resize(ImageKernel):
    """Resample to `size`, (height, width). By "area" each new pixel averages what it covers, as a sensor does."""

    kind = "resize"
    fixed = ("size", "method")

    def __init__(self, size: Sequence[int], method: str = "area") -> None:
        super().__init__()
        self.size, self.method = [int(side) for side in size], method
        self.check(len(self.size) == 2 and 1 <= min(self.size) <= max(self.size) <= 2**14, "size is (height, width)")
        self.check(method in METHODS, f"method must be one of {', '.join(METHODS)}")

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        return resized(x, self.size, self.method)


class Zoom(ImageKernel):
    """Reframe: magnify by `factor` about a centre moved by `shift` of the frame. Each is (down, across)."""

    kind = "zoom"
    arrays = ("factor", "shift")
    limits = {"factor": (0.01, 100)}
    factor: Tensor
    shift: Tensor

    def __init__(self, factor: Sequence[float], shift: Sequence[float] = (0.0, 0.0)) -> None:
        super().__init__(factor=factor, shift=shift)
        self.check(self.factor.shape == self.shift.shape == (2,), "factor and shift are each (down, across)")

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        affine = torch.cat([(1 / self.factor).flip(0).diag(), 2 * self.shift.flip(0)[:, None]], 1)
        grid = functional.affine_grid(affine[None], [1, *x.shape[1:]], align_corners=False).expand(len(x), -1, -1, -1)
        return functional.grid_sample(x, grid, padding_mode="border", align_corners=False)


def gaussian(std: Tensor) -> Tensor:
    """The taps of a one-dimensional Gaussian filter."""
    reach = max(round(4 * abs(std.item())), 1)
    return (-0.5 * (torch.arange(-reach, reach + 1, device=std.device) / std.abs().clamp_min(0.01)) ** 2).softmax(0)


def smoothed(x: Tensor, taps: Tensor) -> Tensor:
    """Filter down and across with the same taps. Beyond the edge, the image is mirrored."""
    if max(x.shape[2:]) > 24 * len(taps):
        return convolved(convolved(x, taps[:, None]), taps[None])

    def matrix(side: int) -> Tensor:  # on small images, a product of matrices is several times faster
        columns = _mirrored(side, len(taps) // 2, x.device).unfold(0, len(taps), 1)
        return taps.new_zeros(side, side).scatter_add(1, columns, taps.expand(side, -1))

    return matrix(x.shape[2]) @ (x @ matrix(x.shape[3]).T)


def convolved(x: Tensor, weights: Tensor) -> Tensor:
    """Filter each channel with one matrix. Beyond the edge, the image is mirrored."""
    planes = x.flatten(0, 1)
    for axis in (1, 2):
        planes = planes.index_select(axis, _mirrored(planes.shape[axis], weights.shape[axis - 1] // 2, x.device))
    return functional.conv2d(planes[None], weights.expand(len(planes), 1, -1, -1), groups=len(planes)).view(x.shape)


def _mirrored(side: int, reach: int, device: torch.device) -> Tensor:
    return torch.from_numpy(np.pad(np.arange(side), reach, "symmetric")).to(device)


def resized(x: Tensor, size: Sequence[int], method: str = "bilinear") -> Tensor:
    """Images at another size, smoothed first where they shrink."""
    if list(x.shape[2:]) == list(size):
        return x
    if method != "area":
        return functional.interpolate(x, list(size), mode=method, antialias=True)

    def overlaps(old: int, new: int) -> Tensor:
        edges = torch.linspace(0, old, new + 1, device=x.device)[:, None] - torch.arange(old, device=x.device)
        return edges.clamp(0, 1).diff(dim=0) * (new / old)

    return overlaps(x.shape[2], size[0]) @ (x @ overlaps(x.shape[3], size[1]).T)

"""Numbers that say how an image was taken rather than what it shows: its spectrum, tones, noise and grid."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from lecam.vision.kernels.base import luma

_RADII = (0.045, 0.08, 0.125, 0.18, 0.25, 0.33, 0.42, 0.52)
"""The edges of the spectrum's rings, in cycles per pixel."""


def statistics(x: Tensor, spread: float) -> Tensor:
    """One row for each image. `spread`, the standard deviation of typical pixels, sets what counts as faint."""
    x = x / spread
    floor, grey = 1e-4, luma(x)
    parts = [_log_bands(grey, 4, floor), _tones(x * spread), _texture(grey[:, 0], floor), x.mean((2, 3))]
    parts.append((grey.mean((2, 3)) - 0.5 / spread).square())
    if x.shape[1] == 3:
        colour = x[:, ::2] - x[:, 1:2]  # whose faintest detail is only the decoder's way of rounding
        parts += [_log_bands(colour, 1, 50 * floor), (x.var((2, 3)) + floor).log()]
    return torch.cat(parts, 1)


def ring_spectrum(x: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies in cycles per pixel, and each image's mean power at them, over its channels."""
    rings = max(min(x.shape[2:]) // 2, 2)
    ring = (_frequencies(*x.shape[2:])[0] * 2 * rings).round().long().flatten()
    counts = ring.bincount(minlength=rings + 1).clamp_min(1)
    means = x.new_zeros(len(x), len(counts)).index_add_(1, ring, _power(x)) / counts
    return np.arange(1, rings + 1) / (2 * rings), means[:, 1 : rings + 1].numpy()


def _power(x: Tensor) -> Tensor:
    """The periodogram, averaged over channels. The images fade at their edges, which would leak power otherwise."""
    waves = torch.fft.rfft2((x - x.mean((2, 3), keepdim=True)) * _window(*x.shape[2:]), norm="ortho")
    return (waves.real.square() + waves.imag.square()).mean(1).flatten(1)


def _log_bands(x: Tensor, directions: int, floor: float) -> Tensor:
    return (_power(x) @ _bands(*x.shape[2:], directions) + floor).log()


def _tones(x: Tensor) -> Tensor:
    """A smooth summary of the histogram, from every third value, and the shares near black and white."""
    values = x.flatten(1)[:, :: 3 if x[0].numel() > 1000 else 1].clamp(-0.5, 1.5)
    waves = [torch.cos(k * torch.pi * values).mean(1) for k in range(1, 7)]
    return torch.stack([*waves, *((1 - 40 * (values - end).abs()).relu().mean(1) for end in (0, 1))], 1)


def _texture(grey: Tensor, floor: float) -> Tensor:
    """How fine detail is distributed: how sparsely, over which tones, and on what grid."""
    down, across = grey.diff(dim=1), grey.diff(dim=2)
    fine = down.diff(dim=2).abs() + floor**0.5
    level = (grey[:, 1:, 1:] + grey[:, :-1, :-1] + grey[:, 1:, :-1] + grey[:, :-1, 1:]) / 4
    level, size, logs = level - level.mean((1, 2), keepdim=True), fine.mean((1, 2)), fine.log()
    logs = logs - (typical := logs.mean((1, 2), keepdim=True))
    columns = [size.log(), typical.flatten(), (logs * level).mean((1, 2)), (logs * level.square()).mean((1, 2))]
    steps = [down.abs().mean(2) + floor**0.5, across.abs().mean(1) + floor**0.5]
    columns += [step.mean(1).log() for step in steps]
    for period in (2, 4, 8):
        if min(grey.shape[1:]) > period:
            columns.append(sum((step[:, period - 1 :: period].mean(1) / step.mean(1)).log() for step in steps))  # type: ignore[arg-type]
    return torch.stack(columns, 1)


@cache
def _window(height: int, width: int) -> Tensor:
    window = np.outer(*(_taper(side) for side in (height, width)))
    return torch.tensor(window / np.sqrt(np.mean(window**2)), dtype=torch.float32)


def _taper(side: int) -> np.ndarray:
    """Tukey's window, which fades over 30% at each end. SciPy's takes a third of a second to import."""
    place = np.arange(1, side + 1) / (side + 1)
    return np.sin(np.pi / 2 * (np.minimum(place, 1 - place) / 0.3).clip(max=1)) ** 2


def _frequencies(height: int, width: int) -> tuple[Tensor, Tensor]:
    down, across = torch.fft.fftfreq(height)[:, None], torch.fft.rfftfreq(width)
    return torch.hypot(down, across), torch.atan2(down, across)


@cache
def _bands(height: int, width: int, directions: int) -> Tensor:
    """A matrix that averages the periodogram over each ring and direction."""
    radius, angle = _frequencies(height, width)
    direction = (angle / torch.pi * directions).round().long() % directions
    band = torch.bucketize(radius, torch.tensor(_RADII)) * directions + direction
    band = band.masked_fill(radius == 0, -1).flatten()
    masks = (band[:, None] == band.unique()[1:]).float()
    return masks / masks.sum(0)

"""JPEG compression as a kernel, and finding its quality in pixels."""

import io
from functools import cache

import numpy as np
import torch
from scipy.fft import dct
from torch import Generator, Tensor
from torch.nn import functional

from lecam.errors import needs
from lecam.vision.kernels.base import LUMA, ImageKernel, luma, rounded

_COSINES = torch.tensor(np.kron(*[dct(np.eye(8), axis=0, norm="ortho")] * 2), dtype=torch.float32)
_Y = np.array(LUMA)
_TO_YCC = torch.tensor(np.array([_Y, (np.eye(3)[2] - _Y) / 1.772, (np.eye(3)[0] - _Y) / 1.402]), dtype=torch.float32)


class Jpeg(ImageKernel):
    """Compress and restore, with the standard tables at `quality` (1 to 100) and, if `subsample`, halved colour."""

    kind = "jpeg"
    fixed = ("quality", "subsample")

    def __init__(self, quality: int, subsample: bool = True) -> None:
        super().__init__()
        self.quality, self.subsample = round(quality), bool(subsample)
        self.check(1 <= self.quality <= 100, "quality must be from 1 to 100")

    def forward(self, x: Tensor, generator: Generator) -> Tensor:
        (height, width), tables = x.shape[2:], _tables(self.quality).to(x.device)
        x = functional.pad(255 * x.clamp(0, 1) - 128, (0, -width % 16, 0, -height % 16), mode="replicate")
        if x.shape[1] == 1:
            x = _compressed(x, tables[0])
        else:
            x = _mixed(_TO_YCC, x)
            colour = _compressed(functional.avg_pool2d(x[:, 1:], 2) if self.subsample else x[:, 1:], tables[1])
            colour = rounded(functional.interpolate(colour, x.shape[2:], mode="bilinear"))
            x = _mixed(_TO_YCC.inverse(), torch.cat([_compressed(x[:, :1], tables[0]), colour], 1))
        return (x[:, :, :height, :width] + 128).clamp(0, 255) / 255


def last_quality(x: Tensor) -> int | None:
    """The quality at which these images were last compressed, if their cosine coefficients still sit on its steps."""
    height, width = (side - side % 8 for side in x.shape[2:])
    if not height or not width:
        return None
    coefficients = (_blocks(255 * luma(x)[:, :, :height, :width] - 128) @ _COSINES.T).reshape(-1, 64)[:4000, 1:]

    def evidence(quality: int) -> float:
        steps = coefficients / _tables(quality)[0, 1:]
        agreement = torch.cos(2 * torch.pi * steps[steps.abs() > 0.5])  # small ones would sit on any table's zero
        return float(agreement.sum() / (len(agreement) + 100))

    best = max(range(5, 98), key=evidence)
    return best if evidence(best) > 0.3 else None


@cache
def _tables(quality: int) -> Tensor:
    """The steps for brightness and for colour, as Pillow's encoder sets them."""
    with needs("vision"):
        from PIL import Image

    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "JPEG", quality=quality)
    return torch.tensor(list(Image.open(file).quantization.values()), dtype=torch.float32)  # type: ignore[attr-defined]


def _mixed(matrix: Tensor, x: Tensor) -> Tensor:
    return (matrix.to(x.device) @ x.flatten(2)).view(x.shape)


def _blocks(x: Tensor) -> Tensor:
    return x.unfold(2, 8, 8).unfold(3, 8, 8).flatten(4)


def _compressed(x: Tensor, steps: Tensor) -> Tensor:
    cosines = _COSINES.to(x.device)
    blocks = rounded(_blocks(x) @ (cosines.T / steps)) @ (steps[:, None] * cosines)
    return rounded(blocks).clamp(-128, 127).unflatten(4, (8, 8)).transpose(3, 4).reshape(x.shape)

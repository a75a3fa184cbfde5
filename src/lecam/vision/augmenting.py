"""Small changes that leave an image's label as it is."""

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional

from lecam.vision.images import Images
from lecam.vision.kernels.base import luma
from lecam.vision.kernels.optics import resized

MOST_TESTED = 3000


def varied(x: Tensor, flipped: Tensor, generator: Generator) -> Tensor:
    """Mirror the `flipped` images, and move each by up to a sixteenth of its size."""
    height, width = x.shape[2:]
    down, across = (round(side / 16) for side in (height, width))
    x = functional.pad(torch.where(flipped[:, None, None, None], x.flip(3), x), (across, across, down, down), "reflect")
    top, left = (
        torch.randint(2 * most + 1, (len(x),), generator=generator, device=x.device) for most in (down, across)
    )
    return x.unfold(2, height, 1).unfold(3, width, 1)[torch.arange(len(x), device=x.device), :, top, left].contiguous()


def is_mirror_safe(images: Images, y: np.ndarray, rows: np.ndarray) -> bool:
    """Whether every class looks the same in a mirror, as animals do and digits do not.

    Mirroring changes an image's responses to random filters. In a symmetric class, those changes average out.
    """
    filters = torch.randn(24, 1, 5, 5, generator=Generator().manual_seed(0))
    filters -= filters.mean((2, 3), keepdim=True)

    def responses(x: Tensor) -> Tensor:
        edges = functional.conv2d(resized(luma(x), (32, 32)), filters).relu()
        return functional.adaptive_avg_pool2d(edges, 3).flatten(1)

    rows = rows[:MOST_TESTED]
    changes = torch.cat([responses(x) - responses(x.flip(3)) for x in images.batches(rows)]).numpy()
    for own in (changes[y[rows] == label] for label in np.unique(y[rows])):
        consistency = len(own) * np.mean(own.mean(0) ** 2 / (np.mean(own**2, axis=0) + 1e-12))  # about 1 by chance
        if consistency > max(3, 1 + 0.05 * len(own)):
            return False
    return True

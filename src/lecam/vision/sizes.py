"""The limits on images, and the size at which they are read."""

from dataclasses import dataclass

import numpy as np

from lecam.data.findings import Finding
from lecam.errors import InputError

MAX_SIDE = 256
LEAST_SIDE, MOST_SIDE = 4, 2048
MOST_IMAGES = 5_000_000
MOST_PIXELS = 160_000_000
"""In one image, as it is stored."""


@dataclass(frozen=True)
class Sizing:
    """Images are read at `size` or, without one, at their own, shrunk to at most `max_side` pixels."""

    max_side: int = MAX_SIDE
    size: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.max_side, int) or not LEAST_SIDE <= self.max_side <= MOST_SIDE:
            raise InputError(
                f"max_side must be a whole number from {LEAST_SIDE} to {MOST_SIDE}, not {self.max_side!r}."
            )

    def choose(self, sizes: np.ndarray, where: str) -> tuple[tuple[int, int], list[Finding]]:
        """One size for images with these heights and widths, (n, 2), and a note if any has to change."""
        own = np.quantile(sizes, 0.5, axis=0, method="lower").tolist()
        height, width = self.size or (round(side * min(self.max_side / max(own), 1)) for side in own)
        if min(height, width) < LEAST_SIDE:
            raise InputError(f"Images must be at least {LEAST_SIDE} pixels a side, not {height} × {width}.")
        changed = (sizes != (height, width)).any(1).sum()
        if (sizes == own).all():
            message = f"The images in {where} are resized from {own[0]} × {own[1]} to {height} × {width} pixels."
        else:
            message = f"The images in {where} differ in size, so {changed:,} are resized to {height} × {width} pixels."
        return (height, width), [Finding("resized_images", message)] if changed else []


def check_count(count: int, where: str) -> None:
    """Refuse too many images."""
    if count > MOST_IMAGES:
        raise InputError(f"There are {count:,} images in {where}, and at most {MOST_IMAGES:,} are read. Give a sample.")


def too_large(which: str) -> InputError:
    """The error for images of too many pixels."""
    return InputError(f"An image may have at most {MOST_PIXELS // 10**6} megapixels; shrink or crop {which}.")

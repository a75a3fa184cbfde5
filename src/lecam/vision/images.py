"""A set of images of one size, which may be larger than memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from lecam.data.findings import Finding
from lecam.vision.pixels import BATCH_VALUES, as_tensor


@dataclass(frozen=True)
class Images:
    """Pixels, (n, height, width, 1 or 3), as 8 or 16-bit integers or floats from 0 to 1, with any labels and files."""

    pixels: np.ndarray
    name: str = "the images"
    labels: pd.Series | None = None
    files: list[str] | None = None
    findings: list[Finding] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.pixels)

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.pixels.shape[1], self.pixels.shape[2]

    @property
    def channels(self) -> int:
        """1 for grey, and 3 for colour."""
        return self.pixels.shape[3]

    @cached_property
    def prints(self) -> np.ndarray:
        """A number for each image's pixels."""
        digests = (blake2b(image.tobytes(), digest_size=8).digest() for image in self.pixels)
        return np.frombuffer(b"".join(digests), dtype=np.uint64)

    def shuffled(self, seed: int) -> np.ndarray:
        """The distinct images' numbers in a random order, which does not depend on their order or labels."""
        return np.random.default_rng(seed).permutation(np.unique(self.prints, return_index=True)[1])

    def tensor(self, rows: Any) -> Tensor:
        """Some of the images as floats from 0 to 1, (n, channels, height, width)."""
        return as_tensor(self.pixels[rows])

    def few(self, rows: np.ndarray, count: int = 32) -> Tensor:
        """The first `count` of these images, or fewer if they are large."""
        return self.tensor(rows[: min(count, 2**23 // math.prod(self.size) or 1)])

    def batches(self, rows: np.ndarray | None = None) -> Iterator[Tensor]:
        """These images, or all of them, a few at a time."""
        rows = np.arange(len(self)) if rows is None else rows
        step = max(BATCH_VALUES // self.pixels[0].size, 1)
        return (self.tensor(rows[start : start + step]) for start in range(0, len(rows), step))

    def identifiers(self) -> dict[str, Any]:
        """Each image's file or, in an array, its number from 1, as a named column."""
        return {"file": self.files} if self.files else {"image": np.arange(len(self)) + 1}


@dataclass(frozen=True)
class Survey:
    """Images whose headers have been read, and whose pixels `decode` will give."""

    decode: Callable[[], np.ndarray]
    name: str
    labels: pd.Series | None
    files: list[str] | None
    findings: list[Finding]

    def read(self) -> Images:
        """Decode them."""
        return Images(self.decode(), self.name, self.labels, self.files, self.findings)

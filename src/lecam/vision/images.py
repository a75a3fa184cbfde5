"""A set of images of one size, which may be larger than memory."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lecam.data.findings import Finding
from lecam.errors import InputError

MOST_IN_MEMORY = 2**28
"""Pixels of more bytes than this lie in a temporary file, and are read as they are needed."""
BATCH_VALUES = 2**19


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

    def batches(self, rows: np.ndarray | None = None) -> Iterator[Tensor]:
        """These images, or all of them, a few at a time."""
        rows = np.arange(len(self)) if rows is None else rows
        step = max(BATCH_VALUES // self.pixels[0].size, 1)
        return (self.tensor(rows[start : start + step]) for start in range(0, len(rows), step))

    def identifiers(self) -> pd.DataFrame:
        """Each image's file or, in an array, its number from 1."""
        return pd.DataFrame({"file": self.files} if self.files else {"image": np.arange(len(self)) + 1})


def white(dtype: Any) -> int:
    """The value of a white pixel."""
    return 1 if np.dtype(dtype).kind == "f" else np.iinfo(dtype).max


def as_tensor(pixels: np.ndarray) -> Tensor:
    """Stored pixels, channels last, as floats from 0 to 1, channels first."""
    return torch.from_numpy(np.array(pixels.transpose(0, 3, 1, 2), np.float32, order="C")).div_(white(pixels.dtype))


def as_pixels(x: Tensor, dtype: Any = np.uint8) -> np.ndarray:
    """Undo `as_tensor`."""
    x = x.detach().cpu().permute(0, 2, 3, 1)
    return (x if white(dtype) == 1 else (x.clamp(0, 1) * white(dtype)).round()).numpy().astype(dtype)


def storage(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Room for pixels: in memory if they are few, and else in a file that vanishes with the array."""
    if np.prod(shape) * np.dtype(dtype).itemsize <= MOST_IN_MEMORY:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)


def checked(pixels: np.ndarray, where: str) -> np.ndarray:
    """An array of images in the form that `Images` keeps: alpha is laid over mid-grey, and grey has a channel."""
    if pixels.ndim not in (3, 4) or not pixels.size or pixels.dtype.kind not in "buif":
        raise InputError(
            f"Images must be numbers of shape (n, height, width, channels), but {where} has {pixels.shape}."
        )
    pixels = pixels[..., None] if pixels.ndim == 3 else pixels
    if pixels.shape[3] > 4:
        hint = " Channels come last: try transpose(0, 2, 3, 1)." * (pixels.shape[1] <= 4)
        raise InputError(f"Images may have 1 to 4 channels, but those in {where} have {pixels.shape[3]}.{hint}")
    if pixels.dtype.kind == "f":
        if not (pixels.min() >= -4 and pixels.max() <= 4):
            found = (
                f"run from {pixels.min():g} to {pixels.max():g}" if np.isfinite(pixels).all() else "are not all finite"
            )
            raise InputError(f"Float pixels must run from 0 (black) to 1 (white), but those in {where} {found}.")
    elif pixels.dtype.kind == "b":
        pixels = pixels.astype(np.float32)
    elif pixels.dtype.kind != "u" or pixels.dtype.itemsize > 2:
        if pixels.min() < 0 or pixels.max() > 255:
            raise InputError(
                f"Pixels of type {pixels.dtype} must be 0 to 255; convert {where} to uint16, or to 0 to 1."
            )
        pixels = pixels.astype(np.uint8)
    if pixels.shape[3] in (2, 4):
        x = as_tensor(pixels)
        return as_pixels(0.5 + x[:, -1:] * (x[:, :-1] - 0.5), pixels.dtype)
    return pixels

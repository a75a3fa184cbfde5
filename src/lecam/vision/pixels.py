"""Arrays of pixels, (n, height, width, channels): checking, converting and finding room for them."""

import math
import shutil
import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lecam.errors import InputError
from lecam.vision.kernels.base import with_channels
from lecam.vision.kernels.optics import resized

MOST_IN_MEMORY = 2**28
"""Pixels of more bytes than this lie in a temporary file, and are read as they are needed."""
BATCH_VALUES = 2**19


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
    if (needed := math.prod(shape) * np.dtype(dtype).itemsize) <= MOST_IN_MEMORY:
        return np.empty(shape, dtype)
    if needed > (free := shutil.disk_usage(home := tempfile.gettempdir()).free):
        raise InputError(
            f"The pixels need {needed / 1e9:,.1f} GB, but {home} has {free / 1e9:,.1f} GB free. Set TMPDIR to a larger "
            "disk, or give fewer or smaller images."
        )
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)


def gathered(parts: Iterable[np.ndarray], count: int) -> np.ndarray:
    """Batches of `count` images in all, joined in `storage`."""
    done = 0
    for part in parts:
        if not done:
            pixels = storage((count, *part.shape[1:]), part.dtype)
        pixels[done : done + len(part)], done = part, done + len(part)
    return pixels


def check_shape(shape: tuple[int, ...], dtype: np.dtype, where: str) -> None:
    """Refuse an array that is not a set of images."""
    if len(shape) not in (3, 4) or not all(shape) or dtype.kind not in "buif":
        raise InputError(f"Images must be numbers of shape (n, height, width, channels), but {where} has {shape}.")
    if len(shape) == 4 and shape[3] > 4:
        hint = " Channels come last: try transpose(0, 2, 3, 1)." * (shape[1] <= 4)
        raise InputError(f"Images may have 1 to 4 channels, but those in {where} have {shape[3]}.{hint}")


def is_plain(pixels: np.ndarray) -> bool:
    """Whether these are floats, or 8 or 16-bit integers, without alpha: as `Images` keeps them."""
    return _kept_type(pixels.dtype) == pixels.dtype and pixels.shape[3:] not in ((2,), (4,))


def conformed(
    pixels: np.ndarray, size: tuple[int, ...], where: str, channels: int | None = None, dtype: Any = None
) -> np.ndarray:
    """Images at `size`, with 1 or 3 `channels` and of a plain `dtype`: by default, their own. Alpha shows mid-grey."""
    check_shape(pixels.shape, pixels.dtype, where)
    _check_range(pixels, where)
    pixels, kept = pixels[..., None] if pixels.ndim == 3 else pixels, _kept_type(pixels.dtype)
    channels, dtype = channels or (1 if pixels.shape[3] < 3 else 3), kept if dtype is None else dtype
    if pixels.shape[1:] == (*size, channels) and pixels.dtype == dtype:
        return pixels

    def narrowed(strip: np.ndarray) -> Tensor:
        x = as_tensor(strip.astype(kept, copy=False))
        x = 0.5 + x[:, -1:] * (x[:, :-1] - 0.5) if x.shape[1] in (2, 4) else x
        return resized(x, (x.shape[2], size[1]))

    # A few rows at a time, since a large image would not fit in memory as floats.
    strips = np.array_split(pixels, min(pixels.size // (2 * BATCH_VALUES) + 1, pixels.shape[1]), axis=1)
    return as_pixels(with_channels(resized(torch.cat(list(map(narrowed, strips)), 2), size), channels), dtype)


def _kept_type(dtype: np.dtype) -> np.dtype:
    if dtype.kind == "f" or dtype.kind == "u" and dtype.itemsize <= 2:
        return dtype
    return np.dtype(np.float32 if dtype.kind == "b" else np.uint8)


def _check_range(pixels: np.ndarray, where: str) -> None:
    if pixels.dtype.kind == "f":
        low, high = pixels.min(), pixels.max()
        if not -4 <= low <= high <= 4:
            found = f"run from {low:g} to {high:g}" if np.isfinite([low, high]).all() else "are not all finite"
            raise InputError(f"Float pixels must run from 0 (black) to 1 (white), but those in {where} {found}.")
    elif _kept_type(pixels.dtype) != pixels.dtype and (pixels.min() < 0 or pixels.max() > 255):
        raise InputError(f"Pixels of type {pixels.dtype} must be 0 to 255; convert {where} to uint16, or to 0 to 1.")

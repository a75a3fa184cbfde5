"""Read images from folders, npz files and arrays."""

import os
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from lecam.data.findings import Finding, listing
from lecam.errors import InputError
from lecam.vision.folders import read_folder
from lecam.vision.images import BATCH_VALUES, Images, as_pixels, as_tensor, checked, storage
from lecam.vision.kernels.optics import resized

MAX_SIDE = 256
LEAST_SIDE, MOST_SIDE = 4, 2048
_NAMES = {"images": ("images", "x", "data", "arr_0"), "labels": ("labels", "y", "label", "arr_1")}


def read_images(images: Any, *, max_side: int = MAX_SIDE, size: tuple[int, int] | None = None) -> Images:
    """Read a folder, an image file, an npz file, an array (n, height, width, channels), or (array, labels).

    All are brought to `size`, which by default is their median size, shrunk to at most `max_side` pixels.
    """
    if not isinstance(max_side, int) or not LEAST_SIDE <= max_side <= MOST_SIDE:
        raise InputError(f"max_side must be a whole number from {LEAST_SIDE} to {MOST_SIDE}, not {max_side!r}.")

    def fitted(own: tuple[int, ...]) -> tuple[int, int]:
        height, width = (round(side * min(max_side / max(own), 1)) for side in own)
        if min(size or (height, width)) < LEAST_SIDE:
            raise InputError(f"Images must be at least {LEAST_SIDE} pixels a side, not {height} × {width}.")
        return size or (height, width)

    if isinstance(images, Images):
        return images
    if not isinstance(images, str | os.PathLike):
        pixels, labels = images if isinstance(images, tuple) and len(images) == 2 else (images, None)
        return _from_array(_as_array(pixels), labels, "the array", fitted)
    if not (path := Path(images)).exists():
        raise InputError(f"{path} does not exist.")
    return _read_npz(path, fitted) if path.suffix.lower() == ".npz" else read_folder(path, fitted)


def _as_array(pixels: Any) -> np.ndarray:
    try:
        return np.asarray(pixels)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"These images do not form one array; files may differ in size, arrays not ({error})."
        ) from error


def _from_array(pixels: np.ndarray, labels: Any, name: str, fitted: Any) -> Images:
    if pixels.ndim == 3 and pixels.shape[2] <= 4:
        raise InputError(f"Shape {pixels.shape}, in {name}, looks like a single image; give a set of one, image[None].")
    images = Images(checked(pixels, name), name)
    if (size := fitted(images.size)) != images.size:
        smaller = storage((len(images), *size, images.channels), images.pixels.dtype)
        for rows in np.array_split(np.arange(len(images)), min(images.pixels.size // BATCH_VALUES + 1, len(images))):
            smaller[rows] = as_pixels(resized(as_tensor(images.pixels[rows]), size), smaller.dtype)
        message = "The images in {} are read at {} × {} pixels, not {} × {}.".format(name, *size, *images.size)
        images = Images(smaller, name, findings=[Finding("resized_images", message)])
    if labels is None:
        return images
    labels = np.asarray(labels)
    if labels.shape not in ((len(images),), (len(images), 1)):
        raise InputError(f"There are {len(images):,} images in {name}, but its labels have shape {labels.shape}.")
    return replace(images, labels=pd.Series(labels.ravel().astype(str if labels.dtype.kind == "S" else labels.dtype)))


def _read_npz(path: Path, fitted: Any) -> Images:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}
            pixels, labels = (next((members[n] for n in names if n in members), None) for names in _NAMES.values())
            if pixels is None:
                raise InputError(f"{path} needs an array named images, and labels if any; it has {listing(members)}.")
            arrays = _streamed(archive.open(pixels)), labels and np.lib.format.read_array(archive.open(labels))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} cannot be read as an npz file of numbers and text: {error}") from error
    return _from_array(*arrays, str(path), fitted)


def _streamed(file: IO[bytes]) -> np.ndarray:
    """Unpack an array into `storage`, a piece at a time."""
    np.lib.format.read_magic(file)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.hasobject:
        raise ValueError("its images are Python objects, which are never loaded")
    values = storage((int(np.prod(shape)),), dtype)
    for start in range(0, len(values), 2**24):
        piece = values[start : start + 2**24]
        piece[:] = np.frombuffer(file.read(piece.nbytes), dtype)
    return values.reshape(shape, order="F" if by_column else "C")

"""Read images from an array or an npz file."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from lecam.data.findings import listing
from lecam.errors import InputError
from lecam.vision.images import Survey
from lecam.vision.pixels import BATCH_VALUES, check_shape, conformed, gathered, is_plain, storage
from lecam.vision.sizes import MOST_PIXELS, Sizing, check_count, too_large

_NAMES = {"images": ("images", "x", "data", "arr_0"), "labels": ("labels", "y", "label", "arr_1")}


def survey_array(pixels: Any, labels: Any, sizing: Sizing) -> Survey:
    """Images that are in memory already."""
    try:
        pixels = np.asarray(pixels)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"These images do not form one array; files may differ in size, arrays not ({error})."
        ) from error
    return _survey(pixels.shape, pixels.dtype, lambda: pixels, labels, "the array", sizing)


def survey_npz(path: Path, sizing: Sizing) -> Survey:
    """The labels, and the header of the images, which are unpacked later."""
    with _opened(path) as archive:
        members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}
        images, labels = (next((members[n] for n in names if n in members), None) for names in _NAMES.values())
        if images is None:
            raise InputError(f"{path} needs an array named images, and labels if any; it has {listing(members)}.")
        shape, _, dtype = _header(archive.open(images))
        values = np.lib.format.read_array(archive.open(labels)) if labels else None

    def unpack() -> np.ndarray:
        with _opened(path) as archive:
            return _streamed(archive.open(images))

    return _survey(shape, dtype, unpack, values, str(path), sizing)


def _survey(
    shape: tuple[int, ...], dtype: np.dtype, load: Callable[[], np.ndarray], labels: Any, name: str, sizing: Sizing
) -> Survey:
    if len(shape) == 3 and shape[2] <= 4:
        raise InputError(f"Shape {shape}, in {name}, looks like a single image; give a set of one, image[None].")
    check_shape(shape, dtype, name)
    check_count(count := shape[0], name)
    if shape[1] * shape[2] > MOST_PIXELS:
        raise too_large(f"those in {name} ({shape[1]:,} × {shape[2]:,})")
    size, findings = sizing.choose(np.array([shape[1:3]]), name)
    if labels is not None:
        if (labels := np.asarray(labels)).shape not in ((count,), (count, 1)):
            raise InputError(f"There are {count:,} images in {name}, but its labels have shape {labels.shape}.")
        labels = pd.Series(labels.ravel().astype(str if labels.dtype.kind == "S" else labels.dtype))

    def decode() -> np.ndarray:
        pixels = load()
        if shape[1:3] == size and is_plain(pixels):
            return conformed(pixels, size, name)
        batches = np.array_split(pixels, min(pixels.size // BATCH_VALUES + 1, count))
        return gathered((conformed(batch, size, name) for batch in batches), count)

    return Survey(decode, name, labels, None, findings)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} cannot be read as an npz file of numbers and text: {error}") from error


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    np.lib.format.read_magic(file)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.hasobject:
        raise ValueError("its images are Python objects, which are never loaded")
    return shape, by_column, dtype


def _streamed(file: IO[bytes]) -> np.ndarray:
    """Unpack an array into `storage`, a piece at a time."""
    shape, by_column, dtype = _header(file)
    values = storage((math.prod(shape),), dtype)
    for start in range(0, len(values), 2**24):
        piece = values[start : start + 2**24]
        if len(data := file.read(piece.nbytes)) < piece.nbytes:
            raise ValueError("its images are cut short")
        piece[:] = np.frombuffer(data, dtype)
    return values.reshape(shape, order="F" if by_column else "C")

"""Read images from folders, npz files and arrays: first their headers, so that faults show at once, then pixels."""

import os
from pathlib import Path
from typing import Any

from lecam.errors import InputError
from lecam.vision.arrays import survey_array, survey_npz
from lecam.vision.folders import survey_folder
from lecam.vision.images import Images, Survey
from lecam.vision.sizes import MAX_SIDE, Sizing


def read_images(images: Any, *, max_side: int = MAX_SIDE, size: tuple[int, int] | None = None) -> Images:
    """Read a folder, an image file, an npz file, an array (n, height, width, channels), or (array, labels).

    All are brought to `size`, which by default is their median size, shrunk to at most `max_side` pixels.
    """
    return images if isinstance(images, Images) else survey(images, Sizing(max_side, size)).read()


def survey(images: Any, sizing: Sizing) -> Survey:
    """Check all that can be checked without decoding."""
    if isinstance(images, Images):
        return Survey(lambda: images.pixels, images.name, images.labels, images.files, images.findings)
    if not isinstance(images, str | os.PathLike):
        pixels, labels = images if isinstance(images, tuple) and len(images) == 2 else (images, None)
        return survey_array(pixels, labels, sizing)
    if not (path := Path(images)).exists():
        raise InputError(f"{path} does not exist.")
    return survey_npz(path, sizing) if path.suffix.lower() == ".npz" else survey_folder(path, sizing)

"""Read a folder of image files. A subfolder's name is the label of the images in it."""

import os
import unicodedata
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.findings import Finding, listing
from lecam.data.kinds import IMAGE_SUFFIXES
from lecam.errors import InputError, needs
from lecam.vision.images import Survey
from lecam.vision.pixels import conformed, storage
from lecam.vision.sizes import MOST_PIXELS, Sizing, check_count, too_large

with needs("vision"):
    import imagecodecs
    from PIL import ExifTags, Image, ImageOps

_UPRIGHT: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: lambda pixels: np.rot90(pixels, -1),
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: np.rot90,
}


def survey_folder(path: Path, sizing: Sizing) -> Survey:
    """Read each image's header. Later, each is decoded once, at the size that `sizing` makes of them."""
    root, files, strays = _listed(path)
    check_count(len(files), str(path))
    headers = np.zeros((len(files), 4), dtype=int)

    def measure(k: int) -> None:
        headers[k] = _header(f"{root}/{files[k]}")

    failures, areas = _for_each(measure, len(files), 1), headers[:, 0] * headers[:, 1]
    bombs = [k for k, error in failures.items() if isinstance(error, Image.DecompressionBombError)]
    if large := [*bombs, *np.flatnonzero(areas > MOST_PIXELS)]:
        raise too_large(f"{listing([files[k] for k in sorted(large)], 10)} in {root}")
    if len(failures) == len(files):
        raise _corrupt(root, files, failures)
    (size, findings), (channels, depth) = sizing.choose(headers[areas > 0, :2], str(path)), headers[:, 2:].max(0)
    if strays:
        message = f"Files in {path} that are not images are skipped: {len(strays):,} ({listing(strays, 3)})."
        findings.insert(0, Finding("stray_files", message))

    def decode() -> np.ndarray:
        pixels = storage((len(files), *size, int(channels)), np.uint16 if depth > 8 else np.uint8)

        def store(k: int) -> None:
            image = _decoded(f"{root}/{files[k]}", size, headers[k, 3])
            pixels[k] = conformed(image[None], size, "it", pixels.shape[3], pixels.dtype)[0]

        # Threads only get in each other's way on small images, and would run out of memory on huge ones.
        threads = 1 if areas.mean() < 128**2 else min(os.cpu_count() or 1, MOST_PIXELS // areas.max())
        if failed := _for_each(store, len(files), threads) | failures:
            raise _corrupt(root, files, failed)
        return pixels

    names = [os.fsencode(file).decode(errors="replace") for file in files]  # a name need not be valid text
    classes = [unicodedata.normalize("NFC", name.split("/")[0]) if "/" in name else None for name in names]
    return Survey(decode, str(path), pd.Series(classes, dtype=object) if any(classes) else None, names, findings)


def _listed(path: Path) -> tuple[Path, list[str], list[str]]:
    """The folder, and the paths in it of the images and of all other files."""
    if path.is_file():
        if path.suffix.lower() not in IMAGE_SUFFIXES:
            raise InputError(f"{path} is not a folder, an npz file or an image ({', '.join(IMAGE_SUFFIXES)}).")
        return path.parent, [path.name], []
    walk = os.walk(path, followlinks=True, onerror=_raise)
    homes = ((Path(home).relative_to(path).parts, names) for home, _, names in walk)
    names = sorted("/".join((*parts, name)) for parts, names in homes for name in names)
    files = [name for name in names if name.lower().endswith(IMAGE_SUFFIXES) and "/." not in f"/{name}"]
    if not files:
        others = f", only {listing(names, 3)}" * bool(names)
        raise InputError(f"{path} holds no images ({', '.join(IMAGE_SUFFIXES)}){others}.")
    return path, files, sorted(set(names) - set(files))


def _raise(error: OSError) -> None:
    raise error


def _for_each(work: Callable[[int], None], count: int, threads: int) -> dict[int, Exception]:
    """Work on every file, by number, and give the failures."""
    failures = {}

    def attempt(numbers: range) -> None:
        for k in numbers:
            try:
                work(k)
            except Exception as error:
                failures[k] = error

    own_limit = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with own_limit, ThreadPoolExecutor(threads) as pool:
        list(pool.map(attempt, (range(start, min(start + 16, count)) for start in range(0, count, 16))))
    return failures


def _corrupt(root: Path, files: list[str], failures: dict[int, Exception]) -> InputError:
    names = listing([files[k] for k in sorted(failures)], 10)
    return InputError(f"Images in {root} cannot be read: {names} ({failures[min(failures)]}). Repair or remove them.")


def _header(path: str) -> tuple[int, int, int, int]:
    """Upright height and width, channels, and bits."""
    with Image.open(path) as image:
        if image.format == "TIFF" and getattr(image, "is_animated", False):
            raise ValueError("it has several pages, and each image needs a file of its own")
        width, height = image.size
        if image.format != "TIFF" and _orientation(image) > 4:  # Pillow gives a TIFF's size upright
            width, height = height, width
        deep = image.mode[0] in "IF" or ";16" in str(image.tile[0].args if image.tile else "")
        return height, width, 1 if Image.getmodebase(image.mode) == "L" else 3, 16 if deep else 8


def _orientation(image: Any) -> int:
    return Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)  # a PNG's own method would decode it


def _decoded(path: str, size: tuple[int, int], bits: int) -> np.ndarray:
    with Image.open(path) as image:
        if bits > 8 and image.mode[0] not in "IF":  # Pillow keeps only the top eight bits of deep colour
            return _UPRIGHT.get(_orientation(image), np.asarray)(imagecodecs.imread(path))
        image.draft(None, (2 * max(size),) * 2)
        ImageOps.exif_transpose(image, in_place=True)
        mode = ("L" if Image.getmodebase(image.mode) == "L" else "RGB") + "A" * image.has_transparency_data
        return np.asarray(image if bits > 8 or image.mode == mode else image.convert(mode))

"""Read a folder of image files. A subfolder's name is the label of the images in it."""

import os
import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.findings import Finding, listing
from lecam.data.kinds import IMAGE_SUFFIXES
from lecam.errors import InputError, needs
from lecam.vision.images import Images, as_pixels, as_tensor, checked, storage
from lecam.vision.kernels.base import with_channels
from lecam.vision.kernels.optics import resized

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


def read_folder(path: Path, fitted: Callable[[tuple[int, ...]], tuple[int, int]]) -> Images:
    """Decode every image once, at the size that `fitted` makes of their median size."""
    root, files, strays = _listed(path)
    headers = np.zeros((len(files), 4), dtype=int)

    def measure(k: int) -> None:
        headers[k] = _header(root / files[k])

    failures = _for_each(measure, len(files))
    if len(failures) == len(files):
        raise _corrupt(root, files, failures)
    median = tuple(np.quantile(headers[headers.any(1), :2], 0.5, axis=0, method="lower").tolist())
    size, (channels, depth) = fitted(median), headers[:, 2:].max(0).tolist()
    pixels = storage((len(files), *size, channels), np.uint16 if depth > 8 else np.uint8)

    def store(k: int) -> None:
        image = checked(_decoded(root / files[k], size, headers[k, 3])[None], "it")
        if image.shape[1:] != pixels.shape[1:] or image.dtype != pixels.dtype:
            image = as_pixels(with_channels(resized(as_tensor(image), size), channels), pixels.dtype)
        pixels[k] = image[0]

    if failures := _for_each(store, len(files)) | failures:
        raise _corrupt(root, files, failures)
    findings = []
    if strays:
        message = f"Files in {path} that are not images are skipped: {len(strays):,} ({listing(strays, 3)})."
        findings.append(Finding("stray_files", message))
    if other := (headers[:, :2] != size).any(1).sum():
        message = f"The images in {path} are read at {size[0]} × {size[1]} pixels; {other:,} have another size."
        findings.append(Finding("resized_images", message))
    files = [os.fsencode(file).decode(errors="replace") for file in files]  # a name need not be valid text
    classes = [unicodedata.normalize("NFC", file.split("/")[0]) if "/" in file else None for file in files]
    return Images(pixels, str(path), pd.Series(classes, dtype=object) if any(classes) else None, files, findings)


def _listed(path: Path) -> tuple[Path, list[str], list[str]]:
    """The folder, and the paths in it of the images and of all other files."""
    if path.is_file():
        if path.suffix.lower() not in IMAGE_SUFFIXES:
            raise InputError(f"{path} is not a folder, an npz file or an image ({', '.join(IMAGE_SUFFIXES)}).")
        return path.parent, [path.name], []
    walk = os.walk(path, followlinks=True, onerror=_raise)
    names = sorted(Path(home, name).relative_to(path).as_posix() for home, _, names in walk for name in names)
    files = [name for name in names if name.lower().endswith(IMAGE_SUFFIXES) and "/." not in f"/{name}"]
    if not files:
        others = f", only {listing(names, 3)}" * bool(names)
        raise InputError(f"{path} holds no images ({', '.join(IMAGE_SUFFIXES)}){others}.")
    return path, files, sorted(set(names) - set(files))


def _raise(error: OSError) -> None:
    raise error


def _for_each(work: Callable[[int], None], count: int) -> dict[int, Exception]:
    """Work on every file, by number, and give the failures."""
    failures = {}

    def attempt(numbers: np.ndarray) -> None:
        for k in numbers:
            try:
                work(k)
            except Exception as error:
                failures[k] = error

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(attempt, np.array_split(range(count), count // 100 + 1)))
    return failures


def _corrupt(root: Path, files: list[str], failures: dict[int, Exception]) -> InputError:
    names = listing([files[k] for k in sorted(failures)], 10)
    return InputError(f"Images in {root} cannot be read: {names} ({failures[min(failures)]}). Repair or remove them.")


def _header(path: Path) -> tuple[int, int, int, int]:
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


def _decoded(path: Path, size: tuple[int, int], bits: int) -> np.ndarray:
    with Image.open(path) as image:
        if bits > 8 and image.mode[0] not in "IF":  # Pillow keeps only the top eight bits of deep colour
            return _UPRIGHT.get(_orientation(image), np.asarray)(imagecodecs.imread(path))
        image.draft(None, (2 * max(size),) * 2)
        upright = ImageOps.exif_transpose(image)
        if bits == 8:
            mode = "L" if Image.getmodebase(image.mode) == "L" else "RGB"
            upright = upright.convert(mode + "A" * image.has_transparency_data)
        return np.asarray(upright)

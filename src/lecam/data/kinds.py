"""Tell images from tables, without reading either."""

import os
import re
from pathlib import Path
from typing import Any

from lecam.errors import InputError

NO_LABEL = "A table needs --label, the name of the source's column to predict."
PARQUET_SUFFIXES = (".parquet", ".pq")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")


def parquet_files(folder: Path) -> list[Path]:
    """The Parquet files below a folder, with part 2 before part 10. Hidden and bookkeeping ones are left out."""
    files = [path for path in folder.rglob("*") if path.name.lower().endswith(PARQUET_SUFFIXES) and path.is_file()]
    shown = [path for path in files if not any(part[0] in "._" for part in path.relative_to(folder).parts)]
    return sorted(shown, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def holds_images(data: Any) -> bool:
    """Whether this is a folder with images, an image or npz file, an array of images, or one with its labels."""
    if isinstance(data, str | os.PathLike):
        path = Path(data)
        if path.is_dir():
            return any(
                name.lower().endswith(IMAGE_SUFFIXES) for *_, names in os.walk(path, followlinks=True) for name in names
            )
        return path.suffix.lower() in (".npz", *IMAGE_SUFFIXES)
    if isinstance(data, tuple | list) and data:
        return getattr(data[0], "ndim", 0) >= 3
    return getattr(getattr(data, "pixels", data), "ndim", 0) >= 3


def are_images(source: Any, target: Any, **for_tables: Any) -> bool:
    """Whether this is a job for images. If so, none of the options `for_tables` may be given."""
    is_folder = isinstance(source, str | os.PathLike) and Path(source).is_dir()
    is_bare_folder = is_folder and not for_tables.get("label") and not parquet_files(Path(source))
    if not (is_bare_folder or holds_images(source) or holds_images(target)):
        return False
    if for_tables.get("label") in ("label", "labels"):  # which is what images' labels are called anyway
        del for_tables["label"]
    for name, value in for_tables.items():
        if value is not None and value is not False and (not isinstance(value, tuple | list) or value):
            raise InputError(
                f"{name} is for tables, but here are images. Their classes are the source's subfolders, its array "
                "named labels, or the second of (images, labels)."
            )
    return True

"""Single output files: checked before the work starts, and written whole or not at all."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lecam.errors import InputError
from lecam.results.folder import check_output_file, paths_among

File = str | os.PathLike[str]


def check_outputs(outputs: Iterable[File | None], inputs: Iterable[Any], *, overwrite: bool) -> None:
    """Refuse whatever would stop these files from being written, or would lose another."""
    paths, given = [Path(output) for output in outputs if output], paths_among(inputs)
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Each output needs a file of its own.")
    for path in paths:
        check_output_file(path, given)
        if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise InputError(f"Cannot write {path}: it must be a file in a folder that you can write to.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another name, or replace it with --overwrite.")

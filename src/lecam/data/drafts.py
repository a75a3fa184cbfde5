"""Files that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def draft_of(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path, in an empty folder, that takes the place of `path` once the block has finished."""
    with tempfile.TemporaryDirectory(dir=Path(path).parent, prefix=".lecam-") as folder:
        yield (draft := Path(folder, Path(path).name))
        draft.replace(path)

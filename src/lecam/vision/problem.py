"""A job for images: the two sides, the classes, and the source images that are kept back from training."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from lecam.data.findings import Finding, listing
from lecam.data.names import text
from lecam.data.outcome import Outcome
from lecam.errors import InputError
from lecam.vision.images import Images
from lecam.vision.reading import MAX_SIDE, read_images

MOST_HELD = 2000
_NO_LABEL = ("", "-1", "unlabelled", "unlabeled", "unknown", "unsorted")


@dataclass(frozen=True)
class ImageProblem:
    """`y` are the source's class codes. `train` and `held` number distinct source images. The target has no labels."""

    source: Images
    target: Images
    outcome: Outcome
    y: np.ndarray
    train: np.ndarray
    held: np.ndarray
    findings: list[Finding]

    @cached_property
    def sample(self) -> Tensor:
        """A few of the training images."""
        return self.source.tensor(self.train[: np.clip(2**19 // np.prod(self.source.size), 32, 512)])

    @property
    def shares(self) -> np.ndarray:
        """The classes' shares of the training images."""
        return np.bincount(self.y[self.train]) / len(self.train)


def pose(source: Any, target: Any, seed: int = 0, max_side: int = MAX_SIDE) -> tuple[ImageProblem, Images]:
    """Read both sides, and give the problem beside the target with any labels that it has."""
    source, target = (read_images(side, max_side=max_side) for side in (source, target))
    outcome, y = classes_of(source)
    rows = source.shuffled(seed)
    rows, findings = rows[y[rows] >= 0], [*source.findings, *target.findings]
    if unlabelled := (y < 0).sum():
        findings.append(Finding("unlabelled_source", f"Source images without a class are left out: {unlabelled:,}."))
    if copies := (y >= 0).sum() - len(rows):
        findings.append(Finding("copies", f"Exact copies of other source images are left out: {copies:,}."))
    counts = np.bincount(y[rows], minlength=outcome.count)
    if counts.min() < 2:
        raise InputError(
            f"Each class needs two different images or more, unlike {listing(outcome.decode(counts < 2))}."
        )
    share = np.clip(len(rows) / 10, min(len(rows) / 4, 500), max(MOST_HELD, outcome.count)) / len(rows)
    held = pd.Series(y[rows]).groupby(y[rows]).cumcount().to_numpy() < np.maximum(counts * share, 1).round()[y[rows]]
    problem = ImageProblem(source, replace(target, labels=None), outcome, y, rows[~held], rows[held], findings)
    return problem, target


def classes_of(source: Images) -> tuple[Outcome, np.ndarray]:
    """The source's classes, and each image's code among them, or -1 if it has none."""
    if source.labels is None or (known := source.labels.dropna().rename("label")).empty:
        raise InputError(
            f"The images in {source.name} have no labels. Put each class in a subfolder of its own, or give an array "
            "named labels in the npz file, or (images, labels) in Python."
        )
    folders = {PurePosixPath(file).parts[:-1][:2] for file in source.files or ()} - {()}
    inner = [parts[1] for parts in folders if len(parts) == 2]
    if len(inner) == len(folders) > 0 and len(set(inner)) * known.nunique() == len(inner) and len(set(inner)) > 1:
        raise InputError(
            f"Each folder in {source.name} ({listing(known.unique(), 3)}) has the same subfolders "
            f"({listing(sorted(set(inner)), 3)}), so it is unclear which are the classes. Give the folder whose "
            "subfolders are the classes."
        )
    if known.nunique() < 2:
        raise InputError(f"Every image in {source.name} has the class {known.iloc[0]!r}, so there is nothing to learn.")
    outcome = Outcome.infer(known, known, "classification")
    return outcome, np.nan_to_num(outcome.encode(source.labels, source.name), nan=-1).astype(int)


def target_codes(outcome: Outcome, labels: pd.Series, where: str) -> np.ndarray:
    """Class codes; -1 for a class that the source lacks, and NaN where the label says that there is none."""
    spelt = labels.astype(object).map(text, na_action="ignore")
    is_class = spelt.isin(list(map(text, outcome.classes or ())))
    numbers = pd.to_numeric(spelt, errors="coerce").dropna().map(text)  # a spreadsheet may have made 1.0 of 1
    spelt = spelt.where(is_class, numbers.reindex(spelt.index).astype(object).combine_first(spelt))
    return outcome.encode(spelt.where(is_class | ~spelt.astype(str).str.lower().isin(_NO_LABEL)), where)

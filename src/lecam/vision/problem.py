"""A job for images: the two sides, the classes, and the source images that are kept back from training."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from lecam.data.findings import Finding, listing
from lecam.data.outcome import Outcome
from lecam.errors import InputError
from lecam.vision.images import Images
from lecam.vision.labels import classes_of
from lecam.vision.reading import survey
from lecam.vision.sizes import MAX_SIDE, Sizing

MOST_HELD = 2000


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
        return self.source.few(self.train, int(np.clip(2**19 // np.prod(self.source.size), 32, 512)))

    @property
    def shares(self) -> np.ndarray:
        """The classes' shares of the training images."""
        return np.bincount(self.y[self.train]) / len(self.train)


def pose(source: Any, target: Any, seed: int = 0, max_side: int = MAX_SIDE) -> tuple[ImageProblem, Images]:
    """Read both sides, and give the problem beside the target with any labels that it has."""
    surveys = [survey(side, Sizing(max_side)) for side in (source, target)]
    outcome, y = classes_of(surveys[0])
    source, target = (side.read() for side in surveys)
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

"""A result's models on disk. Loading builds only the classes listed here, and those that the user trusts."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lecam.adaptation.predictor import Predictor
from lecam.adaptation.queue import Queue
from lecam.adaptation.watch import Watch
from lecam.data.cells import MARKERS
from lecam.data.interpreting import Reading
from lecam.data.names import find, loose
from lecam.data.problem import group_codes
from lecam.data.table import Table
from lecam.data.trust import Trusted
from lecam.errors import InputError
from lecam.results import archive, folder
from lecam.results.profile import Profile


@dataclass(frozen=True)
class Contents:
    """Everything in a result but its record. `kernel` is frozen, and `own_classes` are the user's classes in it."""

    predictor: Predictor
    kernel: list[Any]
    own_classes: list[str]
    queue: Queue
    profiles: list[Profile]
    identifiers: list[str]
    text_columns: list[str]
    group: str | None

    def reading(self, with_labels: bool = False) -> Reading:
        """How to read later rows."""
        outcome, reading = self.predictor.outcome, self.predictor.schema.reading(self.text_columns)
        words = {(loose(outcome.name), word) for word in {*MARKERS}.intersection(outcome.classes or ())}
        needed = [*self.predictor.schema.names, *[outcome.name] * with_labels]
        return replace(reading, needed=needed, words=reading.words | words)

    def groups(self, table: Table) -> np.ndarray | None:
        """The groups of later rows, if the fit had any."""
        if (groups := group_codes(table.frame, self.group)) is None and self.group:
            raise InputError(f"The rows are grouped by {self.group!r}, which {table.name} lacks.")
        return groups

    def tabulate(self, table: Table, scores: np.ndarray, domain: str) -> pd.DataFrame:
        """Identifiers and labels as they went in, with the class probabilities."""
        answers = self.predictor.outcome.columns(self.predictor.decide(scores, domain), scores)
        names = filter(None, (find(name, list(table.frame)) for name in self.identifiers))
        identifiers = {name + "_id" * (name in answers): table.verbatim(name) for name in names}
        return pd.DataFrame(identifiers | answers)


# The class names and their fields are part of the saved format.
_HOMES = {
    "api.storage": ["Contents"],
    "adaptation.queue": ["Queue"],
    "adaptation.predictor": ["Predictor", "Extent"],
    "adaptation.watch": ["Watch", "Gauges"],
    "baselines.blend": ["Blend", "Member"],
    "baselines.moments": ["Scale"],
    "baselines.neighbours": ["Neighbours"],
    "baselines.views": ["View"],
    "data.outcome": ["Outcome"],
    "data.schema": ["Schema"],
    "learners.features": ["Features"],
    "learners.models": ["Network", "Forest", "Average", "Reshared", "Router"],
    "learners.wrapped": ["Wrapped"],
    "results.profile": ["Profile"],
    "risk.losses": ["Loss"],
}
KINDS = {name: f"lecam.{home}" for home, names in _HOMES.items() for name in names}

# Data containers inside scikit-learn's own estimators, which skops does not accept by itself.
SKLEARN_PARTS = {
    "numpy.dtype",
    "numpy.ma.MaskedArray",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
}


def write_contents(path: Path, contents: Contents) -> None:
    """Write the model file and, if the user gave an estimator, its fitted copies."""
    estimators: list[Any] = []

    def set_aside(estimator: Any) -> int:
        estimators.append(estimator)
        return len(estimators) - 1

    (path / folder.MODEL).write_bytes(archive.pack(contents, KINDS, set_aside))
    if estimators:
        (path / folder.ESTIMATORS).write_bytes(_dump(estimators))


def read_contents(path: Path, trusted: Trusted) -> Contents:
    """Undo `write_contents`."""

    @cache
    def estimators() -> list[Any]:
        from skops import io as skops  # takes seconds, so only where there is an estimator

        with folder.reading(path, folder.ESTIMATORS):
            data = (path / folder.ESTIMATORS).read_bytes()
            names = skops.get_untrusted_types(data=data)
            trusted.require(name for name in names if name not in SKLEARN_PARTS)
            return skops.loads(data, trusted=names)

    with folder.reading(path, folder.MODEL):
        contents = archive.unpack((path / folder.MODEL).read_bytes(), KINDS, lambda number: estimators()[number])
        trusted.require(contents.own_classes)
        return contents


def write_watch(path: Path, watch: Watch) -> None:
    """Write what later rows are compared with."""
    (path / folder.WATCH).write_bytes(archive.pack(watch, KINDS))


def read_watch(path: Path) -> Watch | None:
    """Undo `write_watch`, if that was done."""
    if not (path / folder.WATCH).exists():
        return None
    with folder.reading(path, folder.WATCH):
        return archive.unpack((path / folder.WATCH).read_bytes(), KINDS, [].__getitem__)


def check_savable(learner: Any, kernel: list[Any]) -> None:
    """Refuse an estimator or a frozen kernel that could not be saved and loaded again."""
    try:
        archive.pack(kernel, {})
    except InputError as error:
        raise InputError(f"The kernel cannot be saved: {error}.") from error
    if not isinstance(learner, str):
        _dump(learner)


def _dump(estimators: Any) -> bytes:
    """Serialise, and prove that the bytes load."""
    from skops import io as skops

    try:
        data = skops.dumps(estimators)
        skops.loads(data, trusted=skops.get_untrusted_types(data=data))
    except Exception as error:
        raise InputError(
            f"The estimator cannot be saved ({error}). Lambdas, and classes or functions defined inside a "
            "function, cannot be stored; define them at the top of a module."
        ) from error
    return data

"""The label column: classes or numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.findings import listing
from lecam.data.limits import MOST_CLASSES
from lecam.data.names import codes, distinct, text
from lecam.data.schema import as_numbers
from lecam.errors import InputError

TASKS = ("classification", "regression")


@dataclass(frozen=True)
class Outcome:
    """A label's name and, unless it is a number to predict, its classes and how the source spelt them."""

    name: str
    classes: list[Any] | None = None
    spellings: list[Any] | None = None

    @classmethod
    def infer(cls, cells: pd.Series, verbatim: pd.Series, task: str | None) -> "Outcome":
        """Read the classes from labels, none of them missing. Without a task, few distinct values mean classes."""
        name = str(cells.name)
        if task not in (None, *TASKS):
            raise InputError(f"The task must be classification or regression, not {task!r}.")
        is_number = not are_classes(cells, task)
        if not is_number and pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells):
            _check_spellings(cells, verbatim)
        if cells.nunique() < 2:
            raise InputError(f"The label {name!r} is the same in every source row, so there is nothing to learn.")
        if is_number:
            return cls(name)
        values = distinct(cells)
        first = ~cells.duplicated()
        spelt = dict(zip(cells[first], verbatim[first], strict=True))
        return cls(name, _plain(values), _plain([spelt[value] for value in values]))

    @property
    def task(self) -> str:
        """Classification or regression."""
        return TASKS[self.classes is None]

    @property
    def count(self) -> int:
        """The number of classes; 0 for regression."""
        return len(self.classes or ())

    def encode(self, cells: pd.Series, where: str, is_part: bool = False) -> np.ndarray:
        """Numbers or class codes; NaN where the label is missing, and -1 for a class that the source lacks.

        Unless they are just a part of the labels, at least one must be known.
        """
        if self.classes is None:
            values = as_numbers(cells, where)
            return np.where(np.isfinite(values), values, np.nan)
        found = codes(cells, [text(value) for value in self.classes])
        strangers = np.isnan(found) & cells.notna().to_numpy()
        if strangers.any() and np.isnan(found).all() and not is_part:
            raise InputError(
                f"No label in {where} ({listing(distinct(cells))}) is one of the source's classes "
                f"({listing(self.classes)})."
            )
        return np.where(strangers, -1, found)

    def decode(self, decisions: np.ndarray, as_spelt: bool = False) -> np.ndarray:
        """Labels of the type that went in or, for files, as they were spelt."""
        if self.classes is None:
            return decisions
        return self._labels[as_spelt][decisions]

    @cached_property
    def _labels(self) -> list[np.ndarray]:
        return [pd.Series(labels).to_numpy() for labels in (self.classes, self.spellings)]

    def columns(self, decisions: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
        """The answers as `predictions.csv` has them, with any class probabilities."""
        probabilities = {
            f"probability_{name}": p.round(8) for name, p in zip(self.spellings or (), scores.T, strict=False)
        }
        return {"prediction": self.decode(decisions, as_spelt=True)} | probabilities


def are_classes(cells: pd.Series, task: str | None) -> bool:
    """Whether labels, none of them missing, are classes. Too many classes are an error."""
    if task == "regression" or (task is None and not _looks_like_classes(cells)):
        return False
    if cells.nunique() > MOST_CLASSES:
        raise InputError(
            f"The label {cells.name!r} has {cells.nunique():,} distinct values or more, and at most {MOST_CLASSES:,} "
            "classes are allowed. Is it the right column, or a number to predict (--task regression)?"
        )
    return True


def _looks_like_classes(cells: pd.Series) -> bool:
    if not pd.api.types.is_numeric_dtype(cells) or cells.nunique() == 2:
        return True
    counts = cells.value_counts()
    values = counts.index.to_numpy(dtype=float)
    if (values != values.round()).any():
        return False
    numbered = values.min() in (0, 1) and np.ptp(values) == len(values) - 1 and counts.min() >= counts.max() / 10
    return len(cells) >= 3 * len(values) and (len(values) <= 20 or (numbered and len(values) <= MOST_CLASSES))


def _check_spellings(cells: pd.Series, verbatim: pd.Series) -> None:
    """Refuse codes such as 1.1 and 1.10, which are one number but may be two classes. 1, +1 and 1.0 are one."""
    first = ~verbatim.duplicated()
    spelt = verbatim[first].astype(str).str.strip().str.replace(r"^\+|[.,]0$", "", regex=True)
    for _, variants in spelt.groupby(cells[first]):
        if variants.nunique() > 1:
            raise InputError(
                f"The labels {listing(variants.unique())} are the same number. If they are one class, spell them "
                "alike; if not, put a letter before every label."
            )


def _plain(values: list[Any]) -> list[Any]:
    """Python's own numbers, booleans and strings; whole floats stay floats."""
    native = [value.item() if isinstance(value, np.generic) else value for value in values]
    return [value if isinstance(value, bool | int | float | str) else str(value) for value in native]

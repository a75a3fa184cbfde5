"""A table, or a part of one, with clean names and typed columns."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.api import types

from lecam.data.cells import Cells
from lecam.data.interpreting import Reading, interpret
from lecam.errors import InputError


@dataclass(frozen=True, eq=False)
class Table:
    """A table with typed columns, which remembers its cells as they came in.

    `frame` has unique, stripped names, and its index counts the rows of the whole table from 0. Its columns are
    numbers (missing is NaN), booleans, dates or stripped text (missing is NA). `reading` serves for more of its rows.
    """

    frame: pd.DataFrame
    cells: Cells = field(repr=False)
    reading: Reading

    @classmethod
    def of(cls, cells: Cells, reading: Reading) -> "Table":
        """Type cells whose names are clean."""
        if cells.frame.empty:
            raise InputError(f"{cells.name} has no {'columns' if len(cells.frame) else 'rows of data'}.")
        frame, reading = interpret(cells, reading)
        frame.index = cells.positions
        return cls(frame, cells, reading)

    @property
    def name(self) -> str:
        """The file's name, or "the frame"."""
        return self.cells.name

    @property
    def row_numbers(self) -> np.ndarray:
        """Where each row stands in the file or frame, from 1."""
        return self.cells.frame.index.to_numpy()

    def retyped(self, as_text: Collection[str]) -> "Table":
        """The same cells, with only these columns left as text."""
        return Table.of(self.cells, Reading(as_text))

    def pieces(self, most: int | None) -> list["Table"]:
        """The table cut into runs of at most so many rows."""
        if most is None or len(self.frame) <= most:
            return [self]
        runs = [slice(start, start + most) for start in range(0, len(self.frame), most)]
        gaps = [self.cells.gaps] + [0] * len(runs)
        return [
            Table(self.frame.iloc[run], replace(self.cells[run], gaps=own), self.reading)
            for run, own in zip(runs, gaps, strict=False)
        ]

    def verbatim(self, column: str) -> pd.Series:
        """Give a column as it came in ("007", "+1"), row-aligned with `frame`; empty cells are missing."""
        if column not in self.cells.frame:
            raise InputError(f"{self.name} has no column {column!r}.")
        return self.cells.frame[column].set_axis(self.frame.index)

    def passed_on(self, column: str) -> pd.Series:
        """Give a column as it is to be written again: with its type, unless that would lose a spelling such as 007."""
        raw, typed = self.verbatim(column), self.frame[column]
        if not types.is_string_dtype(raw) or isinstance(raw.dtype, pd.CategoricalDtype):
            return raw
        if typed.isna().all() or typed.dtype.kind not in "iufbM":
            return raw.mask(typed.isna())
        if typed.dtype.kind in "iu" or (typed.dtype.kind == "f" and not raw.str.contains("[.,eEiI%]").any()):
            return raw.mask(typed.isna()) if raw.str.match(r"\s*(\+|0\d)").any() else typed.convert_dtypes()
        return typed


def clean_names(cells: Cells) -> dict[int, str]:
    """Each column's stripped name, by position. Unnamed ones that are empty or hold a saved row index are left out."""
    names = {}
    for position, label in enumerate(cells.frame.columns):
        name = str(label).strip()
        if name in ("", f"Unnamed: {position}"):
            values = cells.frame.iloc[:, position].dropna().astype(str).str.strip()
            is_index = position == 0 and values.is_unique and values.str.fullmatch(r"\d+").all()
            if is_index or (values == "").all():
                continue
            name = f"column {position + 1}"
        names[position] = name
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise InputError(f"{cells.name} has {count} columns named {name!r}; rename or remove the extras.")
    return names


def renamed(cells: Cells, names: dict[int, str]) -> Cells:
    """The cells with the columns that `clean_names` has kept."""
    frame = (cells.frame if len(names) == cells.frame.shape[1] else cells.frame.iloc[:, list(names)]).copy(deep=False)
    frame.columns = list(names.values())
    return replace(cells, frame=frame)

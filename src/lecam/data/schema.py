"""The columns a model uses, and how a table becomes an array."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.cells import MARKERS
from lecam.data.findings import listing
from lecam.data.interpreting import Reading
from lecam.data.names import codes, locate, loose, text
from lecam.errors import InputError


@dataclass(frozen=True)
class Schema:
    """Feature names and, for each, its categories (None for a number).

    An encoded table is a float64 array in the data's own units. A category is its position in the list,
    and NaN stands for a cell that is missing, infinite or of an unknown category.
    """

    names: list[str]
    categories: list[list[str] | None]

    @classmethod
    def numbers(cls, width: int) -> "Schema":
        """The schema of a bare array: x0, x1, ..."""
        return cls([f"x{j}" for j in range(width)], [None] * width)

    @cached_property
    def numeric(self) -> np.ndarray:
        """Which columns hold numbers."""
        return np.array([levels is None for levels in self.categories], dtype=bool)

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many categories each column has; 0 for numbers."""
        return np.array([len(levels or ()) for levels in self.categories], dtype=int)

    def reading(self, as_text: Collection[str]) -> Reading:
        """How to read later rows: categories as they were read before, and other columns only as far as they allow."""
        levels = {name: own for name, own in zip(self.names, self.categories, strict=True) if own is not None}
        words = frozenset((loose(name), word) for name, own in levels.items() for word in set(own) & {*MARKERS})
        return Reading([*as_text, *levels], self.names, words=words)

    def match(self, frame: pd.DataFrame) -> dict[str, str]:
        """The frame's own spelling of each feature that it has."""
        header = list(frame.columns)
        present, wanted = set(header), set(self.names)
        spare = [name for name in header if name not in wanted]
        return {
            name: name if name in present else spare[position]
            for name, position in zip(self.names, locate(self.names, spare), strict=True)
            if name in present or position >= 0
        }

    def encode(self, frame: pd.DataFrame, where: str, optional: Collection[str] = ()) -> np.ndarray:
        """Turn a frame into an array, matching columns by name. Only `optional` columns may be absent."""
        spelling = self.match(frame)
        if absent := [name for name in self.names if name not in spelling and name not in optional]:
            raise InputError(f"Columns that the model needs are absent from {where}: {listing(absent)}.")
        x = np.full((len(frame), len(self.names)), np.nan, order="F")
        for j, (name, levels) in enumerate(zip(self.names, self.categories, strict=True)):
            if name in spelling:
                cells = frame[spelling[name]]
                x[:, j] = as_numbers(cells, where) if levels is None else codes(cells, levels)
        x[np.isinf(x)] = np.nan
        return np.ascontiguousarray(x)

    def encode_plain(self, rows: Any) -> np.ndarray | None:
        """Encode a few rows at once if all their cells are as the schema has them; None if they need `encode`."""
        if isinstance(rows, dict | pd.Series):
            header, cells = list(rows.keys()), [[cell for _, cell in rows.items()]]
        elif isinstance(rows, pd.DataFrame) and 0 < len(rows) <= 32:
            header, cells = rows.columns.tolist(), rows.to_numpy(dtype=object).tolist()
        elif isinstance(rows, np.ndarray) and rows.ndim == 2 and 0 < len(rows) <= 32:
            header, cells = self.names, rows.tolist()
        else:
            return None
        if len(position := {name: j for j, name in enumerate(header)}) != len(cells[0]):
            return None
        try:
            columns = [(position[name], own) for name, own in zip(self.names, self._codes, strict=True)]
            x = np.array([[_plain(row[j], own) for j, own in columns] for row in cells], dtype=float)
        except (KeyError, TypeError):
            return None
        return np.where(np.isinf(x), np.nan, x)

    @cached_property
    def _codes(self) -> list[dict[str, int] | None]:
        return [None if levels is None else {level: k for k, level in enumerate(levels)} for levels in self.categories]

    def decode(self, x: np.ndarray) -> pd.DataFrame:
        """Turn an array back into a frame."""
        columns = {}
        for name, levels, cells in zip(self.names, self.categories, x.T, strict=True):
            if levels is not None:
                cells = np.array([*levels, np.nan], dtype=object)[np.nan_to_num(cells, nan=-1).astype(int)]
            columns[name] = cells
        return pd.DataFrame(columns)


def _plain(cell: Any, levels: dict[str, int] | None) -> Any:
    if cell is None or cell is pd.NA:
        return np.nan
    if not isinstance(cell, float | int | np.number | (float if levels is None else str)):
        raise TypeError
    return cell if levels is None or cell != cell else levels[text(cell)]


def as_numbers(cells: pd.Series, where: str) -> np.ndarray:
    """A column as floats, or an error that names the first cell that is not a number."""
    if not pd.api.types.is_numeric_dtype(cells):
        numbers = pd.to_numeric(cells.astype(object), errors="coerce")
        if (words := numbers.isna() & cells.notna()).any():
            row = int(np.argmax(words))
            raise InputError(
                f"Column {cells.name!r} should hold numbers, but row {cells.index[row] + 1} of {where} has "
                f"{cells.iloc[row]!r}."
            )
        cells = numbers
    return cells.to_numpy(dtype=float, na_value=np.nan)

"""Say which batch each row belongs to: by its place, by a column's value, or by its time."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from lecam.data.names import text
from lecam.data.table import Table
from lecam.errors import InputError

PERIODS = {"second": "s", "minute": "min", "hour": "h", "day": "D", "week": "W", "month": "M", "year": "Y"}


@dataclass(frozen=True)
class ByPlace:
    """Runs of so many rows."""

    rows: int

    def __post_init__(self) -> None:
        if not isinstance(self.rows, Integral) or self.rows < 1:
            raise InputError(f"rows must be a whole number above 0, not {self.rows!r}.")

    def keys(self, table: Table) -> pd.Series:
        """Each row's batch."""
        return table.frame.index.to_series() // self.rows

    def name(self, key: Any, rows: int) -> str:
        """What to call a batch of so many rows."""
        return f"rows {key * self.rows + 1:,} to {key * self.rows + rows:,}"


@dataclass(frozen=True)
class ByValue:
    """The rows that share a column's value."""

    column: str

    def keys(self, table: Table) -> pd.Series:
        return table.frame[self.column].map(text, na_action="ignore").astype(object)

    def name(self, key: Any, rows: int) -> str:
        return str(key)


@dataclass(frozen=True)
class ByTime:
    """Periods of a column of dates, or steps of a column of numbers."""

    column: str
    every: str | float

    @classmethod
    def of(cls, table: Table, column: str, every: str | float | None) -> "ByTime":
        """Check the period against a sample of the rows. Its default must not depend on how many there are."""
        times = _times(table, column).dropna()
        if len(times) and types.is_datetime64_any_dtype(times):
            if (every := str(every or "day").lower().removesuffix("s")) not in PERIODS:
                raise InputError(f"For dates, every must be one of {', '.join(PERIODS)}.")
            return cls(column, every)
        if not len(times) or not types.is_any_real_numeric_dtype(times):
            raise InputError(f"Column {column!r} holds neither dates nor numbers; for named batches use --batch.")
        if every is None and ((times % 1).any() or 2 * times.nunique() > len(times)):
            raise InputError(f"Column {column!r} holds fine-grained numbers; give a batch's length with --every.")
        if not 0 < (step := float(pd.to_numeric(1 if every is None else every, errors="coerce"))) < np.inf:
            raise InputError(f"Column {column!r} holds numbers, so every must be a number above 0, not {every!r}.")
        return cls(column, step)

    def keys(self, table: Table) -> pd.Series:
        if (times := _times(table, self.column)).isna().all():
            return times
        if types.is_datetime64_any_dtype(times) != isinstance(self.every, str) or types.is_string_dtype(times):
            raise InputError(f"Column {self.column!r} changes its kind after row {times.index[0] + 1:,}.")
        if isinstance(self.every, str):
            return times.dt.to_period(PERIODS[self.every])
        return np.floor(times.where(np.isfinite(times)) / self.every + 1e-9)

    def name(self, key: Any, rows: int) -> str:
        if isinstance(self.every, str):
            return f"week of {key.start_time:%Y-%m-%d}" if self.every == "week" else str(key)
        return f"{key * self.every:.12g}"


def _times(table: Table, column: str) -> pd.Series:
    """The column typed, even if it came as categories, as it does from the names of folders."""
    if not isinstance(table.cells.frame[column].dtype, pd.CategoricalDtype):
        return table.frame[column]
    return Table.of(replace(table.cells, frame=table.cells.frame[[column]].astype(object)), table.reading).frame[column]


Batching = ByPlace | ByValue | ByTime

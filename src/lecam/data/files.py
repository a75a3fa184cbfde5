"""Read a table from a file or a frame."""

import gzip
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from lecam.data.cells import Cells, interpret
from lecam.data.sheets import read_delimited, read_workbook
from lecam.data.writing import csv_text, write_table
from lecam.errors import InputError

__all__ = ["Table", "csv_text", "read_table", "write_table"]

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
# SyntaxError is what XML parsers raise; KeyError is a part missing from a workbook.
_DAMAGE = (OSError, EOFError, KeyError, SyntaxError, zlib.error, zipfile.BadZipFile, pa.ArrowException)


@dataclass(frozen=True, eq=False)
class Table:
    """A table with typed columns, which remembers its cells as they came in.

    `frame` has a RangeIndex and unique, stripped names. Its columns are numbers (missing is NaN), booleans,
    dates or stripped text (missing is NA). `name` is the file's name, or "the frame". `gaps` counts the
    empty rows that were skipped between rows of data.
    """

    frame: pd.DataFrame
    name: str
    _original: pd.DataFrame = field(repr=False)
    gaps: int = 0

    @property
    def row_numbers(self) -> np.ndarray:
        """Where each row stands in the file or frame, from 1."""
        return self._original.index.to_numpy()

    def verbatim(self, column: str) -> pd.Series:
        """Give a column as it came in ("007", "+1"), row-aligned with `frame`; empty cells are missing."""
        if column not in self._original:
            raise InputError(f"{self.name} has no column {column!r}.")
        return self._original[column].reset_index(drop=True)


def read_table(source: Any, *, as_text: Collection[str] | Literal[True] = ()) -> Table:
    """Read a CSV, TSV or TXT file (gzipped or not), Parquet, Excel, a pandas or polars frame or a 2-D array.

    Text in the columns named in `as_text` (True: all) is left as text: use it for identifiers and ignored columns,
    whose mix of numbers and words would otherwise be refused. Anything ambiguous raises `InputError`.
    """
    if isinstance(source, Table):
        return source
    cells = _read_file(Path(source)) if isinstance(source, str | os.PathLike) else _read_frame(source)
    cells.frame = _with_clean_names(cells.frame, cells.name)
    if cells.frame.empty:
        raise InputError(f"{cells.name} has no {'columns' if len(cells.frame) else 'rows of data'}.")
    as_text = set(cells.frame.columns) if as_text is True else as_text
    return Table(interpret(cells, as_text), cells.name, cells.frame, cells.gaps)


def _read_file(path: Path) -> Cells:
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the path of one table file.")
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    name = path.name.lower()
    try:
        if name.endswith(_TEXT_SUFFIXES):
            return read_delimited(path.read_bytes(), path.name)
        if name.removesuffix(".gz").endswith(_TEXT_SUFFIXES):
            return read_delimited(gzip.decompress(path.read_bytes()), path.name)
        if name.endswith((".parquet", ".pq")):
            return _read_frame(pd.read_parquet(path), path.name)
        if name.endswith(".xlsx"):
            return read_workbook(path)
    except _DAMAGE as error:
        raise InputError(
            f"{path.name} cannot be read: it is damaged, locked, or not what its suffix says ({error})."
        ) from error
    raise InputError(
        f"{path.name} is not a kind of file that lecam reads; "
        "save it as .csv, .tsv, .txt (each may be gzipped), .parquet or .xlsx."
    )


def _read_frame(source: Any, name: str = "the frame") -> Cells:
    if isinstance(source, np.ndarray):
        if source.ndim != 2:
            raise InputError(f"An array must have rows and columns, but this one has shape {source.shape}.")
        source = pd.DataFrame(source, columns=[f"x{j}" for j in range(source.shape[1])])
    elif hasattr(source, "to_pandas"):
        source = source.to_pandas()
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"Expected a path, a pandas or polars frame or a 2-D array, not {type(source).__name__}.")
    if source.columns.nlevels > 1:
        raise InputError(f"{name} has several levels of column names; flatten them to one.")
    identifiers = [level for level in source.index.names if level is not None and level not in source]
    frame = source.reset_index(identifiers) if identifiers else source
    return Cells(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name)


def _with_clean_names(frame: pd.DataFrame, table_name: str) -> pd.DataFrame:
    """Strip the names, and drop unnamed columns that are empty or hold a saved row index."""
    names = {}
    for position, label in enumerate(frame.columns):
        name = str(label).strip()
        if name in ("", f"Unnamed: {position}"):
            values = frame.iloc[:, position].dropna().astype(str).str.strip()
            is_index = position == 0 and values.is_unique and values.str.fullmatch(r"\d+").all()
            if is_index or (values == "").all():
                continue
            name = f"column {position + 1}"
        names[position] = name
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise InputError(f"{table_name} has {count} columns named {name!r}; rename or remove the extras.")
    kept = frame if len(names) == frame.shape[1] else frame.iloc[:, list(names)]
    return kept.set_axis(list(names.values()), axis="columns")

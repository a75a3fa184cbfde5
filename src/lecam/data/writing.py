"""Write tables that spreadsheets open safely and that `read_table` reads back exactly."""

import gzip
import math
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from lecam.data.cells import MARKERS, TEXT
from lecam.errors import InputError

CREATOR = "lecam"

# Apostrophes already in front are guarded too, so that removing one always restores the text.
_FORMULA = r"['\s]*[=+\-@]"
_HARMLESS = r"^\s*([+-]+|[+-]([\d.,]+([eE][+-]?\d+)?%?|inf))\s*$"
_BATCH_ROWS = 65_536
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_576, 16_384, 32_767


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a frame, without its index, as the suffix says. The file appears whole or not at all."""
    path = Path(path)
    write = next((write for end, write in _WRITERS.items() if path.name.lower().endswith(end)), None)
    if write is None:
        raise InputError(f"Cannot write {path.name}: its name must end in one of {', '.join(_WRITERS)}.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".lecam-") as folder:
            draft = Path(folder) / path.name
            write(frame, draft)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def csv_text(frame: pd.DataFrame) -> str:
    """Give the text that `write_table` puts in a CSV file."""
    return "".join(_batches(frame, ","))


def unguard(text: pa.Array) -> pa.Array:
    """Remove the apostrophe that keeps a spreadsheet from running text as a formula."""
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^'({_FORMULA})", r"\1", max_replacements=1)


def _float_fields(values: np.ndarray) -> pa.Array:
    """Spell floats in the fewest digits that read back exactly, whole ones with their ".0"."""
    text = pa.array(values, from_pandas=True).cast(pa.string())
    if (values == np.floor(values)).any():
        text = pc.replace_substring_regex(text, r"^(-?\d+)$", r"\1.0")
    return text


def _fields(column: pd.Series) -> pa.Array:
    """Spell a column's cells for a delimited file."""
    if types.is_float_dtype(column.dtype):
        return _float_fields(column.to_numpy(dtype=float, na_value=np.nan))
    text = column.astype(TEXT)
    if not types.is_numeric_dtype(column.dtype):
        text = text.fillna("")
        text = text.mask(text.str.match(_FORMULA) & ~text.str.match(_HARMLESS), "'" + text)
        # Every separator is quoted, since a spreadsheet may split at any; a quoted "NA" is a word.
        needs_quotes = text.str.contains('[",;|\t\r\n]|^ ') | text.isin(MARKERS)
        text = text.mask(needs_quotes, '"' + text.str.replace('"', '""') + '"')
    return pa.array(text.array).cast(pa.string())


def _batches(frame: pd.DataFrame, separator: str) -> Iterator[str]:
    yield separator.join(_fields(pd.Series(frame.columns.map(str))).to_pylist()) + "\n"
    empty = separator * (frame.shape[1] - 1)  # Such a row needs a quoted cell, or it is skipped as a gap.
    for start in range(0, len(frame), _BATCH_ROWS):
        batch = frame.iloc[start : start + _BATCH_ROWS].reset_index(drop=True)
        fields = [_fields(column) for _, column in batch.items()]
        lines = pc.binary_join_element_wise(*fields, separator, null_handling="replace").to_pylist()
        yield "".join(f'""{line}\n' if line == empty else f"{line}\n" for line in lines)


def _write_delimited(frame: pd.DataFrame, path: Path, separator: str, opener: Callable = open) -> None:
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        file.writelines(_batches(frame, separator))


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    mixed = [name for name, column in frame.items() if types.infer_dtype(column).startswith("mixed")]
    frame.astype(dict.fromkeys(mixed, TEXT)).rename(columns=str).to_parquet(path, index=False)


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    import openpyxl  # Slow to import, and rarely needed.
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(frame) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise InputError(f"{len(frame):,} rows by {frame.shape[1]:,} columns exceed a sheet; write .csv.")
    rows = [[str(name) for name in frame.columns], *frame.astype(object).to_numpy().tolist()]
    for text in (value for row in rows for value in row if isinstance(value, str)):
        if len(text) > _SHEET_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
            raise InputError(f"A sheet cannot hold the text {text[:40]!r}; write .csv.")
    workbook = openpyxl.Workbook(write_only=True)
    workbook.properties.creator = CREATOR
    sheet = workbook.create_sheet()

    def cell(value: Any) -> Any:
        if pd.isna(value):
            return None
        if isinstance(value, pd.Timestamp):
            return value.tz_convert(None) if value.tz else value
        if isinstance(value, bool):
            return value
        # Spelled here and typed by hand: openpyxl would round floats to 16 digits, and run "=" text.
        written = WriteOnlyCell(sheet, str(value))
        is_number = (types.is_float(value) and math.isfinite(value)) or (
            types.is_integer(value) and abs(value) <= 2**53
        )
        written.data_type = "n" if is_number else "s"
        return written

    for row in rows:
        sheet.append([cell(value) for value in row])
    workbook.save(path)


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".csv.gz": partial(_write_delimited, separator=",", opener=gzip.open),
    ".tsv.gz": partial(_write_delimited, separator="\t", opener=gzip.open),
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}

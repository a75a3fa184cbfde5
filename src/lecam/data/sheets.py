"""Find the table in a sheet: its header, and its rows without their trimmings. Read a workbook so."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.cells import Cells
from lecam.data.writing import CREATOR
from lecam.errors import InputError

SAMPLE_LINES, _SAMPLE_COLUMNS = 60, 100


def read_workbook(path: Path) -> Cells:
    """Read the first sheet that holds a table, indexed by row number."""
    import openpyxl  # Slow to import, and rarely needed.

    with path.open("rb") as file:
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        rows: list[tuple[Any, ...]] = []
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # Some programs record a wrong size.
            candidate = list(sheet.values)
            if sum(reach(row) > 1 for row in candidate[:SAMPLE_LINES]) > 1:
                rows = candidate
                break
            rows = rows or candidate
    is_ours = workbook.properties.creator == CREATOR
    position = 0 if is_ours and rows else header_position(rows[:SAMPLE_LINES], path.name)
    width = max(map(len, rows))
    padded = [[*row, *[None] * (width - len(row))] for row in rows]
    grid = pd.DataFrame(padded, index=range(1, len(rows) + 1), dtype=object)
    frame = grid.iloc[position + 1 :]
    gaps = 0 if is_ours else int((np.diff(np.flatnonzero(frame.notna().any(axis=1))) - 1).sum())
    frame = (frame if is_ours else without_trimmings(frame.dropna(how="all"))).infer_objects()
    frame.columns = ["" if pd.isna(cell) else cell for cell in grid.iloc[position]]
    return Cells(frame, pd.RangeIndex(len(frame)), path.name, "row", None if is_ours else frozenset(), gaps=gaps)


def without_trimmings(frame: pd.DataFrame, is_first: bool = True, is_last: bool = True) -> pd.DataFrame:
    """Drop a row of dashes under the header, and a row of totals under the data."""
    if len(frame) < 3:
        return frame
    left = frame.iloc[:, :_SAMPLE_COLUMNS]
    top, bottom = ([str(cell).strip() for cell in left.iloc[row].dropna()] for row in (0, -1))
    is_rule = is_first and len(top) > 1 and not "".join(top).strip("-")
    is_total = (
        is_last
        and len(bottom) > 1
        and re.fullmatch(r"(?i)((grand )?totals?|sum):?", bottom[0])
        and not re.search("[A-Za-z]{2}", " ".join(bottom[1:]))
        and not left.iloc[:-1].isin([bottom[0]]).any(axis=None)
    )
    return frame.iloc[int(is_rule) : -1 if is_total else None] if is_rule or is_total else frame


def _is_blank(cell: Any) -> bool:
    return cell is None or not str(cell).strip()


def reach(row: Sequence[Any]) -> int:
    """Count the cells up to the last filled one."""
    return next((j for j in range(len(row), 0, -1) if not _is_blank(row[j - 1])), 0)


def header_position(rows: Sequence[Sequence[Any]], name: str) -> int:
    """Skip titles and notes: rows that fill little of the table's width, or fall short before a gap."""
    reaches = [reach(row) for row in rows]
    if not any(reaches):
        raise InputError(f"{name} is empty.")
    width = Counter(filter(None, reaches)).most_common(1)[0][0]
    for position, row in enumerate(rows):
        filled = sum(not _is_blank(cell) for cell in row)
        before_gap = reaches[position + 1 : position + 2] == [0]
        is_comment = filled and str(row[0]).startswith("# ") and reaches[position] != width
        if not is_comment and (reaches[position] >= width or (2 * filled > width and not before_gap)):
            break
    if _looks_like_data(row, rows[position + 1 :]):
        shown = ", ".join(str(cell) for cell in row[:4])
        raise InputError(f"{name}, line {position + 1} ({shown}) looks like data; add a row of column names.")
    return position


def _looks_like_data(header: Sequence[Any], rows: Sequence[Sequence[Any]]) -> bool:
    """Numbers may name columns (wavelengths, years), but then they run in order and do not recur below."""
    cells = {j: str(cell).strip() for j, cell in enumerate(header) if not _is_blank(cell)}
    numbers = [float(c.replace(",", ".")) for c in cells.values() if re.fullmatch(r"-?\d+([.,]\d+)?", c)]
    if 2 * len(numbers) < len(cells):
        return False
    steps = np.sign(np.diff(numbers))
    if abs(steps.sum()) < 0.8 * len(steps):
        return True
    words = {j: cell for j, cell in cells.items() if cell[0].isalpha()}
    return any(j < len(row) and row[j] == word for j, word in words.items() for row in rows)

"""Find the table in a delimited text or a workbook: its separator, its header and its rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from lecam.data.cells import TEXT, Cells
from lecam.data.writing import CREATOR, unguard
from lecam.errors import InputError

_SEPARATORS = "\t;|,"  # On a tie the earlier wins: commas also occur inside numbers and names.
_SAMPLE_LINES, _SAMPLE_COLUMNS = 60, 100
_ONE_NUMBER = re.compile(r"(-?\d+(,\d+)?)?\s*")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def read_delimited(data: bytes, name: str) -> Cells:
    """Split a CSV-like file into text cells, indexed by line number."""
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup if data else ""
    if text is None or "\0" in text:
        raise InputError(f"{name} is not a text table; save it again as CSV (UTF-8).")
    try:
        separator = _separator(_first_lines(text), allow_spaces=".txt" in name.lower())
        if separator == " ":
            text, separator = _spaces_to_tabs(text), "\t"
        lines = _first_lines(text)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, line_numbers = [], []
        for row in reader:
            rows.append(row)
            line_numbers.append(reader.line_num)
    except csv.Error as error:
        raise InputError(f"{name} is not a text table ({error}); look for an unclosed quote.") from error
    position = _header_position(rows, name)
    header, header_line = rows[position], line_numbers[position]
    body = text[sum(map(len, lines[:header_line])) :]
    table, offsets = _split_quickly(body, separator, len(header)) or _split_by_line(
        body, separator, header, name, header_line
    )
    filled = _filled_rows(table)
    if not filled.all():
        table, offsets = table.filter(filled), offsets[filled]
    if "'" in body:
        table = pa.table([unguard(column) for column in table.columns], names=table.column_names)
    frame = table.to_pandas(types_mapper={pa.string(): TEXT}.get)
    frame.index, frame.columns = offsets + header_line, unguard(pa.array(header)).to_pylist()
    return Cells(
        _without_trimmings(frame),
        name,
        "line",
        lambda marker: f'"{marker}"' in body,
        semicolons=separator == ";",
        gaps=_gaps(filled),
    )


def read_workbook(path: Path) -> Cells:
    """Read the first sheet that holds a table, indexed by row number."""
    import openpyxl  # Slow to import, and rarely needed.

    with path.open("rb") as file:
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        rows: list[tuple[Any, ...]] = []
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # Some programs record a wrong size.
            candidate = list(sheet.values)
            if sum(_reach(row) > 1 for row in candidate[:_SAMPLE_LINES]) > 1:
                rows = candidate
                break
            rows = rows or candidate
    is_ours = workbook.properties.creator == CREATOR
    position = 0 if is_ours and rows else _header_position(rows[:_SAMPLE_LINES], path.name)
    width = max(map(len, rows))
    padded = [[*row, *[None] * (width - len(row))] for row in rows]
    grid = pd.DataFrame(padded, index=range(1, len(rows) + 1), dtype=object)
    frame = grid.iloc[position + 1 :]
    gaps = 0 if is_ours else _gaps(frame.notna().any(axis=1).to_numpy())
    frame = (frame if is_ours else _without_trimmings(frame.dropna(how="all"))).infer_objects()
    frame.columns = ["" if pd.isna(cell) else cell for cell in grid.iloc[position]]
    return Cells(frame, path.name, "row", lambda marker: is_ours, gaps=gaps)


def _gaps(filled: np.ndarray) -> int:
    """How many rows between the first filled one and the last are empty."""
    return int((np.diff(np.flatnonzero(filled)) - 1).sum())


def _without_trimmings(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop a row of dashes under the header, and a row of totals under the data."""
    if len(frame) < 3:
        return frame
    left = frame.iloc[:, :_SAMPLE_COLUMNS]
    top, bottom = ([str(cell).strip() for cell in left.iloc[row].dropna()] for row in (0, -1))
    is_rule = len(top) > 1 and not "".join(top).strip("-")
    is_total = (
        len(bottom) > 1
        and re.fullmatch(r"(?i)((grand )?totals?|sum):?", bottom[0])
        and not re.search("[A-Za-z]{2}", " ".join(bottom[1:]))
        and not left.iloc[:-1].isin([bottom[0]]).any(axis=None)
    )
    return frame.iloc[int(is_rule) : -1 if is_total else None] if is_rule or is_total else frame


def _first_lines(text: str) -> list[str]:
    return [line.group() for line in islice(_LINE.finditer(text), _SAMPLE_LINES)]


def _separator(lines: list[str], allow_spaces: bool) -> str:
    """Choose the separator that gives the most lines the same number of cells."""

    def agreement(separator: str) -> int:
        rows = csv.reader((line.strip(" \r\n") for line in lines), delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if row)
        # A stray separator in a few cells does not make a table of a single column.
        if 3 * widths[1] > 2 * widths.total():
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    if len(lines) > 1 and "," not in lines[0] and "," in "".join(lines) and all(map(_ONE_NUMBER.fullmatch, lines[1:])):
        return ";"  # One column, with decimal commas.
    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return " " if allow_spaces and agreement(" ") else ","


def _spaces_to_tabs(text: str) -> str:
    return "\n".join("\t".join(re.findall(r'"[^"]*"|\S+', line)) for line in text.splitlines())


def _is_blank(cell: Any) -> bool:
    return cell is None or not str(cell).strip()


def _reach(row: Sequence[Any]) -> int:
    """Count the cells up to the last filled one."""
    return next((j for j in range(len(row), 0, -1) if not _is_blank(row[j - 1])), 0)


def _header_position(rows: Sequence[Sequence[Any]], name: str) -> int:
    """Skip titles and notes: rows that fill little of the table's width, or fall short before a gap."""
    reaches = [_reach(row) for row in rows]
    if not any(reaches):
        raise InputError(f"{name} is empty.")
    width = Counter(reach for reach in reaches if reach).most_common(1)[0][0]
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


def _split_quickly(body: str, separator: str, width: int) -> tuple[pa.Table, np.ndarray] | None:
    """Split a regular body, giving its cells and line numbers; None if it needs a closer look."""
    has_quotes = '"' in body
    if has_quotes and (body.count('"') % 2 or f'{separator} "' in body):
        return None
    names = [str(j) for j in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return table, np.arange(1, len(table) + 1)


def _split_by_line(
    body: str, separator: str, header: list[str], name: str, header_line: int
) -> tuple[pa.Table, np.ndarray]:
    """Split a body whose rows differ in trailing separators, and name the line of any other fault."""
    width, needed = len(header), _reach(header)
    reader = csv.reader(io.StringIO(body, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    rows, lines, line = [], [], 1
    try:
        for row in reader:
            reach = _reach(row)
            if reach and (len(row) < needed or reach > width):
                raise InputError(
                    f"{name}, line {header_line + line} ({separator.join(row)[:60]!r}) has {len(row)} cells "
                    f"but the header has {needed}; complete or remove the line, and put quotes around "
                    f"cells that contain {separator!r}."
                )
            rows.append(row[:width] + [""] * (width - len(row)))
            lines.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {header_line + line} has a quote that is not closed.") from error
    columns = {str(j): pa.array([row[j] or None for row in rows], pa.string()) for j in range(width)}
    return pa.table(columns), np.array(lines, dtype=int)


def _filled_rows(table: pa.Table) -> np.ndarray:
    """Mark the rows that hold anything; a quoted empty cell counts, for it was written on purpose."""
    filled = np.zeros(len(table), dtype=bool)
    for column in table.itercolumns():
        filled |= ~pc.utf8_is_space(column).fill_null(True).to_numpy()
        if filled.all():
            break
    return filled

"""Split a CSV-like file into text cells, a block of lines at a time."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4.dammit import EncodingDetector, UnicodeDammit

from lecam.data.cells import MARKERS, TEXT, Cells
from lecam.data.limits import check_width
from lecam.data.sheets import SAMPLE_LINES, header_position, reach, without_trimmings
from lecam.data.writing import unguard
from lecam.errors import InputError

BLOCK_BYTES = 12_000_000
_SEPARATORS = "\t;|,"  # On a tie the earlier wins: commas also occur inside numbers and names.
_ONE_NUMBER = re.compile(r"(-?\d+(,\d+)?)?\s*")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def read_delimited(file: Any, name: str) -> Iterator[Cells]:
    """The chunks of a file opened for bytes, indexed by line number."""
    rows, seen, last_place = 0, 0, np.arange(0)
    for number, (body, is_last) in enumerate(_blocks(file, name)):
        if not number:
            separator, header, line = _layout(_first_lines(body), name)
            body = body[sum(map(len, _first_lines(body)[:line])) :]
        table, offsets = _split(body, separator, header, name, line)
        filled = _filled_rows(table)
        places = np.concatenate([last_place, seen + np.flatnonzero(filled)])
        gaps, last_place, seen = int((np.diff(places) - 1).sum()), places[-1:], seen + len(filled)
        if not filled.all():
            table, offsets = table.filter(filled), offsets[filled]
        if "'" in body:
            table = pa.table([unguard(column) for column in table.columns], names=table.column_names)
        frame = table.to_pandas(types_mapper={pa.large_string(): TEXT}.get)
        frame.index, frame.columns = offsets + line, unguard(pa.array(header)).to_pylist()
        frame = without_trimmings(frame, not rows, is_last)
        quoted = [word for word in (*MARKERS, "None", "none", "missing") if f'"{word}"' in body] if '"' in body else []
        if len(frame) or (is_last and not rows):
            positions = pd.RangeIndex(rows, rows := rows + len(frame))
            yield Cells(frame, positions, name, "line", frozenset(quoted), separator == ";", gaps)
        line += 0 if is_last else body.count("\n") or body.count("\r")


def _blocks(file: Any, name: str) -> Iterator[tuple[str, bool]]:
    """Runs of whole rows as text, and whether each is the last, which is never short."""
    _, encoding = EncodingDetector.strip_byte_order_mark(file.read(8))
    file.seek(0)
    if encoding and encoding != "utf-8":
        file = codecs.EncodedFile(file, "utf-8", encoding)
    data, size = file.read(BLOCK_BYTES), BLOCK_BYTES
    _check_start(data, name)
    if data.count(b"\n") < 1000 and len(data) > 1_000_000:  # a wide table
        size = min(1000 * len(data) // max(data.count(b"\n"), data.count(b"\r"), 1), 20 * size)
    while len(following := file.read(size)) >= size // 4:
        end = _last_row_end(data)
        if end:
            yield _decoded(data[:end], name), False
        elif len(data) > 2 * size:
            raise InputError(f"{name} has a line of over {size:,} characters, so it is not a table.")
        data = data[end:] + following
    yield _decoded(data + following, name), True


def _check_start(data: bytes, name: str) -> None:
    """Refuse a table that is too wide before anything is spent on it."""
    lines = [line for line in data.split(b"\n", SAMPLE_LINES)[:SAMPLE_LINES] if line.strip() and b"\r" not in line[:-1]]
    if lines:
        check_width(int(max(median(line.count(mark) for line in lines) for mark in _SEPARATORS.encode())) + 1, name)


def _last_row_end(data: bytes) -> int:
    """Where the last line break outside quotes is. A stray quote, as in 5" pipe, leaves just the last line break."""
    newline = b"\n" if b"\n" in data else b"\r"
    last = end = data.rfind(newline) + 1
    quotes = data.count(b'"', 0, end) if b'"' in data else 0
    while quotes % 2 and end > 0.9 * last:
        earlier = data.rfind(newline, 0, end - 1) + 1
        end, quotes = earlier, quotes - data.count(b'"', earlier, end)
    return last if quotes % 2 else end


def _decoded(data: bytes, name: str) -> str:
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup if data else ""
    if text is None or "\0" in text:
        raise InputError(f"{name} is not a text table; save it again as CSV (UTF-8).")
    return text


def _layout(lines: list[str], name: str) -> tuple[str, list[str], int]:
    """The separator, the header's cells, and its line's number."""
    try:
        separator = _separator(lines, allow_spaces=".txt" in name.lower())
        if separator == " ":
            lines = [_spaces_to_tabs(line) for line in lines]
        reader = csv.reader(lines, delimiter=separator.replace(" ", "\t"), skipinitialspace=True)
        numbered = [(row, reader.line_num) for row in reader]
    except csv.Error as error:
        raise InputError(f"{name} is not a text table ({error}); look for an unclosed quote.") from error
    header, line = numbered[header_position([row for row, _ in numbered], name)]
    check_width(len(header), name)
    return separator, header, line


def _split(body: str, separator: str, header: list[str], name: str, line: int) -> tuple[pa.Table, np.ndarray]:
    """The cells of the rows after a line, and how many lines after it each is."""
    if separator == " ":
        body, separator = _spaces_to_tabs(body), "\t"
    return _split_quickly(body, separator, len(header)) or _split_by_line(body, separator, header, name, line)


def _first_lines(text: str) -> list[str]:
    return [line.group() for line in islice(_LINE.finditer(text), SAMPLE_LINES)]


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


def _split_quickly(body: str, separator: str, width: int) -> tuple[pa.Table, np.ndarray] | None:
    """Split a regular body, giving its cells and line numbers; None if it needs a closer look."""
    has_quotes = '"' in body
    if has_quotes and (body.count('"') % 2 or f'{separator} "' in body):
        return None
    names = [str(j) for j in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 20, 4000 * width)),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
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
    width, needed = len(header), reach(header)
    reader = csv.reader(io.StringIO(body, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    rows, lines, line = [], [], 1
    try:
        for row in reader:
            if (filled := reach(row)) and (len(row) < needed or filled > width):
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
    columns = {str(j): pa.array([row[j] or None for row in rows], pa.large_string()) for j in range(width)}
    return pa.table(columns), np.array(lines, dtype=int)


def _filled_rows(table: pa.Table) -> np.ndarray:
    """Mark the rows that hold anything; a quoted empty cell counts, for it was written on purpose."""
    filled = np.zeros(len(table), dtype=bool)
    for column in table.itercolumns():
        filled |= ~pc.utf8_is_space(column).fill_null(True).to_numpy()
        if filled.all():
            break
    return filled

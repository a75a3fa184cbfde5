"""Write tables that spreadsheets open safely and that `read_table` reads back exactly."""

import gzip
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pandas.api import types

from lecam.data.cells import MARKERS, TEXT
from lecam.data.drafts import draft_of
from lecam.data.limits import chunk_rows
from lecam.errors import InputError

CREATOR = "lecam"

# Apostrophes already in front are guarded too, so that removing one always restores the text.
_FORMULA = r"['\s]*[=+\-@]"
_HARMLESS = r"^\s*([+-]+|[+-]([\d.,]+([eE][+-]?\d+)?%?|inf))\s*$"
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_576, 16_384, 32_767


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a frame, without its index, as the suffix says. The file appears whole or not at all."""
    form = format_of(path)
    write_pieces(form, [form.piece(frame)], path)


@dataclass(frozen=True)
class Format:
    """A kind of file. `piece` prepares some rows, in any process, and `write` strings such pieces together."""

    piece: Callable[[pd.DataFrame], Any]
    write: Callable[[Iterable[Any], Path], None]


def format_of(path: str | os.PathLike[str]) -> Format:
    """The kind of file that a name asks for."""
    for end, form in _FORMATS.items():
        if Path(path).name.lower().endswith(end):
            return form
    raise InputError(f"Cannot write {Path(path).name}: its name must end in one of {', '.join(_FORMATS)}.")


def write_pieces(form: Format, pieces: Iterable[Any], path: str | os.PathLike[str]) -> None:
    """Write a file from its pieces as they come. It appears whole or not at all."""
    try:
        with draft_of(path) as draft:
            form.write(pieces, draft)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def unguard(text: pa.Array) -> pa.Array:
    """Remove the apostrophe that keeps a spreadsheet from running text as a formula."""
    if not pc.any(pc.match_substring(text, "'")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^ *'({_FORMULA})", r"\1", max_replacements=1)


def _float_fields(values: np.ndarray) -> pa.Array:
    """Spell floats in the fewest digits that read back exactly, whole ones with their ".0"."""
    text = pa.array(values, from_pandas=True).cast(pa.string())
    if (whole := (values == np.floor(values)) & np.isfinite(values)).any():
        digits = text.filter(whole)
        ends = pc.if_else(pc.match_substring(digits, "e"), "", ".0")
        text = pc.replace_with_mask(text, whole, pc.binary_join_element_wise(digits, ends, ""))
    return text


def _fields(column: pd.Series) -> pa.Array:
    """Spell a column's cells for a delimited file."""
    if types.is_float_dtype(column.dtype):
        return _float_fields(column.to_numpy(dtype=float, na_value=np.nan))
    if types.is_integer_dtype(column.dtype) and not isinstance(column.dtype, pd.SparseDtype):
        return pa.table({"": column})[0].cast(pa.string()).combine_chunks()
    text = column.astype(TEXT).array.__arrow_array__().cast(pa.string()).combine_chunks()
    if types.is_numeric_dtype(column.dtype):
        return text
    coded = text.fill_null("").dictionary_encode()
    text = coded.dictionary
    is_formula = pc.and_not(pc.match_substring_regex(text, f"^{_FORMULA}"), pc.match_substring_regex(text, _HARMLESS))
    text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    # Every separator is quoted, since a spreadsheet may split at any; a quoted "NA" is a word.
    needs_quotes = pc.or_(pc.match_substring_regex(text, '[",;|\t\r\n]|^ '), pc.is_in(text, pa.array(MARKERS)))
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, text).take(coded.indices)


def _delimited_piece(frame: pd.DataFrame, separator: str, zipped: bool = False) -> list[Any]:
    """The header's bytes, and then the rows'. Zipped ones strung together are still a gzip file."""
    header = separator.join(_fields(pd.Series(frame.columns.map(str), dtype=object)).to_pylist())
    blocks: list[Any] = [f"{header}\n".encode()]
    empty = separator * (frame.shape[1] - 1)  # Such a row needs a quoted cell, or it is skipped as a gap.
    for start in range(0, len(frame), step := chunk_rows(frame.shape[1])):
        fields = [_fields(column) for _, column in frame.iloc[start : start + step].items()]
        lines = pc.binary_join_element_wise(*fields, separator, null_handling="replace")
        if pc.any(is_empty := pc.equal(lines, empty)).as_py():
            lines = pc.if_else(is_empty, f'""{empty}', lines)
        blocks += [pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer(), b"\n"]
    return [gzip.compress(block, 4, mtime=0) for block in blocks] if zipped else blocks


def _write_delimited(pieces: Iterable[list[Any]], path: Path) -> None:
    with path.open("wb") as file:
        for number, blocks in enumerate(pieces):
            file.writelines(blocks[number > 0 :])


def _parquet_piece(frame: pd.DataFrame) -> pa.Table:
    """Columns get types that do not depend on which rows happen to be among these."""
    sparse = {name: np.asarray(column) for name, column in frame.items() if isinstance(column.dtype, pd.SparseDtype)}
    frame = pd.DataFrame(dict(frame.items()) | sparse) if sparse else frame
    loose = [name for name, column in frame.items() if _has_no_type(column)]
    table = pa.Table.from_pandas(frame.astype(dict.fromkeys(loose, TEXT)).rename(columns=str), preserve_index=False)
    coded = [
        f.with_type(pa.dictionary(pa.int32(), f.type.value_type)) if pa.types.is_dictionary(f.type) else f
        for f in table.schema
    ]
    return table.cast(pa.schema(coded))


def _has_no_type(column: pd.Series) -> bool:
    try:
        return column.dtype == object and pa.types.is_null(pa.array(column).type)
    except pa.ArrowException:
        return True


def _write_parquet(pieces: Iterable[pa.Table], path: Path) -> None:
    first = next(pieces := iter(pieces))
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(path, first.schema, use_dictionary=repeating) as file:
        for piece in chain([first], pieces):
            try:
                file.write_table(piece.cast(first.schema))
            except pa.ArrowException as error:
                raise InputError(f"A column changes its type along the rows ({error}); write .csv.") from error


def _write_workbook(pieces: Iterable[pd.DataFrame], path: Path) -> None:
    import openpyxl  # Slow to import, and rarely needed.
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    rows: list[list[Any]] = []
    for frame in pieces:
        if (count := len(rows) + len(frame)) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
            raise InputError(f"{count:,} rows by {frame.shape[1]:,} columns exceed a sheet; write .csv.")
        rows += frame.astype(object).to_numpy().tolist()
    rows.insert(0, [str(name) for name in frame.columns])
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


_FORMATS = {
    ".csv": Format(partial(_delimited_piece, separator=","), _write_delimited),
    ".tsv": Format(partial(_delimited_piece, separator="\t"), _write_delimited),
    ".csv.gz": Format(partial(_delimited_piece, separator=",", zipped=True), _write_delimited),
    ".tsv.gz": Format(partial(_delimited_piece, separator="\t", zipped=True), _write_delimited),
    ".parquet": Format(_parquet_piece, _write_parquet),
    ".xlsx": Format(pd.DataFrame, _write_workbook),
}

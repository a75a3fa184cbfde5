"""Cut any source of rows into parts that can be worked on apart.

A part is an iterable of chunks, each a `Cells` small enough to hold, and it can be sent to another process. A Dask
frame's parts are delayed: they become that once computed.
"""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lecam.data.cells import TEXT, Cells
from lecam.data.delimited import read_delimited
from lecam.data.findings import listing
from lecam.data.kinds import PARQUET_SUFFIXES, parquet_files
from lecam.data.limits import check_width, chunk_rows
from lecam.data.sheets import read_workbook
from lecam.errors import InputError

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
# SyntaxError is what XML parsers raise; KeyError is a part missing from a workbook.
_DAMAGE = (OSError, EOFError, KeyError, SyntaxError, UnicodeError, zlib.error, zipfile.BadZipFile, pa.ArrowException)
# Types that stay the same whether or not a chunk happens to have an empty cell.
_NULLABLE = {pa.string(): TEXT, pa.large_string(): TEXT, pa.bool_(): pd.BooleanDtype()} | {
    pa.from_numpy_dtype(np.dtype(name.lower())): pd.api.types.pandas_dtype(name)
    for name in (f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
}


def parts_of(source: Any, client: Any = None) -> Iterator[Any]:
    """The parts in order: always one, even if it has no rows. A Dask frame's rows are counted on the `client`."""
    if hasattr(source, "to_delayed") and hasattr(source, "columns"):
        yield from _dask_parts(source, client)
    elif isinstance(source, str | os.PathLike):
        with _reading(Path(source).name):
            yield from _file_parts(Path(source))
    else:
        yield from ([chunk] for chunk in _frame_chunks(_as_frame(source)))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        message = f"{name} cannot be read: it is damaged, locked, or not what its suffix says ({error})."
        raise InputError(message) from error


def _file_parts(path: Path) -> Iterator[Any]:
    name = path.name.lower()
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir() or name.endswith(PARQUET_SUFFIXES):
        yield from _parquet_parts(path)
    elif name.removesuffix(".gz").endswith(_TEXT_SUFFIXES):
        with gzip.open(path) if name.endswith(".gz") else path.open("rb") as file:
            yield from ([chunk] for chunk in read_delimited(file, path.name))
    elif name.endswith(".xlsx"):
        yield [read_workbook(path)]
    else:
        raise InputError(
            f"{path.name} is not a kind of file that lecam reads; "
            "save it as .csv, .tsv, .txt (each may be gzipped), .parquet or .xlsx."
        )


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, np.ndarray):
        if source.ndim != 2:
            raise InputError(f"An array must have rows and columns, but this one has shape {source.shape}.")
        return pd.DataFrame(source, columns=[f"x{j}" for j in range(source.shape[1])])
    frame = source.to_pandas() if hasattr(source, "to_pandas") else source
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"Expected a path, a pandas, polars or Dask frame or a 2-D array, not {type(source).__name__}."
        )
    return frame


def _frame_chunks(frame: pd.DataFrame, start: int = 0) -> Iterator[Cells]:
    check_width(frame.shape[1], "the frame")
    step = chunk_rows(frame.shape[1])
    for first in range(0, max(len(frame), 1), step):
        yield _numbered(frame.iloc[first : first + step], "the frame", start + first)


def _numbered(frame: pd.DataFrame, name: str, start: int) -> Cells:
    """A frame's cells, with its named index as columns."""
    if frame.columns.nlevels > 1:
        raise InputError(f"{name} has several levels of column names; flatten them to one.")
    identifiers = [n for n in frame.index.names if n not in (None, "__null_dask_index__") and n not in frame]
    frame = frame.reset_index(identifiers) if identifiers else frame.copy(deep=False)
    frame.index = pd.RangeIndex(start + 1, start + len(frame) + 1)
    return Cells(frame, frame.index - 1, name)


def _dask_parts(frame: Any, client: Any) -> Iterator[Any]:
    import dask

    check_width(len(frame.columns), "the frame")
    partitions = frame.to_delayed()
    (lengths,) = dask.compute([dask.delayed(len)(partition) for partition in partitions], scheduler=client)
    starts = np.cumsum([0, *lengths]).tolist()
    for k in np.flatnonzero(lengths) if any(lengths) else [0]:
        yield dask.delayed(_listed_chunks)(partitions[k], starts[k])


def _listed_chunks(frame: pd.DataFrame, start: int) -> list[Cells]:
    return list(_frame_chunks(frame, start))


@dataclass(frozen=True)
class _RowGroups:
    """Some row groups of one Parquet file. `keys` are the columns that its folders name, as in site=A/."""

    path: Path
    groups: list[int]
    columns: list[str]
    keys: dict[str, str]
    start: int
    name: str
    start_in_file: int

    def __iter__(self) -> Iterator[Cells]:
        with _reading(self.path.name), pq.ParquetFile(self.path, buffer_size=1 << 16, pre_buffer=False) as file:
            done, rows = 0, chunk_rows(len(self.columns))
            batches = file.iter_batches(rows, self.groups, use_threads=False) if self.groups else None
            for batch in batches or [file.schema_arrow.empty_table()]:
                frame = batch.select(self.columns).to_pandas(types_mapper=_NULLABLE.get, use_threads=False)
                for index in (batch.schema.pandas_metadata or {}).get("index_columns", ()):
                    if isinstance(index, dict) and index["name"]:  # a range, which is stored by its ends alone
                        whole = pd.RangeIndex(index["start"], index["stop"], index["step"], name=index["name"])
                        frame.index = whole[self.start_in_file + done :][: len(frame)]
                frame = frame.assign(**self.keys).astype(dict.fromkeys(self.keys, "category")) if self.keys else frame
                yield _numbered(frame, self.name, self.start + done)
                done += len(frame)


def _parquet_parts(path: Path) -> Iterator[_RowGroups]:
    if not (files := parquet_files(path) if path.is_dir() else [path]):
        raise InputError(f"{path} is a folder with no Parquet files; give one table file, or a folder of those.")
    start, expected = 0, None
    for file in files:
        with _reading(file.name):
            layout = pq.read_metadata(file)
        keys = _folder_keys(file.relative_to(path).parent)
        names = [name for name in layout.schema.to_arrow_schema().names if name not in keys]
        check_width(len(names), path.name)
        columns, own_keys = expected = expected or (names, list(keys))
        if differing := {*names, *keys} ^ {*columns, *own_keys}:
            raise InputError(
                f"In {path.name}, {file.name} and {files[0].name} differ in columns: {listing(differing)}."
            )
        sizes = np.array([layout.row_group(k).num_rows for k in range(layout.num_row_groups)], dtype=int)
        before = np.cumsum(sizes) - sizes
        batch = np.where(sizes > 0, before // chunk_rows(len(names)), -1)  # small groups travel together
        for number in np.unique(batch[batch >= 0]):
            groups = np.flatnonzero(batch == number).tolist()
            first, named = int(before[groups[0]]), {key: keys[key] for key in own_keys}
            yield _RowGroups(file.resolve(), groups, columns, named, start + first, path.name, first)
        start += layout.num_rows
    if not start:
        yield _RowGroups(file.resolve(), [], names, keys, 0, path.name, 0)


def _folder_keys(folders: Path) -> dict[str, Any]:
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders.parts if "=" in folder)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}

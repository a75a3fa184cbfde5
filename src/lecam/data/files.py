"""Read a whole table from a file or a frame."""

from collections.abc import Collection
from typing import Any, Literal

from lecam.data.cells import joined
from lecam.data.interpreting import Reading
from lecam.data.parts import parts_of
from lecam.data.table import Table, clean_names, renamed
from lecam.data.writing import write_table

__all__ = ["Table", "read_table", "write_table"]


def read_table(source: Any, *, as_text: Collection[str] | Literal[True] = ()) -> Table:
    """Read a CSV, TSV or TXT file (gzipped or not), Parquet, Excel, a pandas, polars or Dask frame or a 2-D array.

    Text in the columns named in `as_text` (True: all) is left as text: use it for identifiers and ignored columns,
    whose mix of numbers and words would otherwise be refused. Anything ambiguous raises `InputError`.
    """
    if isinstance(source, Table):
        return source
    parts = parts_of(source.compute() if hasattr(source, "to_delayed") else source)
    cells = joined([chunk for part in parts for chunk in part])
    return Table.of(renamed(cells, clean_names(cells)), Reading(as_text))

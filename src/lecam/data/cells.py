"""A table's cells as they came in."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lecam.errors import InputError

TEXT = pd.StringDtype("pyarrow")

# Missing among words too, unless the file shows them to be meant literally.
MARKERS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N")


@dataclass(frozen=True)
class Cells:
    """A table, or some of its rows, as it came in.

    The frame's index numbers its lines or rows (`unit`) for messages, and `positions` counts the whole table's rows
    of data from 0. `literal` holds the markers, such as "NA", that are meant as words; None means all, as wherever
    real missing values exist. `gaps` counts the empty rows that were skipped between rows of data.
    """

    frame: pd.DataFrame
    positions: pd.Index
    name: str
    unit: str = "row"
    literal: frozenset[str] | None = None
    semicolons: bool = False
    gaps: int = 0

    def __getitem__(self, rows: np.ndarray | slice) -> "Cells":
        """The rows that a mask marks, or a run of them."""
        if isinstance(rows, np.ndarray) and rows.all():
            return self
        return replace(self, frame=self.frame.iloc[rows], positions=self.positions[rows])

    def is_literal(self, marker: str) -> bool:
        """Whether a marker is meant as a word."""
        return self.literal is None or marker in self.literal

    def error(self, cells: pd.Series, problem: str) -> InputError:
        """Describe a problem with the first of these cells."""
        place = f"{self.name}, {self.unit} {cells.index[0]}, column {cells.name!r}"
        return InputError(f"{place}: {cells.iloc[0]!r} {problem}.")


def joined(chunks: list[Cells]) -> Cells:
    """Chunks of one table as one."""
    first, gaps = chunks[0], sum(chunk.gaps for chunk in chunks)
    literal = None if first.literal is None else first.literal.union(*(chunk.literal or () for chunk in chunks))
    first, *others = [chunk for chunk in chunks if len(chunk.frame)] or [first]
    frame = pd.concat([first.frame, *(chunk.frame for chunk in others)]) if others else first.frame
    for j, kind in enumerate(first.frame.dtypes):
        if isinstance(kind, pd.CategoricalDtype):  # even if the chunks list different ones
            frame.isetitem(j, frame.iloc[:, j].astype("category"))
    positions = first.positions.append([chunk.positions for chunk in others])
    return replace(first, frame=frame, positions=positions, literal=literal, gaps=gaps)

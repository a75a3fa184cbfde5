"""A kernel together with the table it belongs to."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.findings import Finding
from lecam.data.schema import Schema
from lecam.data.stream import Stream
from lecam.data.table import Table
from lecam.data.writing import format_of, write_pieces
from lecam.errors import InputError
from lecam.kernels import Chain, draw

BLOCK_CELLS = 65_536


@dataclass(frozen=True)
class Simulator:
    """Turns source rows into rows like the target's. `shares` are the target's class shares, if they differ."""

    schema: Schema
    kernel: Chain
    shares: dict[str, float] | None = None
    findings: list[Finding] = field(default_factory=list)
    text_columns: list[str] = field(default_factory=list)

    def describe(self) -> dict[str, Any]:
        """The kernel's steps in order, in the data's own units, and the class shares."""
        return self.kernel.describe() | {"shares": self.shares}

    def sample(self, rows: Any, seed: int = 0) -> Any:
        """Degrade each row once. An array gives an array; a file or frame gives a frame with its other columns."""
        if isinstance(rows, np.ndarray) and rows.dtype.kind in "fiub":
            if rows.shape[1:] != (len(self.schema.names),):
                raise InputError(
                    f"The simulator takes rows of {len(self.schema.names)} columns, not shape {rows.shape}."
                )
            return self._draw(rows, 0, seed)
        return pd.concat(self._chunks(Stream(rows), seed, lambda frame: frame), ignore_index=True)

    def write(self, rows: Any, output: str | os.PathLike[str], seed: int = 0, scheduler: Any = None) -> int:
        """Write what `sample` gives without holding it, and count its rows."""
        form, counts = format_of(output), []

        def counted(piece: Any, rows: int) -> Any:
            counts.append(rows)
            return piece

        pieces = self._chunks(Stream(rows, scheduler), seed, lambda frame: (form.piece(frame), len(frame)))
        write_pieces(form, (counted(*piece) for piece in pieces), output)
        return sum(counts)

    def _chunks(self, stream: Stream, seed: int, finish: Callable[[pd.DataFrame], Any]) -> Iterator[Any]:
        """A column that the kernel changes in the first chunk is written in one way in all."""
        reading, altered = self.schema.reading(self.text_columns), np.zeros(len(self.schema.names), dtype=bool)
        if not stream.is_whole:
            altered |= self._changes(Table.of(stream.head, reading), seed)[1].any(0)
        return stream.map(lambda table: finish(self._degraded(table, seed, altered)), reading)

    def _changes(self, table: Table, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows as simulated, and which cells that changes."""
        x = self.schema.encode(table.frame, table.name)
        z = self._draw(x, table.frame.index[0], seed)
        return z, (x != z) & ~(np.isnan(x) & np.isnan(z))

    def _degraded(self, table: Table, seed: int, altered: np.ndarray) -> pd.DataFrame:
        z, changed = self._changes(table, seed)
        decoded, spelling = self.schema.decode(z).set_axis(table.frame.index), self.schema.match(table.frame)
        columns = {}
        for j in np.flatnonzero(altered | changed.any(0)):
            own, cells = spelling[self.schema.names[j]], decoded[self.schema.names[j]]
            if not self.schema.numeric[j]:  # a category that the kernel does not know stays as it is
                cells = cells.astype("string").where(changed[:, j], table.passed_on(own).astype("string"))
            columns[own] = cells
        return pd.DataFrame({name: columns[name] if name in columns else table.passed_on(name) for name in table.frame})

    def _draw(self, x: np.ndarray, start: int, seed: int) -> np.ndarray:
        """Draw in blocks at fixed places, so that a row's luck does not depend on where its chunk begins."""
        size, blocks = max(BLOCK_CELLS // x.shape[1], 16), [np.zeros((0, x.shape[1]))]
        for first in range(-(start % size), len(x), size) if len(x) else ():
            places = first + np.arange(size)
            z = draw(self.kernel, x[places % len(x)], np.random.default_rng([seed, (start + first) // size]))
            blocks.append(z[max(-first, 0) : len(x) - first])
        return np.concatenate(blocks)

"""A kernel together with the table it belongs to."""

import os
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
        stream = Stream(rows, self._as_text)
        is_whole = stream.is_whole
        return pd.concat(stream.map(lambda table: self._degraded(table, seed, is_whole)), ignore_index=True)

    def write(self, rows: Any, output: str | os.PathLike[str], seed: int = 0, scheduler: Any = None) -> int:
        """Write what `sample` gives without holding it, and count its rows."""
        form, stream, counts = format_of(output), Stream(rows, self._as_text, scheduler), []
        is_whole = stream.is_whole
        pieces = stream.map(lambda table: (form.piece(self._degraded(table, seed, is_whole)), len(table.frame)))

        def counted(piece: Any, rows: int) -> Any:
            counts.append(rows)
            return piece

        write_pieces(form, (counted(*piece) for piece in pieces), output)
        return sum(counts)

    @property
    def _as_text(self) -> list[str]:
        return [*self.text_columns, *self.schema.categorical]

    def _degraded(self, table: Table, seed: int, is_whole: bool) -> pd.DataFrame:
        """Columns left alone stay as they were; but in a chunk numbers are floats, since another's may be."""
        x = self.schema.encode(table.frame, table.name)
        z = self._draw(x, table.frame.index[0], seed)
        changed = (x != z) & ~(np.isnan(x) & np.isnan(z))
        decoded, spelling = self.schema.decode(z).set_axis(table.frame.index), self.schema.match(table.frame)
        columns = {name: table.verbatim(name) for name in table.frame}
        for j, name in enumerate(self.schema.names):
            own, is_kept = spelling[name], is_whole and not changed[:, j].any()
            if self.schema.numeric[j]:
                columns[own] = table.frame[own] if is_kept else decoded[name]
            elif not is_kept:
                columns[own] = decoded[name].astype("string").where(changed[:, j], columns[own].astype("string"))
        return pd.DataFrame(columns)

    def _draw(self, x: np.ndarray, start: int, seed: int) -> np.ndarray:
        """Draw in blocks at fixed places, so that a row's luck does not depend on where its chunk begins."""
        size, blocks = max(BLOCK_CELLS // x.shape[1], 16), [np.zeros((0, x.shape[1]))]
        for first in range(-(start % size), len(x), size) if len(x) else ():
            places = first + np.arange(size)
            z = draw(self.kernel, x[places % len(x)], np.random.default_rng([seed, (start + first) // size]))
            blocks.append(z[max(-first, 0) : len(x) - first])
        return np.concatenate(blocks)

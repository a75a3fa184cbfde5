"""A kernel together with the table it belongs to."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.files import read_table
from lecam.data.findings import Finding
from lecam.data.schema import Schema
from lecam.errors import InputError
from lecam.kernels import Chain, draw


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
            return draw(self.kernel, rows, seed)
        table = read_table(rows, as_text=self.text_columns)
        x = self.schema.encode(table.frame, table.name)
        z = draw(self.kernel, x, seed)
        decoded, spelling = self.schema.decode(z), self.schema.match(table.frame)
        changed = ((x != z) & ~(np.isnan(x) & np.isnan(z))).any(0)
        degraded = {spelling[name]: decoded[name] for name in np.array(self.schema.names, dtype=object)[changed]}
        columns = dict(table.frame.items())
        others = {name: table.verbatim(name) for name in columns.keys() - spelling.values()}
        return pd.DataFrame(columns | others | degraded)

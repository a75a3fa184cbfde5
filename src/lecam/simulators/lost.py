"""The cells and whole columns that a target loses."""

from collections.abc import Collection

import numpy as np

from lecam import kernels
from lecam.data.schema import Schema
from lecam.simulators import signatures


def lost_cells(schema: Schema, source: np.ndarray, target: np.ndarray, known: Collection[str] = ()) -> kernels.Chain:
    """The kernel that blanks cells and kills columns as the target does, other than those `known` to be dead."""
    values = [signatures.dead_value(s, t, len(schema.names)) for s, t in zip(source.T, target.T, strict=True)]
    dead = {
        name: value for name, value in zip(schema.names, values, strict=True) if value is not None and name not in known
    }
    rates = zip(schema.names, signatures.extra_missing(source, target).tolist(), strict=True)
    missing = {name: rate for name, rate in rates if rate > 0 and name not in (*dead, *known)}
    steps = [kernels.Missing(missing)] * bool(missing) + [kernels.Dead(dead)] * bool(dead)
    return kernels.Chain(*steps).bind(schema)


def dead_columns(kernel: kernels.Chain) -> list[str]:
    """The columns that a kernel leaves with nothing in them."""
    return [name for step in kernel if isinstance(step, kernels.Dead) for name in step.columns or ()]

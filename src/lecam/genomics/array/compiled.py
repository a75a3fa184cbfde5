"""How the inner loops are compiled."""

from collections.abc import Callable
from typing import Any

from lecam.errors import needs

with needs("genomics"):
    import numba


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the result on disk. Sums may be reordered, so that they run on vectors."""
    return numba.njit(function, cache=True, fastmath=True, error_model="numpy", nogil=True)

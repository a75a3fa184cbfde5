"""The histograms that a report draws."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Profile:
    """A column's histograms on the source, simulated and target rows: over `edges`, or else over `levels`."""

    name: str
    edges: list[float] | None
    levels: list[str] | None
    shares: np.ndarray
    missing: list[float]

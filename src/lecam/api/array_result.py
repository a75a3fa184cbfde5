"""The results for genotyping arrays."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from lecam.genomics.array.simulation import Simulated
from lecam.genomics.array.study import ArrayQuality
from lecam.report import array as views


@dataclass(frozen=True)
class Simulation(Simulated):
    """What `simulate_array` wrote."""

    output: str

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `--json` prints."""
        return asdict(self)

    def summary(self) -> str:
        """A few lines for a terminal."""
        return views.simulation_summary(self, self.output)


@dataclass(frozen=True)
class Assessment:
    """What each array keeps and loses, against one reference."""

    arrays: list[ArrayQuality]
    reference_people: int
    held_out: int
    variants: int
    output: str | None

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `--json` prints."""
        return asdict(self) | {"assumptions": views.assumptions(self.arrays, self.held_out)}

    def table(self) -> pd.DataFrame:
        """One row for each array and bin of frequency."""
        return pd.DataFrame([{"array": array.name} | asdict(row) for array in self.arrays for row in array.bins])

    def summary(self) -> str:
        """A few lines for a terminal."""
        return views.summary(self.arrays, self.held_out, self.variants, self.output)

    def report(self) -> str:
        """A page of HTML."""
        return views.page(self.arrays, self.held_out, self.variants)

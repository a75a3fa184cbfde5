"""The fitted kernel with its genes' names, to describe it and to apply it to other cells."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lecam.data.findings import listing
from lecam.errors import InputError
from lecam.genomics.cells.counts import depths
from lecam.genomics.cells.files import CellData, anndata, open_cells
from lecam.genomics.cells.genes import positions
from lecam.genomics.cells.kernel import CountKernel

QUANTILES = np.linspace(0.005, 0.995, 100)
MOST_ABSENT = 0.05


@dataclass(frozen=True)
class Reading:
    """Where the user said that the counts and the genes' names are. Each applies to any data set that has it."""

    layer: str | None = None
    gene_column: str | None = None

    def place(self, data: CellData, genes: list[str], owner: str) -> np.ndarray:
        """Where each of the data's genes is among `owner`'s, nearly all of which it must have."""
        position = positions(data, self.gene_column, genes, owner)
        if absent := [genes[j] for j in np.setdiff1d(np.arange(len(genes)), position)]:
            message = f"Genes that {owner} needs are absent from {data.name}: {listing(absent)}."
            if len(absent) > MOST_ABSENT * len(genes):
                raise InputError(f"{message} Give the unfiltered counts, or run lecam cells on these.")
            warnings.warn(f"{message} They count as zero.", stacklevel=2)
        return position


@dataclass(frozen=True)
class CellSimulator:
    """A count kernel on named genes. A cell at some quantile of the source's depths gets that of the target's."""

    genes: list[str]
    kernel: CountKernel
    source_depths: np.ndarray
    target_depths: np.ndarray
    reading: Reading

    def describe(self) -> dict[str, Any]:
        """Depth in counts of the shared genes; capture relative to the median gene; overdispersion as a variance."""
        capture = self.kernel.capture / np.median(self.kernel.capture)
        ours, theirs = float(np.median(self.source_depths)), float(np.median(self.target_depths))
        return {
            "steps": [
                {"kind": "depth", "source_median": ours, "target_median": theirs, "ratio": theirs / ours},
                {"kind": "capture", "relative": dict(zip(self.genes, capture.round(5).tolist(), strict=True))},
                {"kind": "overdispersion", "variance": self.kernel.overdispersion},
                {"kind": "ambient", "share": self.kernel.ambient},
            ]
        }

    def sample(self, data: Any, seed: int = 0) -> anndata.AnnData:
        """Source cells, from a path or an AnnData, as the target's platform would read their shared genes."""
        with open_cells(data, "data", self.reading.layer) as cells:
            position = self.reading.place(cells, self.genes, "the simulator")
            counts, obs = cells.take(np.arange(len(cells.obs)), position, len(self.genes)), cells.obs.copy()
        own, rng = depths(counts), np.random.default_rng(seed)
        wanted = own * np.interp(own, self.source_depths, self.target_depths / self.source_depths)
        drawn = self.kernel.sample(counts, wanted, rng)
        return anndata.AnnData(sparse.csr_matrix(drawn, dtype=np.int32), obs, pd.DataFrame(index=self.genes))

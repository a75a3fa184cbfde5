"""Made-up cells with a planted kernel, for examples and checks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from lecam.genomics.cells.counts import normalised
from lecam.genomics.cells.files import anndata


@dataclass(frozen=True)
class Tissue:
    """Each type's log expression, (types, genes), and programmes that vary within every type, (programmes, genes)."""

    levels: np.ndarray
    programmes: np.ndarray

    @classmethod
    def random(cls, types: int = 4, genes: int = 300, *, fold: float = 12.0, seed: int = 0) -> "Tissue":
        """Types that each raise about 15 genes of their own, by about `fold`."""
        rng = np.random.default_rng(seed)
        levels = np.tile(rng.normal(0, 1, genes), (types, 1))
        markers = rng.permutation(genes)[: 15 * types]
        levels[np.arange(len(markers)) % types, markers] += np.log(fold) * rng.uniform(0.6, 1.4, len(markers))
        return cls(levels, rng.normal(0, 0.15, (3, genes)))

    def read(
        self,
        cells: int,
        depth: float,
        *,
        shares: ArrayLike | None = None,
        capture: ArrayLike = 1.0,
        overdispersion: float = 0.0,
        ambient: float = 0.0,
        seed: int = 0,
    ) -> anndata.AnnData:
        """Sequence fresh cells to about this depth. Their types are in `obs["cell_type"]`."""
        rng, (types, genes) = np.random.default_rng([seed, 9]), self.levels.shape
        y = rng.choice(types, cells, p=None if shares is None else normalised(np.asarray(shares, dtype=float)))
        rates = np.exp(self.levels[y] + rng.normal(size=(cells, len(self.programmes))) @ self.programmes) * capture
        for variance in filter(None, (0.1, overdispersion)):
            rates *= rng.gamma(1 / variance, variance, rates.shape)
        rates = (1 - ambient) * normalised(rates) + ambient * normalised(rates).mean(0)
        counts = sparse.csr_matrix(rng.poisson(rates * depth * rng.lognormal(0, 0.4, (cells, 1))), dtype=np.int32)
        obs = pd.DataFrame({"cell_type": [f"type {k + 1}" for k in y]}, [f"cell{seed}-{i}" for i in range(cells)])
        return anndata.AnnData(counts, obs, pd.DataFrame(index=[f"GENE{j}" for j in range(genes)]))


def demo_cells(seed: int = 0) -> tuple[anndata.AnnData, anndata.AnnData]:
    """A deep source, and a shallow target with other capture and another mix. Both have `obs["cell_type"]`."""
    tissue, capture = Tissue.random(seed=seed), np.random.default_rng([seed, 8]).lognormal(0, 0.7, 300)
    target = tissue.read(800, 30, shares=[5, 3, 1, 1], capture=capture, overdispersion=0.3, seed=2 * seed + 1)
    return tissue.read(800, 10_000, seed=2 * seed), target

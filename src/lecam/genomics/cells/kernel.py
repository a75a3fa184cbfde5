"""The count kernel: how a cell of the source platform would be read by the target's."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, vstack

from lecam.genomics.cells.counts import depths, normalised, per_entry, with_values

BLOCK_CELLS = 1000


@dataclass(frozen=True)
class CountKernel:
    """Thin a cell's counts to a given depth, and add ambient counts.

    A count survives in proportion to its gene's `capture`, times a gamma factor of mean 1 and variance
    `overdispersion` that is drawn for each cell and gene. The share `ambient` of the depth comes instead from `bulk`,
    the proportions of all the target's cells together.
    """

    capture: np.ndarray
    bulk: np.ndarray
    ambient: float = 0.0
    overdispersion: float = 0.0

    def on(self, genes: np.ndarray) -> "CountKernel":
        """The kernel for some of the genes."""
        return replace(self, capture=self.capture[genes], bulk=normalised(self.bulk[genes]))

    def expected(self, profiles: np.ndarray) -> np.ndarray:
        """The target proportions of cells that have these proportions in the source."""
        return (1 - self.ambient) * normalised(profiles * self.capture) + self.ambient * self.bulk

    def amplified(self, depth_ratio: float) -> float:
        """The share of the target's counts in genes that it reads clearly deeper than the source does."""
        return float(self.bulk[depth_ratio * self.capture * (self.bulk / self.capture).sum() > 1.25].sum())

    def sample(self, counts: csr_array, depth: np.ndarray, rng: np.random.Generator) -> csr_array:
        """Draw each cell once, with `depth` counts on average. Where that asks for more, counts are repeated."""
        blocks = [slice(start, start + BLOCK_CELLS) for start in range(0, len(depth), BLOCK_CELLS)]
        return vstack([self._sample(counts[block], depth[block], rng) for block in blocks], format="csr")

    def _sample(self, counts: csr_array, depth: np.ndarray, rng: np.random.Generator) -> csr_array:
        rates = self.capture[counts.indices]
        if self.overdispersion > 0:
            rates = rates * rng.gamma(1 / self.overdispersion, self.overdispersion, counts.nnz)
        scale = (1 - self.ambient) * depth / depths(with_values(counts, counts.data * rates)).clip(1e-300)
        chances, copies = np.modf(rates * per_entry(counts, np.where(depths(counts) > 0, scale, 0)))
        own = with_values(counts, copies * counts.data + rng.binomial(counts.data.astype(np.int64), chances))
        drawn = csr_array(own + self._ambient_counts(self.ambient * depth, rng), dtype=np.float32)
        drawn.eliminate_zeros()
        return drawn

    def _ambient_counts(self, means: np.ndarray, rng: np.random.Generator) -> csr_array:
        shape = len(means), len(self.bulk)
        if means.mean() > shape[1] / 4:  # so many that drawing by gene is the cheaper way
            return csr_array(rng.poisson(np.outer(means, self.bulk)))
        cells = np.repeat(np.arange(len(means), dtype=np.int32), rng.poisson(means))
        genes = rng.choice(shape[1], len(cells), p=self.bulk).astype(np.int32)
        return csr_array((np.ones(len(cells)), (cells, genes)), shape=shape)


def matched_depths(own: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Depths distributed as `wanted` and ranked as `own`, so that no cell is asked for more than it need be."""
    ranks = np.argsort(np.argsort(own, kind="stable"))
    return np.quantile(wanted, (ranks + rng.random(len(own))) / len(own))

"""Tables of any length with a planted gain, offset and noise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class World:
    """Each class is two Gaussian clusters in eight hidden causes, which the columns mix. The seed fixes all of it."""

    columns: int
    classes: int
    seed: int

    def rows(self, count: int, degraded: bool, draw: int = 0) -> pd.DataFrame:
        """Rows with their `label`; each `draw` gives other ones."""
        fixed, rng = np.random.default_rng(self.seed), np.random.default_rng([self.seed, draw, degraded])
        centres, mixing = fixed.normal(0, 1.2, (2 * self.classes, 8)), fixed.normal(0, 8**-0.5, (8, self.columns))
        gain, offset, noise = fixed.uniform([[0.6], [-1], [0]], [[1.5], [1], [1.5]], (3, self.columns))
        cluster = rng.integers(len(centres), size=count)
        x = (centres[cluster] + rng.standard_normal((count, 8))) @ mixing
        luck = rng.standard_normal(x.shape, dtype=np.float32)
        x = gain * x + offset + np.hypot(0.3 * gain, noise) * luck if degraded else x + 0.3 * luck
        return pd.DataFrame(x.round(4)).add_prefix("x").assign(label=cluster // 2)

    def blocks(self, count: int, degraded: bool, size: int = 1_000_000) -> Iterator[pd.DataFrame]:
        """So many rows, a block at a time."""
        for start in range(0, count, size):
            yield self.rows(min(size, count - start), degraded, start)

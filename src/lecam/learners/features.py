"""Encoded rows as the complete, all-numeric matrix that a learner takes."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from lecam.data.schema import Schema

MOST_LEVELS = 64
"""Only a column's commonest categories get an indicator each."""


@dataclass(frozen=True)
class Features:
    """Numbers, filled and standardised; then an indicator for each category, and for cells often missing."""

    numbers: np.ndarray
    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    level_columns: np.ndarray
    levels: np.ndarray
    flagged: np.ndarray

    @classmethod
    def fit(cls, schema: Schema, x: np.ndarray, without: Collection[str] = ()) -> "Features":
        """Learn from rows, leaving out the columns named in `without` and those with nothing in them."""
        blank = np.isnan(x)
        used = ~np.isin(schema.names, list(without)) & ~blank.all(0)
        numbers = np.flatnonzero(used & schema.numeric)
        fill = np.nanmedian(x[:, numbers], axis=0) if len(numbers) else np.zeros(0)
        filled = np.where(blank[:, numbers], fill, x[:, numbers])
        trimmed = (
            filled.clip(*np.quantile(filled, [0.005, 0.995], axis=0, method="nearest")) if len(numbers) else filled
        )
        wild = (filled.std(0) > 10 * trimmed.std(0)) & (
            np.ptp(trimmed, axis=0) > 0
        )  # such as a 999999 among small readings
        filled = np.where(wild, trimmed, filled)
        scale = np.where(np.ptp(filled, axis=0) > 0, filled.std(0), np.inf)  # a constant teaches nothing
        indicators = []
        for j in np.flatnonzero(used & ~schema.numeric):
            levels, counts = np.unique(x[~blank[:, j], j], return_counts=True)
            indicators += [(j, level) for level in np.sort(levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]])]
        level_columns, levels = np.reshape(indicators, (-1, 2)).T
        flagged = numbers[blank[:, numbers].sum(0) >= max(10, 0.02 * len(x))]
        return cls(numbers, fill, filled.mean(0), scale, level_columns.astype(int), levels, flagged)

    def __call__(self, x: np.ndarray, standardise: bool = True) -> np.ndarray:
        numbers = x.take(self.numbers, 1).astype(float, copy=False)
        np.copyto(numbers, self.fill, where=np.isnan(numbers))
        if standardise:
            numbers -= self.centre
            numbers /= self.scale
            numbers = numbers.clip(-1e6, 1e6, out=numbers).astype(np.float32)
        parts = [numbers, x[:, self.level_columns] == self.levels, np.isnan(x[:, self.flagged])]
        dense = np.concatenate(parts, axis=1)
        return dense if dense.shape[1] else np.zeros((len(x), 1), dtype=np.float32)

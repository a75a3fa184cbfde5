"""A uniform sample of a table that passes by once, in chunks cut anywhere.

Each row gets a random key from its place in the table, and the sample is the rows with the lowest keys.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from lecam.data.cells import Cells, joined
from lecam.data.limits import MOST_CLASSES
from lecam.data.names import text
from lecam.data.sampling import first_of_each

FEWEST_KEPT = 50
"""How many rows of a rare class are kept, if it has as many."""


def random_keys(positions: pd.Index | np.ndarray, seed: int) -> np.ndarray:
    """Numbers that look uniform and independent."""
    salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    return pd.util.hash_array(np.asarray(positions).astype(np.uint64) + salt)


@dataclass(frozen=True)
class Drawn:
    """Sampled cells, and how many rows the table has.

    If rare values were topped up, `is_uniform` marks the plain sample, and `worth` says how many of the table's rows
    each row stands for.
    """

    cells: Cells
    total: int
    is_uniform: np.ndarray | None = None
    worth: np.ndarray | None = None


@dataclass
class Sieve:
    """Lets through the rows of a chunk that may be in the sample. An outdated `cutoff` only lets more through."""

    seed: int
    label: str | None
    keep_rare: bool
    blanks: frozenset[str]
    cutoff: np.uint64 = np.uint64(2**64 - 1)

    def keys(self, cells: Cells) -> np.ndarray:
        """The rows' keys. Those whose `label` is empty, or one of the `blanks`, come last."""
        keys = random_keys(cells.positions, self.seed) >> np.uint64(1)
        if self.label is not None:
            codes, values = pd.factorize(cells.frame[self.label])
            is_blank = (
                np.zeros(len(values), bool)
                if values.dtype.kind in "iufb"
                else values.astype(str).str.strip().isin(self.blanks)
            )
            keys[np.append(is_blank, True)[codes]] += np.uint64(2**63)
        return keys

    def __call__(self, cells: Cells) -> tuple[Cells, int, dict[str, int]]:
        keys, counts = self.keys(cells), {}
        passes = keys <= self.cutoff
        if self.keep_rare:
            values, names = _values(cells.frame[self.label])
            counts = dict(zip(names, np.bincount(values).tolist(), strict=True))
            passes |= len(names) <= 2 * MOST_CLASSES and _among_first(keys, values)
        return cells[passes], len(keys), counts


@dataclass
class Reservoir:
    """Gathers what its sieve lets through."""

    most: int
    sieve: Sieve
    total: int = 0
    held: list[Cells] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._room = self.most

    def take(self, offer: tuple[Cells, int, dict[str, int]]) -> None:
        """Add the sieve's answer for the next chunk."""
        cells, total, counts = offer
        self.held.append(cells)
        self.total += total
        if self.sieve.keep_rare:
            self.counts.update(counts)
            if len(self.counts) > 2 * MOST_CLASSES:  # so these are no classes
                self.sieve.keep_rare = False
        self._room -= len(cells.frame)
        if self._room < -self.most // 3:
            self._thin()

    def drawn(self) -> Drawn:
        """The sample."""
        self._thin()
        (cells,) = self.held
        is_uniform = self.sieve.keys(cells) <= self.sieve.cutoff
        if is_uniform.all() or not self.sieve.keep_rare:
            return Drawn(cells, self.total)
        values, names = _values(cells.frame[self.sieve.label])
        worth = np.array([self.counts[name] for name in names]) / np.bincount(values)
        return Drawn(cells, self.total, is_uniform, worth[values])

    def _thin(self) -> None:
        self.held = [cells := joined(self.held)]
        if len(keys := self.sieve.keys(cells)) <= self.most:
            return
        self.sieve.cutoff = np.partition(keys, self.most - 1)[self.most - 1]
        kept = keys <= self.sieve.cutoff
        if self.sieve.keep_rare:
            kept |= _among_first(keys, _values(cells.frame[self.sieve.label])[0])
        self.held, self._room = [cells[kept]], 0


def _values(labels: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's code for its label, and the labels spelt alike in every chunk."""
    codes, values = pd.factorize(labels, use_na_sentinel=False)
    if len(values) > 2 * MOST_CLASSES:
        return codes, list(map(str, range(len(values))))
    merged, names = pd.factorize(np.array(["" if pd.isna(value) else text(value) for value in values], dtype=object))
    return merged[codes], list(names)


def _among_first(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    order = np.argsort(keys)
    return first_of_each(values[order], FEWEST_KEPT)[np.argsort(order)]

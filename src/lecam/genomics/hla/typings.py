"""What is known of each person's alleles, by name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

Copy = frozenset[str]
"""The alleles that one copy of a gene may be: two-field names, or first fields such as A*02. Empty means any."""
UNTYPED: Copy = frozenset()
UNPHASED = -1
Reading = tuple[tuple[Copy, Copy, int], ...]
"""The ways to put a locus's two copies on a person's first and second haplotype.

Each way has a bit for every phased alternative of the person that allows it, and all bits if there is no phase. A
pair of haplotypes fits a person if one bit is in the ways that it takes at every locus.
"""


def unphased(genotypes: Iterable[tuple[Copy, Copy]]) -> Reading:
    """The reading that allows each of these genotypes either way round."""
    return tuple(dict.fromkeys((*copies, UNPHASED) for x, y in genotypes for copies in ((x, y), (y, x))))


NO_READING = unphased([(UNTYPED, UNTYPED)])


@dataclass(frozen=True, eq=False)
class Typings:
    """People by loci: `codes[person, j]` is a position in `readings[j]`.

    Populations are numbered as in the reference, and an unknown one is -1.
    """

    samples: np.ndarray
    populations: np.ndarray
    loci: list[str]
    codes: np.ndarray
    readings: list[list[Reading]]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray) -> "Typings":
        return replace(self, samples=self.samples[rows], populations=self.populations[rows], codes=self.codes[rows])

    def at(self, loci: Sequence[str]) -> "Typings":
        """The same people at other loci, untyped at those that are new."""
        places = [self.loci.index(locus) if locus in self.loci else -1 for locus in loci]
        codes = np.column_stack([self.codes, np.zeros(len(self), dtype=int)])[:, places]
        readings = [self.readings[j] if j >= 0 else [NO_READING] for j in places]
        return replace(self, loci=list(loci), codes=codes, readings=readings)

    def names(self, j: int) -> set[str]:
        """Every allele and first field that is written at the j-th locus."""
        return {name for reading in self.readings[j] for copy, _, _ in reading for name in copy}

"""Lists of haplotypes: each person's candidate pairs, and a reference's counts."""

from dataclasses import dataclass, replace

import numpy as np

from lecam.genomics.hla.groups import best, fingerprints, number


@dataclass(frozen=True, eq=False)
class Panel:
    """Rows of allele numbers, each with its population and its expected number of copies.

    Leaving an owner out takes `own` copies from each of its rows: all of a person's, or a few from a table's row.
    """

    haplotypes: np.ndarray
    populations: np.ndarray
    counts: np.ndarray
    owners: np.ndarray
    own: np.ndarray


@dataclass(frozen=True, eq=False)
class Pairs:
    """Unordered pairs of haplotypes, (pairs, 2, loci), by person. Unlisted pairs have what probability is left."""

    person: np.ndarray
    haplotypes: np.ndarray
    probability: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Pairs":
        return Pairs(self.person[rows], self.haplotypes[rows], self.probability[rows])

    @classmethod
    def joined(cls, parts: list["Pairs"]) -> "Pairs":
        """Several lists as one."""
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__dataclass_fields__))

    @property
    def single(self) -> np.ndarray:
        """The haplotypes one to a row; pair i has the rows 2i and 2i + 1."""
        return self.haplotypes.reshape(-1, self.haplotypes.shape[2])

    @property
    def orders(self) -> np.ndarray:
        """In how many orders each pair can be drawn: two, unless its haplotypes are equal."""
        return 1 + (self.haplotypes[:, 0] != self.haplotypes[:, 1]).any(1)

    def weighted(self, probability: np.ndarray) -> "Pairs":
        """The same pairs with other probabilities."""
        return replace(self, probability=probability)

    def of(self, people: np.ndarray) -> "Pairs":
        """The same pairs, with person i renumbered as `people[i]`."""
        return replace(self, person=people[self.person])

    def ranked(self, most: int) -> "Pairs":
        """Each person's `most` likeliest, best first."""
        return self[best(self.person, self.probability, most)]

    def genotypes(self) -> tuple["Pairs", np.ndarray]:
        """The pairs without their phase, so with each locus sorted; and the genotype of each pair."""
        low, high = np.minimum(*self.haplotypes.swapaxes(0, 1)), np.maximum(*self.haplotypes.swapaxes(0, 1))
        genotype, row = number(fingerprints(self.person, *(low.astype(int) << 16 | high).T))
        alleles = np.stack([low[row], high[row]], axis=1)
        return Pairs(self.person[row], alleles, np.bincount(genotype, self.probability)), genotype

    def panel(self, populations: np.ndarray) -> Panel:
        """The expected copies of each haplotype, given each person's population."""
        owners, counts = self.person.repeat(2), self.probability.repeat(2)
        return Panel(self.single, populations[owners], counts, owners, counts)

"""Variants on a chromosome, and genotypes at them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

MISSING, HAPLOID = 3, 4
"""A call is a byte: the copies of ALT or `MISSING`. A haploid call counts twice, and has the `HAPLOID` bit set."""

_ALIASES = {"23": "X", "24": "Y", "26": "MT", "M": "MT"}


class Site(NamedTuple):
    """One alternative allele at a position. An allele that a file does not give is empty."""

    position: int
    name: str
    ref: str
    alt: str


def chromosome_key(name: str) -> str:
    """Spell a chromosome without a prefix, so that chr20 and 20 agree."""
    return name.strip().upper().removeprefix("CHR")


def counterpart(key: str, known: Collection[str]) -> list[str]:
    """The known keys that mean this chromosome: itself, or else PLINK's numbers for X, Y and MT."""
    return [key] if key in known else [other for other in known if _ALIASES.get(other, other) == _ALIASES.get(key, key)]


def swap(calls: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Count the other allele in the chosen rows of (sites, people)."""
    return np.where(rows[:, None] & (calls % 2 == 0), calls ^ 2, calls)


@dataclass(frozen=True)
class Chromosome:
    """A file's sites on one chromosome, by position, and their rows among its calls."""

    name: str
    sites: list[Site]
    positions: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, name: str, sites: list[Site], rows: list[int]) -> Self:
        """Sort sites that are in any order."""
        positions = np.array([site.position for site in sites], np.int64)
        order = np.argsort(positions, kind="stable")
        return cls(name, [sites[k] for k in order], positions[order], np.array(rows, np.int64)[order])

    def between(self, first: float, last: float) -> "Chromosome":
        """The sites from one position to another, inclusive."""
        part = slice(np.searchsorted(self.positions, first), np.searchsorted(self.positions, last, side="right"))
        return Chromosome(self.name, self.sites[part], self.positions[part], self.rows[part])


@dataclass(frozen=True)
class Assay:
    """The sites that a file lists, and the calls, (sites, people), if it holds any."""

    name: str
    chromosomes: dict[str, Chromosome]
    people: list[str] = field(default_factory=list)
    calls: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.uint8))
    lengths: dict[str, int] = field(default_factory=dict)
    build: str = ""
    spans: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The first and last position in the file, by chromosome, including records that were not read."""

    def __len__(self) -> int:
        return sum(len(chromosome.sites) for chromosome in self.chromosomes.values())

    def on(self, name: str) -> Chromosome:
        """The sites on a chromosome, however it is spelled. There may be none."""
        keys = counterpart(chromosome_key(name), self.chromosomes)
        return self.chromosomes[keys[0]] if keys else Chromosome.of(name, [], [])

"""Alleles as numbers, and typings as the sets of numbers that they allow."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from lecam.genomics.hla.alleles import first_field, is_resolved, with_01
from lecam.genomics.hla.groups import fingerprints, number, starts_of
from lecam.genomics.hla.typings import Copy, Reading, Typings


class Alphabet:
    """The two-field alleles of one locus: the reference's first, then any others that are asked for."""

    def __init__(self, known: Iterable[str], others: Iterable[str] = ()) -> None:
        self.names = sorted(filter(is_resolved, known))
        self.known = len(self.names)
        self.members: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(self.names):
            self.members[first_field(name)].append(index)
        self.members = dict(self.members)
        self.names += sorted({with_01(x) for name in others for x in (name, first_field(name))} - set(self.names))
        self.index = {name: index for index, name in enumerate(self.names)}

    def allowed(self, copy: Copy) -> frozenset[int]:
        """The alleles that a copy may be. A first field that the reference lacks stands for its :01."""
        found = (self.members.get(name) or [self.index[with_01(name)]] for name in copy)
        return frozenset(index for indices in found for index in indices) if copy else frozenset(range(self.known))


def spell(alphabets: list[Alphabet], haplotypes: np.ndarray) -> np.ndarray:
    """Name each row of allele numbers, as in A*01:01~B*08:01."""
    codes, example = number(fingerprints(*haplotypes.T))
    parts = [np.array(alphabet.names, dtype=object)[haplotypes[example, j]] for j, alphabet in enumerate(alphabets)]
    return np.array(["~".join(names) for names in zip(*parts, strict=True)], dtype=object)[codes]


@dataclass(frozen=True, eq=False)
class Options:
    """One locus's readings, each as disjoint options: a set of alleles for each haplotype, and the phase bits.

    Reading r has the options `starts[r]:starts[r + 1]`. Set s holds `alleles[set_starts[s]:set_starts[s + 1]]`.
    """

    starts: np.ndarray
    sets: np.ndarray
    bits: np.ndarray
    set_starts: np.ndarray
    alleles: np.ndarray

    @classmethod
    def of(cls, readings: list[Reading], alphabet: Alphabet) -> "Options":
        allowed = {copy: alphabet.allowed(copy) for copy in {way[0] for reading in readings for way in reading}}
        sets: dict[frozenset[int], int] = {}
        rows, sizes = [], []
        for reading in readings:
            atoms = _atoms([allowed[way[0]] for way in reading])
            numbered = [(sets.setdefault(atom, len(sets)), atom) for atom in atoms]
            inside = {way[0]: [s for s, atom in numbered if atom <= allowed[way[0]]] for way in reading}
            options: dict[tuple[int, int], int] = defaultdict(int)
            for x, y, bits in reading:
                for pair in ((s, t) for s in inside[x] for t in inside[y]):
                    options[pair] |= bits
            rows += [(*pair, bits) for pair, bits in options.items()]
            sizes.append(len(options))
        table = np.array(rows, dtype=np.int64)
        alleles = np.array([allele for members in sets for allele in sorted(members)])
        return cls(starts_of(sizes), table[:, :2], table[:, 2], starts_of([len(s) for s in sets]), alleles)


def _atoms(sets: list[frozenset[int]]) -> list[frozenset[int]]:
    """Split overlapping sets into parts that do not overlap, so that no genotype is counted twice."""
    atoms: list[frozenset[int]] = []
    for members in dict.fromkeys(sets):
        parts = [part for atom in atoms for part in (atom & members, atom - members)]
        atoms = [part for part in [*parts, members.difference(*atoms)] if part]
    return atoms


@dataclass(frozen=True, eq=False)
class People:
    """Typings in numbers."""

    codes: np.ndarray
    populations: np.ndarray
    options: list[Options]

    @classmethod
    def of(cls, typings: Typings, alphabets: list[Alphabet]) -> "People":
        options = [Options.of(*locus) for locus in zip(typings.readings, alphabets, strict=True)]
        return cls(typings.codes, typings.populations, options)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> "People":
        return replace(self, codes=self.codes[rows], populations=self.populations[rows])

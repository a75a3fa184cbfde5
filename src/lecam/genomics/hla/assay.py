"""What an assay loses: resolution, phase and whole loci."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lecam.genomics.hla.alleles import ABSENT, first_field, is_vague
from lecam.genomics.hla.groups import fingerprints, number
from lecam.genomics.hla.pairs import Pairs
from lecam.genomics.hla.typings import UNTYPED, Copy, Reading, Typings, unphased

DETAILS = ("untyped", "first_field", "two_fields", "allele_list")
NOTHING, FIRST_FIELD, TWO_FIELDS, LIST = range(4)


@dataclass(frozen=True, eq=False)
class Assay:
    """Some ways to type a person: the `details` of each copy, (ways, 2, loci), and which loci keep their phase.

    `alleles` names each locus's alleles, and `lists` has the sets of them that the assay cannot tell apart.
    """

    loci: list[str]
    alleles: list[list[str]]
    lists: list[list[Copy]]
    details: np.ndarray
    phased: np.ndarray

    @classmethod
    def of(cls, typings: Typings, alleles: list[list[str]]) -> "Assay":
        """Read the assay off the typings that it made: one way for each person."""
        details, phased, lists = [], [], []
        for codes, readings in zip(typings.codes.T, typings.readings, strict=True):
            details.append(np.array([_details(reading) for reading in readings])[codes])
            phased.append(np.array([[way[2] for way in reading] == [1, 2] for reading in readings])[codes])
            copies = (way[0] for code in np.argsort(-np.bincount(codes), kind="stable") for way in readings[code])
            lists.append([copy for copy in dict.fromkeys(copies) if len(copy) > 1 and not is_vague(copy)])
        return cls(typings.loci, alleles, lists, np.stack(details, axis=2), np.column_stack(phased))

    @cached_property
    def outcomes(self) -> list[tuple[list[Copy], np.ndarray]]:
        """For each locus, what the assay can report, untyped first; and its report by detail and allele."""
        found = []
        for names, lists in zip(self.alleles, self.lists, strict=True):
            in_list = {name: copy for copy in reversed(lists) for name in copy}
            exact = [frozenset([name]) for name in names]
            reports = [
                [UNTYPED] * len(names),
                [frozenset([name if name == ABSENT else first_field(name)]) for name in names],
                exact,
                [in_list.get(name, alone) for name, alone in zip(names, exact, strict=True)],
            ]
            copies = sorted({copy for row in reports for copy in row}, key=sorted)
            position = {copy: index for index, copy in enumerate(copies)}
            found.append((copies, np.array([[position[copy] for copy in row] for row in reports])))
        return found

    def degrade(self, haplotypes: np.ndarray, ways: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Type each pair of haplotypes, (people, 2, loci), in its way. Give positions among the `outcomes`."""
        details = rng.permuted(self.details[ways], axis=1)
        tables = (table for _, table in self.outcomes)
        reports = np.stack([table[details[..., j], haplotypes[..., j]] for j, table in enumerate(tables)], axis=2)
        return np.where(self.phased[ways, None], reports, np.sort(reports, axis=1))

    def typings(self, reports: np.ndarray, ways: np.ndarray, populations: np.ndarray) -> Typings:
        """The typings of what `degrade` gave."""
        codes, readings = [], []
        for j, (copies, _) in enumerate(self.outcomes):
            code, rows = number(fingerprints(self.phased[ways, j], *reports[..., j].T))
            distinct = [(*(copies[k] for k in reports[row, :, j]), self.phased[ways[row], j]) for row in rows]
            codes.append(code)
            readings.append([((x, y, 1), (y, x, 2)) if phased else unphased([(x, y)]) for x, y, phased in distinct])
        return Typings(np.arange(len(ways)), populations, self.loci, np.column_stack(codes), readings)

    def usual_reports(self, haplotypes: np.ndarray) -> np.ndarray:
        """What is reported of single haplotypes at each locus's commonest detail, a list counting as a first field."""
        details = np.where(self.details == LIST, FIRST_FIELD, self.details)
        tables = (table[np.bincount(details[..., j].ravel()).argmax()] for j, (_, table) in enumerate(self.outcomes))
        return np.column_stack([table[alleles] for table, alleles in zip(tables, haplotypes.T, strict=True)])

    def genotypes(self, pairs: Pairs, ways: np.ndarray | slice = slice(None)) -> tuple[Pairs, np.ndarray]:
        """As `Pairs.genotypes`, but certain for a person typed in full, however few of the phases are listed."""
        genotypes, genotype = pairs.genotypes()
        in_full = (self.details[ways] == TWO_FIELDS).all((1, 2))
        return genotypes.weighted(np.where(in_full[genotypes.person], 1, genotypes.probability)), genotype

    def is_blank(self) -> np.ndarray:
        """For each way of typing, whether it says nothing at all."""
        return self.details.max((1, 2)) == NOTHING

    def unresolved(self) -> np.ndarray:
        """For each way of typing, how many copies could be an allele that the reference lacks."""
        return (self.details <= FIRST_FIELD).sum((1, 2))

    def describe(self) -> dict[str, Any]:
        """For each locus, the share of copies at each detail, and of people whose phase is known."""
        loci = {
            locus: {name: float((self.details[..., j] == k).mean()) for k, name in enumerate(DETAILS)}
            | {"phased": float(self.phased[:, j].mean())}
            for j, locus in enumerate(self.loci)
        }
        return {"kind": "hla_typing", "loci": loci}


def _details(reading: Reading) -> list[int]:
    """Alternative genotypes are simulated as first fields, which say a little less."""
    if len({frozenset(way[:2]) for way in reading}) > 1:
        return [FIRST_FIELD, FIRST_FIELD]
    return [
        NOTHING if not c else FIRST_FIELD if is_vague(c) else LIST if len(c) > 1 else TWO_FIELDS for c in reading[0][:2]
    ]

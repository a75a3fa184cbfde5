"""Score answers against two-field typings of the same people."""

from typing import Any

import numpy as np
import pandas as pd

from lecam.errors import InputError
from lecam.genomics.hla.alleles import is_vague
from lecam.genomics.hla.columns import Sheet
from lecam.genomics.hla.gl import Parser
from lecam.genomics.hla.problem import Problem
from lecam.genomics.hla.reading import read_typings
from lecam.genomics.hla.simulation import alleles_right
from lecam.genomics.hla.typings import Reading


class Truth:
    """The true alleles of those people who have both copies resolved at every locus."""

    def __init__(self, source: Any, problem: Problem, id: str | None, homozygous: bool) -> None:
        sheet = Sheet(source)
        own_id = id if id in sheet.columns else None
        typings = read_typings(sheet, Parser(homozygous=homozygous), own_id).typings.at(problem.typings.loci)
        columns = [
            np.array([_alleles(reading, alphabet.index) for reading in readings])[codes]
            for codes, readings, alphabet in zip(typings.codes.T, typings.readings, problem.alphabets, strict=True)
        ]
        alleles, people = np.stack(columns, axis=2), pd.Index(problem.typings.samples).get_indexer(typings.samples)
        usable = (people >= 0) & (alleles != _UNRESOLVED).all((1, 2))
        if not usable.any():
            raise InputError(
                f"{sheet.name} has none of the people, under the same name, with two two-field alleles at each of "
                f"{', '.join(typings.loci)}."
            )
        self.people, self._alleles = people[usable], alleles[usable]

    def losses(self, genotypes: np.ndarray) -> np.ndarray:
        """Each such person's share of wrong alleles, given everyone's answers."""
        return 1 - alleles_right(genotypes[self.people], self._alleles).mean(1) / 2


_UNRESOLVED, _NEW = -2, -1


def _alleles(reading: Reading, index: dict[str, int]) -> list[int]:
    if len({frozenset(way[:2]) for way in reading}) > 1:
        return [_UNRESOLVED] * 2
    return [_UNRESOLVED if is_vague(c) or len(c) > 1 else index.get(min(c), _NEW) for c in reading[0][:2]]

"""GL strings: ^ separates blocks of loci, | genotypes, + copies, ~ the loci of a haplotype, and / alleles."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from lecam.genomics.hla.alleles import ABSENT, DRB345, Damaged, locus_of, read_copy
from lecam.genomics.hla.codes import Codes
from lecam.genomics.hla.typings import NO_READING, UNTYPED, Copy, Reading, unphased

MOST_PHASED = 31
"""The most phased alternatives of one person: each takes two of 63 bits."""
_DRB345 = re.compile(r"(?i)\s*(HLA-)?DRB(3|4|5|X|345)\*[^|~]*")
_NONE: Copy = frozenset([ABSENT])


@dataclass(eq=False)
class Block:
    """Alternative genotypes, each with the two copies of some loci. If phased, the first copies lie together."""

    alternatives: list[dict[str, tuple[Copy, Copy]]] = field(default_factory=list)
    phased: bool = False
    damaged: list[str] = field(default_factory=list)
    has_blank: bool = False

    @property
    def loci(self) -> list[str]:
        return list(dict.fromkeys(locus for alternative in self.alternatives for locus in alternative))


def blocks_of(gl_string: str) -> list[str]:
    """Split at ^, keeping DRB3, DRB4 and DRB5 together."""
    texts = [text for text in gl_string.split("^") if text.strip()]
    together = [text for text in texts if _DRB345.fullmatch(text)]
    return [text for text in texts if text not in together] + ["+".join(together)] * bool(together)


class Parser:
    """Reads blocks. One allele beside a blank is `homozygous`, or else has an untyped partner.

    In a `reference`, a blank at DRB345 means that no other of those genes is there.
    """

    def __init__(self, *, homozygous: bool = False, reference: bool = False) -> None:
        self.homozygous, self.reference, codes = homozygous, reference, Codes()
        self.copy = cache(lambda text, gene: read_copy(text, gene, codes))

    def block(self, text: str, gene: str | None = None) -> Block:
        """Read a block; `gene` is for alleles without one. What is damaged is listed, and counts as untyped."""
        block = Block(phased="~" in text)
        for genotype in text.split("|"):
            self._add(block, [[(part, gene) for part in copy.split("~")] for copy in genotype.split("+")], text)
        return block

    def cells(self, cells: Sequence[tuple[str, str | None]]) -> Block:
        """Read the cells of one locus, each with its column's gene and holding one copy."""
        self._add(block := Block(), [[cell] for cell in cells], " ".join(text for text, _ in cells))
        return block

    def _add(self, block: Block, copies: list[list[tuple[str, str | None]]], whole: str) -> None:
        found: dict[str, dict[int, Copy]] = defaultdict(dict)
        doubtful = False
        for side, parts in enumerate(copies):
            for text, gene in parts:
                try:
                    locus, copy = self.copy(text.strip(), gene)
                except Damaged:
                    block.damaged.append(text.strip())
                    locus, copy = gene and locus_of(gene), UNTYPED
                if locus is None:
                    doubtful |= copy is not None
                elif side in found[locus]:
                    found[locus] = dict.fromkeys(range(3), UNTYPED)
                elif copy is not None:
                    found[locus][side] = copy
        alternative = {}
        for locus, sides in found.items():
            typed = list(sides.values())
            if locus == DRB345 and len(typed) > 2:  # laboratories repeat the allele of a gene that is there once
                typed = list(dict.fromkeys(copy for copy in typed if copy and copy != _NONE)) or typed[:2]
                sides = dict(enumerate(typed))
            if len(typed) > 2 or (block.phased and len(copies) > 2):
                block.damaged.append(whole)
                typed = [UNTYPED, UNTYPED]
            elif len(typed) == 1:
                block.has_blank |= bool(typed[0])
                typed.insert(int(0 in sides), UNTYPED if doubtful else self._partner(locus, typed[0]))
            elif not typed:
                typed = 2 * [_NONE if locus == DRB345 and self.reference else UNTYPED]
            alternative[locus] = (typed[0], typed[1])
        block.alternatives.append(alternative)

    def _partner(self, locus: str, copy: Copy) -> Copy:
        if locus == DRB345 and copy and (self.reference or self.homozygous):
            return copy | _NONE
        return copy if self.homozygous else UNTYPED


def readings(blocks: Sequence[Block]) -> tuple[dict[str, Reading], bool]:
    """One person's reading at each locus, and whether there were too many phased alternatives to keep the phase."""
    total = math.prod(2 * len(block.alternatives) for block in blocks if block.phased)
    too_many, stride = total > 2 * MOST_PHASED, 1
    found: dict[str, Reading] = {}
    for block in blocks:
        genotypes = {
            locus: [each.get(locus, (UNTYPED, UNTYPED)) for each in block.alternatives] for locus in block.loci
        }
        if not block.phased or too_many:
            new = {locus: unphased(each) for locus, each in genotypes.items()}
        else:
            ways, bits = 2 * len(block.alternatives), defaultdict[int, int](int)
            for combination in range(total):
                bits[combination // stride % ways] |= 1 << combination
            stride *= ways
            new = {
                locus: tuple((each[way // 2][way % 2], each[way // 2][1 - way % 2], bits[way]) for way in range(ways))
                for locus, each in genotypes.items()
            }
        found |= {locus: NO_READING if locus in found else reading for locus, reading in new.items()}
    return found, too_many


def genotype_strings(names: list[np.ndarray]) -> list[str]:
    """Unphased GL strings, from each locus's names, (people, 2)."""
    return ["^".join(loci) for loci in zip(*(pair[:, 0] + "+" + pair[:, 1] for pair in names), strict=True)]

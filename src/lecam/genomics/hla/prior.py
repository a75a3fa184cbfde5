"""The probability of any haplotype, seen or not, one locus after another.

The next allele is copied from a reference haplotype that shares a context with this one: its last few alleles, in
the same population or in any. Each kind of context has a learned weight, which also depends on how often the context
was seen and how many different alleles followed it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lecam.genomics.hla.alphabet import Alphabet
from lecam.genomics.hla.groups import fingerprints, mixed, number
from lecam.genomics.hla.pairs import Panel

LONGEST = 8
"""The most loci that a context looks back over."""


@dataclass(frozen=True, eq=False)
class Contexts:
    """The kinds of context in use. If `exact`, there is one only: the population and all earlier alleles."""

    alphabets: list[Alphabet]
    populations: int
    longest: int = LONGEST
    exact: bool = False

    @cached_property
    def kinds(self) -> np.ndarray:
        """A row for each kind: its locus, how many loci it looks back, and whether it is within the population."""
        loci = range(len(self.alphabets))
        if self.exact:
            return np.array([(j, j, self.populations > 1) for j in loci], dtype=int)
        scopes = range(1 + (self.populations > 1))
        return np.array([(j, back, own) for j in loci for own in scopes for back in range(min(j, self.longest) + 1)])

    def keys(self, earlier: np.ndarray, populations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The kinds at the locus after these alleles, and each row's fingerprint under each: (rows, kinds)."""
        locus = earlier.shape[1]
        (kinds,) = np.nonzero(self.kinds[:, 0] == locus)
        suffixes = [fingerprints(np.full(len(earlier), locus))]
        for back in range(1, self.kinds[kinds, 1].max() + 1):
            suffixes.append(mixed(suffixes[-1], earlier[:, -back]))
        keys = [
            mixed(suffixes[back], -2 - populations) if own else suffixes[back] for _, back, own in self.kinds[kinds]
        ]
        return kinds, np.column_stack(keys)


@dataclass(frozen=True, eq=False)
class Weights:
    """For each kind of context, the log weight of one copy: a constant, and slopes on the two `features`.

    `unseen` is, for each locus, the weight of drawing any allele with equal chances.
    """

    kinds: np.ndarray
    unseen: np.ndarray

    @classmethod
    def initial(cls, contexts: Contexts) -> "Weights":
        """Weights that favour long contexts, as a start for learning; for exact contexts, plain counting."""
        _, back, own = contexts.kinds.T
        if contexts.exact:
            return cls(np.zeros((len(back), 3)), np.zeros(len(contexts.alphabets)))
        constant = 4.0 * np.minimum(back, 1) + own - 2
        slopes = np.tile([-0.5, -0.5], (len(back), 1))
        return cls(np.column_stack([constant, slopes]), np.full(len(contexts.alphabets), 0.5))

    def of(self, kind: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The weight of one copy in each of these contexts."""
        constant, *slopes = self.kinds.T
        return np.exp(constant[kind] + slopes[0][kind] * features[0] + slopes[1][kind] * features[1])


def features(copies: np.ndarray, variety: np.ndarray) -> np.ndarray:
    """What a context's weight depends on: its copies, and how many different alleles follow it."""
    return np.log1p([copies, variety])


class Prior:
    """Look-up tables of a panel's contexts, and of the alleles that follow each."""

    def __init__(self, panel: Panel, contexts: Contexts, weights: Weights) -> None:
        self.contexts, self.weights = contexts, weights
        self.panel = panel
        self._tables = [self._table(panel, locus) for locus in range(len(contexts.alphabets))]

    @cached_property
    def allele_counts(self) -> list[np.ndarray]:
        """For each locus, the copies of each allele by population. The last row, for an unknown one, is empty."""
        panel, found = self.panel, []
        for alleles, alphabet in zip(panel.haplotypes.T, self.contexts.alphabets, strict=True):
            found.append(np.zeros((self.contexts.populations + 1, len(alphabet.names))))
            np.add.at(found[-1], (panel.populations, alleles), panel.counts)
        return found

    def _table(self, panel: Panel, locus: int) -> tuple[pd.Index, np.ndarray, pd.Index, np.ndarray]:
        row, example = number(fingerprints(panel.populations, *panel.haplotypes[:, : locus + 1].T))
        kinds, keys = self.contexts.keys(panel.haplotypes[example, :locus], panel.populations[example])
        context, first = number(keys.ravel())
        cell_keys = self._cells(context.reshape(keys.shape), panel.haplotypes[example, locus], locus).ravel()
        cell, place = number(cell_keys)
        counts = np.bincount(cell, np.bincount(row, panel.counts).repeat(len(kinds)))
        copies, variety = (np.bincount(context[place], values) for values in (counts, counts.clip(max=1)))
        weight = self.weights.of(kinds[first % len(kinds)], features(copies, variety))
        # A look-up that fails gives -1, and so the appended zero.
        totals, parts = np.append(weight * copies, 0), np.append(weight[context[place]] * counts, 0)
        return pd.Index(keys.ravel()[first]), totals, pd.Index(cell_keys[place]), parts

    def _cells(self, contexts: np.ndarray, alleles: np.ndarray, locus: int) -> np.ndarray:
        return contexts * len(self.contexts.alphabets[locus].names) + alleles[:, None]

    def state(self, earlier: np.ndarray, populations: np.ndarray) -> np.ndarray:
        """Which of the panel's contexts these beginnings of haplotypes have. What follows depends on nothing else."""
        _, keys = self.contexts.keys(earlier, populations)
        return self._tables[earlier.shape[1]][0].get_indexer(keys.ravel()).reshape(keys.shape)

    def chance(self, locus: int, states: np.ndarray, alleles: np.ndarray) -> np.ndarray:
        """The probability of each allele after its state."""
        _, totals, cells, parts = self._tables[locus]
        found = cells.get_indexer(self._cells(states, alleles, locus).ravel()).reshape(states.shape)
        unseen = self.weights.unseen[locus]
        whole = (totals[states].sum(1) + unseen).clip(1e-300)
        return (parts[found].sum(1) + unseen / self.contexts.alphabets[locus].known) / whole

    def log_frequency(self, haplotypes: np.ndarray, populations: np.ndarray) -> np.ndarray:
        """The log probability of each whole haplotype."""
        loci = range(haplotypes.shape[1])
        chances = [self.chance(j, self.state(haplotypes[:, :j], populations), haplotypes[:, j]) for j in loci]
        return np.log(np.clip(chances, 1e-300, None)).sum(0)

"""The two kinds of reference: people, and a table of haplotypes. Either can give a prior without some of its people."""

from dataclasses import dataclass, replace

import numpy as np

from lecam.genomics.hla.alphabet import People
from lecam.genomics.hla.em import exact_prior, maximise
from lecam.genomics.hla.leave_out import LeaveOut
from lecam.genomics.hla.pairs import Pairs, Panel
from lecam.genomics.hla.phasing import Phasing
from lecam.genomics.hla.prior import Contexts, Prior, Weights

CERTAIN = 0.99
"""A person can stand as the truth in a simulation if one genotype is this likely."""


@dataclass(frozen=True, eq=False)
class Priors:
    """The smoothed prior, and for EM the exact one."""

    smooth: Prior
    exact: Prior | None = None


@dataclass(frozen=True, eq=False)
class Drawn:
    """People drawn from a reference, some perhaps more than once, and their haplotypes, (people, 2, loci)."""

    people: np.ndarray
    haplotypes: np.ndarray


class Cohort:
    """People typed at two fields, phased or not."""

    def __init__(self, people: People, contexts: Contexts, rng: np.random.Generator) -> None:
        self.contexts, self.phasing, self._people, self._rng = contexts, Phasing(people, contexts, rng), people, rng
        self.pairs = self.phasing.pairs()

    def maximised(self, pairs: Pairs) -> Pairs:
        """The pairs under the frequencies of greatest likelihood."""
        return maximise(pairs, self._people, self.contexts, self._rng)

    def priors(self, exact: bool, left_out: np.ndarray | None = None) -> Priors:
        """The priors of everyone who is not left out."""
        pairs = self.pairs if left_out is None else self.phasing.pairs(left_out)
        smooth = Prior(self.phasing.panel(pairs), self.contexts, self.phasing.weights)
        if not exact:
            return Priors(smooth)
        return Priors(smooth, exact_prior(self.maximised(pairs).panel(self._people.populations), self.contexts))

    def draw(self, populations: np.ndarray) -> Drawn | None:
        """A person of each population asked for, or of any where it has none; None if no genotype is known."""
        top = self.pairs.genotypes()[0].ranked(1)
        (known,) = np.nonzero(top.probability >= CERTAIN)
        if not len(known):
            return None
        people = np.empty(len(populations), dtype=int)
        for population in np.unique(populations):
            wanted, members = populations == population, known[self._people.populations[known] == population]
            people[wanted] = np.resize(self._rng.permutation(members if len(members) else known), wanted.sum())
        return Drawn(people, self.pairs.ranked(1).haplotypes[people])


class Census:
    """Counted haplotypes. Its people are random pairs of the copies counted."""

    def __init__(self, panel: Panel, contexts: Contexts, rng: np.random.Generator) -> None:
        self.contexts, self._panel, self._rng = contexts, panel, rng
        self._weights = LeaveOut(panel, contexts).learn(panel, Weights.initial(contexts))
        self._drawn = np.empty((0, 2), dtype=int)

    def priors(self, exact: bool, left_out: np.ndarray | None = None) -> Priors:
        """The priors without the copies of some of the people last drawn."""
        panel = self._panel
        if left_out is not None:
            taken = np.bincount(self._drawn[np.unique(left_out)].ravel(), minlength=len(panel.counts))
            panel = replace(panel, counts=(panel.counts - taken).round(2).clip(0))
        return Priors(Prior(panel, self.contexts, self._weights), exact_prior(panel, self.contexts) if exact else None)

    def draw(self, populations: np.ndarray) -> Drawn | None:
        """A person of each population asked for; where that is unknown, of one drawn by its size."""
        panel, rng = self._panel, self._rng
        copies = (panel.counts + rng.random(len(panel.counts))).astype(int)
        sizes = np.bincount(panel.populations, copies) // 2
        if not sizes.any():
            return None
        anyone = rng.choice(len(sizes), len(populations), p=sizes / sizes.sum())
        populations = np.where((populations < 0) | (sizes[populations] == 0), anyone, populations)
        people, parts = np.empty(len(populations), dtype=int), list[np.ndarray]()
        for population in np.unique(populations):
            wanted, (rows,) = populations == population, np.nonzero(panel.populations == population)
            count = int(min(wanted.sum(), sizes[population]))
            people[wanted] = sum(map(len, parts)) + np.arange(wanted.sum()) % count
            drawn = rows.repeat(rng.multivariate_hypergeometric(copies[rows], 2 * count))
            parts.append(rng.permutation(drawn).reshape(-1, 2))
        self._drawn = np.concatenate(parts)
        return Drawn(people, panel.haplotypes[self._drawn[people]])


Reference = Cohort | Census

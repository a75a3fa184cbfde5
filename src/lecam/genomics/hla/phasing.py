"""Phase people by each other: each is weighed under the prior that all the others make."""

import numpy as np

from lecam.genomics.hla.alphabet import People
from lecam.genomics.hla.groups import shares
from lecam.genomics.hla.leave_out import LeaveOut
from lecam.genomics.hla.pairs import Pairs, Panel
from lecam.genomics.hla.prior import Contexts, Prior, Weights
from lecam.genomics.hla.search import search

DRAWS, SWEEPS = 4, 3
NEGLIGIBLE = 0.005
"""A pair less likely than this adds nothing to a prior."""


class Phasing:
    """People's candidate pairs, and the weights of a prior learned from them."""

    def __init__(self, people: People, contexts: Contexts, rng: np.random.Generator) -> None:
        self.people = people
        # Random phases already show which alleles of neighbouring loci go together.
        neighbours = Contexts(contexts.alphabets, populations=1, longest=1)
        panel = _random_panel(people, contexts, rng)
        for floor in (1e-2, 1e-2, 1e-4):
            self._start = search(Prior(panel, neighbours, Weights.initial(neighbours)), people, floor=floor).pairs
            panel = _whole(self._start).panel(people.populations)
        self._index = LeaveOut(panel, contexts)
        self.weights = Weights.initial(contexts)
        panel = self.panel(self.pairs())
        self.weights = LeaveOut(panel, contexts).learn(panel, self.weights)

    def pairs(self, left_out: np.ndarray | None = None) -> Pairs:
        """The pairs of everyone who is not left out. Those who are have no say in the others' phase."""
        pairs = _whole(self._start)
        kept = ~np.isin(pairs.person, [] if left_out is None else left_out)
        log_orders = np.log(pairs.orders)
        for _ in range(SWEEPS):
            counts = (kept * pairs.probability).repeat(2)
            log_frequency = self._index.log_frequency(self._index.others(counts, counts), self.weights)
            log_weight = log_frequency[::2] + log_frequency[1::2] + log_orders
            pairs = pairs.weighted(shares(pairs.person, log_weight, len(self.people))[0])
        return pairs[kept]

    def listed(self) -> np.ndarray:
        """About how much of each person's probability the candidates hold."""
        return np.bincount(self._start.person, self._start.probability).clip(max=1)

    def panel(self, pairs: Pairs) -> Panel:
        """The haplotypes of these pairs."""
        return pairs[pairs.probability >= NEGLIGIBLE].panel(self.people.populations)


def _whole(pairs: Pairs) -> Pairs:
    return pairs.weighted(pairs.probability / np.bincount(pairs.person, pairs.probability)[pairs.person])


def _random_panel(people: People, contexts: Contexts, rng: np.random.Generator) -> Panel:
    """A few random haplotypes that fit each person. An unresolved allele is drawn by how often it is named outright."""
    owners, columns = np.arange(len(people)).repeat(2 * DRAWS), []
    for codes, options, alphabet in zip(people.codes.T, people.options, contexts.alphabets, strict=True):
        option = rng.integers(options.starts[codes], options.starts[codes + 1], (DRAWS, len(codes)))
        sets = options.sets[option.T].ravel()
        first, last = options.set_starts[sets], options.set_starts[sets + 1]
        named = np.bincount(options.alleles[first[last - first == 1]], minlength=len(alphabet.names)) + 0.1
        edges = np.append(0, np.cumsum(named[options.alleles]))
        place = np.searchsorted(edges, rng.uniform(edges[first], edges[last]), side="right") - 1
        columns.append(options.alleles[place.clip(first, last - 1)])
    counts = np.full(len(owners), 1 / DRAWS)
    return Panel(np.column_stack(columns), people.populations[owners], counts, owners, counts)

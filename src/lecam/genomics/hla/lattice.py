"""Sum over all the haplotypes that fit a pattern, and list the likeliest, without enumerating them.

A pattern is a population and a set of alleles at each locus so far. Its haplotypes that have reached the same state of
the prior share one entry, so the work grows with the reference and not with the number of haplotypes.
"""

from dataclasses import dataclass

import numpy as np

from lecam.genomics.hla.alphabet import Options
from lecam.genomics.hla.groups import best, fingerprints, largest, number, spread, starts_of
from lecam.genomics.hla.prior import Prior

MOST_STEPS = 500_000
"""The most steps of one pattern at one locus. Only untyped loci in a row reach it, and lose their rarest paths."""


@dataclass(frozen=True, eq=False)
class _Edges:
    """One locus's steps, by the entry that they reach. `top` is the likeliest path that ends with each."""

    starts: np.ndarray
    source: np.ndarray
    allele: np.ndarray
    chance: np.ndarray
    top: np.ndarray


class Lattice:
    """Patterns that grow by one locus at a time. It starts with an empty pattern for each population."""

    def __init__(self, prior: Prior, populations: np.ndarray) -> None:
        count = len(populations)
        self._prior, self._edges = prior, list[_Edges]()
        # For each state: a beginning that leads to it, its population and its contexts.
        self._earlier, self._populations = np.empty((count, 0), dtype=np.int16), populations
        self._states = prior.state(self._earlier, populations)
        # For each entry, by pattern: its state, and the share of the pattern in all its paths and in the likeliest.
        self._starts, self._state = np.arange(count + 1), np.arange(count)
        self._share: np.ndarray = np.ones(count)
        self._top = np.ones(count)

    def extend(self, parents: np.ndarray, sets: np.ndarray, options: Options) -> np.ndarray:
        """Make new patterns from old ones and a set each. Give the probability of each set, given its parent."""
        pattern, source = spread(self._starts, parents)
        room = MOST_STEPS // np.diff(options.set_starts)[sets]
        if (np.diff(self._starts)[parents] > room).any():
            kept = best(pattern, self._share[source], room)
            pattern, source = pattern[kept], source[kept]
        which, place = spread(options.set_starts, sets[pattern])
        pattern, source, allele = pattern[which], source[which], options.alleles[place]
        chance, state = self._step(self._state[source], allele)
        if not chance.all():
            pattern, source, allele, chance, state = (x[chance > 0] for x in (pattern, source, allele, chance, state))
        keys = pattern * len(self._states) + state
        order = np.argsort(keys, kind="stable")
        pattern, source, allele, chance = pattern[order], source[order], allele[order], chance[order]
        is_first = np.diff(keys[order], prepend=-1) > 0
        (first,), entry = np.nonzero(is_first), np.cumsum(is_first) - 1
        totals = np.bincount(pattern, self._share[source] * chance, len(parents))
        chance /= totals[pattern]
        top = self._top[source] * chance
        self._edges.append(_Edges(np.append(first, len(order)), source, allele, chance, top))
        self._starts, self._state = starts_of(np.bincount(pattern[first], minlength=len(parents))), state[order[first]]
        self._share, self._top = np.bincount(entry, self._share[source] * chance), largest(entry, top, len(first))
        return totals

    def _step(self, states: np.ndarray, alleles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chance of each allele after its state, and the state that it leads to."""
        locus = self._earlier.shape[1]
        step, example = number(states * (alleles.max(initial=0) + 1) + alleles)
        states, alleles = states[example], alleles[example]
        chance = self._prior.chance(locus, self._states[states], alleles)
        if locus + 1 == len(self._prior.contexts.alphabets):
            return chance[step], np.zeros_like(step)
        earlier = np.column_stack([self._earlier[states], alleles.astype(np.int16)])
        populations = self._populations[states]
        reached = self._prior.state(earlier, populations)
        state, example = number(fingerprints(*reached.T))
        self._earlier, self._populations, self._states = earlier[example], populations[example], reached[example]
        return chance[step], state[step]

    def best_share(self, patterns: np.ndarray) -> np.ndarray:
        """The share of its likeliest haplotype in each whole pattern, which has one entry."""
        return self._top[self._starts[patterns]]

    def haplotypes(self, patterns: np.ndarray, floors: np.ndarray, most: int) -> tuple[np.ndarray, ...]:
        """Each whole pattern's likeliest haplotypes with a share of at least its floor: starts, alleles and shares."""
        owner, entry, share = np.arange(len(patterns)), self._starts[patterns], np.ones(len(patterns))
        alleles = np.empty((len(patterns), 0), dtype=np.int16)
        for edges in reversed(self._edges):
            path, edge = spread(edges.starts, entry)
            bound = share[path] * edges.top[edge]  # exactly the best that this ending can reach
            (kept,) = np.nonzero(bound >= floors[owner[path]])
            kept = kept[best(owner[path[kept]], bound[kept], most)]
            path, edge = path[kept], edge[kept]
            owner, entry, share = owner[path], edges.source[edge], share[path] * edges.chance[edge]
            alleles = np.column_stack([edges.allele[edge].astype(np.int16), alleles[path]])
        return starts_of(np.bincount(owner, minlength=len(patterns))), alleles, share

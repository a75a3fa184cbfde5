"""Haplotype frequencies of greatest likelihood, in each population, under random mating."""

from dataclasses import replace

import numpy as np

from lecam.genomics.hla.alphabet import People
from lecam.genomics.hla.groups import fingerprints, number, shares
from lecam.genomics.hla.pairs import Pairs, Panel
from lecam.genomics.hla.prior import Contexts, Prior, Weights
from lecam.genomics.hla.search import search

MOST_STEPS, TOLERANCE = 2000, 1e-7
COOLING = np.geomspace(1.5, 5, 60)
TIES = 0.1
"""The power of the starting probabilities while cooling. Rare haplotypes leave many phases equally likely."""


def exact_prior(panel: Panel, contexts: Contexts) -> Prior:
    """The panel's own frequencies: a haplotype that it lacks is impossible."""
    contexts = replace(contexts, exact=True)
    return Prior(panel, contexts, Weights.initial(contexts))


def maximise(start: Pairs, people: People, contexts: Contexts, rng: np.random.Generator) -> Pairs:
    """The posterior pairs of those in `start` at the best maximum found.

    The likelihood has a great many maxima. EM climbs from the start and from an annealed copy of it; the higher
    goes on with every pair of its haplotypes that fits a person, whether or not the start had it.
    """
    (members,) = np.nonzero(np.bincount(start.person))
    start, people = replace(start, person=np.searchsorted(members, start.person)), people[members]
    climbs = [_climb(pairs, people.populations) for pairs in (start, _annealed(start, people.populations, rng))]
    pairs = max(climbs, key=lambda climb: climb[1])[0]
    prior = exact_prior(pairs[pairs.probability > 1e-6].panel(people.populations), contexts)
    pairs = _climb(search(prior, people, most=1000, floor=1e-7).pairs, people.populations)[0]
    return pairs[pairs.probability > 1e-6].of(members)


def _numbered(pairs: Pairs, populations: np.ndarray) -> np.ndarray:
    return number(fingerprints(populations[pairs.person].repeat(2), *pairs.single.T))[0]


def _climb(pairs: Pairs, populations: np.ndarray) -> tuple[Pairs, float]:
    """EM over these pairs, and the log-likelihood reached, apart from a constant."""
    haplotype, orders, probability, height = _numbered(pairs, populations), pairs.orders, pairs.probability, -np.inf
    for _ in range(MOST_STEPS):
        counts = np.bincount(haplotype, probability.repeat(2))[haplotype]
        weights = orders * counts[::2] * counts[1::2]
        totals = np.bincount(pairs.person, weights)
        probability, before, height = (weights / totals[pairs.person]).clip(1e-30), height, np.log(totals).sum()
        if height - before < TOLERANCE * len(totals):
            break
    return pairs.weighted(probability), height


def _annealed(pairs: Pairs, populations: np.ndarray, rng: np.random.Generator) -> Pairs:
    """Move people, ever more firmly, to the pair that adds most to the likelihood of all the others."""
    haplotype = _numbered(pairs, populations)
    own = number(fingerprints(pairs.person.repeat(2), haplotype))[0]
    probability, log_orders, ties = pairs.probability, np.log(pairs.orders), TIES * np.log(pairs.probability + 1e-9)
    for power in COOLING:
        counts = probability.repeat(2)
        others = (np.bincount(haplotype, counts)[haplotype] - np.bincount(own, counts)[own]).clip(1e-12)
        gain = (others + 1) * np.log1p(others) - others * np.log(others)
        moved = shares(pairs.person, power * (gain[::2] + gain[1::2] + log_orders) + ties, len(populations))[0]
        step = rng.random(len(populations))[pairs.person]  # people who all moved at once would chase each other
        probability = probability + step * (moved - probability)
    return pairs.weighted(probability.clip(1e-4))

"""Invert the kernel: each person's likeliest haplotype pairs, in one pass along the loci.

Given which typed copy lies on which haplotype (a phasing), the two haplotypes are independent. So only phasings are
listed; alleles hidden by low resolution or an untyped locus are summed over in a lattice that people share.
"""

from dataclasses import dataclass

import numpy as np

from lecam.genomics.hla.alphabet import People
from lecam.genomics.hla.groups import best, fingerprints, largest, number, shares, spread, starts_of
from lecam.genomics.hla.lattice import Lattice
from lecam.genomics.hla.pairs import Pairs
from lecam.genomics.hla.prior import Prior

PHASINGS = 64
"""The most phasings that a person carries from one locus to the next. That is all of them up to eight loci."""
BATCH_WORK = 4_000_000


@dataclass(frozen=True, eq=False)
class Answers:
    """Ranked pairs, and the log probability of each person's typing: minus infinity where no pair fits."""

    pairs: Pairs
    log_likelihood: np.ndarray


def search(prior: Prior, people: People, *, most: int = 50, floor: float = 1e-3) -> Answers:
    """List up to `most` pairs a person, down to `floor` times the probability of the best."""
    code, example = number(fingerprints(people.populations, *people.codes.T))
    order = np.lexsort((*people.codes[example].T[::-1], people.populations[example]))  # neighbours share patterns
    distinct, code = people[example[order]], np.argsort(order)[code]
    batch = np.cumsum(_work(distinct)) // BATCH_WORK
    parts, log_likelihood = [], np.empty(len(distinct))
    for rows in np.split(np.arange(len(distinct)), np.flatnonzero(np.diff(batch)) + 1):
        lattice, person, patterns, log_weight = _phasings(prior, distinct[rows])
        weight, log_likelihood[rows] = shares(person, log_weight, len(rows))
        parts.append(_pairs(lattice, person, patterns, weight, most, floor).of(rows))
    pairs = Pairs.joined(parts)
    person, row = spread(starts_of(np.bincount(pairs.person, minlength=len(distinct))), code)
    return Answers(Pairs(person, pairs.haplotypes[row], pairs.probability[row]), log_likelihood[code])


def _work(people: People) -> np.ndarray:
    """Roughly how many steps each person adds to a lattice, which bounds a batch's memory."""
    work, phasings, before = np.zeros(len(people)), np.ones(len(people)), np.ones(len(people))
    for codes, options in zip(people.codes.T, people.options, strict=True):
        ways = np.diff(options.starts)
        width = (np.add.reduceat(np.diff(options.set_starts)[options.sets[:, 0]], options.starts[:-1]) / ways)[codes]
        phasings = np.minimum(phasings, 2 * PHASINGS) * ways[codes]
        work += phasings * (4 + 3 * before * width)
        before = width
    return work


def _phasings(prior: Prior, people: People) -> tuple[Lattice, np.ndarray, np.ndarray, np.ndarray]:
    """The lattice, and each phasing's person, two patterns and log probability."""
    start, example = number(people.populations)
    lattice = Lattice(prior, people.populations[example])
    person, patterns = np.arange(len(people)), np.column_stack([start, start])
    bits, log_weight = np.full(len(people), -1), np.zeros(len(people))
    for codes, options in zip(people.codes.T, people.options, strict=True):
        if np.bincount(person).max(initial=0) > PHASINGS:
            kept = best(person, log_weight, PHASINGS)
            person, patterns, bits, log_weight = person[kept], patterns[kept], bits[kept], log_weight[kept]
        row, option = spread(options.starts, codes[person])
        sets, bits = options.sets[option], bits[row] & options.bits[option]
        # While the two patterns are equal, an option stands for its mirror image too.
        alike = (patterns[:, 0] == patterns[:, 1])[row]
        kept = (bits != 0) & ~(alike & (sets[:, 0] > sets[:, 1]))
        row, sets, bits, orders = row[kept], sets[kept], bits[kept], 1 + (alike & (sets[:, 0] < sets[:, 1]))[kept]
        parents = patterns[row].ravel()
        grown, example = number(parents * len(options.set_starts) + sets.ravel())
        patterns = grown.reshape(-1, 2)
        chance = orders * lattice.extend(parents[example], sets.ravel()[example], options)[patterns].prod(1)
        kept = chance > 0
        person, patterns, bits = person[row[kept]], patterns[kept], bits[kept]
        log_weight = log_weight[row[kept]] + np.log(chance[kept])
    return lattice, person, patterns, log_weight


def _pairs(
    lattice: Lattice, person: np.ndarray, patterns: np.ndarray, weight: np.ndarray, most: int, floor: float
) -> Pairs:
    """The best pairs over each person's phasings, whose probabilities are `weight`."""
    tops = lattice.best_share(patterns)
    least = floor * largest(person, weight * tops.prod(1), person.max(initial=0) + 1)[person]
    kept = weight * tops.prod(1) >= least
    person, patterns, weight, tops, least = person[kept], patterns[kept], weight[kept], tops[kept], least[kept]
    used, example = number(patterns.ravel())
    floors = -largest(used, -((least / weight)[:, None] / tops[:, ::-1]).ravel(), len(example))
    starts, haplotypes, share = lattice.haplotypes(patterns.ravel()[example], floors * (1 - 1e-9), most)

    used = used.reshape(-1, 2)
    row, first = spread(starts, used[:, 0])
    # The i-th and j-th best haplotypes are beaten by i * j - 1 other pairs.
    partners = np.minimum(np.diff(starts)[used[row, 1]], 2 * most // (first - starts[used[row, 0]] + 1))
    which, rank = spread(starts_of(partners), np.arange(len(row)))
    row, first = row[which], first[which]
    second = starts[used[row, 1]] + rank - starts_of(partners)[which]
    alike = (used[:, 0] == used[:, 1])[row]
    probability = weight[row] * share[first] * share[second] * np.where(alike, 1 + np.sign(second - first), 1)
    (kept,) = np.nonzero(probability >= least[row] * (1 - 1e-9))
    kept = kept[best(person[row[kept]], probability[kept], most)]
    return Pairs(person[row[kept]], haplotypes[np.column_stack([first[kept], second[kept]])], probability[kept])

"""These people's own haplotype frequencies, from posterior expectations.

Expectations under the reference alone are pulled towards it. So each person's pairs are weighed again under a blend of
the reference and the other people of the same population, with the blend that predicts a left-out person best. Only
what the assay sees is blended: the split between haplotypes that it cannot tell apart stays the reference's.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from lecam.genomics.hla.alphabet import People
from lecam.genomics.hla.assay import Assay
from lecam.genomics.hla.groups import fingerprints, number
from lecam.genomics.hla.pairs import Pairs
from lecam.genomics.hla.prior import Prior
from lecam.genomics.hla.search import search

LEAST_COPIES = 0.05
"""A haplotype expected in fewer copies than this is not listed."""
STRENGTHS = (1e4, 3e3, 1e3, 300, 100, 30, 10)
"""The numbers of copies that the reference may be worth, tried in turn while each predicts better than the last."""
CLEAR_GAIN, TRIAL_PEOPLE, MOST_STEPS = 3.0, 2000, 100


@dataclass(frozen=True, eq=False)
class Frequencies:
    """Distinct haplotypes, commonest first, with their frequencies and intervals."""

    haplotypes: np.ndarray
    frequency: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def adapted(pairs: Pairs, prior: Prior, assay: Assay, population: int) -> Pairs:
    """The pairs of one population under the best blend. Its people are numbered from 0 in random order."""
    reports = assay.usual_reports(pairs.single)
    kind, rows = number(fingerprints(*reports.T))
    merged, first = number(fingerprints(pairs.person, kind[::2], kind[1::2]))
    person, kinds, probability = pairs.person[first], kind.reshape(-1, 2)[first], np.bincount(merged, pairs.probability)
    expected, trial = np.zeros(len(rows)), person < TRIAL_PEOPLE

    def blend(chosen: np.ndarray) -> _Blend:
        """The typing of a homozygous person has the square of its haplotype's frequency."""
        new = np.setdiff1d(kinds[chosen], np.flatnonzero(expected))
        if len(new):
            twice = reports[rows[new], None].repeat(2, axis=1)
            typings = assay.typings(twice, np.zeros(len(new), dtype=int), np.full(len(new), population))
            expected[new] = np.exp(
                search(prior, People.of(typings, prior.contexts.alphabets), most=1).log_likelihood / 2
            )
        return _Blend(person[chosen], kinds[chosen].ravel(), probability[chosen], expected)

    if not (strength := _strength(blend(trial))):
        return pairs
    return pairs.weighted(pairs.probability * (blend(person >= 0).fit(strength)[0] / probability)[merged])


def expectations(pairs: Pairs, prior: Prior, population: int, alpha: float) -> Frequencies:
    """The expected frequencies among the people of one population, who are numbered from 0."""
    haplotype, rows = number(fingerprints(*pairs.single.T))
    own, own_rows = number(fingerprints(pairs.person.repeat(2), haplotype))
    weights, size = pairs.probability.repeat(2), 2 * (pairs.person.max() + 1)
    mean, square = np.bincount(own, weights), np.bincount(own, weights * (3 - pairs.orders).repeat(2))
    copies, doubt = np.bincount(haplotype, weights), np.bincount(haplotype[own_rows], (square - mean**2).clip(0))
    listed = np.argsort(-copies, kind="stable")[: max((copies >= LEAST_COPIES).sum(), 1)]
    haplotypes, frequency, doubt = pairs.single[rows[listed]], (copies[listed] / size).clip(max=1), doubt[listed]
    counts = prior.allele_counts[0]
    seen = np.exp(prior.log_frequency(haplotypes, np.full(len(listed), population)))
    seen *= counts[population].sum() or counts.sum()
    # Three errors add: the sample's, each person's doubt, and the reference's, which moves all those doubts together.
    sampling = frequency * (1 - frequency) * size + 1e-12
    worth = size * sampling / (sampling + doubt + doubt**2 / (seen + 0.5))
    hits, misses = (frequency * worth).clip(1e-12), ((1 - frequency) * worth).clip(1e-12)
    lower, upper = betaincinv(hits, misses + 1, alpha / 2), betaincinv(hits + 1, misses, 1 - alpha / 2)
    return Frequencies(haplotypes, frequency, np.where(lower < 1e-12, 0, lower), upper)


@dataclass(frozen=True, eq=False)
class _Blend:
    """Pairs of kinds of haplotype, under a reference that is worth some copies plus the copies of all other people."""

    person: np.ndarray
    kinds: np.ndarray
    probability: np.ndarray
    expected: np.ndarray

    def fit(self, strength: float) -> tuple[np.ndarray, np.ndarray]:
        """The pairs' probabilities, and how much likelier each person's typing is than under the reference alone."""
        person, kinds, probability = self.person, self.kinds, self.probability
        own, unlisted = number(fingerprints(person.repeat(2), kinds))[0], (1 - np.bincount(person, probability)).clip(0)
        whole = strength + 2 * len(unlisted)
        for _ in range(MOST_STEPS):
            counts = probability.repeat(2)
            others = (np.bincount(kinds, counts)[kinds] - np.bincount(own, counts)[own]).clip(0)
            base = min((whole - counts.sum()) / (whole - 2), 1)  # unlisted copies follow the reference
            ratio = base + others / ((whole - 2) * self.expected[kinds])
            weights = self.probability * ratio[::2] * ratio[1::2]
            gain = np.bincount(person, weights) + unlisted * base**2
            step = 0.7 * (weights / gain[person] - probability)
            probability = probability + step
            if np.abs(step).sum() < 2e-4 * len(gain):
                break
        return probability, np.log(gain)


def _strength(blend: _Blend) -> float | None:
    """The best worth of the reference, or None if no blend clearly beats the reference alone."""
    chosen, most = None, -CLEAR_GAIN
    for strength in STRENGTHS:
        # Each resemblance between two people is counted for both, hence the half.
        if (gain := blend.fit(strength)[1].sum() / 2) < most:
            break
        chosen, most = strength, gain
    return chosen if most > CLEAR_GAIN else None

"""These people's own haplotype frequencies, from posterior expectations.

Expectations under the reference alone are pulled towards it. So each person's pairs are weighed again under a blend of
the reference and the other people of the same population, with the blend that predicts a left-out person best.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from lecam.genomics.hla.groups import fingerprints, number
from lecam.genomics.hla.pairs import Pairs

STRENGTHS = (1e4, 3e3, 1e3, 300, 100, 30, 10)
"""The numbers of copies that the reference may be worth, tried in turn while each predicts better than the last."""
CLEAR_GAIN, TRIAL_PEOPLE, MOST_STEPS = 3.0, 2000, 100


@dataclass(frozen=True, eq=False)
class Frequencies:
    """Distinct haplotypes with their frequencies and intervals."""

    haplotypes: np.ndarray
    frequency: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def estimate(pairs: Pairs, expected: np.ndarray, reference_copies: float, alpha: float, adapt: bool) -> Frequencies:
    """The frequencies in one population, whose people are numbered from 0 in random order.

    `expected` is the reference's frequency of each row of `pairs.single`.
    """
    people = pairs.person.max() + 1
    if adapt:
        trial = pairs.person < TRIAL_PEOPLE
        if strength := _strength(_Blend(pairs[trial], expected[trial.repeat(2)])):
            pairs = pairs.weighted(_Blend(pairs, expected).fit(strength)[0])
    haplotype, rows = number(fingerprints(*pairs.single.T))
    own, own_rows = number(fingerprints(pairs.person.repeat(2), haplotype))
    weights = pairs.probability.repeat(2)
    copies, squares = np.bincount(own, weights), np.bincount(own, weights * (3 - pairs.orders).repeat(2))
    frequency = np.bincount(haplotype, weights) / (2 * people)
    # Three errors add: the sample's, each person's doubt, and the reference's, which moves all those doubts together.
    doubt = np.bincount(haplotype[own_rows], (squares - copies**2).clip(0))
    sampling = frequency * (1 - frequency) / (2 * people)
    variance = sampling + (doubt + doubt**2 / (reference_copies * expected[rows] + 0.5)) / (2 * people) ** 2
    size = 2 * people * (sampling + 1e-300) / (variance + 1e-300)
    hits, misses = (frequency * size).clip(1e-12), ((1 - frequency) * size).clip(1e-12)
    lower, upper = betaincinv(hits, misses + 1, alpha / 2), betaincinv(hits + 1, misses, 1 - alpha / 2)
    return Frequencies(pairs.single[rows], frequency, np.where(lower < 1e-12, 0, lower), upper)


class _Blend:
    """People's pairs under a reference that is worth some number of copies, plus the copies of all the others."""

    def __init__(self, pairs: Pairs, expected: np.ndarray) -> None:
        self._pairs, self._expected = pairs, expected
        self._haplotype = number(fingerprints(*pairs.single.T))[0]
        self._own = number(fingerprints(pairs.person.repeat(2), self._haplotype))[0]
        self._unlisted = (1 - np.bincount(pairs.person, pairs.probability)).clip(0)

    def fit(self, strength: float) -> tuple[np.ndarray, np.ndarray]:
        """The pairs' probabilities, and how much likelier each person's typing is than under the reference alone."""
        person, probability = self._pairs.person, self._pairs.probability
        whole = strength + 2 * (len(self._unlisted) - 1)
        for _ in range(MOST_STEPS):
            counts = probability.repeat(2)
            totals = np.bincount(self._haplotype, counts)
            others = (totals[self._haplotype] - np.bincount(self._own, counts)[self._own]).clip(0)
            base = min(
                (strength + 2 * len(self._unlisted) - totals.sum()) / whole, 1
            )  # unlisted copies follow the reference
            ratio = base + others / (whole * self._expected)
            weights = self._pairs.probability * ratio[::2] * ratio[1::2]
            gain = np.bincount(person, weights) + self._unlisted * base**2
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

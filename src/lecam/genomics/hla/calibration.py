"""Reweight each person's candidate genotypes, by a rule trained on simulated typings of held-out people."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from lecam.genomics.hla.alphabet import People
from lecam.genomics.hla.groups import shares
from lecam.genomics.hla.pairs import Pairs
from lecam.genomics.hla.prior import Prior

PULL = 10.0
"""The precision of the Gaussian prior that holds the rule near leaving the probabilities as they are."""
CLEAR_GAIN = 7.5
"""The gain in log-likelihood that the features must bring; chance brings that once in a hundred."""
_NEUTRAL = np.array([1.0, 0, 0, 0, 0, 1, 0])


@dataclass(frozen=True, eq=False)
class Candidates:
    """Genotypes, what is known of each, and for each person the doubts that the true one is among them.

    The features are the log probability, the log frequency of the alleles in the population and in all, and the
    number of homozygous loci, once more if the population is unknown. The doubts are minus the log of the
    probability listed, and the number of unresolved copies.
    """

    genotypes: Pairs
    features: np.ndarray
    doubts: np.ndarray

    @classmethod
    def of(cls, genotypes: Pairs, prior: Prior, people: People, unresolved: np.ndarray) -> "Candidates":
        populations = people.populations[genotypes.person]
        features = np.zeros((5, len(populations)))
        features[0] = np.log(genotypes.probability)
        for (first, second), counts in zip(genotypes.haplotypes.T, prior.allele_counts, strict=True):
            pooled = (counts.sum(0) + 0.5) / counts.sum()
            own, pooled = np.log(counts + 10 * pooled), np.log(pooled)
            features[1] += own[populations, first] + own[populations, second]
            features[2] += pooled[first] + pooled[second]
            features[3] += first == second
        features[4] = features[3] * (populations < 0)
        listed = np.bincount(genotypes.person, genotypes.probability).clip(max=1)
        return cls(genotypes, features, np.array([-np.log(listed), unresolved / 10]))

    @classmethod
    def joined(cls, parts: list["Candidates"]) -> "Candidates":
        """Several lists as one, with the people numbered on from one to the next."""
        firsts = np.cumsum([0, *(part.doubts.shape[1] for part in parts)])
        genotypes = [p.genotypes.of(np.arange(a, b)) for p, a, b in zip(parts, firsts, firsts[1:], strict=False)]
        features, doubts = np.hstack([part.features for part in parts]), np.hstack([part.doubts for part in parts])
        return cls(Pairs.joined(genotypes), features, doubts)

    def probabilities(self, rule: np.ndarray) -> np.ndarray:
        """Each genotype's probability under a rule: five weights for the features, and two for the doubts."""
        person = self.genotypes.person
        return (
            shares(person, rule[:5] @ self.features, self.doubts.shape[1])[0] * np.exp(-rule[5:] @ self.doubts)[person]
        )


def train(candidates: Candidates, is_true: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The rule under which the true genotypes, or their absence from the lists, are likeliest."""
    person, features, doubts = candidates.genotypes.person, candidates.features, candidates.doubts
    is_listed = np.bincount(person, is_true, len(weights)) > 0
    listed, unlisted = weights * is_listed, weights * ~is_listed

    def objective(rule: np.ndarray) -> tuple[float, np.ndarray]:
        share, doubt = shares(person, rule[:5] @ features, len(weights))[0], rule[5:] @ doubts + 1e-6
        fit = weights[person[is_true]] @ np.log(share[is_true] + 1e-300)
        fit += unlisted @ np.log(-np.expm1(-doubt)) - listed @ doubt
        slopes = features @ (listed[person] * (is_true - share)), doubts @ (unlisted / np.expm1(doubt) - listed)
        away = rule - _NEUTRAL
        return PULL * away @ away / 2 - fit, PULL * away - np.concatenate(slopes)

    def fitted(reach: float) -> OptimizeResult:
        bounds = [(1 - 0.4 * reach, 1 + reach), *[(-reach, reach)] * 4, (0, 5), (0, 5)]
        return minimize(objective, _NEUTRAL + [0, 0, 0, 0, 0, 0, 0.01], jac=True, method="L-BFGS-B", bounds=bounds)

    plain, reweighted = fitted(0), fitted(2)
    return reweighted.x if plain.fun - reweighted.fun > CLEAR_GAIN else plain.x

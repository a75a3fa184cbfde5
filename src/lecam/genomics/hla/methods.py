"""The three ways to answer, before any calibration."""

from dataclasses import dataclass

import numpy as np

from lecam.genomics.hla.alleles import with_01
from lecam.genomics.hla.alphabet import Alphabet, People
from lecam.genomics.hla.pairs import Pairs
from lecam.genomics.hla.prior import Prior
from lecam.genomics.hla.reference import Priors
from lecam.genomics.hla.search import search
from lecam.genomics.hla.typings import Copy, Typings

METHODS = ("simulation", "em", "append")


@dataclass(frozen=True, eq=False)
class Answered:
    """Everyone's pairs, the log probability of each typing, and for whom EM's haplotypes had no pair."""

    pairs: Pairs
    log_likelihood: np.ndarray
    fell_back: np.ndarray


def answer(method: str, priors: Priors, typings: Typings, people: People, most: int) -> Answered:
    """Answer for people, who are the typings in numbers."""
    if priors.exact is None:
        found = search(priors.smooth, people, most=1 if method == "append" else most)
        pairs = _appended(priors.smooth, typings, people, found.log_likelihood) if method == "append" else found.pairs
        return Answered(pairs, found.log_likelihood, np.zeros(len(people), dtype=bool))
    found = search(priors.exact, people, most=most, floor=1e-6)
    pairs, log_likelihood, fell_back = found.pairs, found.log_likelihood, np.isinf(found.log_likelihood)
    if fell_back.any():
        rest = search(priors.smooth, people[fell_back], most=most)
        pairs = Pairs.joined([pairs, rest.pairs.of(np.flatnonzero(fell_back))]).ranked(most)
        log_likelihood[fell_back] = rest.log_likelihood
    return Answered(pairs, log_likelihood, fell_back)


def _appended(prior: Prior, typings: Typings, people: People, log_likelihood: np.ndarray) -> Pairs:
    """Append :01 and pair the copies as they were written. The probability is that pair's under the prior."""
    columns = []
    for j, (alphabet, readings) in enumerate(zip(prior.contexts.alphabets, typings.readings, strict=True)):
        commonest = int(prior.allele_counts[j].sum(0).argmax())
        chosen = [[_with_01(alphabet, copy) if copy else commonest for copy in reading[0][:2]] for reading in readings]
        columns.append(np.array(chosen, dtype=np.int16)[typings.codes[:, j]])
    pairs = Pairs(np.arange(len(people)), np.stack(columns, axis=2), np.ones(len(people)))
    log_frequency = prior.log_frequency(pairs.single, people.populations.repeat(2)).reshape(-1, 2).sum(1)
    return pairs.weighted(np.exp((log_frequency + np.log(pairs.orders) - log_likelihood).clip(max=0)))


def _with_01(alphabet: Alphabet, copy: Copy) -> int:
    return alphabet.index[with_01(min(copy))]

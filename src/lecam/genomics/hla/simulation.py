"""Type held-out reference people as the target was typed, and answer for them as for the target."""

from dataclasses import dataclass

import numpy as np

from lecam.genomics.hla.alphabet import People
from lecam.genomics.hla.assay import Assay
from lecam.genomics.hla.calibration import Candidates, train
from lecam.genomics.hla.methods import answer
from lecam.genomics.hla.pairs import Pairs
from lecam.genomics.hla.reference import Reference

PEOPLE, FOLDS = 2000, 10
FEWEST = 30
"""With fewer different people than this, nothing is trained or estimated."""


@dataclass(frozen=True, eq=False)
class Simulation:
    """The trained rule, and for each simulated person: who it was, the truth, the answer and the typing's fit."""

    rule: np.ndarray | None
    units: np.ndarray
    truth: np.ndarray
    answers: Pairs
    log_likelihood: np.ndarray


def alleles_right(answers: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """How many of each locus's two alleles are right, in either order: (people, loci)."""
    return np.maximum((answers == truth).sum(1), (answers == truth[:, ::-1]).sum(1))


def simulate(
    method: str, reference: Reference, assay: Assay, target: People, most: int, rng: np.random.Generator
) -> Simulation | None:
    """Each simulated person has the population and the way of typing of a target person drawn at random."""
    ways = np.resize(rng.permutation(len(target)), PEOPLE)
    if (drawn := reference.draw(target.populations[ways])) is None or len(np.unique(drawn.people)) < FEWEST:
        return None
    fold = rng.permutation(drawn.people.max() + 1)[drawn.people] % FOLDS
    order = np.argsort(fold, kind="stable")
    ways, units, truth, fold = ways[order], drawn.people[order], drawn.haplotypes[order], fold[order]
    typings = assay.typings(assay.degrade(truth, ways, rng), ways, target.populations[ways])
    people = People.of(typings, reference.contexts.alphabets)

    parts, log_likelihood = [], []
    for rows in (np.flatnonzero(fold == k) for k in np.unique(fold)):
        priors = reference.priors(method == "em", units[rows])
        found = answer(method, priors, typings[rows], people[rows], most)
        parts.append(
            Candidates.of(
                assay.genotypes(found.pairs, ways[rows])[0], priors.smooth, people[rows], assay.unresolved()[ways[rows]]
            )
        )
        log_likelihood.append(found.log_likelihood)
    candidates, truth, rule = Candidates.joined(parts), np.sort(truth, axis=1), None
    genotypes = candidates.genotypes
    if method == "simulation":
        is_true = (genotypes.haplotypes == truth[genotypes.person]).all((1, 2))
        rule = train(candidates, is_true, 1 / np.bincount(units)[units])
        genotypes = genotypes.weighted(candidates.probabilities(rule))
    return Simulation(rule, units, truth, genotypes.ranked(1), np.concatenate(log_likelihood))

"""The whole job: learn from the reference, train on simulated typings, and answer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lecam.data.findings import Finding, listing
from lecam.genomics.hla.alleles import first_field, is_resolved
from lecam.genomics.hla.alphabet import People
from lecam.genomics.hla.assay import Assay
from lecam.genomics.hla.calibration import Candidates
from lecam.genomics.hla.frequencies import Frequencies, adapted, expectations
from lecam.genomics.hla.methods import Answered, answer
from lecam.genomics.hla.pairs import Pairs, Panel
from lecam.genomics.hla.prior import Contexts, Prior
from lecam.genomics.hla.problem import Problem
from lecam.genomics.hla.reference import Census, Cohort, Priors, Reference
from lecam.genomics.hla.simulation import Simulation, simulate

CANDIDATES = 50


@dataclass(frozen=True, eq=False)
class Inference:
    """Everyone's pairs and best genotype, and what they came from. `guessed` counts copies that were given :01."""

    problem: Problem
    method: str
    priors: Priors
    assay: Assay
    simulation: Simulation | None
    answered: Answered
    pairs: Pairs
    genotypes: Pairs
    guessed: np.ndarray

    def frequencies(self, alpha: float) -> Iterator[tuple[int, Frequencies]]:
        """Each population's own haplotype frequencies."""
        populations, pairs, prior = self.problem.typings.populations, self.answered.pairs, self.priors.smooth
        if self.method == "append":
            pairs = pairs.weighted(np.ones(len(populations)))
        for population in np.unique(populations):
            (members,) = np.nonzero(populations == population)
            numbers = np.zeros(len(populations), dtype=int)
            numbers[members] = np.random.default_rng(0).permutation(len(members))
            own = pairs[populations[pairs.person] == population].of(numbers)
            if self.method != "append" and self.problem.reference is not None:
                own = adapted(own, prior, self.assay, population)
            yield int(population), expectations(own, prior, population, alpha)

    def findings(self) -> Iterator[Finding]:
        """Who got an answer of a weaker kind."""
        typings, alphabets = self.problem.typings, self.problem.alphabets
        if self.guessed.any():
            named = (name for j, each in enumerate(alphabets) for name in typings.names(j) - each.members.keys())
            message = (
                f"The reference has no allele of {listing(sorted(name for name in named if not is_resolved(name)))}, "
                f"so :01 is a guess, and the probabilities allow for that. People: {self._names(self.guessed > 0)}."
            )
            yield Finding("unknown_first_field", message)
        if self.answered.fell_back.any():
            message = (
                f"No pair of EM's haplotypes fits {self.answered.fell_back.sum():,} of the people, whom the smoothed "
                "reference answers."
            )
            yield Finding("em_fallback", message)
        if (blank := self.assay.is_blank()).any():
            yield Finding("not_typed", f"People with no typing get the commonest haplotypes: {self._names(blank)}.")

    def _names(self, people: np.ndarray) -> str:
        return listing(self.problem.typings.samples[people])


def infer(problem: Problem, method: str, *, top: int = 10, seed: int = 0) -> Inference:
    """Answer for every person. Without a reference there is no one to hold out, so nothing is simulated."""
    rng, most = np.random.default_rng(seed), max(top, CANDIDATES)
    typings, contexts = problem.typings, Contexts(problem.alphabets, len(problem.populations))
    people = People.of(typings, problem.alphabets)
    assay, simulation = Assay.of(typings, [alphabet.names for alphabet in problem.alphabets]), None
    if problem.reference is None:
        priors, answered = _by_each_other(Cohort(people, contexts, rng), problem, people, method, most)
    else:
        reference: Reference = (
            Census(problem.reference, contexts, rng)
            if isinstance(problem.reference, Panel)
            else Cohort(People.of(problem.reference, problem.alphabets), contexts, rng)
        )
        priors = reference.priors(method == "em")
        simulation = simulate(method, reference, assay, people, most, rng)
        answered = answer(method, priors, typings, people, most)
    pairs = answered.pairs
    genotypes, genotype = assay.genotypes(pairs)
    factor = np.ones(len(genotypes.person))
    if simulation and simulation.rule is not None:
        candidates = Candidates.of(genotypes, priors.smooth, people, assay.unresolved())
        factor = candidates.probabilities(simulation.rule) / genotypes.probability
    guessed = _guessed(problem)
    factor *= (_share_of_01(priors.smooth) ** guessed)[genotypes.person]
    pairs = pairs.weighted((pairs.probability * factor[genotype]).clip(max=1))
    genotypes = genotypes.weighted((genotypes.probability * factor).clip(max=1)).ranked(1)
    return Inference(problem, method, priors, assay, simulation, answered, pairs, genotypes, guessed)


def _by_each_other(cohort: Cohort, problem: Problem, people: People, method: str, most: int) -> tuple[Priors, Answered]:
    priors = cohort.priors(method == "em")
    if method != "simulation":
        return priors, answer(method, priors, problem.typings, people, most)
    # A search would count each person as evidence for their own phase.
    pairs = cohort.pairs.weighted(cohort.pairs.probability * cohort.phasing.listed()[cohort.pairs.person])
    return priors, Answered(pairs, np.full(len(people), np.nan), np.zeros(len(people), dtype=bool))


def _guessed(problem: Problem) -> np.ndarray:
    """How many of each person's copies are known only by a first field that the reference lacks."""
    counts = np.zeros(len(problem.typings), dtype=int)
    for codes, readings, alphabet in zip(
        problem.typings.codes.T, problem.typings.readings, problem.alphabets, strict=True
    ):
        lost = [
            sum(bool(copy) and not any(is_resolved(name) or name in alphabet.members for name in copy) for copy in each)
            for each in (reading[0][:2] for reading in readings)
        ]
        counts += np.array(lost)[codes]
    return counts


def _share_of_01(prior: Prior) -> float:
    """How often :01 is right, on average over the reference's first fields, with one more that is half right."""
    found = [0.5]
    for alphabet, counts in zip(prior.contexts.alphabets, prior.allele_counts, strict=True):
        copies = counts.sum(0) + 1e-9
        for members in alphabet.members.values():
            is_01 = [alphabet.names[k] == first_field(alphabet.names[k]) + ":01" for k in members]
            found.append(copies[members] @ is_01 / copies[members].sum())
    return float(np.mean(found))

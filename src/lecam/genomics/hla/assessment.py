"""How many alleles are wrong, by simulation or by true typings, and the gate's verdict on that."""

from dataclasses import dataclass, replace

import numpy as np

from lecam.data.findings import Finding
from lecam.genomics.hla.pairs import Pairs
from lecam.genomics.hla.prior import Prior
from lecam.genomics.hla.simulation import Simulation, alleles_right
from lecam.risk.gate import Evidence
from lecam.risk.intervals import Interval
from lecam.risk.labelled import labelled_risk, look_level
from lecam.risk.losses import Loss
from lecam.risk.partition import Cells, cut, partition_distance, reweighted_risk

TOLERANCE = 0.15
"""The total variation by which simulated people may differ from the real ones, as in the other fields."""
OVERCONFIDENT = 0.1


@dataclass(frozen=True)
class Band:
    """Simulated people whose best genotype was given about the same probability."""

    people: int
    stated: float
    right: float


@dataclass(frozen=True)
class HeldOut:
    """How the answers for simulated people fared."""

    people: int
    alleles_right: float
    genotypes_right: float
    stated: float
    by_locus: list[float]
    bands: list[Band]


def held_out(simulation: Simulation) -> HeldOut:
    """Score the simulation."""
    right, stated = alleles_right(simulation.answers.haplotypes, simulation.truth) / 2, simulation.answers.probability
    whole, band = (right == 1).all(1), (5 * stated).astype(int).clip(max=4)
    bands = [Band(int(k.sum()), stated[k].mean(), whole[k].mean()) for k in (band == b for b in np.unique(band))]
    people = len(np.unique(simulation.units))
    return HeldOut(people, right.mean(), whole.mean(), stated.mean(), right.mean(0).tolist(), bands)


def constant_risk(prior: Prior) -> float:
    """The share of alleles wrong if everyone is given two copies of the commonest allele."""
    return 1 - float(np.mean([counts.sum(0).max() / counts.sum() for counts in prior.allele_counts]))


def simulated_evidence(simulation: Simulation, answers: Pairs, log_likelihood: np.ndarray, alpha: float) -> Evidence:
    """Compare simulated and real people by how sure their answers are, and by how well their typings fit."""
    losses = 1 - alleles_right(simulation.answers.haplotypes, simulation.truth).mean(1) / 2
    sureness = _cells(simulation.answers.probability, answers.probability, simulation.units)
    fit = _cells(simulation.log_likelihood, log_likelihood, simulation.units)
    people, real = len(np.unique(simulation.units)), len(log_likelihood)
    distances = [partition_distance(people * x.shares, real * y.shares, alpha) for x, y in (sureness, fit)]
    distance = max(distances, key=lambda each: each.estimate)
    if distance.lower > TOLERANCE and np.median(log_likelihood) > np.median(simulation.log_likelihood):
        message = (
            "These people fit the reference much better than its own held-out people do, so the accuracy is not "
            "estimated. Was the reference made from them, or from their relatives?"
        )
        return Evidence(partition=distance, flags=[Finding("fits_too_well", message)])
    if distance.lower > TOLERANCE:
        refutation = (
            f"These people are unlike the reference's (they differ by at least {distance.lower:.2f}), so the "
            "probabilities may mislead and the accuracy is unknown. Use a reference from their own population."
        )
        return Evidence(refutation=refutation, partition=distance)
    scores, flags = held_out(simulation), []
    if distance.lower > 0 and distance.upper > TOLERANCE:
        message = "These people differ from the reference's, so the estimate and the probabilities may be too high."
        flags.append(Finding("population_differs", message))
    if scores.stated - scores.genotypes_right > OVERCONFIDENT:
        message = (
            f"The probabilities are too high: on held-out people the best genotype was given {scores.stated:.0%} on "
            f"average, and was right for {scores.genotypes_right:.0%}."
        )
        flags.append(Finding("overconfident", message))
    return Evidence(label_free=reweighted_risk(losses, *sureness, 1.0, alpha), partition=distance, flags=flags)


def _cells(simulated: np.ndarray, target: np.ndarray, units: np.ndarray) -> tuple[Cells, Cells]:
    """A little jitter keeps values that many people share from falling on opposite sides of an edge."""
    rng = np.random.default_rng(0)
    spread = 0.2 * simulated.std() + 0.01
    simulated, target = (values + spread * rng.standard_normal(len(values)) for values in (simulated, target))
    edges = cut(simulated, np.ones(len(simulated)))
    return (
        Cells(np.searchsorted(edges, simulated), np.ones(len(simulated)), units),
        Cells(np.searchsorted(edges, target), np.ones(len(target)), np.arange(len(target))),
    )


def with_truth(evidence: Evidence, losses: np.ndarray, is_random: bool, alpha: float) -> Evidence:
    """Add the loss of each person whose true typing is known. Only a random sample of people can certify."""
    labelled: Interval | None = None
    if is_random:
        loss = Loss("cost", 1 - np.eye(2))
        labelled = labelled_risk(loss, losses, np.zeros(len(losses)), np.arange(len(losses)), look_level(alpha, 1))
    return replace(evidence, labelled=labelled, observed=float(losses.mean()))

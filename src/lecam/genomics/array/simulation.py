"""Write the calls that an array would give for sequenced people."""

from dataclasses import dataclass

import numpy as np

from lecam.data.findings import Finding
from lecam.errors import InputError
from lecam.genomics.array.matching import Match, Matcher
from lecam.genomics.array.rates import Rates, disagreements, site_rates
from lecam.genomics.array.settings import Settings
from lecam.genomics.array.sites import MISSING, Assay, Chromosome
from lecam.genomics.array.study import Study
from lecam.genomics.array.vcf import Vcf
from lecam.genomics.array.windows import NotPhased, windows
from lecam.genomics.array.writing import CALL_CELLS, Writer, chunks

MOST_DISAGREEMENT = 0.1


@dataclass(frozen=True)
class Simulated:
    """The array that was simulated. Its rates are means over the sites."""

    sites: int
    sites_used: int
    people: int
    missing_rate: float
    error_rate: float
    findings: list[Finding]


def simulate(sequence: Vcf, array: Assay, settings: Settings, writer: Writer) -> Simulated:
    """Keep the array's sites, forget the phase, and add missing and wrong calls."""
    if not sequence.people:
        raise InputError(f"{sequence.name} holds no people.")
    matcher, truth, rng = Matcher(array, sequence), sequence.assay(only=array), np.random.default_rng(settings.seed)
    pieces = [
        (chromosome, matcher.match(chromosome.name, chromosome.sites, truth.spans[key]))
        for key, chromosome in truth.chromosomes.items()
    ]
    matcher.met.update(array.on(key).name for key in truth.spans)
    findings = matcher.finish()
    rows = np.concatenate([chromosome.rows[match.variants] for chromosome, match in pieces])
    everything = Match(rows, *(np.concatenate(parts) for parts in list(zip(*(m for _, m in pieces), strict=True))[1:]))
    rates, origin = _learn(sequence, truth, array, everything, settings)
    rates, start = rates.replaced(settings.missing_rate, settings.error_rate), 0
    for chromosome, match in pieces:
        _write(writer, chromosome, match.variants, truth, rates.at(slice(start, start + len(match.rows))), rng)
        start += len(match.rows)
    means = float(rates.missing.mean()), float(rates.error.mean())
    return Simulated(len(array), matcher.used, len(truth.people), *means, [*origin, *findings])


def _write(
    writer: Writer, chromosome: Chromosome, chosen: np.ndarray, truth: Assay, rates: Rates, rng: np.random.Generator
) -> None:
    for part in chunks(len(chosen), len(truth.people)):
        calls = rates.at(part).degrade(truth.calls[chromosome.rows[chosen[part]]], rng)
        sites = [chromosome.sites[k] for k in chosen[part]]
        writer.records(chromosome.name, sites, [".\tGT"] * len(sites), CALL_CELLS.take(calls))


def _learn(sequence: Vcf, truth: Assay, array: Assay, match: Match, settings: Settings) -> tuple[Rates, list[Finding]]:
    """The rates at the matched sites, whose `variants` are rows of the truth, and where the error rates came from."""
    missing, wrong, compared = np.zeros((3, len(match.rows)))
    if not array.people:
        return Rates(missing, wrong), []
    column = {name: k for k, name in enumerate(truth.people)}
    ours = [k for k, name in enumerate(array.people) if name in column]
    theirs = [column[array.people[k]] for k in ours]
    for part in chunks(len(match.rows), max(len(array.people), len(truth.people))):
        calls = Match(*(values[part] for values in match)).calls(array)
        missing[part] = (calls == MISSING).sum(axis=1)
        wrong[part], compared[part] = disagreements(calls[:, ours], truth.calls[match.variants[part]][:, theirs])
    missing = site_rates(missing, len(array.people))
    if settings.error_rate is not None:
        return Rates(missing, wrong), []
    if wrong.sum() > MOST_DISAGREEMENT * compared.sum():
        raise InputError(
            f"The people named in both {array.name} and {sequence.name} differ in {wrong.sum() / compared.sum():.0%} "
            "of their calls, so they are not the same people. Correct the names, or give --error-rate."
        )
    if compared.any():
        origin = f"Error rates were measured on the {len(ours):,} people who are in both files."
        return Rates(missing, site_rates(wrong, compared)), [Finding("errors-measured", origin)]
    try:
        error = _unpaired_errors(sequence, array, settings)[match.rows]
    except NotPhased as cause:
        origin = f"No calls were made wrong: nobody is in both files, and {cause} Or give --error-rate."
        return Rates(missing, wrong), [Finding("errors-unknown", origin)]
    origin = "Nobody is in both files, so error rates are rough: they come from calls that fit no sequenced haplotype."
    return Rates(missing, error), [Finding("errors-estimated", origin)]


def _unpaired_errors(sequence: Vcf, array: Assay, settings: Settings) -> np.ndarray:
    study, error = Study(array, sequence, settings), np.zeros(len(array))
    for window in windows(sequence, [array]):
        match, imputer, _ = study.screen(window)
        error[match.rows[imputer.layout.in_core]] = imputer.error_rates[imputer.layout.in_core]
    return error

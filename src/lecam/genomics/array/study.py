"""Take one array through the windows of a reference: learn its rates, measure what it loses, impute its calls."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from lecam.data.findings import Finding, listing
from lecam.genomics.array.accuracy import FrequencyBin, unseen_share
from lecam.genomics.array.dosages import Dosages
from lecam.genomics.array.imputer import Imputer, Learned
from lecam.genomics.array.layout import Layout
from lecam.genomics.array.matching import Match, Matcher
from lecam.genomics.array.phasing import Phaser
from lecam.genomics.array.rates import Rates, site_rates
from lecam.genomics.array.settings import Settings
from lecam.genomics.array.sites import MISSING, Assay
from lecam.genomics.array.vcf import Vcf
from lecam.genomics.array.windows import Window
from lecam.genomics.array.writing import LEVELS, Writer

BATCH = 400
"""People are phased together in batches of at most this size, which keeps time linear and memory bounded."""
HIGH_ERROR_RATE = 0.01


@dataclass(frozen=True)
class Lost:
    """Variation that is neither on the array nor in the rest of the reference, so that no method can copy it."""

    alleles_per_person: float
    share_of_alleles: float
    cohort: int
    share_of_variants: float
    """Among the variants that a cohort of that size carries."""


@dataclass(frozen=True)
class ArrayQuality:
    """What one array keeps and loses."""

    name: str
    sites: int
    sites_used: int
    people: int
    missing_rate: float
    error_rate: float
    bins: list[FrequencyBin]
    lost: Lost
    findings: list[Finding]


class Study:
    """One array against one reference."""

    def __init__(self, array: Assay, reference: Vcf, settings: Settings) -> None:
        self.array, self.reference, self.settings = array, reference, settings
        self.matcher, self.rng = Matcher(array, reference), np.random.default_rng(settings.seed)
        self.learned = Learned.nothing(len(settings.held_out), 2 * len(reference.people))
        self.rates: Counter[str] = Counter()
        self.unreliable: list[str] = []
        self.carriers = np.zeros((2, len(reference.people) + 1))
        self.uncalled = np.ones(len(array.people), bool)
        edges = np.linspace(0, len(array.people), math.ceil(len(array.people) / BATCH) + 1).astype(int)
        self.batches = [slice(*ends) for ends in zip(edges, edges[1:], strict=False)]

    def screen(self, window: Window) -> tuple[Match, Imputer, Phaser | None]:
        """Match the array with a window, and check its first batch of real calls, if any, against the reference."""
        match = self.matcher.match(window.chromosome, window.sites, window.span)
        imputer = Imputer(Layout(window, match.variants, self.settings.genetic_map), self.settings.held_out, self.rng)
        if not self.batches:
            return match, imputer, None
        imputer.screen(real := imputer.warm_up(match.calls(self.array, self.batches[0])))
        return match, imputer, real

    def run(self, window: Window, writer: Writer | None = None) -> np.ndarray:
        """Give the expected r² of a window's variants. With a writer, impute everyone and write the dosages."""
        match, imputer, real = self.screen(window)
        imputer.rehearse(self._rates(match, imputer), self.learned)
        dosages = Dosages(imputer) if writer else None
        for batch in self.batches if writer else self.batches[:1]:
            calls = match.calls(self.array, batch)
            imputed = imputer.impute(real or imputer.warm_up(calls), self.learned)
            levels, real = np.array([np.rint(row * (LEVELS // 2)).astype(np.uint8) for row in imputed]), None
            if dosages:
                dosages.add(levels, calls)
        r2 = np.where(imputer.imputed, imputer.variants.r2(for_study=writer is not None), 1.0)
        if dosages and writer:
            dosages.write(writer, r2)
        self.learned.accuracy.add_variants(r2, window.counts, imputer.imputed)
        people = imputer.ballot.carrying_people()
        for row, counted in zip(self.carriers, (people, people[imputer.imputed]), strict=True):
            row += np.bincount(counted, minlength=len(row))
        return r2

    def finish(self) -> ArrayQuality:
        """The figures over all windows."""
        findings, accuracy, size = self.matcher.finish(), self.learned.accuracy, len(self.reference.people)
        cohort = min(len(self.array.people) or size, size)
        lost = Lost(
            accuracy.private_alleles / len(self.settings.held_out),
            accuracy.private_alleles / max(accuracy.alleles, 1),
            cohort,
            unseen_share(self.carriers[0], self.carriers[1], cohort / size),
        )
        missing, error = (self.rates[name] / self.rates["sites"] for name in ("missing", "error"))
        counts = len(self.array), self.matcher.used, len(self.array.people)
        findings += self._doubts(error)
        return ArrayQuality(self.array.name, *counts, missing, error, accuracy.bins(), lost, findings)

    def _rates(self, match: Match, imputer: Imputer) -> Rates:
        missing, error, core = np.zeros(len(match.rows)), imputer.error_rates, imputer.layout.in_core
        for batch in self.batches:
            blank = match.calls(self.array, batch) == MISSING
            missing += blank.sum(axis=1)
            self.uncalled[batch] &= blank.all(axis=0)
        missing = site_rates(missing, len(self.array.people))
        rates = Rates(missing, error).replaced(self.settings.missing_rate, self.settings.error_rate)
        self.rates.update(
            {"sites": int(core.sum()), "missing": rates.missing[core].sum(), "error": rates.error[core].sum()}
        )
        window = imputer.window
        self.unreliable += [
            f"{window.chromosome}:{at}" for at in window.positions[match.variants[imputer.unreliable & core]]
        ]
        return rates

    def _doubts(self, error_rate: float) -> list[Finding]:
        name, shared = self.array.name, sorted(set(self.array.people) & set(self.reference.people))
        uncalled = [self.array.people[k] for k in np.flatnonzero(self.uncalled)]
        doubts = {
            "unreliable": self.unreliable
            and f"The calls at {len(self.unreliable):,} of the sites in {name} do not fit the reference, so these were "
            f"imputed instead: {listing(self.unreliable, 3)}.",
            "poor-fit": error_rate > HIGH_ERROR_RATE
            and self.settings.error_rate is None
            and f"About {error_rate:.1%} of the calls in {name} do not fit the reference. Check the strand and the "
            "allele coding, and whether the reference holds these people's ancestry.",
            "in-reference": shared
            and f"The reference also holds {listing(shared, 3)} of {name}. Such people copy themselves, so their "
            "accuracy says nothing of other people's.",
            "uncalled": uncalled
            and f"{name} has no calls for {listing(uncalled, 3)}, whose dosages are only the reference's frequencies.",
        }
        return [Finding(code, message) for code, message in doubts.items() if isinstance(message, str)]

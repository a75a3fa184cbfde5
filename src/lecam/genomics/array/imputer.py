"""Impute one window from one array, after rehearsing on held-out people of the reference."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lecam.genomics.array import calibration
from lecam.genomics.array.accuracy import Accuracy, VariantAccuracy
from lecam.genomics.array.calibration import Bands, Evidence, Regression, least_variance
from lecam.genomics.array.layout import Layout
from lecam.genomics.array.neighbours import NOBODY, Neighbours, pack
from lecam.genomics.array.phasing import Phaser
from lecam.genomics.array.rates import Rates
from lecam.genomics.array.sites import HAPLOID, MISSING
from lecam.genomics.array.votes import Ballot

WARM_UP, SETTLING, DRAWS, HELD_OUT_DRAWS = 3, 1, 5, 3
"""Rounds of phasing: before calls are screened, after that, and those whose results are then averaged."""
LEAST_EXCESS, LEAST_DEVIATIONS = 0.03, 4.0


@dataclass
class Learned:
    """What earlier windows taught of an array, and each window adds to."""

    accuracy: Accuracy
    dosage: Regression
    variance: Regression

    @classmethod
    def nothing(cls, held_out: int, haplotypes: int) -> "Learned":
        """The state before the first window."""
        regressions = Regression(calibration.RAW_DOSAGE), Regression(calibration.RAW_VARIANCE)
        return cls(Accuracy(held_out, haplotypes), *regressions)


class Imputer:
    """Use it in order: `warm_up` real calls and `screen` them, if there are any; `rehearse`; `impute`."""

    def __init__(self, layout: Layout, held_out: np.ndarray, rng: np.random.Generator) -> None:
        self.layout, self.window, self.rng = layout, layout.window, rng
        self.model = layout.learn_model(rng)
        self.unreliable = np.zeros(len(layout.typed), bool)
        self.error_rates = np.zeros(len(layout.typed))
        self.truth = layout.genotypes(held_out)
        self.held_out = self.warm_up(self.truth, held_out)
        self.variants = VariantAccuracy(len(self.window.counts))

    def warm_up(self, calls: np.ndarray, identities: np.ndarray | None = None) -> Phaser:
        """Start to phase calls, (typed sites, people)."""
        identities = np.full(calls.shape[1], NOBODY) if identities is None else identities
        phaser = Phaser(self.layout.panel, self.model, self._arranged(calls), identities, self.rng)
        for turn in range(1, WARM_UP + 1):
            phaser.advance(rough=turn < WARM_UP)
        return phaser

    def screen(self, real: Phaser) -> None:
        """Estimate error rates, from how much more often real calls than true ones differ from what they copy."""
        sites = self.layout.slots
        odd, called = real.mismatches[sites], (real.calls != MISSING).sum(axis=0)[sites]
        usual, people = self.held_out.mismatches[sites], len(self.held_out.calls)
        excess = odd / np.maximum(called, 1) - usual / people
        expected = called * (usual + 1) / people
        deviation = np.sqrt(expected * (1 + called / people))
        self.unreliable = (excess > LEAST_EXCESS) & (odd - expected > LEAST_DEVIATIONS * deviation)
        rest = called * ~self.unreliable
        typical = max(0.0, rest @ excess / max(rest.sum(), 1))
        self.error_rates = np.where(self.unreliable, excess, typical)
        real.calls[:, sites[self.unreliable]] = MISSING

    def rehearse(self, rates: Rates, learned: Learned) -> None:
        """Put the held-out people through the array and impute them, to calibrate and to measure the accuracy."""
        window, identities = self.window, self.held_out.identities
        self.model = self.model.with_errors(float(np.median(rates.error)) if len(rates.error) else 0.0)
        self.ballot = Ballot.of(window.carriers, self.layout.places(self.model), self.model)
        self.imputed = ~self.layout.on_array(~self.unreliable)
        self.held_out.calls = self._arranged(rates.degrade(self.truth, self.rng))
        # Variants with the same carriers repeat one lesson, so each counts for less.
        cases, importance = [], self.imputed / np.sqrt(window.company)
        for k, (votes, totals) in enumerate(self._votes(self.held_out, HELD_OUT_DRAWS)):
            truth = self.ballot.minor_alleles(identities[k])
            evidence = Evidence(votes, totals, Bands(window, self.ballot, window.counts - truth))
            learned.dosage.add(k % 2, evidence, truth.astype(np.float32), importance)
            voted = np.flatnonzero(votes[:, 0]).astype(np.int32)
            cases.append((voted, votes[voted], totals))
        other_fold = [learned.dosage.weights(slice(1, 2)), learned.dosage.weights(slice(0, 1))]
        for k, (voted, values, totals) in enumerate(cases):
            truth, votes = self.ballot.minor_alleles(identities[k]), np.zeros_like(votes)
            votes[voted] = values
            counts = window.counts - truth
            evidence = Evidence(votes, totals, Bands(window, self.ballot, counts))
            dosage = evidence.dosage(other_fold[k % 2])
            learned.variance.add(k % 2, evidence, (dosage - truth) ** 2 - least_variance(dosage), self.imputed)
            learned.accuracy.add_held_out(k, dosage, truth, counts, self.imputed, evidence.kinship * len(totals))
            self.variants.add_held_out(dosage, truth, counts > 0, evidence.variance(learned.variance.weights(), dosage))

    def impute(self, real: Phaser, learned: Learned) -> Iterator[np.ndarray]:
        """Each person's expected copies of ALT at the variants of the core."""
        for_dosage, for_variance = learned.dosage.weights(), learned.variance.weights()
        bands = Bands(self.window, self.ballot, self.window.counts)
        for votes, totals in self._votes(real, DRAWS):
            evidence = Evidence(votes, totals, bands)
            dosage = evidence.dosage(for_dosage)
            variance = evidence.variance(for_variance, dosage)
            learned.accuracy.add_study(dosage, variance, self.window.counts, self.imputed)
            self.variants.add_study(dosage, variance)
            yield np.where(self.window.minor_is_ref, 2 - dosage, dosage)

    def _arranged(self, calls: np.ndarray) -> np.ndarray:
        return self.layout.spread(np.where(self.unreliable[:, None], MISSING, calls % HAPLOID)).T.copy()

    def _votes(self, phaser: Phaser, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        phaser.model, together = self.model, bool(phaser.identities[0] == NOBODY)
        draws = [phaser.advance(together=together) for _ in range(SETTLING + count)][SETTLING:]
        by_person = np.stack([draw.reshape(len(draw), -1, 2) for draw in draws], axis=2)
        neighbours = Neighbours(self.layout.panel, by_person.reshape(len(by_person), -1))
        known = pack(phaser.calls.T != MISSING).T.copy()
        for k, identity in enumerate(phaser.identities):
            yield self.ballot.count(neighbours, slice(2 * count * k, 2 * count * (k + 1)), known[k], identity)

"""Reconcile an array's sites with sequenced variants, or refuse with the cause."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lecam.data.findings import Finding, listing
from lecam.errors import InputError
from lecam.genomics.array.sites import Assay, Chromosome, Site, counterpart, swap
from lecam.genomics.array.vcf import Vcf

ENOUGH_TO_JUDGE = 30
LEAST_FOUND, MOST_CONFLICTING, MOST_FLIPPED = 0.15, 0.4, 0.01
_COMPLEMENT = dict(zip("ACGT", "TGCA", strict=True)) | {"": ""}
_OUTCOMES = {
    "swapped": "had REF and ALT the other way round, which was corrected",
    "flipped": "were on the other strand, which was corrected",
    "ambiguous": "are A/T or C/G, whose strand is unknown since other sites are flipped, and were left out",
    "conflicting": "have other alleles than {other} and were left out",
    "repeated": "repeat another site and were left out",
    "absent": "are not in {other} and were left out",
}


class Match(NamedTuple):
    """The variants that are on an array, in order, their rows among its calls, and which count the other allele."""

    variants: np.ndarray
    rows: np.ndarray
    swapped: np.ndarray

    def calls(self, array: Assay, people: slice = slice(None)) -> np.ndarray:
        """The array's calls, (variants, people), counting the variants' ALT."""
        return swap(array.calls[self.rows, people], self.swapped)


class Matcher:
    """Matches one array with a file of sequence, piece by piece, and counts what became of its sites."""

    def __init__(self, array: Assay, sequence: Vcf) -> None:
        self.array, self.other = array, sequence.name
        self.outcomes: Counter[str] = Counter()
        self.met: set[str] = set()
        if array.build and sequence.build and array.build != sequence.build:
            raise self._other_build(f"their headers say {array.build} and {sequence.build}")
        for key in array.chromosomes:
            theirs = [sequence.lengths[other] for other in counterpart(key, sequence.lengths) if key not in ("M", "MT")]
            # PLINK writes the last position plus one as the length.
            stated = array.lengths.get(key, 0)
            if theirs and stated not in (0, theirs[0]) and stated > array.chromosomes[key].positions[-1] + 1:
                raise self._other_build(f"chromosome {key} has {stated:,} bases in one and {theirs[0]:,} in the other")

    def match(self, chromosome: str, variants: Sequence[Site], counted: tuple[float, float]) -> Match:
        """Find the array's sites among variants in order of position, and count those in a range of positions."""
        listed = self.array.on(chromosome)
        self.met.add(listed.name)
        sites = listed.between(min(variants[0].position, counted[0]), max(variants[-1].position, counted[1]))
        found: dict[int, tuple[int, bool]] = {}
        for site, row, (outcome, variant, swapped) in zip(sites.sites, sites.rows, _pair(sites, variants), strict=True):
            if variant in found:
                outcome = "repeated"
            elif variant >= 0:
                found[variant] = row, swapped
            if counted[0] <= site.position <= counted[1]:
                self.outcomes[outcome] += 1
        self._judge()
        table = np.array(sorted((variant, *rest) for variant, rest in found.items()), np.int64).reshape(-1, 3)
        return Match(table[:, 0], table[:, 1], table[:, 2] > 0)

    @property
    def used(self) -> int:
        """The sites that matched."""
        return self.outcomes["same"] + self.outcomes["swapped"] + self.outcomes["flipped"]

    def finish(self) -> list[Finding]:
        """What became of the sites. Refuse if none matched."""
        unmet = [chromosome.name for chromosome in self.array.chromosomes.values() if chromosome.name not in self.met]
        if not self.used:
            cause = (
                f"It has chromosomes {listing(unmet)}, which {self.other} lacks."
                if len(unmet) == len(self.array.chromosomes)
                else "They cover different regions, or are on different genome builds."
            )
            raise InputError(f"No site of {self.array.name} is in {self.other}. {cause}")
        counts = self.outcomes + Counter(absent=len(self.array) - self.outcomes.total())
        findings = [
            Finding(code, f"{counts[code]:,} of the sites in {self.array.name} {words.format(other=self.other)}.")
            for code, words in _OUTCOMES.items()
            if counts[code]
        ]
        if unmet:
            findings.append(Finding("other-chromosomes", f"{self.other} has nothing on chromosomes {listing(unmet)}."))
        return findings

    def _judge(self) -> None:
        total, conflicting = self.outcomes.total() - self.outcomes["repeated"], self.outcomes["conflicting"]
        located = total - self.outcomes["absent"]
        if total >= ENOUGH_TO_JUDGE and located - conflicting < LEAST_FOUND * total:
            raise self._other_build(f"only {located - conflicting:,} of {total:,} sites in a shared region match")
        if located >= ENOUGH_TO_JUDGE and conflicting > MOST_CONFLICTING * located:
            raise self._other_build(f"the alleles differ at {conflicting:,} of {located:,} shared positions")

    def _other_build(self, evidence: str) -> InputError:
        return InputError(
            f"{self.array.name} and {self.other} seem to be on different genome builds: {evidence}. "
            "Lift one over to the other's build, with positions counted from 1."
        )


def _pair(sites: Chromosome, variants: Sequence[Site]) -> list[tuple[str, int, bool]]:
    """For each site: its outcome, its variant or -1, and whether it counts the variant's REF."""
    at: dict[int, list[int]] = defaultdict(list)
    wanted = set(sites.positions.tolist())
    for k, (position, *_) in enumerate(variants):
        if position in wanted:
            at[position].append(k)
    pairs = [_best(site, {k: variants[k] for k in at[site.position]}) for site in sites.sites]
    outcomes = Counter(outcome for outcome, _, _ in pairs)
    if outcomes["flipped"] > MOST_FLIPPED * (len(pairs) - outcomes["absent"]):
        for k, (site, (_, variant, _)) in enumerate(zip(sites.sites, pairs, strict=True)):
            if variant >= 0 and site.ref and _COMPLEMENT.get(variants[variant].ref) == variants[variant].alt:
                pairs[k] = "ambiguous", -1, False
    return pairs


def _best(site: Site, candidates: dict[int, Site]) -> tuple[str, int, bool]:
    readings = [("same", site.ref, site.alt, False)]
    if site.ref in _COMPLEMENT and site.alt in _COMPLEMENT:  # a swapped insertion is a deletion: another variant
        ref, alt = _COMPLEMENT[site.ref], _COMPLEMENT[site.alt]
        readings += [("swapped", site.alt, site.ref, True), ("flipped", ref, alt, False), ("flipped", alt, ref, True)]
    by_length = sorted(candidates.items(), key=lambda item: len(item[1].ref) + len(item[1].alt))
    for outcome, ref, alt, swapped in readings:
        for k, variant in by_length:
            if (ref, alt) == (variant.ref, variant.alt) or (not ref and not alt):
                return outcome, k, swapped
            if len(variant.ref) == len(variant.alt) == 1 and ref in ("", variant.ref) and alt in ("", variant.alt):
                return outcome, k, swapped
    return "conflicting" if candidates else "absent", -1, False

"""Read a phased reference in overlapping windows, so that memory does not grow with the genome."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lecam.errors import InputError
from lecam.genomics.array.sites import Assay, Site
from lecam.genomics.array.vcf import Record, Vcf

FEWEST_PEOPLE = 10
NEARBY_BASES = 50_000
FLANK_BASES, FLANK_SITES = 1_500_000, 2_000
MOST_BASES, MOST_SITES, MOST_VARIANTS, MOST_ALLELES = 10_000_000, 8_000, 200_000, 20_000_000
"""A window ends at the first of these that it reaches. Alleles are copies of minor alleles."""


class NotPhased(InputError):
    """The file cannot serve as a reference."""


class Variant(NamedTuple):
    """A site of the reference, and the haplotypes that carry its minor allele."""

    site: Site
    carriers: np.ndarray
    minor_is_ref: bool


@dataclass(frozen=True)
class Window:
    """A stretch of variants to impute, between flanks that hold only the variants at the arrays' positions."""

    chromosome: str
    variants: list[Variant]
    core: slice
    span: tuple[int, int]
    """The positions that belong to this window and to no other."""
    haplotypes: int

    @cached_property
    def sites(self) -> list[Site]:
        return [variant.site for variant in self.variants]

    @cached_property
    def positions(self) -> np.ndarray:
        return np.array([site.position for site in self.sites])

    @cached_property
    def carriers(self) -> list[np.ndarray]:
        """For each variant of the core."""
        return [variant.carriers for variant in self.variants[self.core]]

    @cached_property
    def counts(self) -> np.ndarray:
        """Copies of the minor allele, for each variant of the core."""
        return np.array([len(row) for row in self.carriers], np.int32)

    @cached_property
    def minor_is_ref(self) -> np.ndarray:
        """For each variant of the core."""
        return np.array([variant.minor_is_ref for variant in self.variants[self.core]])

    @cached_property
    def company(self) -> np.ndarray:
        """For each variant of the core, how many nearby have the same carriers, itself included."""
        groups: dict[bytes, int] = {}
        group = np.array([groups.setdefault(row.tobytes(), len(groups)) for row in self.carriers])
        ordered = np.sort(keys := (group << 40) + self.positions[self.core])
        first, last = np.searchsorted(ordered, [keys - NEARBY_BASES, keys + NEARBY_BASES])
        return (last - first).astype(np.float32)

    def alleles(self, chosen: np.ndarray) -> np.ndarray:
        """Which haplotypes carry ALT, (chosen variants, haplotypes)."""
        bits = np.zeros((len(chosen), self.haplotypes), np.uint8)
        for row, k in zip(bits, chosen, strict=True):
            row[self.variants[k].carriers] = 1
            row ^= self.variants[k].minor_is_ref
        return bits

    def __str__(self) -> str:
        return f"{self.chromosome}:{self.span[0]:,}-{self.span[1]:,}"


def windows(reference: Vcf, arrays: Sequence[Assay]) -> Iterator[Window]:
    """The windows of each chromosome on which an array has sites."""
    if len(reference.people) < FEWEST_PEOPLE:
        raise NotPhased(
            f"A reference needs {FEWEST_PEOPLE} people or more; {reference.name} has {len(reference.people)}."
        )
    seen = set()
    for name, records in itertools.groupby(reference.records(), key=lambda record: record.chromosome):
        if name in seen:
            raise InputError(f"{reference.name} is not sorted: chromosome {name} comes twice. Use bcftools sort.")
        seen.add(name)
        if typed := {position for array in arrays for position in array.on(name).positions.tolist()}:
            yield from _cut(name, _variants(records, reference), typed, 2 * len(reference.people))


def _cut(name: str, variants: Iterator[Variant], typed: set[int], haplotypes: int) -> Iterator[Window]:
    ahead: deque[Variant] = deque(itertools.islice(variants, 1))
    behind: list[Variant] = []
    first = ahead[0].site.position
    while ahead:
        core: list[Variant] = []
        sites = alleles = 0
        while ahead:
            position = ahead[0].site.position
            full = sites >= MOST_SITES or len(core) >= MOST_VARIANTS or alleles >= MOST_ALLELES
            if core and (full or position - first > MOST_BASES) and position > core[-1].site.position:
                break
            core.append(ahead.popleft())
            sites, alleles = sites + (position in typed), alleles + len(core[-1].carriers)
            ahead.extend(itertools.islice(variants, not ahead))
        last = core[-1].site.position
        while ahead and ahead[-1].site.position <= last + FLANK_BASES and (variant := next(variants, None)):
            ahead.append(variant)
        after = [variant for variant in ahead if variant.site.position in typed][:FLANK_SITES]
        yield Window(
            name, behind + core + after, slice(len(behind), len(behind) + len(core)), (first, last), haplotypes
        )
        behind = [v for v in behind + core if v.site.position in typed and v.site.position > last - FLANK_BASES]
        behind, first = behind[-FLANK_SITES:], last + 1


def _variants(records: Iterator[Record], reference: Vcf) -> Iterator[Variant]:
    index, last = np.min_scalar_type(2 * len(reference.people)), 0
    cells = np.flatnonzero(np.arange(3 * len(reference.people)) % 3 < 2)
    for record in records:
        if record.sites[0].position < last:
            raise InputError(f"{reference.name} is not sorted: {record.place} comes after {last}. Use bcftools sort.")
        last = record.sites[0].position
        plain = record.alleles.min() >= 0 and np.count_nonzero(record.alleles[:, 2]) == len(reference.people)
        alleles = record.alleles.take(cells) if plain else _checked(record, reference)
        for allele, site in enumerate(record.sites, 1):
            carried = alleles == allele
            minor_is_ref = bool(2 * np.count_nonzero(carried) > len(carried))
            yield Variant(site, (~carried if minor_is_ref else carried).nonzero()[0].astype(index), minor_is_ref)


def _checked(record: Record, reference: Vcf) -> np.ndarray:
    """Both alleles of everyone, with haploid calls doubled."""
    first, second, phased = (record.alleles[:, k] for k in range(3))
    second = np.where(second < -1, first, second)
    if (missing := (first < 0) | (second < 0)).any():
        raise NotPhased(
            f"{reference.name} has a missing call for {reference.people[missing.argmax()]} at {record.place}. "
            "A reference must be complete; phasing it with SHAPEIT or Beagle fills such calls in."
        )
    if (unphased := (first != second) & (phased == 0)).any():
        raise NotPhased(
            f"{reference.name} is not phased: {reference.people[unphased.argmax()]} has a heterozygous call with / at "
            f"{record.place}. Phase it with SHAPEIT or Beagle, or leave out the unphased people."
        )
    return np.stack([first, second], axis=1).ravel()

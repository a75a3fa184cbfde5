"""The typings and the reference, read, checked and brought to the same loci, alleles and populations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.findings import Finding, listing
from lecam.errors import InputError
from lecam.genomics.hla import populations
from lecam.genomics.hla.alleles import first_field, gene_named, is_vague, locus_of
from lecam.genomics.hla.alphabet import Alphabet
from lecam.genomics.hla.columns import Sheet
from lecam.genomics.hla.frequency_table import COMPLETE, FrequencyTable, read_frequencies, value_columns
from lecam.genomics.hla.gl import Parser
from lecam.genomics.hla.groups import fingerprints, number
from lecam.genomics.hla.pairs import Panel
from lecam.genomics.hla.reading import DamagedCell, read_typings
from lecam.genomics.hla.typings import Typings

MOST_LOCI, MOST_ALLELES = 30, 2**15 - 1


@dataclass(frozen=True, eq=False)
class Problem:
    """People, and their reference: other people, counted haplotypes, or None where they are their own.

    `flags` are the findings that put an estimate of the accuracy in doubt.
    """

    typings: Typings
    reference: Typings | Panel | None
    alphabets: list[Alphabet]
    populations: list[str]
    population_column: str | None
    damaged: list[DamagedCell]
    damaged_people: list[str]
    findings: list[Finding]
    flags: list[Finding]


def read_problem(
    typings: Any,
    reference: Any,
    *,
    loci: Sequence[str] | None = None,
    id: str | None = None,
    population: str | None = None,
    pooled: bool = False,
    homozygous: bool = False,
    reference_size: int | None = None,
) -> Problem:
    """Read both tables. Without a reference, the people are their own."""
    sheet = Sheet(typings)
    other = sheet if reference is None else Sheet(reference)
    if value_columns(sheet):
        raise InputError(f"{sheet.name} holds haplotype frequencies, not people; give it as --reference.")
    read = read_typings(sheet, Parser(homozygous=homozygous, reference=other is sheet), id)
    columns = populations.choose(sheet, other, population, pooled=pooled)
    damaged, findings, flags = list(read.damaged), list(read.findings), list[Finding]()
    source: Typings | FrequencyTable
    if value_columns(other):
        source = read_frequencies(other, columns.reference, reference_size, pooled=columns.typings is None)
        named, written = {locus: set(names) for locus, names in source.haplotypes.items()}, source.populations
        findings += _size_findings(other, source)
        flags += _coverage_flags(source)
    else:
        if reference_size:
            raise InputError(f"--reference-size is for a table of frequencies, but {other.name} lists people.")
        own_id = id if id in other.columns else None
        theirs = read if other is sheet else read_typings(other, Parser(homozygous=homozygous, reference=True), own_id)
        source, written = theirs.typings, np.full(len(theirs.typings), "", dtype=object)
        named = {locus: source.names(j) for j, locus in enumerate(source.loci) if _is_fine(source, j)}
        if columns.reference:
            written = other[columns.reference][theirs.first_rows]
        if other is not sheet:
            damaged += theirs.damaged
            findings += [finding for finding in theirs.findings if finding.code != "no_identifier"]
            flags += _overlap_flags(read.typings, source)

    chosen = _loci(loci, read.typings.loci, list(named), other.name, is_own=other is sheet)
    findings += _loci_findings(read.typings.loci, chosen, asked=loci is not None)
    people = read.typings.at(chosen)
    coarse = [people.names(j) for j in range(len(chosen))]
    alphabets = [Alphabet(named[locus], named[locus] | names) for locus, names in zip(chosen, coarse, strict=True)]
    if max(len(alphabet.names) for alphabet in alphabets) > MOST_ALLELES:
        raise InputError(f"A locus has over {MOST_ALLELES:,} alleles, which is more than lecam can hold.")

    known, their_numbers = populations.levels(written if columns.typings else np.full(len(written), "all"))
    ours = sheet[columns.typings][read.first_rows] if columns.typings else np.full(len(people), "all")
    numbers = their_numbers if other is sheet else populations.numbered(ours, known)
    if not pooled:
        findings += populations.findings(sheet, columns, ours, numbers)
    held: Typings | Panel | None = None
    if isinstance(source, FrequencyTable):
        held = _panel(source, chosen, alphabets, their_numbers)
    elif other is not sheet:
        held = replace(source.at(chosen), populations=their_numbers)
    people = replace(people, populations=numbers)
    hurt = [cell.sample for cell in read.damaged]
    return Problem(people, held, alphabets, known, columns.typings, damaged, hurt, findings, flags)


def _is_fine(typings: Typings, j: int) -> bool:
    """Whether a locus is typed at two fields often enough to serve as a reference: in a tenth of those typed."""
    copies = [reading[0][0] or reading[0][1] for reading in typings.readings[j]]
    typed, fine = np.array([(bool(copy), not is_vague(copy)) for copy in copies])[typings.codes[:, j]].sum(0)
    return bool(fine and 10 * fine >= typed)


def _loci(asked: Sequence[str] | None, typed: list[str], held: list[str], name: str, is_own: bool) -> list[str]:
    if not held:
        advice = "Give a --reference that has" if is_own else "A reference needs"
        raise InputError(f"{name} has hardly any two-field alleles. {advice} them, as in A*02:01.")
    if asked is not None:
        wanted = [locus_of(gene_named(locus.strip().upper().removeprefix("HLA-"))) for locus in asked]
        if absent := [locus for locus in wanted if locus not in held]:
            raise InputError(f"{name} has no two-field alleles of {listing(absent)}; its loci are {listing(held, 12)}.")
        held = [locus for locus in held if locus in wanted]
    if len(held) > MOST_LOCI:
        raise InputError(f"{name} has {len(held)} loci, and the limit is {MOST_LOCI}. Choose some with --loci.")
    if not set(held) & set(typed):
        raise InputError(f"The people are typed at {listing(typed)}, but the loci to infer are {listing(held)}.")
    return held


def _loci_findings(typed: list[str], chosen: list[str], asked: bool) -> Iterator[Finding]:
    if (dropped := [locus for locus in typed if locus not in chosen]) and not asked:
        yield Finding("loci_left_out", f"The reference has no two-field alleles of {listing(dropped)}: left out.")
    if new := [locus for locus in chosen if locus not in typed]:
        message = (
            f"No one is typed at {listing(new)}, so those alleles come from linkage alone; --loci leaves them out."
        )
        yield Finding("loci_untyped", message)


def _panel(table: FrequencyTable, loci: list[str], alphabets: list[Alphabet], populations: np.ndarray) -> Panel:
    columns = [table.haplotypes[locus].map(alphabet.index) for locus, alphabet in zip(loci, alphabets, strict=True)]
    haplotypes = np.column_stack(columns).astype(np.int16)
    merged, rows = number(fingerprints(populations, *haplotypes.T))
    counts = np.bincount(merged, table.counts)
    # Frequencies are usually estimated by EM, which phases people so that they share haplotypes. A second copy is
    # then weak evidence, and leaving out just one would overrate whole haplotypes.
    return Panel(haplotypes[rows], populations[rows], counts, np.arange(len(rows)), counts.clip(max=2))


def _size_findings(sheet: Sheet, table: FrequencyTable) -> Iterator[Finding]:
    if table.size_is_estimated:
        message = (
            f"{sheet.name} is taken to come from {table.counts.sum() / 2:,.0f} people, which sets how likely other "
            "haplotypes are; --reference-size corrects that."
        )
        yield Finding("reference_size", message)


def _coverage_flags(table: FrequencyTable) -> Iterator[Finding]:
    total, where = table.covered
    if total < COMPLETE:
        message = (
            f"The frequencies of {where} add up to only {total:.0%}. Its rare haplotypes are missing, so "
            "the probabilities and the estimated accuracy are too high."
        )
        yield Finding("reference_truncated", message)


def _overlap_flags(people: Typings, reference: Typings) -> Iterator[Finding]:
    """Names alone may agree by chance, so the first fields must too."""
    place = pd.Index(reference.samples).get_indexer(people.samples)
    (rows,) = np.nonzero(place >= 0)
    agree, compared = np.ones(len(rows), dtype=bool), np.zeros(len(rows), dtype=bool)
    for locus in set(people.loci) & set(reference.loci):
        ours, theirs = _first_fields(people, locus)[rows], _first_fields(reference, locus)[place[rows]]
        both = (ours != "") & (theirs != "")
        agree, compared = agree & (~both | (ours == theirs)), compared | both
    if 2 * (count := (agree & compared).sum()) > len(rows):
        message = f"People who are in the reference too ({count:,}) are answered partly from their own typing there."
        yield Finding("people_in_reference", message)


def _first_fields(typings: Typings, locus: str) -> np.ndarray:
    j = typings.loci.index(locus)
    fields = [sorted({first_field(name) for name in x | y}) if x and y else [] for (x, y, _), *_ in typings.readings[j]]
    return np.array(["+".join(each) for each in fields], dtype=object)[typings.codes[:, j]]

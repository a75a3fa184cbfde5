"""Read a table of typings, and report what is wrong with it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lecam.data.findings import Finding, listing
from lecam.data.names import require
from lecam.errors import InputError
from lecam.genomics.hla.alleles import DRB345, MISSING, in_order
from lecam.genomics.hla.columns import PEOPLE, Sheet
from lecam.genomics.hla.gl import MOST_PHASED, Parser, readings
from lecam.genomics.hla.layouts import Part, gathered, long_part, wide_parts
from lecam.genomics.hla.typings import NO_READING, Reading, Typings

MOST_PEOPLE = 1_000_000


@dataclass(frozen=True)
class DamagedCell:
    """Text that is no typing, and so counts as untyped. `row` is the line of a file, or the row of a frame from 1."""

    table: str
    row: int
    sample: str
    column: str
    text: str


@dataclass(frozen=True, eq=False)
class Read:
    """A table's typings, the row on which each person starts, and what was noticed."""

    typings: Typings
    first_rows: np.ndarray
    damaged: list[DamagedCell]
    findings: list[Finding]


def read_typings(sheet: Sheet, parser: Parser, id: str | None = None) -> Read:
    """Read the people of a table. Their populations are left unknown."""
    locus_column = next(iter(sheet.named("locus|gene")), None)
    parts = [long_part(sheet, parser, locus_column)] if locus_column else wide_parts(sheet, parser)
    person, first_rows, samples, findings = _people(sheet, id, parts, repeats=locus_column is not None)
    if len(samples) > MOST_PEOPLE:
        raise InputError(f"{sheet.name} has {len(samples):,} people, and the limit is {MOST_PEOPLE:,}. Split it up.")
    damaged = sorted((cell for part in parts for cell in _damaged(sheet, part, samples[person])), key=lambda c: c.row)
    if locus_column:
        parts = [gathered(sheet, parts[0], person, samples)]
    codes: dict[str, np.ndarray] = {}
    known: dict[str, dict[Reading, int]] = defaultdict(lambda: {NO_READING: 0})
    loosened = blanks = 0
    for part in parts:
        found, too_many = zip(*map(readings, part.blocks), strict=True)
        loosened += np.array(too_many)[part.codes].sum()
        blanks += np.array([sum(block.has_blank for block in blocks) for blocks in part.blocks])[part.codes].sum()
        for locus in dict.fromkeys(locus for each in found for locus in each):
            numbers = [known[locus].setdefault(each.get(locus, NO_READING), len(known[locus])) for each in found]
            if len(known[locus]) > 1:
                codes[locus] = np.array(numbers)[part.codes]
    if not codes:
        raise InputError(f"{sheet.name} holds no alleles: its columns of typings are empty.")
    loci = in_order(codes)
    matrix, unknown = np.column_stack([codes[locus] for locus in loci]), np.full(len(samples), -1)
    typings = Typings(samples, unknown, loci, matrix, [list(known[locus]) for locus in loci])
    if parser.reference and DRB345 in loci:
        findings.append(Finding("drb345_blank", f"In {sheet.name}, a blank at DRB3, DRB4 and DRB5 means no such gene."))
    findings += _findings(sheet, parts, damaged, int(blanks), int(loosened), parser.homozygous)
    return Read(typings, first_rows, damaged, findings)


def _people(
    sheet: Sheet, id: str | None, parts: list[Part], repeats: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[Finding]]:
    """Each row's person, and each person's first row and name."""
    others = [name for name in sheet.columns if not any(name in part.columns for part in parts)]
    unique = [name for name in others if len(sheet.rows) == len(set(sheet[name]) - {""})]
    named = sorted(sheet.named(PEOPLE), key=lambda name: name not in unique)
    column = require(id, sheet.columns, sheet.name) if id else next(iter(named or unique), None)
    if column is None:
        if repeats:
            raise InputError(f"{sheet.name} has a row for each locus, so name the column of people with --id.")
        rows, message = np.arange(len(sheet.rows)), f"No column of {sheet.name} names people, so they are numbered."
        return rows, rows, (rows + 1).astype(str).astype(object), [Finding("no_identifier", message)]
    if (empty := sheet[column] == "").any():
        raise InputError(f"{sheet.name}, row {sheet.rows[empty][0]}: the column {column!r} names no one.")
    person, samples = pd.factorize(sheet[column])
    first_rows = np.unique(person, return_index=True)[1]
    if len(samples) < len(person) and not repeats:
        again = np.flatnonzero(first_rows[person] != np.arange(len(person)))[0]
        raise InputError(
            f"{sheet.name} has {samples[person[again]]!r} on rows {sheet.rows[first_rows[person[again]]]} and "
            f"{sheet.rows[again]}. Keep one row for each person, or name another column with --id."
        )
    return person, first_rows, samples, []


def _damaged(sheet: Sheet, part: Part, samples: np.ndarray) -> Iterator[DamagedCell]:
    """The damaged cells; but an error where most are, since the column then holds something else."""
    texts = [list(dict.fromkeys(text for block in blocks for text in block.damaged)) for blocks in part.blocks]
    (rows,) = np.nonzero(np.array(list(map(bool, texts)))[part.codes])
    filled = np.any([sheet[name] != "" for name in part.columns], axis=0).sum()
    for row in rows:
        for text in texts[part.codes[row]]:
            columns = [name for name in part.columns if sheet[name][row] == text] or part.columns[:1]
            if len(rows) > max(filled / 2, 5) or (len(rows) == filled > 1):
                raise InputError(
                    f"{sheet.name}, row {sheet.rows[row]}, column {columns[0]!r}: {text[:60]!r} is no typing of "
                    "that locus, nor are most of its cells. If a spreadsheet turned alleles into times or numbers, "
                    "export them again as text; if the column holds something else, rename it."
                )
            yield from (DamagedCell(sheet.name, int(sheet.rows[row]), samples[row], name, text) for name in columns)


def _findings(
    sheet: Sheet, parts: list[Part], damaged: list[DamagedCell], blanks: int, loosened: int, homozygous: bool
) -> Iterator[Finding]:
    if damaged:
        cells = "; ".join(f"row {c.row} ({c.sample[:40]}), {c.column}: {c.text[:40]!r}" for c in damaged[:4])
        more = f"; and {len(damaged) - 4:,} more, in the report and the JSON" * (len(damaged) > 4)
        yield Finding("damaged_cells", f"Damaged cells of {sheet.name} count as untyped: {cells}{more}.")
    columns = [pd.factorize(sheet[name]) for part in parts for name in part.columns]
    marked = np.any([np.array([text.upper() in MISSING for text in texts])[codes] for codes, texts in columns], axis=0)
    if marked.any():
        rows = listing(sheet.rows[marked].tolist(), 20)
        yield Finding("marked_missing", f"Cells such as None or NA count as untyped, in {sheet.name}, rows {rows}.")
    if blanks:
        meaning = "homozygous" if homozygous else "having an untyped partner; --blank homozygous is the alternative"
        yield Finding("blank_allele", f"Alleles beside a blank ({blanks:,} in {sheet.name}) count as {meaning}.")
    if loosened:
        message = f"The phase is ignored for people with over {MOST_PHASED} phased alternatives: {loosened:,}."
        yield Finding("phase_ignored", message)

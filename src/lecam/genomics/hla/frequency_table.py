"""Read a table of haplotype frequencies or counts."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.names import loose
from lecam.errors import InputError
from lecam.genomics.hla.alleles import Damaged, in_order, is_vague
from lecam.genomics.hla.columns import Sheet
from lecam.genomics.hla.gl import Parser

_FREQUENCIES = r"(?!cum)\w*(freq|frequency|frequencies)(percent|pct)?|hf|f|prob|probability|percent"
_COUNTS = r"(haplotype)?(counts?|copies)|n"
_TOTALS = ("pooled", "all", "total", "overall")
SHARED_BY = 30
"""A frequency that this many haplotypes share, and more than any other, is taken to be that of one copy."""
UNKNOWN_COPIES, MOST_COPIES = 2000, 1e8
COMPLETE, MOST_HAPLOTYPES = 0.95, 1_000_000


@dataclass(frozen=True, eq=False)
class FrequencyTable:
    """Haplotypes by name (a column for each locus), their populations and their copies.

    `covered` is the least that any population's frequencies add up to, and whose they are.
    """

    haplotypes: pd.DataFrame
    populations: np.ndarray
    counts: np.ndarray
    covered: tuple[float, str]
    size_is_estimated: bool


def value_columns(sheet: Sheet) -> list[str]:
    """The columns of frequencies, or else of counts; none if this is a table of people."""
    genes = [gene for name in sheet.columns if (gene := sheet.gene(name))]
    strings = [name for name in sheet.of_alleles() if not sheet.gene(name)]
    is_paired = (
        len(set(genes)) < len(genes) or len(strings) > 1 or any(sheet.share(n, r"\+") for n in sheet.of_alleles())
    )
    named = [name for name in sheet.named(_FREQUENCIES) if name != "F"] or sheet.named(_COUNTS)
    return [] if is_paired else named


def populations_in_header(sheet: Sheet) -> list[str]:
    """The populations of a table with a column for each, such as EUR_freq."""
    columns = value_columns(sheet)
    return [re.sub(r"(?i)[\W_]*freq\w*.*", "", name) or name for name in columns] if len(columns) > 1 else []


def read_frequencies(sheet: Sheet, population: str | None, people: int | None, *, pooled: bool) -> FrequencyTable:
    """Read the table, whose column `population` may split it. `people` is the size of its sample, if known."""
    if len(sheet.rows) > MOST_HAPLOTYPES:
        raise InputError(
            f"{sheet.name} has {len(sheet.rows):,} haplotypes, and the limit is {MOST_HAPLOTYPES:,}. Keep only your "
            "people's populations, or leave out the rarest haplotypes."
        )
    columns, haplotypes = value_columns(sheet), _haplotypes(sheet)
    groups: list[Any] = populations_in_header(sheet) or [sheet[population] if population else ""]
    rows = pd.concat(
        pd.DataFrame({"group": group, "value": _checked(sheet, cells, len(columns) > 1)}, index=haplotypes.index)
        for group, (_, cells) in zip(groups, sheet.numbers(columns).items(), strict=True)
    )
    rows = rows[rows["value"] > 0]
    if rows.empty:
        raise InputError(f"{sheet.name} has no frequency above zero.")
    is_total = rows["group"].str.lower().isin(_TOTALS)
    if is_total.any() and not is_total.all():  # those rows repeat the others
        rows = rows[is_total == pooled]
    are_counts = columns[0] in sheet.named(_COUNTS) or (rows["value"] % 1 == 0).all() and rows["value"].sum() > 102
    counts, covered = rows["value"].to_numpy(copy=True), (1.0, sheet.name)
    if not are_counts:
        in_percent = bool(re.search("(?i)%|percent|pct", columns[0]))
        for positions in rows.groupby(rows["group"].map(loose).to_numpy()).indices.values():
            group = rows["group"].iloc[positions[0]]
            where = sheet.name + f" for {group!r}" * bool(group)
            frequencies = _frequencies(counts[positions], in_percent, where)
            counts[positions] = frequencies * _copies(frequencies)
            covered = min(covered, (frequencies.sum(), where))
        if people:
            counts *= 2 * people * covered[0] / counts.sum()
    counts *= min(1, MOST_COPIES / counts.sum())
    populations = rows["group"].to_numpy(dtype=object)
    return FrequencyTable(haplotypes.loc[rows.index], populations, counts, covered, not (are_counts or people))


def _checked(sheet: Sheet, cells: pd.Series, may_be_blank: bool) -> np.ndarray:
    values = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (bad := ~((values >= 0) & np.isfinite(values)) & ~(cells.isna().to_numpy() & may_be_blank)).any():
        raise InputError(f"{sheet.name}, row {sheet.rows[bad][0]}: {sheet[cells.name][bad][0]!r} is not a frequency.")
    return values


def _frequencies(values: np.ndarray, in_percent: bool, where: str) -> np.ndarray:
    total = values.sum()
    if total > 1.02 and (in_percent or total >= 100 * COMPLETE):
        values, total = values / 100, total / 100
    if total > 1.02:
        raise InputError(
            f"The frequencies of {where} add up to {total:.3g}, which is over 1. If the table holds several "
            "populations, name their column with --population; if percentages, put % in the column's name."
        )
    return values / max(total, 1)


def _copies(frequencies: np.ndarray) -> float:
    """How many copies were counted, judging by the frequency that haplotypes seen once must share."""
    values, shared = np.unique(np.log(frequencies).round(3), return_counts=True)
    if shared.max() >= SHARED_BY:
        return float(np.exp(-values[shared.argmax()]))
    return min(max(1 / frequencies.min(), UNKNOWN_COPIES * (frequencies.sum() >= COMPLETE)), MOST_COPIES)


def _haplotypes(sheet: Sheet) -> pd.DataFrame:
    """The alleles of each row, from one column of haplotypes or a column for each locus."""
    joined = [name for name in sheet.of_alleles() if sheet.share(name, r"\*.*\*") > 0.5]
    parts: list[list[tuple[str, str | None]]]
    if joined:
        parts = [[(part, None) for part in re.split(r"\s*~\s*|(?<=[\dNLSQ])[-\s]+", cell)] for cell in sheet[joined[0]]]
    elif genes := {name: gene for name in sheet.columns if (gene := sheet.gene(name))}:
        parts = [list(zip(row, genes.values(), strict=True)) for row in zip(*(sheet[n] for n in genes), strict=True)]
    else:
        raise InputError(f"{sheet.name} has frequencies but no haplotypes, which are written as A*01:01~B*08:01.")
    parser, found = Parser(), list[dict[str, str]]()
    for row, cells in zip(sheet.rows, parts, strict=True):
        alleles = {}
        for text, gene in cells:
            try:
                locus, copy = parser.copy(text, gene)
            except Damaged:
                locus = copy = None
            if not locus or not copy or len(copy) > 1 or is_vague(copy):
                raise InputError(f"{sheet.name}, row {row}: {text[:60]!r} is not one allele with two fields or more.")
            (alleles[locus],) = copy
        if len(alleles) < len(cells) or (found and alleles.keys() != found[0].keys()):
            raise InputError(f"{sheet.name}, row {row}: every haplotype needs one allele at each of the same loci.")
        found.append(alleles)
    return pd.DataFrame(found, columns=in_order(found[0]), dtype=object)

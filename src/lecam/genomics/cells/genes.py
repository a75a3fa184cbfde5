"""Match genes by name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lecam.data.findings import Finding, listing
from lecam.data.names import locate, text
from lecam.errors import InputError
from lecam.genomics.cells.files import CellData

FEWEST_GENES, MOST_GENES = 10, 100_000
_ENSEMBL = re.compile(r"(ENS[A-Z]*G\d{6,})(\.\d+)?")


def gene_names(data: CellData, column: str | None) -> list[str]:
    """The names in var's `column` if it has that, and else in its index. Ensembl ids lose their versions."""
    names = data.var[column].astype(object).fillna("") if column in data.var else data.var.index
    return [match[1] if (match := _ENSEMBL.fullmatch(name)) else name for name in map(text, names)]


def positions(data: CellData, column: str | None, genes: Sequence[str], owner: str) -> np.ndarray:
    """Where each of the data's genes is among `genes`, which are `owner`'s, or -1. Too few in common is an error."""
    names = gene_names(data, column)
    exact = set(names) & set(genes)
    position = np.array(locate(names, genes))
    taken = np.isin(position, locate(exact, genes))  # a loose spelling yields to an exact one
    position[taken & np.array([name not in exact for name in names])] = -1
    shared, kinds = len(np.unique(position[position >= 0])), (_kind(genes), _kind(names))
    # Lists of symbols keep the ids of unnamed genes, so a few match even between the two kinds.
    if shared >= FEWEST_GENES and (kinds[0] == kinds[1] or shared > min(len(genes), len(names)) / 2):
        return position
    if kinds[0] == kinds[1]:
        raise InputError(
            f"Only {shared} genes are shared by {owner} ({listing(genes, 3)}) and {data.name} ({listing(names, 3)}), "
            f"and at least {FEWEST_GENES} are needed. Are they of one species, and named the same way?"
        )
    raise InputError(
        f"The genes of {owner} are named by {kinds[0]} ({listing(genes[:2])}), but those of {data.name} by {kinds[1]} "
        f"({listing(names[:2])}). lecam does not map between the two: rename them, or, if a column of var holds the "
        "other kind of name, give it with --gene-column."
    )


@dataclass(frozen=True)
class Overlap:
    """The shared genes, sorted, and where each of the source's and the target's columns goes among them."""

    genes: list[str]
    source: np.ndarray
    target: np.ndarray
    counts: dict[str, int]
    findings: list[Finding]

    @classmethod
    def of(cls, source: CellData, target: CellData, column: str | None) -> "Overlap":
        """Match the two sets of genes. Columns that share a name are summed."""
        if column is not None and column not in source.var and column not in target.var:
            known = listing(dict.fromkeys([*source.var, *target.var])) or "none"
            raise InputError(f"Neither data set has a column {column!r} in var. Their columns: {known}.")
        ours, theirs = gene_names(source, column), gene_names(target, column)
        distinct = sorted(set(ours) - {""})
        found = positions(target, column, distinct, source.name)
        shared = np.unique(found[found >= 0])
        if len(shared) > MOST_GENES:
            raise InputError(f"{len(shared):,} genes are shared, and the limit is {MOST_GENES:,}. Keep fewer of them.")
        genes = [distinct[j] for j in shared]
        index = {gene: j for j, gene in enumerate(genes)}
        sides = np.array([index.get(name, -1) for name in ours]), np.where(found < 0, -1, shared.searchsorted(found))
        counts = {"source": len(distinct), "target": len(set(theirs) - {""}), "shared": len(genes)}

        message = (
            f"{len(genes):,} genes are shared, of {counts['source']:,} in the source and {counts['target']:,} in the "
            f"target. The counts are from {source.where} and {target.where}."
        )
        findings = [Finding("gene_overlap", message)]
        if len(genes) < min(counts["source"], counts["target"]) / 2:
            message = "Under half of either side's genes are shared. Check that both use one annotation."
            findings.append(Finding("low_overlap", message))
        if loose := sorted(set(genes) - set(theirs)):
            message = f"Genes matched only apart from case or spacing, as between species: {listing(loose, 3)}."
            findings.append(Finding("gene_case", message))
        if repeated := sorted({genes[j] for side in sides for j in np.flatnonzero(np.bincount(side + 1)[1:] > 1)}):
            findings.append(Finding("repeated_genes", f"Genes listed more than once were summed: {listing(repeated)}."))
        return cls(genes, *sides, counts, findings)


def _kind(names: Sequence[str]) -> str:
    if sum(name.isdigit() for name in names) > len(names) / 2:
        return "numbers"
    return "Ensembl ids" if sum(map(bool, map(_ENSEMBL.fullmatch, names))) > 0.8 * len(names) else "symbols"

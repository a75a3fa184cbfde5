"""The cells that a fit uses: a bounded sample of each side, on the shared genes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from lecam.data.findings import Finding, listing
from lecam.data.names import distinct, require, text
from lecam.data.outcome import Outcome
from lecam.errors import InputError
from lecam.genomics.cells.counts import depths
from lecam.genomics.cells.files import CellData
from lecam.genomics.cells.genes import Overlap
from lecam.genomics.cells.model import UNKNOWN

SAMPLE = 10_000
FEWEST_OF_TYPE, MOST_TYPES, FEWEST_TARGET = 3, 500, 20


def labels_in(data: CellData, column: str) -> pd.Series:
    """A column of obs. The usual placeholders for an unlabelled cell are missing."""
    labels = data.obs[require(column, list(data.obs), f"the obs of {data.name}")].astype(object).reset_index(drop=True)
    blanks = [value for value in labels.dropna().unique() if text(value).lower() in ("", "nan", UNKNOWN, "unlabeled")]
    return labels.mask(labels.isin(blanks))


@dataclass(frozen=True)
class Problem:
    """Sampled counts, the source's types, and how many usable cells of each the whole source has."""

    outcome: Outcome
    overlap: Overlap
    source: csr_array
    y: np.ndarray
    sizes: np.ndarray
    target: csr_array
    findings: list[Finding]

    @classmethod
    def of(cls, source: CellData, target: CellData, label: str, gene_column: str | None, seed: int) -> "Problem":
        """Match the genes and draw the samples. The target's labels are never read."""
        outcome, y, findings = _types(labels_in(source, label), source.name)
        overlap, rng = Overlap.of(source, target, gene_column), np.random.default_rng([seed, 2])
        width, sizes = len(overlap.genes), np.bincount(y[y >= 0])

        most = max(SAMPLE // len(sizes), min(100, 2 * SAMPLE // len(sizes)))
        cells = np.sort(np.concatenate([rng.permutation(np.flatnonzero(y == k))[:most] for k in range(len(sizes))]))
        ours = source.take(cells, overlap.source, width)
        ours, y = ours[depths(ours) > 0], y[cells][depths(ours) > 0]
        if len(empty := np.flatnonzero(np.bincount(y, minlength=len(sizes)) < FEWEST_OF_TYPE)):
            names = listing(outcome.decode(empty).tolist())
            raise InputError(f"Fewer than {FEWEST_OF_TYPE} source cells of {names} have counts in the shared genes.")

        theirs = target.take(np.sort(rng.permutation(len(target.obs))[:SAMPLE]), overlap.target, width)
        if (theirs := theirs[depths(theirs) > 0]).shape[0] < FEWEST_TARGET:
            raise InputError(
                f"Only {theirs.shape[0]} cells of {target.name} have counts in the shared genes, and fitting a kernel "
                f"takes at least {FEWEST_TARGET}."
            )
        return cls(outcome, overlap, ours, y, sizes, theirs, [*overlap.findings, *findings])


def _types(labels: pd.Series, where: str) -> tuple[Outcome, np.ndarray, list[Finding]]:
    """The types, and each cell's code: -1 if it has no label, or one too rare to learn."""
    name, findings = str(labels.name), []
    if (count := labels.nunique()) > MOST_TYPES:
        raise InputError(
            f"{name!r} has {count:,} distinct values in {where}, and at most {MOST_TYPES} types are allowed. "
            "Is it the right column?"
        )
    types = [value.item() if isinstance(value, np.generic) else value for value in distinct(labels)]
    codes = Outcome(name, types).encode(labels, where)
    sizes = np.bincount(codes[codes >= 0].astype(int), minlength=len(types))
    kept = [value for value, size in zip(types, sizes, strict=True) if size >= FEWEST_OF_TYPE]
    if len(kept) < 2:
        raise InputError(f"{name!r} needs at least two types of {FEWEST_OF_TYPE} or more cells in {where}.")
    if unlabelled := int(labels.isna().sum()):
        findings.append(Finding("unlabelled_source", f"Source cells without a type were left out: {unlabelled:,}."))
    if rare := [value for value in types if value not in kept]:
        message = f"Types with fewer than {FEWEST_OF_TYPE} source cells were left out: {listing(rare)}."
        findings.append(Finding("rare_type", message))
    outcome = Outcome(name, kept, kept)
    return outcome, np.nan_to_num(outcome.encode(labels, where), nan=-1).astype(int), findings

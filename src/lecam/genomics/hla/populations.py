"""Match the people's populations with the reference's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lecam.data import names
from lecam.data.findings import Finding, listing
from lecam.errors import InputError
from lecam.genomics.hla.columns import POPULATIONS, Sheet
from lecam.genomics.hla.frequency_table import populations_in_header


@dataclass(frozen=True)
class Columns:
    """The columns of populations in the typings and in the reference. The first is None if they are not matched."""

    typings: str | None
    reference: str | None


def choose(typings: Sheet, reference: Sheet, wanted: str | None, *, pooled: bool) -> Columns:
    """The columns that place most people; of those, the ones with the fewest and so the largest populations."""
    ours, theirs = typings.named(POPULATIONS), reference.named(POPULATIONS)
    if wanted:
        in_typings, in_reference = names.find(wanted, typings.columns), names.find(wanted, reference.columns)
        if not in_reference:
            in_typings = names.require(wanted, typings.columns, typings.name)
        ours, theirs = [in_typings] if in_typings else ours, [in_reference] if in_reference else theirs
    in_header = populations_in_header(reference)
    held: dict[str | None, list[str]] = (
        {None: in_header} if in_header else {name: list(pd.unique(reference[name])) for name in theirs}
    )
    matches = [
        ((numbered(typings[column], known) >= 0).mean(), -len(known), Columns(column, name))
        for column in ours
        for name, known in held.items()
    ]
    placed, _, columns = max(matches, key=lambda match: match[:2], default=(0, 0, Columns(None, None)))
    if placed and not pooled:
        return columns
    if wanted and in_typings and not pooled:
        known = [name for each in held.values() for name in each]
        raise InputError(
            f"No population in the column {wanted!r} of {typings.name} is in the reference, which has "
            f"{listing(known) or 'none'}. Leave out --population to use the whole reference."
        )
    return Columns(None, theirs[0] if theirs else None)


def levels(populations: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The reference's populations, and the position of each of its rows. The blank ones form one more."""
    written = pd.Series(populations, dtype=object).replace("", "unknown")
    known = [str(name) for name in names.distinct(written)]
    return known, numbered(written.to_numpy(), known)


def numbered(populations: np.ndarray, known: list[str]) -> np.ndarray:
    """Each population's position among the known, apart from case; -1 if it is blank or not among them."""
    codes, distinct = pd.factorize(populations)
    return np.where(distinct == "", -1, names.locate(distinct, known))[codes]


def findings(typings: Sheet, columns: Columns, written: np.ndarray, numbers: np.ndarray) -> list[Finding]:
    """Say who is matched with a population of the reference, where there was any choice."""
    if columns.typings is None:
        message = (
            f"The reference's populations are pooled, since no column of {typings.name} names one of them. "
            "Giving each person's makes the answers better."
        )
        return [Finding("populations_pooled", message)] if columns.reference else []
    if (numbers >= 0).all():
        return []
    message = (
        f"People of a population that the reference lacks are answered from all of it: {(numbers < 0).sum():,}, "
        f"of {listing(pd.unique(written[numbers < 0]))}."
    )
    return [Finding("unknown_population", message)]

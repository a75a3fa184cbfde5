"""A source and a target table, checked and encoded together."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.files import Table, read_table
from lecam.data.findings import Finding, listing
from lecam.data.names import distinct, find, require, text
from lecam.data.outcome import Outcome
from lecam.data.roles import why_identifier
from lecam.data.sampling import Sample
from lecam.data.schema import Schema
from lecam.errors import InputError


@dataclass(frozen=True)
class Roles:
    """What the user has said about the columns."""

    label: str | None = None
    task: str | None = None
    id: Sequence[str] = ()
    ignore: Sequence[str] = ()
    feature: Sequence[str] = ()
    group: str | None = None

    def __post_init__(self) -> None:
        for role in ("id", "ignore", "feature"):
            names = getattr(self, role)
            object.__setattr__(self, role, [names] if isinstance(names, str) else [str(n) for n in names or ()])

    @property
    def as_text(self) -> list[str]:
        """The columns that are not numbers to learn from."""
        return [*self.id, *self.ignore, *([self.group] if self.group else [])]

    def read(self, source: Any) -> Table:
        """Read a whole table, leaving alone the text of those columns."""
        return read_table(source, as_text=self.as_text)


@dataclass(frozen=True)
class Problem:
    """Encoded source rows with their labels, and target rows without.

    `pairs` are the same specimens on the two instruments. `taught` are target rows with labels that the user
    gave to train on; no other target label is in here. Where the source is a sample that keeps more than its share
    of rare classes, `class_weights` says what a row of each class is worth.
    """

    schema: Schema
    outcome: Outcome | None
    source: Sample
    y: np.ndarray
    target: Sample
    identifiers: list[str] = field(default_factory=list)
    group: str | None = None
    findings: list[Finding] = field(default_factory=list)
    pairs: tuple[np.ndarray, np.ndarray] | None = None
    taught: tuple[Sample, np.ndarray] | None = None
    class_weights: np.ndarray | None = None

    @property
    def weights(self) -> np.ndarray:
        """What each source row is worth."""
        return np.ones(len(self.source)) if self.class_weights is None else self.class_weights[self.y]

    @property
    def classes(self) -> int:
        """The number of classes; 0 for regression, or with no label."""
        return self.outcome.count if self.outcome else 0

    @property
    def strata(self) -> np.ndarray:
        """Class codes, or all 0 where there are no classes."""
        return self.y if self.classes else np.zeros(len(self.source), dtype=int)


def pose(source: Table, target: Table, roles: Roles, worth: np.ndarray | None = None) -> Problem:
    """Decide what each column is, match the two tables by name, and encode them.

    `worth` is how many rows each source row stands for, where that is not the same for all.
    """
    header, target_header = list(source.frame), list(target.frame)
    findings: list[Finding] = []
    label = None if roles.label is None else require(roles.label, header, "the source")
    group = None if roles.group is None else require(roles.group, header, "the source")
    named = [
        find(name, header) or require(name, [*header, *target_header], "the source or the target")
        for name in (*roles.id, *roles.ignore)
    ]
    identifiers = [*named[: len(roles.id)], *([group] if group else [])]
    forced = [require(name, header, "the source") for name in roles.feature]
    if dates := list(source.frame[forced].select_dtypes(["datetime", "datetimetz", "timedelta"])):
        raise InputError(f"Column {dates[0]!r} holds dates or times; to use it, turn it into a number first.")
    if label is not None and label in (*named, group, *forced):
        raise InputError(f"Column {label!r} is the label, so it cannot have another role too.")

    features = []
    for name in (name for name in header if name != label and name not in (*named, group)):
        if name not in forced and (reason := why_identifier(source.frame[name])):
            identifiers.append(name)
            message = f"Column {name!r} is left out as an identifier: {reason}. Name it with --feature to use it."
            findings.append(Finding("identifier", message))
        else:
            features.append(name)

    frame, outcome, y, class_weights = source.frame, None, np.zeros(len(source.frame)), None
    if label is not None:
        outcome, y, labelled = _labels(source, label, roles.task, findings)
        frame = frame if labelled.all() else frame[labelled]
        if worth is not None and outcome.count:
            class_weights = np.bincount(y, worth[labelled]) / np.bincount(y) / worth[labelled].mean()
    schema = _schema(frame, features, findings)
    others = [name for name in (*header, *named) if name not in schema.names]
    identifiers += _check_unmatched(schema, target, others, findings)
    x, z = (schema.encode(frame, "the source"), schema.encode(target.frame, "the target", optional=schema.names))
    findings += _unusable_cells(schema, frame, x, "source") + _unusable_cells(schema, target.frame, z, "target")
    findings += skipped_rows(target.name, target.cells.gaps)
    target_groups = group_codes(target.frame, group)
    if group and target_groups is None:
        raise InputError(f"The target has no column {group!r}, so its rows cannot be grouped.")
    source_rows = Sample.of(x, group_codes(frame, group))
    identifiers = list(dict.fromkeys(identifiers))
    target_rows = Sample.of(z, target_groups)
    return Problem(
        schema, outcome, source_rows, y, target_rows, identifiers, group, findings, class_weights=class_weights
    )


def skipped_rows(name: str, gaps: int) -> list[Finding]:
    """Say so if the predictions for a table will not line up with the lines of its file."""
    message = f"Empty rows among the data of {name} are skipped, and get no prediction: {gaps:,}."
    return [Finding("empty_rows", message)] if gaps else []


def group_codes(frame: pd.DataFrame, group: str | None) -> np.ndarray | None:
    """Number the groups, if the frame has that column. A row with none is a group of its own."""
    if group is None or (name := find(group, list(frame))) is None:
        return None
    index, names = pd.factorize(frame[name])
    # A group's number depends on its name alone, so it is the same in every table.
    digests = b"".join(blake2b(text(value).encode(), digest_size=8).digest() for value in names)
    return np.where(index < 0, frame.index, np.frombuffer(digests + bytes(8), dtype="<i8")[index])


def _labels(
    source: Table, label: str, task: str | None, findings: list[Finding]
) -> tuple[Outcome, np.ndarray, np.ndarray]:
    cells = source.frame[label]
    labelled = ~_is_blank(cells)
    if not labelled.any():
        raise InputError(f"The label {label!r} is empty in every source row.")
    if not labelled.all():
        message = f"Source rows with no usable label are left out: {(~labelled).sum():,} of {len(cells):,}."
        findings.append(Finding("unlabelled_source_rows", message))
    outcome = Outcome.infer(cells[labelled], source.verbatim(label)[labelled], task)
    y = outcome.encode(cells[labelled], "the source")
    if outcome.classes is None:
        return outcome, y, labelled
    if (y < 0).any():
        raise InputError(f"The label {cells[labelled].iloc[y.argmin()]!r} could be a spelling of several classes.")
    y = y.astype(int)
    if cells.nunique() > outcome.count:
        message = (
            f"Labels that differ only by letter case or spaces count as one, which leaves {listing(outcome.classes)}."
        )
        findings.append(Finding("label_spellings", message))
    if rare := [value for value, count in zip(outcome.classes, np.bincount(y), strict=True) if count < 10]:
        message = f"Classes with under 10 source rows will be learned and judged poorly: {listing(rare)}."
        findings.append(Finding("rare_class", message))
    return outcome, y, labelled


def _is_blank(cells: pd.Series) -> np.ndarray:
    return ~np.isfinite(cells.to_numpy()) if cells.dtype.kind == "f" else cells.isna().to_numpy()


def _schema(frame: pd.DataFrame, features: list[str], findings: list[Finding]) -> Schema:
    if empty := [
        name for name in features if all(_is_blank(cells).all() for cells in (frame[name].iloc[:1], frame[name]))
    ]:
        findings.append(
            Finding("empty_source_column", f"Columns that are empty in the source are left out: {listing(empty)}.")
        )
    if not (names := [name for name in features if name not in empty]):
        raise InputError("The source has no column to learn from, apart from its label and identifiers.")
    numeric = set(frame[:0].select_dtypes("number"))
    return Schema(names, [None if name in numeric else [text(v) for v in distinct(frame[name])] for name in names])


def _check_unmatched(schema: Schema, target: Table, others: list[str], findings: list[Finding]) -> list[str]:
    """Refuse what looks like a renaming, report the target's other extra columns, and return its identifiers."""
    spelling = schema.match(target.frame)
    matched = set(spelling.values())
    extra = [name for name in target.frame if name not in matched and find(name, others) is None]
    identifiers = [name for name in extra if _seems_identifier(target.frame[name])]
    extra = [name for name in extra if name not in identifiers]
    absent = [name for name in schema.names if name not in spelling]
    if not spelling:
        raise InputError(
            f"The target has none of the source's features ({listing(schema.names)}); it has {listing(target.frame)}."
        )
    if absent and extra:
        raise InputError(
            f"The target lacks {listing(absent)} but has {listing(extra)}, which the source lacks. "
            "If that is a renaming, give the columns the same name; if not, name the extra ones with --ignore."
        )
    if extra:
        findings.append(Finding("extra_column", f"Columns that only the target has are left out: {listing(extra)}."))
    return identifiers


def _seems_identifier(cells: pd.Series) -> bool:
    with suppress(InputError):  # a column that is of no use need not be readable
        return why_identifier(cells) is not None
    return False


def _unusable_cells(schema: Schema, frame: pd.DataFrame, x: np.ndarray, side: str) -> list[Finding]:
    """Report cells that held something but are treated as missing."""
    findings, spelling = [], schema.match(frame)
    for j in np.flatnonzero(np.isnan(x).any(0)):
        if (name := spelling.get(schema.names[j])) is not None and len(lost := frame[name][np.isnan(x[:, j])].dropna()):
            code, what = (
                ("infinite", "infinite")
                if schema.numeric[j]
                else ("new_category", f"of unknown categories ({listing(distinct(lost))})")
            )
            findings.append(
                Finding(code, f"In the {side}'s {name!r}, cells that are {what} count as missing: {len(lost):,}.")
            )
    return findings

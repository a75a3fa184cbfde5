"""Read a job's tables, including paired specimens and labelled target rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lecam.data.cells import Cells
from lecam.data.findings import Finding, listing
from lecam.data.interpreting import Reading
from lecam.data.limits import MOST_CLASSES, fitted_rows
from lecam.data.names import find, locate, require, text
from lecam.data.outcome import are_classes
from lecam.data.problem import Problem, Roles, group_codes, pose
from lecam.data.reservoir import Drawn
from lecam.data.sampling import Sample
from lecam.data.stream import Stream
from lecam.data.table import Table
from lecam.errors import InputError


@dataclass(frozen=True)
class Inputs:
    """The encoded problem, the target rows in it as they came, the whole target, and how many `rows` there are."""

    problem: Problem
    table: Table
    target: Stream
    rows: dict[str, int]

    @property
    def target_labels(self) -> np.ndarray | None:
        """The labels of the problem's target rows, NaN where one has none; None if none has."""
        outcome, frame = self.problem.outcome, self.table.frame
        if outcome is None or (name := find(outcome.name, list(frame))) is None:
            return None
        y = outcome.encode(frame[name], "the target")
        return None if np.isnan(y).all() else y


def read_inputs(
    source: Any,
    target: Any,
    roles: Roles,
    seed: int = 0,
    scheduler: Any = None,
    pairs: Any = None,
    train_labels: Any = None,
) -> Inputs:
    """Read the tables; of a long one, a uniform sample."""
    sources, targets = (Stream(side, scheduler) for side in (source, target))
    most = fitted_rows(len(sources.header))
    sampled, roles = _source_sample(sources, roles, most, seed + 1)
    source_table, source_rows, worth = Table.of(sampled.cells, Reading(roles.as_text)), sampled.total, sampled.worth
    drawn = targets.sample(most, seed)
    table = Table.of(drawn.cells, Reading(roles.as_text, words=source_table.reading.words))
    problem = _problem(source_table, table, roles, worth)
    rows = {"source": len(problem.source), "target": len(problem.target)}
    for side, own, total in (("source", source_table, source_rows), ("target", table, drawn.total)):
        if total > len(own.frame):
            rows |= {side: total, f"{side}_fitted": rows[side]}
            message = f"The fit took a uniform sample of {len(own.frame):,} of the {side}'s {total:,} rows."
            problem.findings.append(Finding("sampled", message))
    del sampled, source_table, own
    pa.default_memory_pool().release_unused()  # which NumPy could not use otherwise
    if pairs is not None:
        problem = replace(problem, pairs=_pairs(problem, roles, pairs))
    if train_labels is not None:
        problem = replace(problem, taught=_taught(problem, roles.read(train_labels)))
    return Inputs(problem, table, targets, rows)


def _source_sample(stream: Stream, roles: Roles, most: int, seed: int) -> tuple[Drawn, Roles]:
    """Labelled rows, with some of every class; and the roles, with the task if the rare labels have settled it."""
    label = None if roles.label is None else require(roles.label, stream.header, "the source")

    def labels_in(cells: Cells) -> pd.Series:
        return Table.of(cells, Reading(roles.as_text, needed=[str(label)])).frame[label]

    def has_classes(labels: pd.Series) -> bool:
        return labels.isna().all() or are_classes(labels.dropna(), roles.task)

    if label and not stream.is_whole and stream.head.frame[label].nunique() > MOST_CLASSES:
        has_classes(labels_in(stream.head))  # which refuses too many before the rest is read
    drawn = stream.sample(most, seed, label, keep_rare=True)
    if drawn.is_uniform is None:
        return drawn, roles
    if has_classes(labels := labels_in(drawn.cells)) and has_classes(labels[drawn.is_uniform]):
        return drawn, roles
    return Drawn(drawn.cells[drawn.is_uniform], drawn.total), replace(roles, task="regression")


def _problem(source_table: Table, table: Table, roles: Roles, worth: np.ndarray | None) -> Problem:
    header = list(source_table.frame)
    absent = [name for name, position in zip(header, locate(header, list(table.frame)), strict=True) if position < 0]
    if roles.label is not None or not 0 < len(absent) < len(header):
        return pose(source_table, table, roles, worth)
    problem = pose(source_table, table, replace(roles, ignore=[*roles.ignore, *absent]))  # most likely the label
    message = f"Columns that only the source has are left out: {listing(absent)}. Name the label with --label."
    problem.findings.append(Finding("source_only_column", message))
    return problem


def _empty_in_target(problem: Problem) -> list[str]:
    return [name for name, empty in zip(problem.schema.names, np.isnan(problem.target.x).all(0), strict=True) if empty]


def _pairs(problem: Problem, roles: Roles, pairs: Any) -> tuple[np.ndarray, np.ndarray]:
    """Line up two tables of the same specimens: by the identifiers that both have, and else by position."""
    if not isinstance(pairs, tuple | list) or len(pairs) != 2:
        raise InputError("pairs must be two tables: the specimens on the source instrument, and on the target's.")
    first, second = (roles.read(table) for table in pairs)
    x = problem.schema.encode(first.frame, "the source's pairs")
    z = problem.schema.encode(second.frame, "the target's pairs", optional=_empty_in_target(problem))
    for name in problem.identifiers:
        own = [find(name, list(table.frame)) for table in (first, second)]
        if all(own):
            ours, theirs = (pd.Index(table.frame[n].map(text)) for table, n in zip((first, second), own, strict=True))
            if ours.is_unique and theirs.is_unique and set(ours) == set(theirs):
                return x, z[theirs.get_indexer(ours)]
            if name in roles.id and not ours.equals(theirs):
                raise InputError(f"The two tables of pairs must list the same {name!r} values, each once.")
    if len(x) != len(z):
        raise InputError(
            f"The pairs must be the same specimens in the same order, but there are {len(x)} and {len(z)} rows."
        )
    return x, z


def _taught(problem: Problem, table: Table) -> tuple[Sample, np.ndarray]:
    assert problem.outcome is not None
    y = problem.outcome.encode(table.frame[require(problem.outcome.name, list(table.frame), table.name)], table.name)
    if problem.classes and (y < 0).any():
        raise InputError(f"Row {np.argmax(y < 0) + 1} of {table.name} has a class that the source lacks.")
    rows = Sample(
        problem.schema.encode(table.frame, table.name, _empty_in_target(problem)),
        group_codes(table.frame, problem.group),
    )
    known = ~np.isnan(y)
    return rows[known], y[known].astype(problem.y.dtype)

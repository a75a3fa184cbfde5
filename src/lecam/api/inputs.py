"""Read a job's tables, including paired specimens and labelled target rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.files import Table
from lecam.data.findings import Finding, listing
from lecam.data.names import find, locate, require, text
from lecam.data.problem import Problem, Roles, group_codes, pose
from lecam.data.sampling import Sample
from lecam.errors import InputError


def read_problem(
    source: Any, target: Any, roles: Roles, pairs: Any = None, train_labels: Any = None
) -> tuple[Problem, Table]:
    """The encoded problem, and the target's table as it came."""
    source_table, table = roles.read(source), roles.read(target)
    header = list(source_table.frame)
    absent = [name for name, position in zip(header, locate(header, list(table.frame)), strict=True) if position < 0]
    if roles.label is not None or not 0 < len(absent) < len(header):
        problem = pose(source_table, table, roles)
    else:  # most likely the label, which is no fault of a sensor
        problem = pose(source_table, table, replace(roles, ignore=[*roles.ignore, *absent]))
        message = f"Columns that only the source has are left out: {listing(absent)}. Name the label with --label."
        problem.findings.append(Finding("source_only_column", message))
    if pairs is not None:
        problem = replace(problem, pairs=_pairs(problem, roles, pairs))
    if train_labels is not None:
        problem = replace(problem, taught=_taught(problem, roles.read(train_labels)))
    return problem, table


def target_labels(problem: Problem, table: Table) -> np.ndarray | None:
    """The target's own labels, NaN where it has none; None if it has none at all."""
    if problem.outcome is None or (name := find(problem.outcome.name, list(table.frame))) is None:
        return None
    y = problem.outcome.encode(table.frame[name], "the target")
    return None if np.isnan(y).all() else y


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

"""Compare two instruments given as probability tables, tables of counts, or labelled data sets."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.files import Table, read_table
from lecam.data.findings import listing
from lecam.data.roles import why_identifier
from lecam.data.schema import as_numbers
from lecam.errors import InputError
from lecam.experiments import FiniteExperiment, discretise_samples, estimate_deficiency
from lecam.experiments.instruments import InstrumentComparison, Substitution

STATE_HEADERS = {"state", "truth", "true", "actual", "label", "class", "theta", "parameter"}
TOTALS = {"total", "totals", "sum", "all"}


def compare_instruments(
    first: Any,
    second: Any,
    *,
    label: str | None = None,
    ignore: Collection[str] = (),
    cells: int | None = None,
    transpose: bool = False,
    tolerance: float = 0.01,
    alpha: float = 0.05,
    seed: int = 0,
) -> InstrumentComparison:
    """Say which instrument can stand in for which, at what worst-case cost, and for which decision.

    Each is a path, frame or array. With `label`, they are data sets, whose other columns need not match.
    Without, each has a row for every true state and a column for every outcome (the reverse, with
    `transpose`), of probabilities or counts; a first column may name the rows.
    """
    if not 0 <= tolerance < 1:
        raise InputError(f"tolerance must be at least 0 and below 1, not {tolerance!r}.")
    if transpose if label else cells is not None:
        raise InputError("--transpose is for tables and --cells for data sets, which are given with --label.")
    tables = [read_table(source if label else _with_row_names(source), as_text=ignore) for source in (first, second)]
    if unknown := [name for name in ignore if not any(name in table.frame for table in tables)]:
        raise InputError(f"Neither input has {listing(unknown)}, which was to be ignored.")
    names = [table.name for table in tables] if tables[0].name != tables[1].name else ["A", "B"]
    notes, experiments = [], []
    for name, table in zip(names, tables, strict=True):
        frame, found = table.frame.drop(columns=list(ignore), errors="ignore"), list[str]()
        try:
            experiment = (
                _from_rows(frame, label, cells, seed, found) if label else _from_table(table, frame, transpose, found)
            )
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        experiments.append(experiment)
        notes += [f"{name}: {note}" for note in found]
    a, b = experiments[0], experiments[0].align(experiments[1])
    if label:
        notes.append(
            "These figures concern the discretised experiments. Grouping rows into cells loses information "
            "on both sides, so they do not bound the deficiency of the raw data."
        )
    forward, backward = (
        Substitution(used, replaced, pair, estimate_deficiency(*pair, alpha=alpha, seed=seed), tolerance)
        for (used, replaced), pair in ((names, (a, b)), (names[::-1], (b, a)))
    )
    return InstrumentComparison(forward, backward, alpha, notes)


def _with_row_names(source: Any) -> Any:
    if isinstance(source, pd.DataFrame) and not isinstance(source.index, pd.RangeIndex):
        return source.rename_axis(index="state")
    return np.array(source) if isinstance(source, list) else source


def _from_rows(frame: pd.DataFrame, label: str, cells: int | None, seed: int, notes: list[str]) -> FiniteExperiment:
    if label not in frame:
        raise InputError(f"there is no column {label!r} among {listing(frame.columns)}.")
    if unlabelled := frame[label].isna().sum():
        notes.append(f"left out {unlabelled:,} rows without a label.")
    frame = frame.dropna(subset=label)
    readings = frame.drop(columns=label)
    if identifiers := [name for name, column in readings.items() if why_identifier(column)]:
        notes.append(f"left out {listing(identifiers)}, taken for identifiers.")
    if len(identifiers) == readings.shape[1]:
        raise InputError("no column of readings is left beside the label.")
    experiment = discretise_samples(readings.drop(columns=identifiers), frame[label], cells, seed=seed)
    counted = int(np.asarray(experiment.counts).sum())
    rest = f"; a classifier learnt the cells from the other {len(frame) - counted:,}" if counted < len(frame) else ""
    notes.append(f"{counted:,} rows counted in {len(experiment.outcomes)} cells{rest}.")
    return experiment


def _from_table(table: Table, frame: pd.DataFrame, transpose: bool, notes: list[str]) -> FiniteExperiment:
    index = None
    if _starts_with_names(frame, transpose):
        index, frame = table.verbatim(frame.columns[0]).astype(str).str.strip(), frame.iloc[:, 1:]
    hint = "For a data set with one row per case, give --label COLUMN."
    if frame.empty or len(frame) > 1000 or (index is not None and not index.is_unique):
        raise InputError(f"a table needs one row for each of up to 1,000 true states. {hint}")
    try:
        numbers = pd.DataFrame(
            {name: as_numbers(frame[name], "the table") for name in frame},
            index=None if index is None else index.tolist(),
        )
    except InputError as error:
        raise InputError(f"{error} {hint}") from error
    numbers = _without_total(_without_total(numbers).T).T
    numbers = numbers.T if transpose else numbers
    if len(numbers) < 2:
        raise InputError("a table needs at least two true states.")
    read_as = f"true states {listing(numbers.index)}" if index is not None or transpose else "rows matched by position"
    notes.append(f"{read_as}; outcomes {listing(numbers.columns)}.")
    totals = numbers.sum(axis=1)
    if (numbers % 1 == 0).all(axis=None) and (totals != 1).any():
        notes.append(f"read as counts, at least {totals.min():,.0f} for each state.")
        return FiniteExperiment.from_counts(numbers)
    for whole in (1, 100):
        if numbers.notna().all(axis=None) and np.allclose(totals, whole, rtol=0.011):
            if not np.allclose(totals, 1):
                notes.append("rows rescaled to sum to exactly 1.")
            return FiniteExperiment(numbers.div(totals, axis=0))
    try:
        return FiniteExperiment(numbers)
    except InputError as error:
        raise InputError(f"{error} Give probabilities or whole counts. {hint}") from error


def _starts_with_names(frame: pd.DataFrame, transpose: bool) -> bool:
    """Text names the rows. So do numbers that are headed as states, run 0, 1, 2..., or spoil the sums."""
    if frame.empty:
        return False
    first, numbers = frame.iloc[:, 0], frame.select_dtypes("number")
    if first.dtype.kind not in "iuf":
        return True
    if not first.is_unique or frame.shape[1] < 3 or np.allclose(numbers.sum(axis=int(not transpose)), 1, atol=0.011):
        return False
    is_run = first.dtype.kind != "f" and first.min() in (0, 1) and np.ptp(first) == len(first) - 1
    rest_sum_to_one = np.allclose(numbers.iloc[:, 1:].sum(axis=int(not transpose)), 1, atol=0.011)
    return is_run or rest_sum_to_one or str(first.name).lower() in STATE_HEADERS


def _without_total(table: pd.DataFrame) -> pd.DataFrame:
    """Drop a last column of totals, which would otherwise pass for an outcome."""
    is_total = str(table.columns[-1]).lower() in TOTALS and np.allclose(
        table.iloc[:, :-1].sum(axis=1), table.iloc[:, -1], rtol=0.011
    )
    return table.iloc[:, :-1] if is_total else table

"""Read an experiment from a table of probabilities or counts, as people lay those out."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lecam.data.files import Table
from lecam.data.findings import listing
from lecam.data.names import text
from lecam.data.schema import as_numbers
from lecam.errors import InputError
from lecam.experiments.finite import FiniteExperiment

MOST_STATES, MOST_OUTCOMES = 1000, 5000
STATE_HEADERS = {"state", "truth", "true", "actual", "label", "class", "theta", "parameter"}
ROUNDING = 0.011
_TOTAL = re.compile(r"(?i)((row|column|grand)[ _]?)?(totals?|sum)")
_MAYBE_TOTAL = re.compile(rf"{_TOTAL.pattern}|all|n|count|support")
_HINT = "For a data set with one row per case, give --label COLUMN."


def from_table(table: Table, frame: pd.DataFrame, transpose: bool, notes: list[str]) -> FiniteExperiment:
    """The experiment in `frame`, which holds some columns of `table`. How it was read is added to `notes`."""
    rows, columns = (MOST_OUTCOMES, MOST_STATES) if transpose else (MOST_STATES, MOST_OUTCOMES)
    if frame.empty or len(frame) > rows or frame.shape[1] > columns + 1:
        raise InputError(
            f"it has {len(frame):,} rows and {frame.shape[1]:,} columns, but a table holds up to {MOST_STATES:,} true "
            f"states and {MOST_OUTCOMES:,} outcomes. {_HINT}"
        )
    index = None
    if _starts_with_names(frame, transpose):
        index, frame = table.verbatim(frame.columns[0]).map(text), frame.iloc[:, 1:]
        if frame.empty or not index.is_unique:
            raise InputError(f"a table needs one row for each true state, and columns of numbers. {_HINT}")
    try:
        numbers = pd.DataFrame(
            {name: as_numbers(frame[name], "the table") for name in frame},
            index=None if index is None else index.tolist(),
        )
    except InputError as error:
        raise InputError(f"{error} Only the first column may hold names; --ignore leaves one out. {_HINT}") from error
    numbers = _without_totals(numbers.T if transpose else numbers)
    if len(numbers) < 2:
        raise InputError("a table needs a header, and at least two true states.")
    read_as = f"true states {listing(numbers.index)}" if index is not None or transpose else "rows matched by position"
    notes.append(f"{read_as}; outcomes {listing(numbers.columns)}.")
    return _experiment(numbers, notes)


def check_header(frame: pd.DataFrame) -> None:
    """Refuse a file whose header could be its first row. Numbers that name outcomes are evenly spaced, as a rule."""
    first = str(frame.columns[0])
    if first.lower() in STATE_HEADERS or first == "column 1":
        return
    names = frame.columns[int(frame.iloc[:, 0].dtype.kind not in "iuf") :].astype(str)
    header = pd.to_numeric(names.str.replace(",", ".").str.removesuffix("%"), errors="coerce").to_numpy(float)
    if len(header) < 2 or not (header >= 0).all() or _is_run(header):
        return
    rows = frame.select_dtypes("number")
    if (rows % 1 == 0).all(axis=None):
        is_row = (header % 1 == 0).all() and (len(header) < 3 or np.ptp(np.diff(header)) > 0)
    else:
        is_row = np.isclose(header.sum(), [1, 100], rtol=ROUNDING).any()
    if is_row:
        raise InputError(
            f"its header ({listing(frame.columns, 4)}) looks like a row of the table. Add a header, or, if those "
            "numbers are names, start it with 'state' and name the rows in that column."
        )


def check_first_columns(experiments: Sequence[FiniteExperiment]) -> None:
    """Refuse two tables of counts whose rows have no names, if their first columns agree as names would."""
    a, b = (experiment.counts for experiment in experiments)
    if a is None or b is None or min(a.shape[1], b.shape[1]) < 3 or np.array_equal(a, b):
        return
    unnamed = all(isinstance(experiment.parameters, range) for experiment in experiments)
    if unnamed and len(set(a[:, 0])) == len(a) and sorted(a[:, 0]) == sorted(b[:, 0]):
        raise InputError(
            f"The first column, {experiments[0].outcomes[0]!r}, has the same numbers in both tables. If they name the "
            "true states, head it 'state'; if they are counts, put a column of names before it."
        )


def _experiment(numbers: pd.DataFrame, notes: list[str]) -> FiniteExperiment:
    totals = numbers.sum(axis=1)
    if (numbers % 1 == 0).all(axis=None) and (totals != 1).any():
        notes.append(f"read as counts, at least {totals.min():,.0f} for each state.")
        return FiniteExperiment.from_counts(numbers)
    for whole in (1, 100):
        if numbers.notna().all(axis=None) and np.allclose(totals, whole, rtol=ROUNDING):
            if not np.allclose(totals, 1):
                notes.append("rows rescaled to sum to exactly 1.")
            return FiniteExperiment(numbers.div(totals, axis=0))
    try:
        return FiniteExperiment(numbers)
    except InputError as error:
        raise InputError(f"{error} Give probabilities or whole counts. {_HINT}") from error


def _starts_with_names(frame: pd.DataFrame, transpose: bool) -> bool:
    """Text names the rows. So do numbers that are headed as states, run 0, 1, 2..., or spoil the sums."""
    first, numbers, axis = frame.iloc[:, 0], frame.select_dtypes("number"), int(not transpose)
    if first.dtype.kind not in "iuf":
        return True
    if not first.is_unique or frame.shape[1] < 3 or np.allclose(numbers.sum(axis=axis), 1, atol=ROUNDING):
        return False
    is_run = first.dtype.kind != "f" and _is_run(np.sort(first))
    rest_sum_to_one = np.allclose(numbers.iloc[:, 1:].sum(axis=axis), 1, atol=ROUNDING)
    return is_run or rest_sum_to_one or str(first.name).lower() in STATE_HEADERS


def _is_run(values: np.ndarray) -> bool:
    return bool(values[0] in (0, 1) and (np.diff(values) == 1).all())


def _without_totals(table: pd.DataFrame) -> pd.DataFrame:
    """Drop a last row and a column of totals. The column would pass for an outcome that says nothing."""
    if _MAYBE_TOTAL.fullmatch(str(table.index[-1])) and np.allclose(table[:-1].sum(), table.iloc[-1], rtol=ROUNDING):
        table = table.iloc[:-1]
    for name, column in table.items():
        if not _MAYBE_TOTAL.fullmatch(str(name)):
            continue
        if table.shape[1] > 2 and np.allclose(table.sum(axis=1) - column, column, rtol=ROUNDING):
            return table.drop(columns=name)
        if _TOTAL.fullmatch(str(name)):
            raise InputError(
                f"{name!r} is not the sum of the other outcomes. Add those that are missing, or remove it."
            )
    last = table.iloc[:, -1]
    if table.shape[1] > 2 and last.nunique() > 1 and (table.sum(axis=1) == 2 * last).all() and (last % 1 == 0).all():
        raise InputError(
            f"{last.name!r} is the sum of the other outcomes. Name it 'total', or move it from the end if it is one."
        )
    return table

"""Watch a shipped model's rows, batch after batch."""

import os
from collections.abc import Iterable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lecam.adaptation.monitoring import Tally, judge_batches, limits
from lecam.adaptation.watch import Watch
from lecam.api.result import load
from lecam.api.storage import Contents
from lecam.api.table_result import TableResult
from lecam.data.batches import Batching, ByPlace, ByTime, ByValue
from lecam.data.limits import answered_rows
from lecam.data.names import find, loose, require
from lecam.data.problem import group_codes
from lecam.data.stream import Stream
from lecam.data.table import Table
from lecam.errors import InputError
from lecam.results.monitoring import Monitoring

ROWS = 500
MOST_BATCHES = 50_000
ASSUMPTION = "The rows are independent, and any change that leaves the watched rates as they were is harmless."


def monitor(
    result: Any,
    data: Any,
    *,
    batch: str | None = None,
    time: str | None = None,
    every: str | float | None = None,
    rows: int | None = None,
    alpha: float = 0.05,
    tolerance: float = 0.03,
    plot: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    trusted: Iterable[Any] = (),
) -> Monitoring:
    """Say, for each batch of rows since shipping, whether the simulator still fits and what the risk is.

    `result` is a result for tables, or its folder. `data` is a table with all the rows so far, or a list of tables.
    The batches are the values of the column `batch`, in order of appearance; or `every` period of the column `time`
    ("day", "week", ..., or a number); or runs of so many `rows`. By default, each of several tables is a batch, and
    one table is cut into runs of 500.

    While no watched rate is further than `tolerance` from the fitted target's, the chance of ever raising the alarm
    is at most `alpha`, however many batches there are.
    """
    if sum(choice is not None for choice in (batch, time, rows)) > 1 or (every is not None and time is None):
        raise InputError("Give just one of batch, time and rows; every goes with time.")
    if not (isinstance(alpha, Real) and isinstance(tolerance, Real) and 0 < float(alpha) < 1 > float(tolerance) >= 0):
        raise InputError(f"alpha and tolerance must lie between 0 and 1, unlike {alpha!r} and {tolerance!r}.")
    result = load(result, trusted) if isinstance(result, str | os.PathLike) else result
    if not isinstance(result, TableResult):
        raise InputError("Only a result for tables can be monitored.")
    if not (sources := list(data) if isinstance(data, list | tuple) else [data]):
        raise InputError("There are no tables to monitor.")
    contents, watch, record = result.contents, result.watch, result.record

    as_text = [name for name in contents.as_text if loose(name) != loose(time or "")] + [batch] * bool(batch)
    tallies: dict[Any, Tally] = {}
    names: dict[Any, Any] = {}
    for number, source in enumerate(sources):
        stream = Stream(source, as_text, scheduler)
        batching = _batching(stream, batch, time, every, rows or (ROWS if len(sources) == 1 and rows is None else rows))
        every = batching.every if isinstance(batching, ByTime) else None
        count = partial(_count, contents, watch, batching)
        for counted in stream.map(count, answered_rows(len(watch.rates) + contents.predictor.outcome.count)):
            for key, tally in counted.items():
                own = key if batch or time else (number, key)
                tallies[own] = tallies[own] + tally if own in tallies else tally
                name = "" if batching is None or key is None else batching.name(key, tallies[own].rows)
                table = stream.head.name if isinstance(source, str | os.PathLike) else f"table {number + 1}"
                names[own] = name if own is key or len(sources) == 1 else f"{table} {name}".strip()
            if len(tallies) > MOST_BATCHES:
                raise InputError(f"There are over {MOST_BATCHES:,} batches; make them longer.")

    notes = []
    if (unplaced := tallies.pop(None, None)) is not None:
        notes.append(f"Rows with no {batch or time!r} are left out: {unplaced.rows:,}.")
    if contents.predictor.outcome.count and (new := sum((t.labelled[:, 1] < 0).sum() for t in tallies.values())):
        notes.append(f"Labelled rows of a class that the source lacks count as errors: {new:,}.")
    if not tallies:
        raise InputError(f"Column {batch or time!r} is empty.")
    ordered = [(names[key], tallies[key]) for key in (sorted(tallies) if time else tallies)]
    least_gap = float(limits(np.array([0.5]), watch.rows, len(watch.rates), alpha, tolerance)[1, 0] - 0.5)
    batches = judge_batches(record, contents.predictor, watch, ordered, alpha, tolerance)
    assumptions = [ASSUMPTION, *(record.assumptions if record.risk.basis else ())]
    found = Monitoring(
        record.verdict, record.settings.loss, record.settings.budget, alpha, least_gap, assumptions, notes, batches
    )
    if plot is not None:
        from lecam.report.monitor_plot import plot_monitoring

        plot_monitoring(found, plot)
    return found


def _batching(stream: Stream, batch: str | None, time: str | None, every: Any, rows: int | None) -> Batching | None:
    if batch is not None:
        return ByValue(require(batch, stream.header, stream.head.name))
    if time is None:
        return None if rows is None else ByPlace(rows)
    column = require(time, stream.header, stream.head.name)
    drawn = stream.sample(max(len(stream.head.frame), 10_000), seed=0)
    table = Table.of(drawn.cells, stream.as_text)
    stream.conventions = table.conventions  # the first rows alone may not show whether days or months come first
    return ByTime.of(table, column, every, drawn.total)


def _count(contents: Contents, watch: Watch, batching: Batching | None, table: Table) -> dict[Any, Tally]:
    """Tally a chunk's rows by batch; those in none go under None."""
    predictor, domain = contents.predictor, watch.gauges.domain
    x = predictor.encode(table.frame, table.name)
    scores = predictor.scores(x, domain)
    events, groups = watch.events(predictor, x, scores), group_codes(table.frame, contents.group)
    labelled = np.full((len(x), 3), np.nan)
    if (label := find(predictor.outcome.name, list(table.frame))) is not None:
        y = predictor.outcome.encode(table.frame[label], table.name)
        answers = predictor.decide(scores if domain == "target" else predictor.scores(x))
        units = table.frame.index if groups is None else groups >> 12  # which a float holds exactly
        labelled = np.column_stack([predictor.loss.values(answers, np.nan_to_num(y)), y, units])
    codes, keys = pd.factorize(batching.keys(table) if batching else np.zeros(len(x)))
    tallies = {}
    for code, own in pd.Series(codes).groupby(codes).indices.items():
        known = own[~np.isnan(labelled[own, 1])]
        own_groups = frozenset(() if groups is None else groups[own].tolist())
        tallies[keys[code] if code >= 0 else None] = Tally(len(own), events[own].sum(0), own_groups, labelled[known])
    return tallies

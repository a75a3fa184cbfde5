"""Watch a shipped model's rows, batch after batch."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lecam.adaptation.monitoring import Tally, judge_batches, limits
from lecam.adaptation.queue import fingerprints
from lecam.adaptation.watch import Watch
from lecam.api.result import load
from lecam.api.storage import Contents
from lecam.api.table_result import TableResult
from lecam.data.batches import Batching, ByPlace, ByTime, ByValue
from lecam.data.interpreting import Reading
from lecam.data.limits import answered_rows
from lecam.data.names import find, loose, require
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
    ("day" by default, "week", ..., or a number); or runs of so many `rows`. By default, each of several tables is a
    batch, and one table is cut into runs of 500.

    While no watched rate is further than `tolerance` from the fitted target's, the chance of ever raising the alarm
    is at most `alpha`, however many batches there are.
    """
    if sum(choice is not None for choice in (batch, time, rows)) > 1 or (every is not None and time is None):
        raise InputError("Give just one of batch, time and rows; every goes with time.")
    if not (
        isinstance(alpha, Real) and 0 < float(alpha) < 1 and isinstance(tolerance, Real) and 0 <= float(tolerance) < 1
    ):
        raise InputError(f"alpha and tolerance must lie between 0 and 1, unlike {alpha!r} and {tolerance!r}.")
    result = load(result, trusted) if isinstance(result, str | os.PathLike) else result
    if not isinstance(result, TableResult):
        raise InputError("Only a result for tables can be monitored.")
    if not (sources := list(data) if isinstance(data, list | tuple) else [data]):
        raise InputError("There are no tables to monitor.")
    contents, watch, record = result.contents, result.watch, result.record

    if rows is None and len(sources) == 1:
        rows = ROWS
    tallies: dict[Any, Tally] = {}
    names: dict[Any, str] = {}
    for number, source in enumerate(sources):
        stream = Stream(source, scheduler)
        batching, reading = _batching(stream, contents.reading(with_labels=True), batch, time, every, rows)
        table = stream.head.name if isinstance(source, str | os.PathLike) else f"table {number + 1}"
        is_apart = len(sources) > 1 and not (batch or time)  # then no batch spans two tables
        count, width = partial(_count, contents, watch, batching), len(watch.rates) + contents.predictor.outcome.count
        for counted in stream.map(count, reading, answered_rows(width)):
            for key, tally in counted.items():
                own = (number, key) if is_apart else key
                tallies[own] = tallies[own] + tally if own in tallies else tally
                name = "" if batching is None or key is None else batching.name(key, tallies[own].rows)
                names[own] = f"{table} {name}".strip() if is_apart else name
            if len(tallies) > MOST_BATCHES:
                raise InputError(f"There are over {MOST_BATCHES:,} batches; make them longer.")
    if time and len({isinstance(key, pd.Period) for key in tallies if key is not None}) > 1:
        raise InputError(f"Column {time!r} holds dates in some of the tables and numbers in others.")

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


def _batching(
    stream: Stream, reading: Reading, batch: str | None, time: str | None, every: Any, rows: int | None
) -> tuple[Batching | None, Reading]:
    """What makes a table's batches, if it is not one itself, and how to read it for that."""
    assert reading.as_text is not True and reading.needed is not None
    if batch is not None:
        column = require(batch, stream.header, stream.head.name)
        return ByValue(column), replace(reading, as_text=[*reading.as_text, column])
    if time is None:
        return None if rows is None else ByPlace(rows), reading
    column = require(time, stream.header, stream.head.name)
    as_text = [name for name in reading.as_text if loose(name) != loose(column)]
    cells = stream.sample(max(len(stream.head.frame), 10_000), seed=0).cells  # the first rows may all be of one day
    table = Table.of(cells, replace(reading, as_text=as_text, needed=[*reading.needed, column]))
    return ByTime.of(table, column, every), table.reading


def _count(contents: Contents, watch: Watch, batching: Batching | None, table: Table) -> dict[Any, Tally]:
    """Tally a chunk's rows by batch; those in none go under None."""
    predictor, domain = contents.predictor, watch.gauges.domain
    x, groups = predictor.encode(table.frame, table.name), contents.groups(table)
    if groups is None and watch.has_copies:
        groups = fingerprints(predictor, x)
    scores = predictor.scores(x, domain)
    events, labelled = watch.events(predictor, x, scores), np.full((len(x), 3), np.nan)
    if (label := find(predictor.outcome.name, list(table.frame))) is not None:
        y = predictor.outcome.encode(table.frame[label], table.name, is_part=True)
        answers = predictor.decide(scores if domain == "target" else predictor.scores(x))
        units = np.zeros(len(y)) if groups is None else groups % 2**52  # which a float holds exactly
        labelled = np.column_stack([predictor.loss.values(answers, np.nan_to_num(y)), y, units])
    codes, keys = pd.factorize(batching.keys(table) if batching else np.zeros(len(x)))
    tallies = {}
    for code, own in pd.Series(codes).groupby(codes).indices.items():
        known, sizes = own[~np.isnan(labelled[own, 1])], Counter([] if groups is None else groups[own].tolist())
        tallies[keys[code] if code >= 0 else None] = Tally(len(own), events[own].sum(0), sizes, labelled[known])
    return tallies

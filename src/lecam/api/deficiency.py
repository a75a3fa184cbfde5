"""Compare two instruments given as probability tables, tables of counts, or labelled data sets."""

import os
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from lecam.data import names
from lecam.data.files import Table, read_table
from lecam.data.findings import listing
from lecam.data.roles import why_identifier
from lecam.errors import InputError
from lecam.experiments import FiniteExperiment, discretise_samples, estimate_deficiency
from lecam.experiments.instruments import InstrumentComparison, Substitution
from lecam.experiments.tables import check_first_columns, check_header, from_table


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
    tables, ignored = zip(*(_read(source, ignore, label) for source in (first, second)), strict=True)
    if unknown := [name for name in ignore if not any(names.find(name, found) for found in ignored)]:
        raise InputError(f"Neither input has {listing(unknown)}, which was to be ignored.")
    titles = [table.name for table in tables] if tables[0].name != tables[1].name else ["A", "B"]
    notes, experiments = [], []
    for title, source, table, dropped in zip(titles, (first, second), tables, ignored, strict=True):
        frame, found = table.frame.drop(columns=dropped), list[str]()
        try:
            if label:
                experiments.append(_from_rows(frame, label, cells, seed, found))
            else:
                if isinstance(source, str | os.PathLike):
                    check_header(table.frame)
                experiments.append(from_table(table, frame, transpose, found))
        except InputError as error:
            raise InputError(f"{title}: {error}") from error
        notes += [f"{title}: {note}" for note in found]
    check_first_columns(experiments)
    a, b = experiments[0], experiments[0].align(_respelt(experiments[1], like=experiments[0]))
    if label:
        notes.append(
            "These figures concern the discretised experiments. Grouping rows into cells loses information "
            "on both sides, so they do not bound the deficiency of the raw data."
        )
    forward, backward = (
        Substitution(used, replaced, pair, estimate_deficiency(*pair, alpha=alpha, seed=seed), tolerance)
        for (used, replaced), pair in ((titles, (a, b)), (titles[::-1], (b, a)))
    )
    return InstrumentComparison(forward, backward, alpha, notes)


def _read(source: Any, ignore: Collection[str], label: str | None) -> tuple[Table, list[str]]:
    """The table, and its own spelling of the columns to ignore."""
    if isinstance(source, pd.DataFrame) and not label and not isinstance(source.index, pd.RangeIndex):
        source = source.rename_axis(index="state")
    source = np.array(source) if isinstance(source, list) else source
    columns = list(read_table(source, as_text=True).frame) if ignore else []
    ignored = [found for name in ignore if (found := names.find(name, columns))]
    return read_table(source, as_text=ignored), ignored


def _respelt(experiment: FiniteExperiment, like: FiniteExperiment) -> FiniteExperiment:
    """The experiment with the other's spelling of the true states, where they differ only by case or spaces."""
    if isinstance(experiment.parameters, range) or isinstance(like.parameters, range):
        return experiment
    places = names.locate(map(names.text, experiment.parameters), [names.text(state) for state in like.parameters])
    if sorted(places) != list(range(len(like.parameters))):
        return experiment
    states = [like.parameters[place] for place in places]
    if experiment.counts is None:
        return FiniteExperiment(experiment.probabilities, states, experiment.outcomes)
    return FiniteExperiment.from_counts(experiment.counts, states, experiment.outcomes)


def _from_rows(frame: pd.DataFrame, label: str, cells: int | None, seed: int, notes: list[str]) -> FiniteExperiment:
    label = names.require(label, list(frame), "it")
    if unlabelled := frame[label].isna().sum():
        notes.append(f"left out {unlabelled:,} rows without a label.")
    frame = frame.dropna(subset=label)
    readings = frame.drop(columns=label)
    if identifiers := [name for name, column in readings.items() if why_identifier(column)]:
        notes.append(f"left out {listing(identifiers)}, taken for identifiers.")
    if len(identifiers) == readings.shape[1]:
        raise InputError("no column of readings is left beside the label.")
    readings, classes = readings.drop(columns=identifiers), names.distinct(frame[label])
    labels = pd.Series(classes).iloc[names.codes(frame[label], [names.text(name) for name in classes]).astype(int)]
    experiment = discretise_samples(readings, labels, cells, seed=seed)
    counted = int(np.asarray(experiment.counts).sum())
    rest = f"; a classifier learnt the cells from the other {len(frame) - counted:,}" if counted < len(frame) else ""
    notes.append(
        f"readings {listing(readings.columns)}; {counted:,} rows counted in {len(experiment.outcomes)} cells{rest}."
    )
    return experiment

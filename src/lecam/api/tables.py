"""The main job, from tables to a result."""

import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lecam.adaptation.options import Options
from lecam.adaptation.queue import Queue
from lecam.adaptation.repairs import repair_gains
from lecam.adaptation.run import Adaptation, Progress, adapt
from lecam.adaptation.threads import second_thread
from lecam.adaptation.watch import FEWEST_ROWS, Watch
from lecam.api.inputs import Inputs, read_inputs
from lecam.api.result import Tables
from lecam.api.storage import Contents, check_savable
from lecam.api.table_result import TableResult, write_predictions
from lecam.data.files import Table
from lecam.data.limits import answered_rows
from lecam.data.names import find
from lecam.data.problem import Roles
from lecam.data.sampling import Sample
from lecam.data.trust import Trusted
from lecam.diagnosis.columns import column_shifts, profiles
from lecam.errors import InputError
from lecam.kernels import Chain
from lecam.kernels.saving import freeze, own_classes
from lecam.results import folder
from lecam.results.labels import with_labels_needed
from lecam.simulators.fitting import parse_kernel

MOST_PLOTTED = 36
MOST_TO_LABEL = MOST_WATCHED = 20_000


def transfer_tables(
    source: Any,
    target: Any,
    roles: Roles,
    more: dict[str, Any],
    output: str | os.PathLike[str] | None,
    overwrite: bool,
    random_sample: bool,
    progress: Progress,
    options: dict[str, Any],
) -> TableResult:
    """See `lecam.transfer`. `more` has its scheduler, pairs and train_labels."""
    settings = Options.of(options)
    pairs = more["pairs"] if isinstance(more["pairs"], tuple | list) else ()
    paths = folder.paths_among([source, target, more["train_labels"], *pairs, settings.kernel, settings.loss])
    if output is not None:
        folder.check_destination(Path(output), overwrite, paths)
    _check_savable(settings, must_save=output is not None)
    progress("Reading the tables")
    inputs = read_inputs(source, target, roles, settings.seed, **more)
    has_labels = inputs.target_labels is not None  # which refuses labels of another kind before the training

    adaptation = adapt(inputs.problem, settings, progress)
    progress("Writing the report")
    result = _assemble(inputs, roles, adaptation, paths)
    if has_labels or ("target_fitted" in inputs.rows and find(result.record.label, inputs.target.header)):
        result.take_labels(inputs.target, random_sample)
    if output is not None:
        result.save(output, overwrite=overwrite)
    return result


def _check_savable(options: Options, must_save: bool) -> None:
    kernel = parse_kernel(options.kernel)
    try:
        check_savable(options.learner, freeze(kernel) if isinstance(kernel, Chain) else [])
    except InputError as error:
        if must_save:
            raise
        warnings.warn(f"{error} The result will work, but only in this process.", stacklevel=3)


def _assemble(inputs: Inputs, roles: Roles, adaptation: Adaptation, paths: list[Path]) -> TableResult:
    problem, predictor, plan = inputs.problem, adaptation.predictor, adaptation.plan
    first, kernel, seed = plan.explanations.tried[0], adaptation.simulator.kernel, adaptation.record.settings.seed
    with second_thread(problem) as spare:
        repairs = spare.submit(_repairs, adaptation).result if spare else partial(_repairs, adaptation)
        queue, order = Queue.of(problem, predictor, seed)
        plotted = [shift.name for shift in column_shifts(problem, seed)[:MOST_PLOTTED]]
        contents = Contents(
            predictor,
            freeze(kernel),
            sorted(own_classes(kernel)),
            queue,
            profiles(problem, first, plotted, seed),
            problem.identifiers,
            [*roles.ignore, *problem.identifiers],
            problem.group,
        )
        watch = _watch(adaptation, problem.target[order[:MOST_WATCHED]])
        record = replace(adaptation.record, repairs=repairs(), rows=adaptation.record.rows | inputs.rows)
    tables: Tables = {
        folder.PREDICTIONS: _predictions(contents, inputs),
        folder.TO_LABEL: _to_label(inputs.table, order[:MOST_TO_LABEL], predictor.outcome.name),
    }
    trusted = Trusted(type(part) for part in kernel.modules())
    return TableResult(with_labels_needed(record, predictor.loss), contents, watch, tables, trusted, paths)


def _repairs(adaptation: Adaptation) -> dict[str, float]:
    remedy, first = adaptation.plan.assessed, adaptation.plan.explanations.tried[0]
    return repair_gains(adaptation.remedies, remedy, first) if remedy and first.kind == "sensor" else {}


def _watch(adaptation: Adaptation, target: Sample) -> Watch | None:
    """A blend has learned from these very rows, and would answer others differently, so the source model is watched."""
    remedy, surviving = adaptation.plan.assessed, adaptation.plan.explanations.surviving
    if target.unit_count < FEWEST_ROWS:
        return None
    if not remedy or not surviving or remedy.fitted.model is not adaptation.plan.model:
        return Watch.of(adaptation.predictor, target, "source")
    simulated = adaptation.remedies.judge(remedy).simulated(surviving[0].kernel, surviving[0].weights)
    return Watch.of(adaptation.predictor, target, "target", simulated)


def _predictions(contents: Contents, inputs: Inputs) -> pd.DataFrame | Callable[[Path], Any]:
    """The target's predictions or, if they are too many to hold, what reads it again and writes them."""
    x, stream, total = inputs.problem.target.x, inputs.target, inputs.rows["target"]
    if total == len(x) <= 2 * answered_rows(contents.predictor.outcome.count):
        return contents.tabulate(inputs.table, contents.predictor.scores(x), "target")
    stream.as_text = contents.as_text

    def write(path: Path) -> None:
        if write_predictions(contents, stream, path, checked=False)[0] != total:
            raise InputError(f"{stream.head.name} has changed since it was fitted, so the result cannot be saved.")

    return write


def _to_label(table: Table, order: np.ndarray, label: str) -> pd.DataFrame:
    """The target's rows in random order, each with its row number and an empty label."""
    rows, own_label = table.cells.frame.iloc[order], find(label, list(table.frame))
    columns = {name: cells for name, cells in rows.items() if name != own_label}
    return pd.DataFrame({"target_row": table.frame.index.to_numpy()[order] + 1} | columns | {label: None})

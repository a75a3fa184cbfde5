"""From a finished run on tables to its result."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from lecam.adaptation.queue import Queue
from lecam.adaptation.repairs import repair_gains
from lecam.adaptation.run import Adaptation
from lecam.adaptation.threads import ahead, second_thread
from lecam.adaptation.watch import FEWEST_ROWS, Watch
from lecam.api.inputs import Inputs
from lecam.api.storage import Contents
from lecam.api.table_result import TableResult, write_predictions
from lecam.data.files import Table
from lecam.data.limits import answered_rows
from lecam.data.names import find
from lecam.data.problem import Roles
from lecam.data.sampling import Sample
from lecam.data.trust import Trusted
from lecam.diagnosis.columns import column_shifts, profiles
from lecam.errors import InputError
from lecam.kernels.saving import freeze, own_classes
from lecam.results import folder
from lecam.results.labels import with_labels_needed

MOST_PLOTTED = 36
MOST_TO_LABEL = 20_000


def assemble(inputs: Inputs, roles: Roles, adaptation: Adaptation, paths: list[Path]) -> TableResult:
    """Add what the folder and the report need. `paths` are the input files, which saving must not replace."""
    problem, predictor, plan = inputs.problem, adaptation.predictor, adaptation.plan
    first, kernel, seed = plan.explanations.tried[0], adaptation.simulator.kernel, adaptation.record.settings.seed
    with second_thread(problem) as spare:
        repairs = ahead(spare, partial(_repairs, adaptation))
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
        watch = _watch(adaptation, problem.target[order[:MOST_TO_LABEL]])
        record = replace(adaptation.record, repairs=repairs(), rows=adaptation.record.rows | inputs.rows)
    predictions, scratch = _predictions(contents, inputs)
    tables = {
        folder.PREDICTIONS: predictions,
        folder.TO_LABEL: _to_label(inputs.table, order[:MOST_TO_LABEL], predictor.outcome.name),
    }
    trusted = Trusted(type(part) for part in kernel.modules())
    return TableResult(with_labels_needed(record, predictor.loss), contents, watch, tables, trusted, paths, scratch)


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


def _predictions(contents: Contents, inputs: Inputs) -> tuple[pd.DataFrame | Path, TemporaryDirectory | None]:
    """The target's predictions or, if they are too many to hold, their file and its temporary folder."""
    x = inputs.problem.target.x
    if inputs.rows["target"] == len(x) <= 2 * answered_rows(contents.predictor.outcome.count):
        return contents.tabulate(inputs.table, contents.predictor.scores(x), "target"), None
    path = Path((scratch := TemporaryDirectory(prefix="lecam-")).name, folder.PREDICTIONS)
    if write_predictions(contents, inputs.target, path, fitted=inputs.table.reading)[0] != inputs.rows["target"]:
        raise InputError(f"{inputs.table.name} changed while it was being read.")
    return path, scratch


def _to_label(table: Table, order: np.ndarray, label: str) -> pd.DataFrame:
    """The target's rows in random order, each with its row number and an empty label."""
    rows, own_label = table.cells.frame.iloc[order], find(label, list(table.frame))
    columns = {name: cells for name, cells in rows.items() if name != own_label}
    return pd.DataFrame({"target_row": table.frame.index.to_numpy()[order] + 1} | columns | {label: None})

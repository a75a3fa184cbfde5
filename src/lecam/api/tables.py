"""The main job, from tables to a result."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lecam.adaptation.options import Options
from lecam.adaptation.queue import Queue
from lecam.adaptation.repairs import repair_gains
from lecam.adaptation.run import Adaptation, Progress, adapt
from lecam.api.inputs import read_problem, target_labels
from lecam.api.storage import Contents, check_savable
from lecam.api.table_result import TableResult
from lecam.data.files import Table
from lecam.data.names import find
from lecam.data.problem import Problem, Roles
from lecam.data.trust import Trusted
from lecam.diagnosis.columns import column_shifts, profiles
from lecam.errors import InputError
from lecam.kernels import Chain
from lecam.kernels.saving import freeze, own_classes
from lecam.results import folder
from lecam.results.labels import with_labels_needed
from lecam.simulators.fitting import parse_kernel

MOST_PLOTTED = 36
MOST_TO_LABEL = 20_000


def transfer_tables(
    source: Any,
    target: Any,
    roles: Roles,
    pairs: tuple[Any, Any] | None,
    train_labels: Any,
    output: str | os.PathLike[str] | None,
    overwrite: bool,
    random_sample: bool,
    progress: Progress,
    options: dict[str, Any],
) -> TableResult:
    """See `lecam.transfer`."""
    settings = Options.of(options)
    inputs = folder.paths_among(
        [
            source,
            target,
            train_labels,
            *(pairs if isinstance(pairs, tuple | list) else ()),
            settings.kernel,
            settings.loss,
        ]
    )
    if output is not None:
        folder.check_destination(Path(output), overwrite, inputs)
    _check_savable(settings, must_save=output is not None)
    progress("Reading the tables")
    problem, table = read_problem(source, target, roles, pairs, train_labels)
    has_labels = target_labels(problem, table) is not None

    adaptation = adapt(problem, settings, progress)
    progress("Writing the report")
    result = _assemble(problem, table, roles, adaptation, inputs)
    if has_labels:
        result.certify(table, random_sample=random_sample)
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


def _assemble(problem: Problem, table: Table, roles: Roles, adaptation: Adaptation, inputs: list[Path]) -> TableResult:
    predictor, plan, seed = adaptation.predictor, adaptation.plan, adaptation.record.settings.seed
    first, kernel = plan.explanations.tried[0], adaptation.simulator.kernel
    repairs = {}
    if plan.assessed and first.kind == "sensor":
        repairs = repair_gains(adaptation.remedies, plan.assessed, first)
    record = with_labels_needed(replace(adaptation.record, repairs=repairs), predictor.loss)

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
    tables = {
        folder.PREDICTIONS: contents.tabulate(table, predictor.scores(problem.target.x), "target"),
        folder.TO_LABEL: _to_label(table, order[:MOST_TO_LABEL], predictor.outcome.name),
    }
    return TableResult(record, contents, tables, Trusted(type(part) for part in kernel.modules()), inputs)


def _to_label(table: Table, order: np.ndarray, label: str) -> pd.DataFrame:
    """The target's rows in random order, each with its row number and an empty label."""
    own_label = find(label, list(table.frame))
    columns = {
        name: table.verbatim(name).iloc[order].reset_index(drop=True) for name in table.frame if name != own_label
    }
    return pd.DataFrame({"target_row": order + 1} | columns | {label: None})

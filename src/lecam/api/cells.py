"""Carry cell types from one single-cell data set to another."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from lecam.adaptation.options import Options
from lecam.api.cell_result import CellResult
from lecam.data.findings import Finding
from lecam.data.names import find
from lecam.errors import InputError
from lecam.genomics.cells.files import CellData, open_cells
from lecam.genomics.cells.problem import labels_in
from lecam.genomics.cells.run import Run, run
from lecam.genomics.cells.simulator import Reading
from lecam.results import folder
from lecam.results.record import Record


def transfer_cells(
    source: Any,
    target: Any,
    label: str,
    *,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    layer: str | None = None,
    gene_column: str | None = None,
    max_risk: float | None = None,
    alpha: float = 0.05,
    tolerance: float = 0.15,
    gamma: float = 0.0,
    random_sample: bool = False,
    seed: int = 0,
    progress: Callable[[str], None] = lambda stage: None,
) -> CellResult:
    """Label the `target`'s cells with the types in the `source`'s `obs[label]`, or as "unknown".

    Each is an AnnData or the path of an .h5ad file, with raw counts; neither is changed. `layer` says where the counts
    are (a layer, "X" or "raw"), and `gene_column` which column of `var` names the genes, in whichever has it.

    If the target has the `label` column, it serves the certificate alone; partial labels certify only as a declared
    `random_sample`. `max_risk`, `alpha`, `tolerance` and `gamma` set the gate, as in `lecam.transfer`.

    With `output`, the result is saved there, with a labelled copy of the target; `overwrite` allows replacing an
    earlier one. This is a research tool, not validated for clinical use.
    """
    if not isinstance(label, str):
        raise InputError(f"label must be the name of a column of the source's obs, not a {type(label).__name__}.")
    options = Options(max_risk=max_risk, alpha=alpha, tolerance=tolerance, gamma=gamma, seed=seed)
    inputs = folder.paths_among([source, target])
    if output is not None:
        folder.check_destination(Path(output), overwrite, inputs)
    progress("Reading the cells")
    with open_cells(source, "source", layer) as ours, open_cells(target, "target", layer) as theirs:
        if layer not in (None, ours.place, theirs.place):
            raise InputError(f"Neither {ours.name} nor {theirs.name} has a layer {layer!r}.")
        done = run(ours, theirs, label, Reading(layer, gene_column), options, progress)
    result = CellResult.of(replace(done, record=_with_own_labels(done, theirs, random_sample)), target, theirs, inputs)
    if output is not None:
        result.save(output, overwrite=overwrite)
    return result


def _with_own_labels(done: Run, target: CellData, random_sample: bool) -> Record:
    """Certify with the target's labels, if it has any. Ones from another vocabulary are no reason to lose the run."""
    record, queue = done.record, done.contents.queue
    if find(record.label, list(target.obs)) is None:
        return record
    try:
        y = done.contents.model.outcome(record.label).encode(labels_in(target, record.label), target.name)
    except InputError as error:
        return replace(record, label_findings=[Finding("other_labels", f"{error} They were not used.")])
    return queue.certified(record, queue.answers, y, random_sample)

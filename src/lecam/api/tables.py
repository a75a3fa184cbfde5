"""The main job, from tables to a result."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lecam.adaptation.options import Options
from lecam.api.inputs import read_inputs
from lecam.api.storage import check_savable
from lecam.api.table_result import TableResult
from lecam.data.names import find
from lecam.data.problem import Roles
from lecam.errors import InputError
from lecam.results import folder


def transfer_tables(
    source: Any,
    target: Any,
    roles: Roles,
    more: dict[str, Any],
    output: str | os.PathLike[str] | None,
    overwrite: bool,
    random_sample: bool,
    progress: Callable[[str], None],
    options: dict[str, Any],
) -> TableResult:
    """See `lecam.transfer`. `more` has its scheduler, pairs and train_labels."""
    settings = Options.of(options)
    pairs = more["pairs"] if isinstance(more["pairs"], tuple | list) else ()
    paths = folder.paths_among([source, target, more["train_labels"], *pairs, settings.kernel, settings.loss])
    if output is not None:
        folder.check_destination(Path(output), overwrite, paths)
    if settings.kernel != "auto" or not isinstance(settings.learner, str):
        _check_savable(settings, must_save=output is not None)
    progress("Reading the tables")
    inputs = read_inputs(source, target, roles, settings.seed, **more)
    has_labels = inputs.target_labels is not None  # which refuses labels of another kind before the training

    from lecam.adaptation.run import adapt  # only now, so that bad input is refused without waiting for torch
    from lecam.api.assembly import assemble

    adaptation = adapt(inputs.problem, settings, progress)
    progress("Writing the report")
    result = assemble(inputs, roles, adaptation, paths)
    if has_labels or ("target_fitted" in inputs.rows and find(result.record.label, inputs.target.header)):
        result.take_labels(inputs.target, random_sample)
    if output is not None:
        result.save(output, overwrite=overwrite)
    return result


def _check_savable(options: Options, must_save: bool) -> None:
    from lecam.kernels import Chain
    from lecam.kernels.saving import freeze
    from lecam.simulators.fitting import parse_kernel

    kernel = parse_kernel(options.kernel)
    try:
        check_savable(options.learner, freeze(kernel) if isinstance(kernel, Chain) else [])
    except InputError as error:
        if must_save:
            raise
        warnings.warn(f"{error} The result will work, but only in this process.", stacklevel=3)

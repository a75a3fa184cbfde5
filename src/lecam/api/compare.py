"""Compare all strategies on one's own data."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from lecam.adaptation.comparison import contenders, scored
from lecam.adaptation.options import Options
from lecam.adaptation.run import Progress, adapt
from lecam.api.inputs import read_inputs
from lecam.data.kinds import NO_LABEL, are_images
from lecam.data.problem import Roles
from lecam.errors import InputError
from lecam.learners.models import score_in_blocks


def compare(
    source: Any,
    target: Any,
    label: str | None = None,
    *,
    task: str | None = None,
    id: Sequence[str] = (),
    ignore: Sequence[str] = (),
    feature: Sequence[str] = (),
    group: str | None = None,
    progress: Progress = lambda stage: None,
    **options: Any,
) -> pd.DataFrame:
    """One row per strategy: its `risk` on the target's labelled rows, with an interval, and its `departure`.

    The labels only score. Without any, the risks are NaN, since nothing can rank the strategies; `departure`,
    the mean loss between a strategy's answers and lecam's, still shows how much the choice matters. The last row
    is what `transfer` would deploy, and `attrs` says which strategy that is. The arguments are those of `transfer`.
    """
    if are_images(source, target, label=label, id=id, ignore=ignore, feature=feature, group=group):
        from lecam.api.images import compare_images

        return compare_images(source, target, progress, options)
    if label is None:
        raise InputError(NO_LABEL)
    settings = Options.of(options)
    progress("Reading the tables")
    inputs = read_inputs(source, target, Roles(label, task, id, ignore, feature, group), settings.seed)
    problem, y = inputs.problem, inputs.target_labels
    if len(problem.target) < 10:
        raise InputError(f"Comparing strategies takes at least 10 target rows, not {len(problem.target)}.")
    adaptation = adapt(problem, settings, progress)
    progress("Training the other strategies")
    loss, x = adaptation.remedies.loss, problem.target.x
    answers = {c.name: loss.decide(score_in_blocks(c, x), c.shares) for c in contenders(adaptation)}
    return scored(answers, adaptation.record, loss, y, problem.target.units)

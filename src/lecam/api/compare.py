"""Compare all strategies on one's own data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lecam.adaptation.comparison import contenders
from lecam.adaptation.options import Options
from lecam.adaptation.run import Progress, adapt
from lecam.api.inputs import read_problem, target_labels
from lecam.data.problem import Roles
from lecam.errors import InputError
from lecam.risk.labelled import labelled_risk


def compare(
    source: Any,
    target: Any,
    label: str,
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
    settings = Options.of(options)
    progress("Reading the tables")
    problem, table = read_problem(source, target, Roles(label, task, id, ignore, feature, group))
    if len(problem.target) < 10:
        raise InputError(f"Comparing strategies takes at least 10 target rows, not {len(problem.target)}.")
    y = target_labels(problem, table)
    adaptation = adapt(problem, settings, progress)
    progress("Training the other strategies")
    loss, x = adaptation.remedies.loss, problem.target.x
    answers = {c.name: loss.decide(c.scores(x), c.shares) for c in contenders(adaptation)}
    rows = []
    for name, answer in answers.items():
        row = {"strategy": name, "risk": np.nan, "lower": np.nan, "upper": np.nan}
        if y is not None:
            known = ~np.isnan(y)
            losses = loss.values(answer[known], y[known])
            risk = labelled_risk(loss, losses, y[known], problem.target.units[known], settings.alpha)
            row |= (
                {"risk": risk.estimate, "lower": risk.lower, "upper": risk.upper} if risk else {"risk": losses.mean()}
            )
        rows.append(row | {"departure": loss.values(answer, answers["lecam"]).mean()})
    frame = pd.DataFrame(rows)
    labelled = 0 if y is None else int((~np.isnan(y)).sum())
    frame.attrs = {"loss": loss.name, "chosen": adaptation.plan.strategy, "labelled_rows": labelled}
    return frame

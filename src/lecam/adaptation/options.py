"""The user's choices for the main job, checked before any work starts."""

import os
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd

from lecam.data.files import read_table
from lecam.data.findings import listing
from lecam.data.names import locate, text
from lecam.data.outcome import Outcome
from lecam.data.schema import as_numbers
from lecam.errors import InputError
from lecam.risk.losses import FOR_CLASSES, FOR_NUMBERS, Loss

ASSUMPTIONS = ("sensor", "population", "class-shares")
_ALIASES = {"error": "error_rate", "balanced": "balanced_error", "mae": "absolute_error", "mse": "squared_error"}


@dataclass(frozen=True)
class Options:
    """See `lecam.transfer` for what each means."""

    kernel: Any = "auto"
    fit_kernel: bool | None = None
    learner: Any = "auto"
    assume: str | None = None
    loss: Any = None
    max_risk: float | None = None
    alpha: float = 0.05
    tolerance: float = 0.15
    gamma: float = 0.0
    seed: int = 0

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> Self:
        """Options from keywords; one that is None takes its default."""
        keywords = {name: value for name, value in keywords.items() if value is not None}
        if unknown := keywords.keys() - cls.__dataclass_fields__.keys():
            raise InputError(f"There is no option {listing(unknown)}; try {', '.join(cls.__dataclass_fields__)}.")
        return cls(**keywords)

    def __post_init__(self) -> None:
        if self.assume not in (None, *ASSUMPTIONS):
            raise InputError(f"assume must be one of {', '.join(ASSUMPTIONS)}, not {self.assume!r}.")
        for name, top in (("alpha", 1), ("tolerance", 1), ("max_risk", np.inf), ("gamma", np.inf)):
            value = getattr(self, name)
            if (name, value) not in (("max_risk", None), ("gamma", 0)) and not (
                isinstance(value, Real) and 0 < float(value) < top
            ):
                limit = f" and below {top}" if top < np.inf else ""
                raise InputError(f"{name} must be a finite number above 0{limit}, not {value!r}.")
        if not isinstance(self.seed, Integral) or not 0 <= self.seed < 2**31:
            raise InputError(f"seed must be a whole number from 0 to 2**31 - 1, not {self.seed!r}.")

    def loss_for(self, outcome: Outcome) -> Loss:
        """The loss that was named, or else the task's default."""
        allowed = FOR_CLASSES if outcome.count else FOR_NUMBERS
        name = allowed[0] if self.loss is None else self.loss
        if isinstance(name, str):
            name = name.lower().replace("-", "_").removeprefix("mean_")
            name = _ALIASES.get(name, name)
        if isinstance(name, str) and name in allowed:
            loss = Loss(name, 1 - np.eye(outcome.count) if outcome.count else None)
        elif outcome.count and (not isinstance(name, str) or os.path.splitext(name)[1]):  # noqa: PTH122
            loss = Loss("cost", _cost_matrix(self.loss, outcome))
        else:
            more = ", or a table of costs" if outcome.count else ""
            raise InputError(f"For {outcome.task} the loss must be {' or '.join(allowed)}{more}, not {self.loss!r}.")
        if self.max_risk is not None and loss.bound is not None and self.max_risk >= loss.bound:
            raise InputError(f"max_risk must be below {loss.bound:g}, the worst possible; for 5%, give 0.05.")
        return loss


def _cost_matrix(costs: Any, outcome: Outcome) -> np.ndarray:
    """Costs[true, predicted], from an array in class order or a table whose first column names the true class."""
    names = [text(value) for value in outcome.classes or ()]
    if isinstance(costs, list | tuple | np.ndarray):
        cells = np.array(costs, dtype=object)  # rows of unequal length stay lists, and so become NaN
        matrix = pd.to_numeric(cells.ravel(), errors="coerce").astype(float).reshape(cells.shape)
    else:
        square = hasattr(costs, "reset_index") and costs.shape[1] == len(names)
        frame = read_table(costs.rename_axis("true class") if square else costs).frame
        spelt = [text(value) for value in outcome.spellings or ()]
        rows = locate(names, [text(value) for value in frame.iloc[:, 0]])
        columns = np.maximum(locate(names, list(frame)[1:]), locate(spelt, list(frame)[1:]))
        if min(*rows, *columns) < 0:
            raise InputError(f"The table of costs needs a row and a column for each class: {listing(names, 20)}.")
        matrix = np.column_stack([as_numbers(frame.iloc[rows, 1 + j], "the costs") for j in columns])
    if matrix.shape != (len(names),) * 2 or not (np.isfinite(matrix) & (matrix >= 0)).all() or not matrix.any():
        raise InputError(f"Costs must form a {len(names)} by {len(names)} table of numbers, not negative or all zero.")
    return matrix

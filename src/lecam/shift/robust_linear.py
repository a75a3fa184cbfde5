"""Linear models that minimise the KL-robust risk."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from lecam.errors import InputError
from lecam.shift.checks import centre_and_scale, encode, number, numbers, same_length
from lecam.shift.robust import RobustRisk, kl_robust_risk

RowLoss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From scores, (outputs, rows), to each row's loss and its derivatives in the scores."""


@dataclass(frozen=True, eq=False)
class RobustLinearModel:
    """A fitted model in the data's units, with its robust risk on the training rows.

    `coefficients` is (outputs, columns): one output for regression or two classes, otherwise one per class.
    """

    coefficients: np.ndarray
    intercepts: np.ndarray
    classes: np.ndarray | None
    risk: RobustRisk
    converged: bool
    steps: int

    @property
    def assumption(self) -> str:
        """What must hold for `risk` to bound the target risk."""
        return self.risk.assumption

    def predict(self, features: Any) -> np.ndarray:
        """Predict each row's outcome or class."""
        if self.classes is None:
            return self._scores(features)[:, 0]
        return self.classes[self.predict_proba(features).argmax(axis=1)]

    def predict_proba(self, features: Any) -> np.ndarray:
        """Give class probabilities, (rows, classes). They are cautious rather than calibrated."""
        if self.classes is None:
            raise InputError("A regression has no class probabilities.")
        scores = self._scores(features)
        return softmax(np.hstack([0 * scores, scores]) if len(self.classes) == 2 else scores, axis=1)

    def _scores(self, features: Any) -> np.ndarray:
        rows = numbers(features, "features", 2)
        if rows.shape[1] != self.coefficients.shape[1]:
            raise InputError(f"features has {rows.shape[1]} columns, not {self.coefficients.shape[1]}.")
        return rows @ self.coefficients.T + self.intercepts


def fit_robust_linear(
    features: Any,
    outcomes: ArrayLike,
    radius: float,
    *,
    loss: Literal["logistic", "squared"] = "logistic",
    penalty: float = 0.0,
) -> RobustLinearModel:
    """Minimise the worst mean loss within a KL radius, plus penalty/2·|standardised coefficients|².

    Assumes that the target reweights these rows, with KL(target || rows) <= radius. A radius of 0 gives
    ordinary logistic or least-squares regression; a large one leaves a classifier that predicts nothing.
    """
    rows, radius, penalty = (
        numbers(features, "features", 2),
        number(radius, "radius"),
        number(penalty, "penalty"),
    )
    classes, offset, unit = None, 0.0, 1.0
    if loss == "logistic":
        classes, (values,) = encode(outcomes=outcomes)
        if len(classes) < 2:
            raise InputError("outcomes must have at least two classes.")
        row_loss = _binary_loss(values) if len(classes) == 2 else _multinomial_loss(values)
    elif loss == "squared":
        values = numbers(outcomes, "outcomes")
        offset, unit = map(float, centre_and_scale(values))
        row_loss = _squared_loss((values - offset) / unit)
    else:
        raise InputError(f"loss must be 'logistic' or 'squared', not {loss!r}.")
    same_length(features=rows, outcomes=values)
    centre, scale = centre_and_scale(rows)
    design = np.vstack([((rows - centre) / scale).T, np.ones(len(rows))])
    ridge = np.r_[np.full(rows.shape[1], penalty), 0.0]

    def objective(flat: np.ndarray, radius: float) -> tuple[float, np.ndarray]:
        parameters = flat.reshape(-1, len(design))
        losses, slopes = row_loss(parameters @ design)
        worst = kl_robust_risk(losses, radius)  # The gradient is that at the worst weights (Danskin).
        gradient = (slopes * worst.weights) @ design.T / len(rows) + ridge * parameters
        return worst.value + np.sum(ridge * parameters**2) / 2, gradient.ravel()

    def solve(start: np.ndarray, radius: float, **options: float) -> Any:
        return minimize(objective, start, (radius,), jac=True, method="L-BFGS-B", options=options)

    # At zero all logistic losses tie and the robust risk has a kink, so start near the ordinary fit.
    outputs = len(classes) if classes is not None and len(classes) > 2 else 1
    ordinary = solve(np.zeros(outputs * len(design)), 0.0, maxiter=10)
    solution = solve(ordinary.x, radius, maxiter=2000, ftol=1e-13, gtol=1e-7)
    parameters = solution.x.reshape(outputs, -1)
    risk = kl_robust_risk(unit**2 * row_loss(parameters @ design)[0], radius)
    coefficients = unit * parameters[:, :-1] / scale
    intercepts = offset + unit * parameters[:, -1] - coefficients @ centre
    return RobustLinearModel(coefficients, intercepts, classes, risk, bool(solution.success), solution.nit)


def _binary_loss(labels: np.ndarray) -> RowLoss:
    against = 1.0 - 2 * labels

    def loss(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shortfall = against * scores
        return np.logaddexp(0, shortfall[0]), against * expit(shortfall)

    return loss


def _multinomial_loss(labels: np.ndarray) -> RowLoss:
    truth = labels, np.arange(len(labels))

    def loss(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs = log_softmax(scores, axis=0)
        slopes = np.exp(logs)
        slopes[truth] -= 1
        return -logs[truth], slopes

    return loss


def _squared_loss(outcomes: np.ndarray) -> RowLoss:
    return lambda scores: ((scores[0] - outcomes) ** 2, 2 * (scores - outcomes))

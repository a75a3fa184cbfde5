"""Bound target error by how much more a critic can disagree with the model there (Rosenfeld & Garg)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from lecam.shift.checks import centre_and_scale, encode, level, number, same_length, samples

# How much agreeing on the source counts against disagreeing on the target; one critic is trained for each.
_AGREEMENT_WEIGHTS = (0.5, 1.0, 2.0, 4.0, 8.0)
_RIDGE = 1e-5


@dataclass(frozen=True)
class DisagreementBound:
    """A one-sided bound on target error: the sum of three terms."""

    source_error: float
    discrepancy: float
    margin: float
    assumption: str = (
        "Critic dominance: the critic's disagreement with the model grows from source to target at least as "
        "much as the true labels' does. A weak critic, or a change in labels alone, makes it too small."
    )

    @property
    def upper(self) -> float:
        """The bound on target error."""
        return float(np.clip(self.source_error + self.discrepancy + self.margin, 0, 1))


def disagreement_bound(
    source_error: float,
    *,
    source_disagreement: float,
    target_disagreement: float,
    source_rows: int,
    target_rows: int,
    alpha: float = 0.05,
) -> DisagreementBound:
    """Compute the bound from a critic of your own, measured on rows that trained neither it nor the model.

    Assumes critic dominance: no smaller a rise in disagreement than the true labels have.
    """
    variance = 4 / number(source_rows, "source_rows", 1) + 1 / number(target_rows, "target_rows", 1)
    return DisagreementBound(
        number(source_error, "source_error", 0, 1),
        number(target_disagreement, "target_disagreement", 0, 1)
        - number(source_disagreement, "source_disagreement", 0, 1),
        float(np.sqrt(variance * np.log(1 / level(alpha)) / 2)),
    )


def fit_disagreement_bound(
    model: Any, source: Any, source_labels: ArrayLike, target: Any, *, alpha: float = 0.05, seed: int = 0
) -> DisagreementBound:
    """Train a linear critic on half of the rows, and bound the error of `model.predict` with the other half.

    Assumes critic dominance, which is plausible when the labels are close to linear in the features (for a
    network, pass its last layer and that layer's inputs). The model must not have been trained on these rows.
    """
    source_rows, target_rows = samples(source, target, 10)
    if hasattr(source, "columns") and hasattr(target, "columns"):
        target = target[list(source.columns)]
    classes, (labels, on_source, on_target) = encode(
        source_labels=source_labels,
        source_predictions=model.predict(source),
        target_predictions=model.predict(target),
    )
    same_length(source=source_rows, source_labels=labels)
    rows, predicted = np.vstack([source_rows, target_rows]), np.r_[on_source, on_target]
    centre, scale = centre_and_scale(rows)
    design = np.column_stack([(rows - centre) / scale, np.ones(len(rows))])
    rng = np.random.default_rng(seed)
    fit_source, test_source = np.array_split(rng.permutation(len(source_rows)), 2)
    fit_target, test_target = np.array_split(len(source_rows) + rng.permutation(len(target_rows)), 2)

    disagreements = [np.zeros(len(rows), dtype=bool)]  # The model is a critic of itself.
    for weight in _AGREEMENT_WEIGHTS if len(classes) > 1 else ():
        critic = _train_critic(design, np.eye(len(classes))[predicted], fit_source, fit_target, weight)
        disagreements.append((design @ critic).argmax(axis=1) != predicted)
    best = max(disagreements, key=lambda differs: differs[fit_target].mean() - differs[fit_source].mean())
    return disagreement_bound(
        np.mean(on_source[test_source] != labels[test_source]),
        source_disagreement=best[test_source].mean(),
        target_disagreement=best[test_target].mean(),
        source_rows=len(test_source),
        target_rows=len(test_target),
        alpha=alpha,
    )


def _train_critic(
    design: np.ndarray, predicted: np.ndarray, source: np.ndarray, target: np.ndarray, weight: float
) -> np.ndarray:
    """Minimise a convex loss: agree with the one-hot predictions on the source, differ on the target."""
    shape = design.shape[1], predicted.shape[1]
    source_design, target_design, agreed = design[source], design[target], predicted[source]
    contrast = (predicted[target] * shape[1] - 1) / (shape[1] - 1)  # The predicted logit less the others' mean.

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        critic = flat.reshape(shape)
        logs = log_softmax(source_design @ critic, axis=1)
        lead = np.einsum("ij,ij->i", target_design @ critic, contrast)
        value = np.logaddexp(0, lead).mean() - weight * np.sum(logs * agreed) / len(source)
        gradient = target_design.T @ (expit(lead)[:, None] * contrast) / len(target)
        gradient += weight * source_design.T @ (np.exp(logs) - agreed) / len(source)
        return value + _RIDGE * flat @ flat / 2, gradient.ravel() + _RIDGE * flat

    start = np.zeros(shape).ravel()
    return minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 300}).x.reshape(shape)

"""Prediction-powered estimates: many predicted losses, corrected by a few observed ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from lecam.errors import InputError
from lecam.shift.checks import level, number, numbers, same_length


@dataclass(frozen=True)
class PoweredRisk:
    """An unbiased estimate of target risk, which may fall outside the loss's range, and one-sided margins."""

    estimate: float
    finite_margin: float
    """Valid at any sample size, but wide."""
    normal_margin: float
    """Asymptotic: with few labels or rare errors it is too small, so never gate on it."""
    assumption: str = (
        "The labelled and the unlabelled rows are separate random samples of the target, and neither was "
        "used to fit the model or its predicted losses. Nothing is assumed about the shift."
    )


def prediction_powered_risk(
    losses: ArrayLike,
    predicted_losses: ArrayLike,
    unlabelled_predicted_losses: ArrayLike,
    *,
    max_loss: float = 1.0,
    alpha: float = 0.05,
) -> PoweredRisk:
    """Average the predicted loss over unlabelled target rows, and add its mean error on labelled ones.

    Assumes two separate random samples of the target. The predictions need not be right: for error rate,
    1 minus the top probability will do, and better predictions only narrow the normal margin.
    """
    bounded = 1, 0, number(max_loss, "max_loss")
    observed = numbers(losses, "losses", *bounded)
    predicted = numbers(predicted_losses, "predicted_losses", *bounded)
    unlabelled = numbers(unlabelled_predicted_losses, "unlabelled_predicted_losses", *bounded)
    same_length(losses=observed, predicted_losses=predicted)
    if min(len(observed), len(unlabelled)) < 2:
        raise InputError("Need at least two labelled and two unlabelled rows.")
    errors = observed - predicted
    variance = unlabelled.var(ddof=1) / len(unlabelled) + errors.var(ddof=1) / len(errors)
    squared_ranges = 1 / len(unlabelled) + 4 / len(errors)
    return PoweredRisk(
        estimate=float(unlabelled.mean() + errors.mean()),
        finite_margin=max_loss * float(np.sqrt(squared_ranges * np.log(1 / level(alpha)) / 2)),
        normal_margin=float(ndtri(1 - alpha) * np.sqrt(variance)),
    )

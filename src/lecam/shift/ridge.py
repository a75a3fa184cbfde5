"""Fit a score that is linear in blocks of features, and give each row the score it would get if left out.

Each block has a ridge penalty of its own, set by maximising the evidence (MacKay's update), so blocks that do
not help are switched off without a search. Held-out scores take one Newton step away from each row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lecam.shift.features import FeatureMap

Loss = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]
"""From the rows' scores to the total loss, on a log-likelihood scale, and each row's two derivatives."""

_MAX_STEPS = 30
_PENALTY_RANGE = (1e-3, 1e9)
# Degrees of freedom charged to every block, so that one stays on only if it stands clear of chance.
_BLOCK_COST = 1.5


@dataclass(frozen=True, eq=False)
class Score:
    """A fitted score: `held_out` at the rows that fitted it, `predict` at any others."""

    held_out: np.ndarray
    predict: Callable[[np.ndarray], np.ndarray]


def fit_score(rows: np.ndarray, maps: Sequence[FeatureMap], loss: Loss, pilot: Loss | None = None) -> Score:
    """Minimise the loss over an intercept and the features, by damped Newton steps.

    A loss that is not a likelihood has no evidence. Give it a `pilot` that is one and agrees with it near
    zero: the penalties are then set once, from the pilot.
    """
    blocks = [feature_map(rows) for feature_map in maps]
    block_of = np.repeat(np.arange(len(blocks) + 1), [1, *(block.shape[1] for block in blocks)])
    design = np.hstack([np.ones((len(rows), 1), rows.dtype), *blocks])
    centre = design.mean(axis=0) * (block_of > 0).astype(rows.dtype)
    design -= centre
    # Blocks are scaled to a total variance of 1, which makes one range of penalties fit all.
    variances = np.bincount(block_of, np.einsum("ij,ij->j", design, design) / len(rows))
    scale = np.where(variances > 1e-10, variances, np.inf)[block_of].astype(rows.dtype) ** -0.5
    design *= scale

    def evaluate(coefficients: np.ndarray) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
        scores = (design @ coefficients.astype(design.dtype)).astype(float)
        return scores, *loss(scores)

    coefficients, penalties = np.zeros(len(block_of)), np.r_[_PENALTY_RANGE[0], np.ones(len(blocks))]
    scores, value, slope, curvature = evaluate(coefficients)
    scaled = np.empty_like(design)

    def quadratic_model(slope: np.ndarray, curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        np.multiply(design, np.sqrt(curvature).astype(design.dtype)[:, None], out=scaled)
        hessian = _semidefinite(scaled.T @ scaled)
        return hessian, hessian @ coefficients - slope.astype(design.dtype) @ design

    if pilot:
        penalties = _tune(*quadratic_model(*pilot(scores)[1:]), block_of, penalties, updates=12)
    for _ in range(_MAX_STEPS):
        hessian, pull = quadratic_model(slope, curvature)
        penalties = _tune(hessian, pull, block_of, penalties, updates=0 if pilot else 3)
        ridge = penalties[block_of]
        covariance = np.linalg.inv(hessian + np.diag(ridge))
        step = covariance @ pull - coefficients
        gain = step @ (hessian @ step + ridge * step) / 2
        before = value + ridge @ coefficients**2 / 2
        for _ in range(20):
            scores, value, slope, curvature = evaluate(coefficients + step)
            if value + ridge @ (coefficients + step) ** 2 / 2 <= before:
                break
            step /= 2
        coefficients = coefficients + step
        if gain < 0.1:  # In nats: far inside the sampling error.
            break
    design[:, 0] = 0  # The intercept stays put: the sizes of the samples are fixed, not observed.
    leverage = np.einsum("ij,ij->i", np.matmul(design, covariance.astype(design.dtype), out=scaled), design)
    held_out = scores + slope * leverage / np.maximum(1 - curvature * leverage, 0.05)

    def predict(x: np.ndarray) -> np.ndarray:
        features = np.hstack([np.ones((len(x), 1), x.dtype), *(feature_map(x) for feature_map in maps)])
        return (features - centre) @ (scale * coefficients)

    return Score(held_out, predict)


def _semidefinite(gram: np.ndarray) -> np.ndarray:
    """Lift the diagonal by the rounding error of single precision, so that collinear features are safe."""
    return gram.astype(float) + np.diag(1e-5 * gram.diagonal())


def _tune(
    hessian: np.ndarray, pull: np.ndarray, block_of: np.ndarray, penalties: np.ndarray, updates: int
) -> np.ndarray:
    """Update the blocks' penalties on the quadratic model of the loss. The intercept's stays as it is."""
    for _ in range(updates):
        covariance = np.linalg.inv(hessian + np.diag(penalties[block_of]))
        freedom = np.bincount(block_of, 1 - penalties[block_of] * covariance.diagonal())
        size = np.bincount(block_of, (covariance @ pull) ** 2)
        penalties = np.r_[penalties[0], ((freedom + _BLOCK_COST) / (size + 1e-18))[1:].clip(*_PENALTY_RANGE)]
    return penalties

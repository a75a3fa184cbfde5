"""Bound target risk by source risk plus a distance between the domains."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lecam.errors import InputError
from lecam.shift.checks import encode, number, same_length, samples

_FOLDS = 5


@dataclass(frozen=True)
class TotalVariationBound:
    """The range of target risks that a total variation allows."""

    lower: float
    upper: float
    assumption: str = (
        "The given total variation is at least that between the joint laws of features and label "
        "(of the features alone under covariate shift). Samples can only show it from below."
    )


@dataclass(frozen=True)
class HDeltaHBound:
    """Target error <= source_risk + divergence / 2 + joint_risk. The last, lambda, needs target labels."""

    source_risk: float
    divergence: float
    joint_risk: float | None
    assumption: str = (
        "The trained discriminator attains the H-delta-H divergence, which it can only underestimate. "
        "The terms are cross-validated estimates, without a margin for sampling error."
    )

    @property
    def known_part(self) -> float:
        """The terms that need no target labels. Alone, they bound nothing."""
        return self.source_risk + self.divergence / 2

    @property
    def upper(self) -> float | None:
        """The bound, or None while lambda is unknown."""
        return None if self.joint_risk is None else min(self.known_part + self.joint_risk, 1.0)

    def __str__(self) -> str:
        joint = "unknown without target labels" if self.joint_risk is None else f"{self.joint_risk:.3f}"
        return f"target error <= {self.source_risk:.3f} + {self.divergence:.3f}/2 + lambda ({joint})"


def total_variation_bound(source_risk: float, total_variation: float, *, max_loss: float = 1.0) -> TotalVariationBound:
    """Give source_risk ± max_loss·total_variation, for losses in [0, max_loss].

    Assumes that `total_variation` (half the L1 distance) is at least that between the joint laws of features
    and label, or between those of the features under covariate shift.
    """
    risk = number(source_risk, "source_risk", 0, number(max_loss, "max_loss"))
    margin = max_loss * number(total_variation, "total_variation", 0, 1)
    return TotalVariationBound(max(risk - margin, 0.0), min(risk + margin, max_loss))


def h_delta_h_bound(
    estimator: Any,
    source: Any,
    source_labels: ArrayLike,
    target: Any,
    *,
    target_labels: ArrayLike | None = None,
    seed: int = 0,
) -> HDeltaHBound:
    """Estimate the terms of the H-delta-H bound on the error of `estimator` trained on the source.

    H is what the scikit-learn classifier `estimator` can learn; labels are binary. Assumes that a
    discriminator from H attains the divergence. Lambda, the least summed error on both domains, stays unknown
    unless `target_labels` are given.
    """
    from sklearn.model_selection import KFold, cross_val_predict  # Slow to import.

    source, target = samples(source, target, 2 * _FOLDS)
    given = {"source_labels": source_labels} | ({} if target_labels is None else {"target_labels": target_labels})
    classes, labels = encode(**given)
    same_length(source=source, source_labels=labels[0])
    if len(classes) != 2 or np.bincount(labels[0], minlength=2).min() < _FOLDS:
        raise InputError(f"The H-delta-H bound needs two classes, each with {_FOLDS} source rows or more.")

    def error(rows: np.ndarray, outcomes: np.ndarray) -> float:
        folds = KFold(_FOLDS, shuffle=True, random_state=seed)
        return float(np.mean(cross_val_predict(estimator, rows, outcomes, cv=folds) != outcomes))

    # With equally many rows a side, twice the pooled error is the sum of the two domains' errors.
    rng, size = np.random.default_rng(seed), min(len(source), len(target))
    from_source, from_target = (rng.permutation(len(side))[:size] for side in (source, target))
    pooled = np.vstack([source[from_source], target[from_target]])
    divergence = 2 * max(1 - 2 * error(pooled, np.repeat([0, 1], size)), 0.0)
    joint_risk = None
    if target_labels is not None:
        same_length(target=target, target_labels=labels[1])
        joint_risk = 2 * error(pooled, np.r_[labels[0][from_source], labels[1][from_target]])
    return HDeltaHBound(error(source, labels[0]), divergence, joint_risk)

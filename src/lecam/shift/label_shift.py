"""Estimate the target's class shares from predicted probabilities, and correct the probabilities for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import ndtri

from lecam.errors import InputError
from lecam.shift.calibration import Calibration, fit_calibration, log_probabilities
from lecam.shift.checks import Refusal, encode, level, numbers, same_length

LABEL_SHIFT = "Label shift: each class looks the same in both domains, and the target has no new class."
_CALIBRATED = " The classifier's probabilities are right once a temperature and class biases are fitted."
_MAX_STEPS = 200
_GAP = 1e-9


@dataclass(frozen=True, eq=False)
class ClassShares:
    """The target's class shares, each with an approximate interval that counts both samples' errors."""

    classes: np.ndarray
    shares: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    source_shares: np.ndarray
    assumption: str


@dataclass(frozen=True, eq=False)
class CalibratedShares(ClassShares):
    """Class shares with the calibration that gave them."""

    calibration: Calibration

    def correct(self, probabilities: ArrayLike) -> np.ndarray:
        """Turn the classifier's raw probabilities into calibrated ones for the target."""
        checked = _probabilities(probabilities, "probabilities", len(self.classes))
        return adjust(self.calibration.apply(checked), self.source_shares, self.shares)


def adjust(probabilities: ArrayLike, source_shares: ArrayLike, target_shares: ArrayLike) -> np.ndarray:
    """Move class probabilities, (rows, classes), from the source's shares to the target's by Bayes' rule.

    Assumes label shift. A row that is sure of classes absent from the target gets the target's shares.
    """
    source, target = _shares(source_shares, "source_shares"), _shares(target_shares, "target_shares")
    same_length(source_shares=source, target_shares=target)
    joint = _probabilities(probabilities, "probabilities", len(source)) * _reciprocal(source) * target
    joint[~joint.any(axis=1)] = target
    return joint / joint.sum(axis=1, keepdims=True)


def em_shares(target_probabilities: ArrayLike, source_shares: ArrayLike) -> np.ndarray:
    """Find the class shares of highest likelihood, which are the limit of EM.

    Assumes label shift, and probabilities that are calibrated on the source. Newton steps between the EM
    steps reach the limit quickly even where classes overlap. A class with no source share gets none.
    """
    source = _shares(source_shares, "source_shares")
    probabilities = _probabilities(target_probabilities, "target_probabilities", len(source))
    known = source > 0
    likelihoods = probabilities.T[known] / source[known, None] + 1e-30
    shares = source[known]
    for _ in range(_MAX_STEPS):
        for _ in range(3):
            gradient = likelihoods @ (1 / (shares @ likelihoods)) / len(probabilities)
            shares = shares * gradient
        if gradient.max() - 1 < _GAP:  # This bounds what the mean log-likelihood can still gain.
            break
        shares = _newton_step(likelihoods, shares)
    result = np.zeros(len(source))
    result[known] = shares / shares.sum()
    return result


def calibrated_em(
    source_probabilities: ArrayLike,
    source_labels: ArrayLike,
    target_probabilities: ArrayLike,
    *,
    alpha: float = 0.05,
) -> CalibratedShares:
    """Calibrate a classifier on source rows it was not trained on, then estimate the target's shares by EM.

    Assumes label shift, and that a temperature and class biases calibrate the classifier. Columns follow the
    sorted labels. Raises `Refusal` if the classifier does not tell the classes apart.
    """
    classes, (labels,) = encode(source_labels=source_labels)
    if len(classes) < 2:
        raise InputError("source_labels must have at least two classes.")
    source = _probabilities(source_probabilities, "source_probabilities", len(classes))
    target = _probabilities(target_probabilities, "target_probabilities", len(classes))
    same_length(source_probabilities=source, source_labels=labels)
    calibration = fit_calibration(source, labels)
    if not calibration.is_informative:
        raise Refusal("The classifier is not clearly better than chance on the source, so it cannot find shares.")
    source_shares = np.bincount(labels) / len(labels)
    shares = em_shares(calibration.apply(target), source_shares)
    covariance = _em_covariance(calibration, source, labels, shares, len(target))
    lower, upper = share_intervals(shares, covariance, alpha)
    return CalibratedShares(classes, shares, lower, upper, source_shares, LABEL_SHIFT + _CALIBRATED, calibration)


def share_intervals(shares: np.ndarray, covariance: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """Give each share's two-sided normal interval, within [0, 1]."""
    margin = ndtri(1 - level(alpha) / 2) * np.sqrt(np.abs(covariance.diagonal()))
    return (shares - margin).clip(0, 1), (shares + margin).clip(0, 1)


def smoothed(shares: np.ndarray, rows: Any) -> np.ndarray:
    """Add two rows of each class, so that a share of 0 keeps a variance (Agresti and Coull)."""
    return (shares * rows + 2) / (rows + 2 * len(shares))


def _newton_step(likelihoods: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Maximise the quadratic model of mean log(likelihood) - sum(shares) over shares >= 0, then backtrack."""
    mixture = shares @ likelihoods
    ratios = likelihoods / mixture
    hessian = ratios @ ratios.T / len(mixture)
    hessian += np.diag(1e-9 * hessian.diagonal() + 1e-12)
    root = cholesky(hessian, check_finite=False)
    pull = hessian @ shares + ratios.mean(axis=1) - 1
    step = nnls(root, solve_triangular(root, pull, trans="T", check_finite=False))[0] - shares
    change = step @ ratios
    # No row may lose nearly all its likelihood in one step: the quadratic model cannot see that cliff.
    length = 0.9 / max(-change.min(), 0.9)
    while length > 1e-6 and np.log1p(length * change).mean() < length * step.sum():
        length /= 2
    moved = shares + length * step
    return moved / moved.sum()


def _em_covariance(
    calibration: Calibration, source: np.ndarray, labels: np.ndarray, shares: np.ndarray, target_rows: int
) -> np.ndarray:
    """Propagate the errors of the target sample, the calibration and the source shares (delta method).

    The shares solve E_target[ratio] = 1, with ratio = posterior / share. Expectations are taken over source
    rows weighted to smoothed shares, so that classes absent from the target get an interval too.
    """
    counts = np.bincount(labels)
    source_shares, shares = counts / len(labels), smoothed(shares, target_rows)
    mass = (shares / counts)[labels]
    logs = log_probabilities(source)
    posterior = adjust(calibration.apply(source), source_shares, shares)
    ratios = posterior / shares
    weighted = ratios.T * mass
    information, mean = weighted @ ratios, weighted.sum(axis=1)
    by_bias = np.diag(mean) - weighted @ posterior
    by_sharpness = (weighted * (logs.T - np.einsum("ij,ij->i", posterior, logs))).sum(axis=1)
    by_calibration = calibration.influence @ np.vstack([by_sharpness, by_bias.T])
    source_effects = by_calibration - (by_bias / counts).T[labels]
    noise = (information - np.outer(mean, mean)) / target_rows + source_effects.T @ source_effects
    inverse = np.linalg.inv(information + 1e-12 * np.eye(len(shares)))
    return inverse @ noise @ inverse


def _reciprocal(shares: np.ndarray) -> np.ndarray:
    return np.divide(1, shares, out=np.zeros(len(shares)), where=shares > 0)


def _shares(values: ArrayLike, name: str) -> np.ndarray:
    shares = numbers(values, name, low=0)
    if abs(shares.sum() - 1) > 0.01:
        raise InputError(f"{name} must sum to 1, not {shares.sum():g}.")
    return shares / shares.sum()


def _probabilities(values: ArrayLike, name: str, classes: int) -> np.ndarray:
    probabilities = numbers(values, name, 2, low=0)
    if probabilities.shape[1] != classes:
        raise InputError(f"{name} has {probabilities.shape[1]} columns, but there are {classes} classes.")
    totals = probabilities @ np.ones(classes)
    if abs(totals[worst := np.abs(totals - 1).argmax()] - 1) > 0.01:
        raise InputError(f"Each row of {name} must sum to 1, but row {worst} sums to {totals[worst]:g}.")
    return probabilities

"""Black-box shift estimation (BBSE): class shares from a confusion matrix and the target's predictions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls

from lecam.errors import InputError
from lecam.shift.checks import Refusal, encode, numbers, same_length
from lecam.shift.label_shift import LABEL_SHIFT, ClassShares, share_intervals, smoothed


@dataclass(frozen=True, eq=False)
class Inversion:
    """The solution of confusion · shares = frequencies, before and after it is made a distribution."""

    shares: np.ndarray
    unconstrained: np.ndarray
    smallest_singular_value: float
    assumption: str = LABEL_SHIFT

    @property
    def in_simplex(self) -> bool:
        """Whether the plain solution was a distribution already; if not, `shares` is the best-fitting one."""
        return bool(self.unconstrained.min() >= -1e-12)


@dataclass(frozen=True, eq=False)
class ConfusionShares(ClassShares):
    """Class shares, with the inversion behind them and the sampling error of its confusion matrix."""

    inversion: Inversion
    confusion_error: float


def invert_confusion(confusion: ArrayLike, frequencies: ArrayLike) -> Inversion:
    """Solve for class shares, given confusion[j, k] = P(predict j | class k) and the target's predictions.

    Assumes label shift. Errors in the inputs grow by up to 1 / `smallest_singular_value`.
    """
    matrix, observed = numbers(confusion, "confusion", 2, 0, 1), numbers(frequencies, "frequencies", 1, 0, 1)
    if matrix.shape != (len(observed), len(observed)):
        raise InputError(f"confusion has shape {matrix.shape}, but there are {len(observed)} frequencies.")
    if np.abs(np.r_[matrix.sum(axis=0), observed.sum()] - 1).max() > 0.01:
        raise InputError("frequencies, and each column of confusion (one true class), must sum to 1.")
    smallest = float(np.linalg.svd(matrix, compute_uv=False)[-1])
    if smallest < 1e-12:
        raise Refusal("The confusion matrix is singular: the predictions do not tell some classes apart.")
    # On the simplex the residual is (confusion - frequencies)·shares, so rescaling this solution is exact.
    system = np.vstack([matrix - observed[:, None], np.ones(len(observed))])
    shares = nnls(system, np.r_[np.zeros(len(observed)), 1.0])[0]
    return Inversion(shares / shares.sum(), np.linalg.solve(matrix, observed), smallest)


def bbse(
    source_predictions: ArrayLike,
    source_labels: ArrayLike,
    target_predictions: ArrayLike,
    *,
    alpha: float = 0.05,
) -> ConfusionShares:
    """Estimate the target's class shares from any classifier's predicted classes, calibrated or not.

    Assumes label shift, and source rows that the classifier was not trained on. Raises `Refusal` when the
    confusion matrix's smallest singular value is under 1.5 times its sampling error.
    """
    classes, (predicted, labels, target) = encode(
        source_predictions=source_predictions,
        source_labels=source_labels,
        target_predictions=target_predictions,
    )
    same_length(source_predictions=predicted, source_labels=labels)
    size = len(classes)
    counts = np.bincount(predicted * size + labels, minlength=size**2).reshape(size, size)
    rows = counts.sum(axis=0)
    if not rows.all():
        raise InputError(f"{classes[rows == 0].tolist()} are predicted, but are not among source_labels.")
    frequencies = np.bincount(target, minlength=size) / len(target)
    inversion = invert_confusion(counts / rows, frequencies)

    padded = (counts + 1 / size) / (rows + 1)  # A class of few rows, all right, is still uncertain.
    variances = padded * (1 - padded) / rows
    # About the expected spectral norm of the matrix's error: its noisiest column plus its noisiest row.
    error = float(np.sqrt(variances.sum(axis=0).max()) + np.sqrt(variances.sum(axis=1).max()))
    if inversion.smallest_singular_value < 1.5 * error:  # With two classes, three standard errors.
        raise Refusal(
            f"The confusion matrix is too close to singular: its smallest singular value is "
            f"{inversion.smallest_singular_value:.3f} and its sampling error {error:.3f}. "
            "Use a better classifier or more labelled source rows."
        )
    mass, observed = inversion.shares**2 / rows, smoothed(frequencies, len(target))
    noise = (np.diag(observed) - np.outer(observed, observed)) / len(target)
    noise += np.diag(padded @ mass) - (padded * mass) @ padded.T
    inverse = np.linalg.inv(counts / rows)
    lower, upper = share_intervals(inversion.shares, inverse @ noise @ inverse.T, alpha)
    return ConfusionShares(classes, inversion.shares, lower, upper, rows / rows.sum(), LABEL_SHIFT, inversion, error)

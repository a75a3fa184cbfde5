"""Input checks that the shift tools share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lecam.errors import InputError

MOST_CLASSES = 5000


class Refusal(InputError):
    """The input is well formed, but cannot support the estimate that was asked for."""


def numbers(values: ArrayLike, name: str, ndim: int = 1, low: float = -np.inf, high: float = np.inf) -> np.ndarray:
    """Convert to a non-empty float array of finite values between `low` and `high`."""
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only numbers ({error}).") from error
    if array.ndim != ndim or array.size == 0:
        expected = ("one number", "a non-empty vector", "a non-empty table of rows and columns")[ndim]
        raise InputError(f"{name} must be {expected}, but has shape {array.shape}.")
    least, most = array.min(), array.max()
    if not np.isfinite([least, most]).all():
        raise InputError(f"{name} has missing or infinite values.")
    if least < low or most > high:
        raise InputError(f"{name} must lie in [{low:g}, {high:g}], but reaches {least if least < low else most:g}.")
    return array


def number(value: float, name: str, low: float = 0, high: float = np.inf) -> float:
    """Check one finite number between `low` and `high`."""
    return float(numbers(value, name, 0, low, high))


def level(alpha: float) -> float:
    """Check an error level."""
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie strictly between 0 and 1, not {alpha}.")
    return alpha


def same_length(**arrays: Any) -> None:
    """Check that the named arrays describe the same rows."""
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise InputError(f"Lengths must agree, but {lengths}.")


def encode(**labels: ArrayLike) -> tuple[np.ndarray, list[np.ndarray]]:
    """Give the sorted classes of all the named vectors, and each vector as positions among them."""
    vectors = {name: np.asarray(values) for name, values in labels.items()}
    for name, vector in vectors.items():
        if vector.ndim != 1 or vector.size == 0:
            raise InputError(f"{name} must be a non-empty vector, but has shape {vector.shape}.")
    try:
        classes = np.unique(np.concatenate([np.unique(vector) for vector in vectors.values()]))
        if (classes != classes).any():
            raise TypeError("a label is NaN")
        if len({isinstance(vector[0], str) for vector in vectors.values()}) > 1:
            raise TypeError("text beside numbers")
    except TypeError as error:
        raise InputError(f"{' and '.join(labels)} must be labels of one type, none missing.") from error
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{' and '.join(labels)} hold {len(classes):,} different values, and the limit is {MOST_CLASSES:,} "
            "classes. Are they measurements or probabilities?"
        )
    return classes, [np.searchsorted(classes, vector) for vector in vectors.values()]


def samples(source: Any, target: Any, min_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Check two numeric samples; the columns of two frames are matched by name."""
    if hasattr(source, "columns") and hasattr(target, "columns"):
        if unmatched := set(source.columns) ^ set(target.columns):
            raise InputError(f"Only one of source and target has the columns {sorted(map(str, unmatched))}.")
        target = target[list(source.columns)]
    source, target = numbers(source, "source", 2), numbers(target, "target", 2)
    if source.shape[1] != target.shape[1]:
        raise InputError(f"source has {source.shape[1]} columns but target has {target.shape[1]}.")
    if min(len(source), len(target)) < min_rows:
        raise InputError(f"Need {min_rows} rows a side; source has {len(source)} and target {len(target)}.")
    return source, target


def centre_and_scale(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the columns' means and standard deviations, with a scale of 1 for constant columns."""
    return rows.mean(axis=0), np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1.0)

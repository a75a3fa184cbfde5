"""Class probabilities learnt from labelled rows, and read on rows held out."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lecam.errors import InputError

MOST_CLASSES, LEAST_PER_CLASS, MOST_CATEGORIES = 50, 12, 30


def check_labelled(x: Any, labels: ArrayLike) -> tuple[pd.DataFrame, np.ndarray, list[Hashable]]:
    """The rows as a frame, each row's class number, and the classes."""
    if np.ndim(x) not in (1, 2) or np.ndim(labels) != 1 or np.shape(x)[0] != np.shape(labels)[0] or 0 in np.shape(x):
        raise InputError(f"Give rows and one label for each; the shapes are {np.shape(x)} and {np.shape(labels)}.")
    frame = pd.DataFrame(x.to_pandas() if hasattr(x, "to_pandas") else x).reset_index(drop=True)
    codes, classes = pd.factorize(pd.Series(labels), sort=True)
    if (codes < 0).any():
        raise InputError(f"The label of row {codes.argmin() + 1} is missing.")
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(f"The labels need 2 to {MOST_CLASSES} classes, not {len(classes)}. Cut numbers into bands.")
    return (
        frame.set_axis(range(frame.shape[1]), axis=1).replace([np.inf, -np.inf], np.nan),
        codes,
        classes.tolist(),
    )


def held_out_posteriors(
    frame: pd.DataFrame, codes: np.ndarray, seed: int, classifier: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """Learn from half of each class; give the other rows (set by codes and seed) and their posteriors.

    By default, the better on validation rows of logistic regression and calibrated boosted trees.
    """
    from sklearn.base import clone  # imported here: scikit-learn takes a second that tables do not need
    from sklearn.model_selection import train_test_split

    if (fewest := np.bincount(codes).min()) < LEAST_PER_CLASS:
        raise InputError(f"Every class needs at least {LEAST_PER_CLASS} rows, but one has {fewest}.")
    train, test = train_test_split(np.arange(len(codes)), test_size=0.5, stratify=codes, random_state=seed)
    x = _numbers(frame)
    model = _best_classifier(x[train], codes[train], seed) if classifier is None else clone(classifier)
    return test, model.fit(x[train], codes[train]).predict_proba(x[test]).clip(1e-6)


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    """Numbers filled with their median beside a flag for gaps, and the commoner categories as indicators."""
    columns = []
    for _, cells in frame.infer_objects().items():
        if cells.dtype.kind == "M":
            cells = (cells - cells.min()).dt.total_seconds()
        if cells.dtype.kind in "iufb":
            cells = cells.astype(float)
            columns += [cells.fillna(cells.median() if cells.notna().any() else 0), cells.isna()]
        else:
            columns += [cells.isin([level]) for level in cells.value_counts().index[:MOST_CATEGORIES]]
    return np.column_stack([c for c in columns if c.nunique() > 1] or [np.zeros(len(frame))]).astype(float)


def _best_classifier(x: np.ndarray, codes: np.ndarray, seed: int) -> Any:
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    trees = HistGradientBoostingClassifier(max_iter=40, max_leaf_nodes=8, learning_rate=0.2, random_state=seed)
    candidates = [
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        CalibratedClassifierCV(trees, cv=3),
    ]
    split = StratifiedShuffleSplit(1, test_size=1 / 3, random_state=seed)
    return max(candidates, key=lambda model: cross_val_score(model, x, codes, cv=split, scoring="neg_log_loss")[0])

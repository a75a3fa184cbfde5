"""Gradient boosting on a few fixed draws of the kernel."""

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import ThreadpoolController

from lecam.learners.features import Features
from lecam.learners.models import Forest

if TYPE_CHECKING:  # which would import torch, of no use to the critics
    from lecam.learners.lesson import Lesson

MOST_ROWS = 200_000
_pools = cache(ThreadpoolController)  # finding the libraries takes longer than a small fit


def boost(x: np.ndarray, y: np.ndarray, classify: bool, weights: np.ndarray | None, **settings: Any) -> Any:
    """Fit scikit-learn's boosting with trees that a `Forest` can hold. `X_val` and `y_val` stop it early."""
    validation = {name: settings.pop(name) for name in list(settings) if name.endswith("_val")}
    defaults = {
        "max_leaf_nodes": 16,
        "learning_rate": 0.15,
        "l2_regularization": 1.0,
        "min_samples_leaf": int(np.clip(len(x) // 40, 2, 20)),
        "early_stopping": bool(validation),
        "random_state": 0,
    }
    if weights is not None:
        x = np.column_stack([_coarsened(column, settings.get("max_bins", 255)) for column in x.T])
    kind = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    with _pools().limit(limits=1 if x.size < 500_000 else None, user_api="openmp"):  # else threads only cost
        return kind(**defaults | settings).fit(x, y, sample_weight=weights, **validation)


def _coarsened(values: np.ndarray, bins: int) -> np.ndarray:
    """Round to the nearest of a few quantiles, since scikit-learn takes seconds to bin weighted rows itself."""
    present = np.sort(values[~np.isnan(values)])
    if np.count_nonzero(np.diff(present)) < bins:
        return values
    levels = np.unique(present[np.linspace(0, len(present) - 1, bins).astype(int)])
    return np.where(np.isnan(values), values, levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)])


def fit_forest(
    lesson: "Lesson", twin: int, rng: np.random.Generator, rounds: int | None = None, most: int = MOST_ROWS, **more: Any
) -> Forest:
    """Boost on at `most` the rows that one twin sees, for `rounds` or else until the others stop improving."""
    order = rng.permutation(len(lesson.x))
    is_seen = lesson.seen_by(twin)[order]
    rows, held = lesson.copies(order[is_seen][:most], 12_000), order[~is_seen][: most // 10]
    if lesson.classes:
        held = held[np.isin(lesson.y[held], lesson.y[rows])]
    settings: dict[str, Any] = {"max_iter": rounds or 30}
    if rounds is None and len(held):
        settings = {"max_iter": 150, "X_val": lesson.features(lesson.draw(held, rng)), "y_val": lesson.y[held]}
    x, y = lesson.features(lesson.draw(rows, rng)), lesson.y[rows]
    weights = None if lesson.weights is None else lesson.weights[rows] / lesson.weights.mean()
    return as_forest(boost(x, y, lesson.classes > 0, weights, **settings | more), lesson.features, lesson.classes)


def as_forest(booster: Any, features: Features, classes: int) -> Forest:
    """Copy a booster's trees into arrays. A class that it never saw gets no probability."""
    start, outputs = np.zeros(classes or 1), np.arange(1)
    if classes:
        outputs = booster.classes_.astype(int)
        start[np.setdiff1d(np.arange(classes), outputs)] = -1e3
        outputs = outputs[-booster.n_trees_per_iteration_ :]  # with two classes, trees score the second
    start[outputs] = booster._baseline_prediction[0]
    leaves = np.zeros((booster.n_iter_, len(start), 16))
    splits: list[tuple[int, int, float, int]] = []

    def number(nodes: list[Any], at: int, first: int, tree: int) -> int:
        """Number the leaves below a node from `first`, and give the next free number."""
        value, column, threshold, left, right, is_leaf = nodes[at]
        if is_leaf:
            leaves.flat[16 * tree + first] = value
            return first + 1
        middle = number(nodes, left, first, tree)
        splits.append((tree, column, threshold, (1 << middle) - (1 << first)))
        return number(nodes, right, middle, tree)

    for turn, predictors in enumerate(booster._predictors):
        for output, predictor in zip(outputs, predictors, strict=True):
            nodes = predictor.nodes[["value", "feature_idx", "num_threshold", "left", "right", "is_leaf"]]
            number(nodes.tolist(), 0, 0, turn * len(start) + int(output))
    tree, column, threshold, left = np.reshape(splits, (-1, 4)).T
    return Forest(features, tree.astype(int), column.astype(int), threshold, left.astype(np.uint16), leaves, start)

"""Train any learner, with the held-out models that its risk is estimated from."""

from typing import Any

import numpy as np

from lecam.errors import InputError
from lecam.learners.boosting import fit_forest
from lecam.learners.estimators import fit_estimator, fit_linear
from lecam.learners.lesson import FOLDS, PLENTY, Fitted, Lesson
from lecam.learners.models import Average, Model, Network
from lecam.learners.network import fit_networks

LEARNERS = ("auto", "network", "boosting", "linear")


def check_learner(learner: Any, classify: bool) -> None:
    """Refuse anything but a learner's name or a scikit-learn estimator of the right kind."""
    if isinstance(learner, str) and learner in LEARNERS:
        return
    if isinstance(learner, type) or not all(hasattr(learner, name) for name in ("fit", "predict", "get_params")):
        raise InputError(f"The learner must be one of {', '.join(LEARNERS)} or an estimator, not {learner!r}.")
    kind = learner.__sklearn_tags__().estimator_type if hasattr(learner, "__sklearn_tags__") else None
    if kind == ("regressor" if classify else "classifier"):
        task = "classification" if classify else "regression"
        raise InputError(f"The task is {task}, but the {type(learner).__name__} is a {kind}.")


def cross_fit(learner: Any, lesson: Lesson, seed: int) -> Fitted:
    """Train the model to keep and one for each fold."""
    rng = np.random.default_rng(seed)
    match learner:
        case "auto":
            return _best(lesson, rng)
        case "network":
            return fit_networks(lesson, rng)
        case "boosting":
            return _forests(lesson, fit_forest(lesson, 0, rng), rng)
    name = learner if isinstance(learner, str) else type(learner).__name__
    twins = [_fit_rows(learner, lesson, np.flatnonzero(lesson.seen_by(k)), rng, seed) for k in range(lesson.twins)]
    return Fitted(name, fit(learner, lesson, seed), twins * (FOLDS // len(twins)), is_ensemble=False)


def fit(learner: Any, lesson: Lesson, seed: int) -> Model:
    """Train only the model to keep."""
    if learner in ("auto", "network", "boosting"):
        return cross_fit(learner, lesson, seed).model
    return _fit_rows(learner, lesson, np.arange(len(lesson.x)), np.random.default_rng(seed), seed)


def averaged(parts: list[Fitted], weights: list[float]) -> Fitted:
    """The weighted average of several fits, fold by fold."""
    folds: list[Model] = [Average([part.folds[k] for part in parts], weights) for k in range(FOLDS)]
    name = " and ".join(dict.fromkeys(part.name for part in parts))
    return Fitted(name, Average([part.model for part in parts], weights), folds, parts[0].is_ensemble)


def _fit_rows(learner: Any, lesson: Lesson, rows: np.ndarray, rng: np.random.Generator, seed: int) -> Model:
    return fit_linear(lesson, rows, rng) if learner == "linear" else fit_estimator(learner, lesson, rows, rng, seed)


def _forests(lesson: Lesson, first: Any, rng: np.random.Generator) -> Fitted:
    if lesson.twins == 1:
        return Fitted("boosting", first, [first] * FOLDS)
    folds: list[Model] = [first, *(fit_forest(lesson, k, rng, len(first.leaves)) for k in range(1, FOLDS))]
    return Fitted("boosting", Average(folds, [1 / FOLDS] * FOLDS), folds)


def _best(lesson: Lesson, rng: np.random.Generator) -> Fitted:
    """Networks, with boosting or the linear model averaged in where held-out rows say that it helps."""
    candidates = [fit_networks(lesson, rng)]
    network = candidates[0].model
    assert isinstance(network, Network)
    inputs, rows = network.weights[0].shape[1], rng.permutation(lesson.judged)[:20_000]
    x = lesson.draw(rows, rng)
    if len(lesson.x) < 20 * inputs or len(lesson.x) < 500:
        candidates.append(cross_fit("linear", lesson, int(rng.integers(2**31))))
    if len(lesson.x) >= 100 and inputs <= 300 and lesson.classes <= (4 if lesson.schema.numeric.all() else 12):
        first, own = fit_forest(lesson, 0, rng, most=PLENTY), ~lesson.seen_by(0)[rows]
        alone = candidates[0].folds[0].scores(x[own])
        if lesson.error((alone + first.scores(x[own])) / 2, rows[own]) < 0.995 * lesson.error(alone, rows[own]):
            first = first if lesson.seen_by(0).sum() <= PLENTY else fit_forest(lesson, 0, rng)
            candidates.append(_forests(lesson, first, rng))
    if len(candidates) == 1:
        return candidates[0]
    scores = [candidate.held_out(x, lesson.fold[rows]) for candidate in candidates]
    weights = best_weights(lesson, scores, rows)
    kept = np.flatnonzero(weights)
    return candidates[kept[0]] if len(kept) == 1 else averaged([candidates[k] for k in kept], weights[kept].tolist())


def best_weights(lesson: Lesson, scores: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """The weights, in quarters, that give several models' held-out scores their least error together."""
    grid = np.array([shares for shares in np.ndindex((5,) * len(scores)) if sum(shares) == 4])[::-1] / 4
    return grid[np.argmin([lesson.error(np.tensordot(shares, scores, 1), rows) for shares in grid])]

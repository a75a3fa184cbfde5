"""Train the linear model, or a user's own estimator, on fixed draws of the kernel."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from lecam.errors import InputError
from lecam.kernels import Chain
from lecam.learners.lesson import Lesson
from lecam.learners.models import Network
from lecam.learners.wrapped import Wrapped
from lecam.simulators.lost import dead_columns

_PENALTIES = np.logspace(-4, 4, 17)
_READS_TABLES = ("ColumnTransformer", "Encoder", "Vectorizer")


def fit_linear(lesson: Lesson, rows: np.ndarray, rng: np.random.Generator) -> Network:
    """Logistic or ridge regression on standardised columns."""
    drawn = lesson.copies(rows, min(20_000, 4_000_000 // lesson.x.shape[1]))
    x, y = lesson.features(lesson.draw(drawn, rng)).astype(float), lesson.y[drawn]
    weights = np.ones(len(drawn)) if lesson.weights is None else lesson.weights[drawn] / lesson.weights.mean()
    weights = weights * len(rows) / len(drawn)  # copies must not weaken the penalty
    slopes, intercepts = np.zeros((x.shape[1], lesson.classes or 1)), np.zeros(lesson.classes or 1)
    if lesson.classes:
        seen = np.unique(y)
        intercepts[np.setdiff1d(np.arange(lesson.classes), seen)] = -1e3
        if len(seen) > 1:
            model = LogisticRegression(max_iter=2000).fit(x, y, sample_weight=weights)
            seen = seen[-len(model.coef_) :]  # with two classes, the one row scores the second
            slopes[:, seen], intercepts[seen] = model.coef_.T, model.intercept_
    elif len(x) <= 2 * x.shape[1] or x.size * x.shape[1] < 1e8:
        model = RidgeCV(_PENALTIES).fit(x, y, sample_weight=weights)
        slopes[:, 0], intercepts[0] = model.coef_, model.intercept_
    else:
        slopes[:, 0], intercepts[0] = _tall_ridge(x, y, weights)
    return Network(lesson.features, [slopes[None]], [intercepts[None, None]])


def _tall_ridge(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Ridge by generalised cross-validation: with many rows, close to leave-one-out at a twentieth of the cost."""
    centre, level, root = np.average(x, 0, weights), np.average(y, weights=weights), np.sqrt(weights)
    x, y = (x - centre) * root[:, None], (y - level) * root
    sizes, axes = np.linalg.eigh(x.T @ x)
    padded = sizes.clip(0)[:, None] + _PENALTIES
    slopes = axes @ ((y @ x @ axes)[:, None] / padded)
    errors = ((x @ slopes - y[:, None]) ** 2).sum(0) / (len(x) - (sizes[:, None] / padded).sum(0)) ** 2
    best = slopes[:, errors.argmin()]
    return best, float(level - centre @ best)


def fit_estimator(estimator: Any, lesson: Lesson, rows: np.ndarray, rng: np.random.Generator, seed: int) -> Wrapped:
    """Fit a copy of a user's estimator. Where it has no seed of its own, it gets `seed`."""
    estimator = clone(estimator)
    settings = estimator.get_params()
    estimator.set_params(**{k: seed for k, v in settings.items() if k.endswith("random_state") and v is None})
    drawn, options = lesson.copies(rows, 20_000), {}
    if lesson.weights is not None:
        weights = lesson.weights[drawn] / lesson.weights[drawn].mean()
        if has_fit_parameter(estimator, "sample_weight"):
            options = {"sample_weight": weights}
        else:
            drawn = rng.choice(drawn, len(drawn), p=weights / len(drawn))
    dead = np.isin(lesson.schema.names, dead_columns(lesson.kernel or Chain()))
    features = None if _takes_frames(estimator, lesson) else lesson.features
    fill = np.where(dead, 0.0, np.nanquantile(lesson.x, 0.5, axis=0, method="lower"))
    if _handles_missing(estimator):
        fill[~dead] = np.nan
    model = Wrapped(estimator, lesson.schema, lesson.classes, features, dead, fill)
    try:
        estimator.fit(model.inputs(lesson.draw(drawn, rng)), lesson.y[drawn], **options)
    except (ValueError, TypeError) as error:
        raise InputError(f"The {type(estimator).__name__} could not be trained: {error}") from error
    return model


def _handles_missing(estimator: Any) -> bool:
    """Whether the estimator has an imputer in it, or says that it takes missing cells."""
    has_imputer = any(type(part).__name__.endswith("Imputer") for part in estimator.get_params().values())
    return has_imputer or (not isinstance(estimator, Pipeline) and get_tags(estimator).input_tags.allow_nan)


def _takes_frames(estimator: Any, lesson: Lesson) -> bool:
    """Whether the estimator does its own preparation, of categories or, where there are none, of missing cells."""
    kinds = [type(part).__name__ for part in estimator.get_params().values()]
    if any(kind.endswith(_READS_TABLES) for kind in kinds):
        return True
    return bool(_handles_missing(estimator) and lesson.schema.numeric.all())

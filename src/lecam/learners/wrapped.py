"""A user's scikit-learn estimator as a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lecam.data.schema import Schema
from lecam.learners.features import Features


@dataclass(frozen=True)
class Wrapped:
    """A fitted estimator and the form in which it takes rows, always in the data's own units.

    With no `features` it gets a frame as it came; with them, numbers filled in and categories as indicators.
    In a frame, `dead` columns hold `fill`, and so do missing cells unless the estimator handles them.
    """

    estimator: Any
    schema: Schema
    classes: int
    features: Features | None
    dead: np.ndarray
    fill: np.ndarray

    def inputs(self, x: np.ndarray) -> Any:
        """Rows as the estimator takes them."""
        if self.features is not None:
            return self.features(x, standardise=False)
        return self.schema.decode(np.where(self.dead | np.isnan(x), self.fill, x))

    def scores(self, x: np.ndarray) -> np.ndarray:
        if not self.classes:
            return np.asarray(self.estimator.predict(self.inputs(x)), dtype=float).reshape(len(x), 1)
        if not hasattr(self.estimator, "predict_proba"):
            return np.eye(self.classes)[self.estimator.predict(self.inputs(x))]
        scores = np.zeros((len(x), self.classes))
        scores[:, self.estimator.classes_] = self.estimator.predict_proba(self.inputs(x))
        return scores

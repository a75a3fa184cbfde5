"""The scikit-learn interface that the invariance methods share."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lecam.errors import InputError


class Baseline(BaseEstimator, ABC):
    """A representation in which the two domains look alike, and a learner trained on the source in it."""

    estimator: Any
    __metadata_request__fit = {"X_target": True}

    def fit(self, X: Any, y: Any, *, X_target: Any = None) -> Self:
        """Fit to labelled source rows and unlabelled target rows: numeric arrays or frames, NaN allowed."""
        if X_target is None:
            raise InputError("X_target is missing: pass the unlabelled target rows as fit(X, y, X_target=Z).")
        try:
            X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=2)
            y = self._check_labels(y)
        except ValueError as error:
            raise InputError(f"The source cannot be used: {error}") from error
        self.estimator_ = self._fit(X, y, self._check_rows(X_target, "X_target", min_rows=2))
        return self

    def transform(self, X: Any, domain: str = "target") -> np.ndarray:
        """Give the representation of rows that come from `domain`, "target" or "source"."""
        check_is_fitted(self)
        if domain not in ("target", "source"):
            raise InputError(f"domain must be 'target' or 'source', not {domain!r}.")
        return self._represent(self._check_rows(X, "X"), domain)

    def predict(self, X: Any, domain: str = "target") -> np.ndarray:
        """Predict for rows that come from `domain`, "target" or "source"."""
        represented = self.transform(X, domain)
        return self.estimator_.predict(represented)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_rows(self, X: Any, name: str, min_rows: int = 1) -> np.ndarray:
        names = list(getattr(self, "feature_names_in_", ()))
        if names and set(getattr(X, "columns", ())) == set(names):
            X = X[names]
        try:
            return validate_data(
                self,
                X,
                reset=False,
                dtype=np.float64,
                ensure_all_finite="allow-nan",
                ensure_min_samples=min_rows,
            )
        except ValueError as error:
            raise InputError(f"{name} cannot be used: {error}") from error

    def _learner(self) -> Any:
        return self._default_learner() if self.estimator is None else clone(self.estimator)

    @abstractmethod
    def _fit(self, source: np.ndarray, y: np.ndarray, target: np.ndarray) -> Any:
        """Fit the representation, and return the learner trained in it."""

    @abstractmethod
    def _represent(self, X: np.ndarray, domain: str) -> np.ndarray: ...

    @abstractmethod
    def _check_labels(self, y: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _default_learner(self) -> Any: ...


class BaselineClassifier(ClassifierMixin, Baseline):
    """A baseline for classes; the default learner is logistic regression."""

    @available_if(lambda self: self.estimator is None or hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any, domain: str = "target") -> np.ndarray:
        """Give class probabilities, in the order of `classes_`, for rows that come from `domain`."""
        represented = self.transform(X, domain)
        return self.estimator_.predict_proba(represented)

    def _check_labels(self, y: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise InputError("the labels hold only one class.")
        return y

    def _default_learner(self) -> Any:
        return LogisticRegression(max_iter=1000)


class BaselineRegressor(RegressorMixin, Baseline):
    """A baseline for a numeric outcome; the default learner is ridge with a cross-validated penalty."""

    def _check_labels(self, y: np.ndarray) -> np.ndarray:
        return y.astype(np.float64)

    def _default_learner(self) -> Any:
        return RidgeCV(alphas=np.logspace(-4, 4, 17))

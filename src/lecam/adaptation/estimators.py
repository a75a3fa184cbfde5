"""The main job as scikit-learn estimators."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from lecam.adaptation.options import Options
from lecam.adaptation.predictor import Predictor
from lecam.adaptation.remedies import Remedies
from lecam.adaptation.run import adapt
from lecam.data.files import read_table
from lecam.data.outcome import Outcome
from lecam.data.problem import Problem, Roles, group_codes, pose
from lecam.data.sampling import Sample
from lecam.data.schema import Schema
from lecam.errors import InputError
from lecam.results.labels import with_labels_needed

_ARRAYS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": False}


class _LeCam(BaseEstimator):
    """What the classifier and the regressor share."""

    __metadata_request__fit = {"X_target": True}

    def __init__(
        self,
        estimator: Any = None,
        kernel: Any = "auto",
        *,
        assume: str | None = None,
        loss: Any = None,
        max_risk: float | None = None,
        alpha: float = 0.05,
        tolerance: float = 0.15,
        gamma: float = 0.0,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.kernel = kernel
        self.assume = assume
        self.loss = loss
        self.max_risk = max_risk
        self.alpha = alpha
        self.tolerance = tolerance
        self.gamma = gamma
        self.random_state = random_state

    def fit(self, X: Any, y: Any, X_target: Any = None, groups: Any = None, target_groups: Any = None) -> Self:
        """Learn from labelled source rows and unlabelled target rows; with no target, from the source alone.

        Afterwards `result_` holds the verdict and the risk, and `simulator_` the kernel; both are None with no target.
        """
        settings = self.get_params(deep=False)
        learner, seed = settings.pop("estimator"), settings.pop("random_state")
        seed = seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed
        options = Options.of(settings | {"learner": learner, "seed": seed})
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        problem = self._problem(X, X if X_target is None else X_target)
        outcome, y = self._outcome(column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True))
        check_consistent_length(problem.source.x, y, groups)
        check_consistent_length(problem.target.x, target_groups)
        source, target = (
            Sample.of(side.x, None if named is None else group_codes(pd.DataFrame({"group": list(named)}), "group"))
            for side, named in ((problem.source, groups), (problem.target, target_groups))
        )
        problem = replace(problem, outcome=outcome, y=y, source=source, target=target)
        if X_target is None:
            remedies = Remedies(problem, options)
            predictor = Predictor.of(problem, remedies.loss, remedies.source.fitted.model, remedies.source.shares)
            self.predictor_ = replace(predictor, extents={})
            self.result_ = self.simulator_ = None
        else:
            adaptation = adapt(problem, options)
            self.predictor_, self.simulator_ = adaptation.predictor, adaptation.simulator
            self.result_ = with_labels_needed(adaptation.record, self.predictor_.loss)
        return self

    def _problem(self, X: Any, X_target: Any) -> Problem:
        if _is_frame(X):
            validate_data(self, X, skip_check_array=True)
            roles = Roles()
            return pose(roles.read(self._named(X)), roles.read(self._named(X_target)), roles)
        x = _finite(validate_data(self, X, **_ARRAYS))
        z = _finite(check_array(X_target, input_name="X_target", **_ARRAYS))
        if z.shape[1] != x.shape[1]:
            raise InputError(
                f"X has {x.shape[1]} columns but X_target has {z.shape[1]}. "
                "In a Pipeline, earlier steps do not transform X_target unless transform_input=['X_target']."
            )
        if np.isnan(x).all(0).any():
            raise InputError(f"Column {np.isnan(x).all(0).argmax()} of X is empty.")
        return Problem(Schema.numbers(x.shape[1]), None, Sample(x), np.zeros(len(x)), Sample(z))

    def _named(self, X: Any) -> Any:
        """A frame without its index; an array with the names of the frame that was fitted."""
        if _is_frame(X):
            return X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X
        cells = check_array(X, dtype=None, ensure_all_finite=False)
        if cells.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {cells.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                "features as input."
            )
        return pd.DataFrame(cells, columns=self.feature_names_in_).infer_objects()

    def _scores(self, X: Any, domain: str) -> np.ndarray:
        check_is_fitted(self)
        if hasattr(self, "feature_names_in_"):
            x = self.predictor_.encode(read_table(self._named(X)).frame, "X", domain)
        else:
            x = _finite(validate_data(self, X, reset=False, **_ARRAYS))
        self.predictor_.check_rows(x, domain)
        return self.predictor_.scores(x, domain)

    def _outcome(self, y: np.ndarray) -> tuple[Outcome, np.ndarray]:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class LeCamClassifier(ClassifierMixin, _LeCam):
    """A classifier for a worse instrument, trained on a simulation of it.

    `estimator` is any scikit-learn classifier or pipeline, or a learner's name; put preprocessing there.
    The other settings are those of `lecam.transfer`.
    """

    def predict(self, X: Any, domain: str = "target") -> np.ndarray:
        """Classes for rows from the "target", the "source", or either ("mixed")."""
        scores = self._scores(X, domain)
        return self.classes_[self.predictor_.decide(scores, domain)]

    def predict_proba(self, X: Any, domain: str = "target") -> np.ndarray:
        """Probabilities, in the order of `classes_`."""
        return self._scores(X, domain)

    def _outcome(self, y: np.ndarray) -> tuple[Outcome, np.ndarray]:
        if pd.isna(y).any():
            raise InputError("y has missing labels (NaN); drop those rows.")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class, so there is nothing to learn.")
        return Outcome("y", self.classes_.tolist(), self.classes_.tolist()), codes


class LeCamRegressor(RegressorMixin, _LeCam):
    """A regressor for a worse instrument, trained on a simulation of it. See `LeCamClassifier`."""

    def predict(self, X: Any, domain: str = "target") -> np.ndarray:
        """Predictions for rows from the "target", the "source", or either ("mixed")."""
        return self._scores(X, domain)[:, 0]

    def _outcome(self, y: np.ndarray) -> tuple[Outcome, np.ndarray]:
        return Outcome("y"), check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def _finite(x: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(x), np.nan, x)

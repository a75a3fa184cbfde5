import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from lecam import InputError, baselines
from lecam.baselines import CoralClassifier, CoralRegressor, ScalingClassifier, ScalingRegressor


def sample(seed, rows=1000):
    X = np.random.default_rng(seed).normal(size=(rows, 2))
    return X, X.sum(axis=1)


@pytest.mark.parametrize("method", [ScalingRegressor, CoralRegressor])
def test_gain_and_offset_are_undone_and_the_source_is_kept(method):
    X, y = sample(0)
    Z = X * [3, 0.2] + [5, -1]
    model = method().fit(X, y, X_target=Z)
    np.testing.assert_allclose(model.predict(Z), y, atol=0.01)
    np.testing.assert_allclose(model.predict(X, domain="source"), y, atol=0.01)


def test_coral_gives_the_source_the_targets_correlation():
    (X, y), (Z, _) = sample(0), sample(1)
    Z = Z @ [[1, 0.6], [0.6, 1]]
    model = CoralRegressor(shrinkage=0).fit(X, y, X_target=Z)
    np.testing.assert_allclose(np.cov(model.transform(X, "source").T), np.corrcoef(Z.T), atol=0.005)


def test_coral_is_stable_with_far_more_columns_than_rows():
    rng = np.random.default_rng(0)
    y = np.arange(150) % 3
    X, Z = rng.normal(size=(3, 4096))[y] + 2 * rng.normal(size=(2, 150, 4096))
    X[:, :10] = Z[:, 5:15] = 0
    assert CoralClassifier().fit(X, y, X_target=2 * Z + 1).score(2 * Z + 1, y) == 1


@pytest.mark.parametrize("name", ["ScalingClassifier", "CoralClassifier", "InvariantClassifier"])
@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier(random_state=0)])
def test_frames_match_by_name_and_may_have_missing_cells(name, estimator):
    (X, y), (Z, truth) = sample(0), sample(1)
    X, Z = (pd.DataFrame(rows, columns=["a", "b"]).assign(empty=np.nan) for rows in (X * [1, 9], Z * [1, 9]))
    X.iloc[::50, 0] = np.nan
    Z = Z[["empty", "b", "a"]]
    model = clone(getattr(baselines, name)(estimator)).fit(X, np.where(y > 0, "up", "down"), X_target=Z)
    assert model.score(Z, np.where(truth > 0, "up", "down")) > 0.93
    assert (model.classes_[model.predict_proba(Z).argmax(axis=1)] == model.predict(Z)).all()


@pytest.mark.parametrize("hidden", [0, 16])
def test_invariance_drops_a_noisy_column_and_loses_on_the_source(hidden):
    (X, y), (Z, _) = sample(0), sample(1)
    Z[:, 0] += np.random.default_rng(2).normal(0, 5, len(Z))
    errors = [
        np.mean((model.fit(X, y, X_target=Z).predict(X, domain="source") - y) ** 2)
        for model in (baselines.InvariantRegressor(penalty=p, hidden=hidden, n_components=2) for p in (0, 100))
    ]
    assert errors[0] < 0.02
    assert 0.5 < errors[1] < 1.25  # dropping the column wholly costs its variance, 1


def test_bad_input_names_its_cause():
    X, y = sample(0, 50)
    for cause, attempt in {
        "X_target is missing": lambda: ScalingRegressor().fit(X, y),
        "X_target.*features": lambda: ScalingRegressor().fit(X, y, X_target=X[:, :1]),
        "source.*string": lambda: ScalingRegressor().fit(np.full(X.shape, "a"), y, X_target=X),
        "one class": lambda: ScalingClassifier().fit(X, np.zeros(50), X_target=X),
        "domain": lambda: ScalingRegressor().fit(X, y, X_target=X).predict(X, domain="other"),
        "shrinkage": lambda: CoralRegressor(shrinkage=2).fit(X, y, X_target=X),
        "penalty": lambda: baselines.InvariantRegressor(penalty=-1).fit(X, y, X_target=X),
    }.items():
        with pytest.raises(InputError, match=cause):
            attempt()


def test_importing_the_package_does_not_import_torch():
    subprocess.run([sys.executable, "-c", "import sys, lecam.baselines; assert 'torch' not in sys.modules"], check=True)

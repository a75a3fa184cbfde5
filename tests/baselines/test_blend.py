from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lecam import InputError
from lecam.baselines import ScalingClassifier, fit_blend
from lecam.baselines.geometry import Gap

CENTRES = 2 * np.random.default_rng(0).normal(size=(4, 6))
NUMERIC = np.ones(6, dtype=bool)
SKEWED = [0.7, 0.1, 0.1, 0.1]


class Linear:
    def __init__(self, X, y):
        self.classify = y.dtype.kind == "i"
        learner = LogisticRegression() if self.classify else Ridge()
        self.pipeline = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), learner).fit(X, y)

    def scores(self, X):
        return self.pipeline.predict_proba(X) if self.classify else self.pipeline.predict(X)[:, None]


def sample(seed, rows=600, shares=None):
    rng = np.random.default_rng(seed)
    y = rng.choice(4, rows, p=shares)
    return CENTRES[y] + rng.normal(size=(rows, 6)), y


def drift(X):
    return X * [2, 0.5, 1, 1.5, 0.7, 1] + [8, -4, 5, -6, 4, 5]


def accuracy(model, X, y):
    return np.mean(model.scores(X).argmax(axis=1) == y)


def blend_for(Z, **options):
    return fit_blend(Linear, *sample(1), Z, **{"n_classes": 4, "numeric": NUMERIC, **options})


def test_drift_with_other_class_shares_is_undone_where_plain_scaling_fails():
    (X, y), (clean, truth) = sample(1), sample(2, shares=SKEWED)
    Z, ceiling = drift(clean), accuracy(Linear(X, y), clean, truth)
    assert accuracy(Linear(X, y), Z, truth) < ceiling - 0.1
    assert ScalingClassifier().fit(X, y, X_target=Z).score(Z, truth) < ceiling - 0.1
    blend = blend_for(Z)
    (matched,) = (member for member in blend.members if "class shares" in member.name)
    assert accuracy(matched, Z, truth) > ceiling - 0.03
    assert accuracy(blend, Z, truth) > ceiling - 0.06  # the other members are a hedge, which has a price


@pytest.mark.parametrize("rows", [5, 30, 600])
@pytest.mark.parametrize("shift", ["none", "shares", "selection"])
def test_no_harm_when_the_instrument_is_the_same(shift, rows):
    Z, truth = sample(2, 2000, SKEWED if shift == "shares" else None)
    keep = Z[:, 0] > (0 if shift == "selection" else -np.inf)
    Z, truth = Z[keep], truth[keep]
    assert accuracy(blend_for(Z[:rows]), Z, truth) > accuracy(Linear(*sample(1)), Z, truth) - 0.01


def test_gap_tells_noise_from_drift_from_no_shift():
    X, Z = np.random.default_rng(0).normal(size=(2, 500, 20)) * np.r_[1, 1, np.full(18, 0.01)]
    assert Gap.between(X, Z).familiar > 0.7
    assert Gap.between(X, Z + 1).displaced > 0.95
    assert Gap.between(X, Z + np.random.default_rng(1).normal(size=Z.shape)).scattered > 0.8


@pytest.mark.parametrize(("shift", "most"), [("none", 1.02), ("population", 1.02), ("drift", 0.4), ("noise", 0.7)])
def test_regression_error_relative_to_the_source_model(shift, most):
    rng = np.random.default_rng(0)
    cause = rng.normal(size=(2, 1000, 1))
    X, Z = cause + rng.normal(size=(2, 1000, 6)) * [0.1, 0.3, 0.3, 0.3, 0.3, 0.3]
    y, truth = cause[..., 0] + 0.2 * rng.normal(size=(2, 1000))
    if shift == "population":
        Z, truth = Z[truth > 0], truth[truth > 0]
    Z[:, 0] += {"drift": 3, "noise": 2 * rng.normal(size=len(Z))}.get(shift, 0)
    models = fit_blend(Linear, X, y, Z, n_classes=0, numeric=NUMERIC), Linear(X, y)
    blended, plain = (np.abs(model.scores(Z)[:, 0] - truth).mean() for model in models)
    assert blended < most * plain


def test_each_row_is_scored_alone_even_with_ties_and_missing_cells():
    Z = drift(sample(2, 2500)[0]).round()
    Z[::7, 1] = Z[:, 2] = np.nan
    blend = blend_for(Z)
    together = blend.scores(Z)
    assert blend.neighbours is not None
    np.testing.assert_allclose(together.sum(axis=1), 1)
    np.testing.assert_allclose([blend.scores(row[None])[0] for row in Z[::100]], together[::100], atol=1e-8)
    np.testing.assert_array_equal(blend_for(Z).scores(Z[:50]), blend.scores(Z[:50]))


def test_category_codes_reach_every_model_unchanged_and_training_is_bounded():
    (X, y), Z = sample(1), drift(sample(2)[0]) + np.random.default_rng(3).normal(0, 3, (600, 6))
    X[:, 0], Z[:, 0] = np.arange(600) % 3, 2
    calls = []

    def train(rows, labels):
        calls.append(set(rows[:, 0]))
        return Linear(rows, labels)

    blend = fit_blend(train, X, y, Z, n_classes=4, numeric=np.arange(6) > 0, source_model=Linear(X, y))
    assert calls == [{0, 1, 2}] * 2
    assert all((member.view(Z)[:, 0] == 2).all() for member in blend.members if member.view)


def test_blend_is_plain_data_and_names_its_members():
    def is_plain(value):
        if is_dataclass(value):
            return all(is_plain(getattr(value, field.name)) for field in fields(value))
        if isinstance(value, list):
            return all(map(is_plain, value))
        return isinstance(value, np.ndarray | float | bool | str | Linear | None)

    blend = blend_for(drift(sample(2)[0]), extra=[Linear(drift(sample(1)[0]), sample(1)[1])])
    assert is_plain(blend)
    assert sum(member.weight for member in blend.members) == pytest.approx(1)
    assert any(line.startswith("trained on a simulator") for line in blend.describe())


def test_degenerate_targets_still_get_probabilities():
    for Z in (np.ones((100, 6)), np.full((100, 6), np.nan), sample(1)[0]):
        np.testing.assert_allclose(blend_for(Z).scores(Z).sum(axis=1), 1)
    assert blend_for(Z, numeric=~NUMERIC).describe() == ["the source model (100%)"]


def test_bad_input_names_its_cause():
    with pytest.raises(InputError, match="same columns"):
        blend_for(np.ones((50, 5)))
    with pytest.raises(InputError, match="infinite"):
        blend_for(np.full((50, 6), np.inf))

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.neighbors import KNeighborsClassifier

from lecam import kernels
from lecam.data.schema import Schema
from lecam.learners.boosting import as_forest, boost
from lecam.learners.features import Features
from lecam.learners.lesson import Lesson
from lecam.learners.training import cross_fit


def lesson(x, y, classes, **settings):
    return Lesson(Schema.numbers(x.shape[1]), x, y, classes, np.arange(len(x)) % 5, **settings)


@pytest.mark.parametrize("learner", ["network", "boosting", "linear"])
def test_training_on_draws_reaches_the_bayes_risk(learner):
    """Column 0 is the better one in the source, and nearly useless under the kernel."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=11_000)
    x = (2 * y[:, None] - 1) * [3, 1] + rng.normal(size=(11_000, 2))
    kernel = kernels.Chain(kernels.Noise([10, 0]))
    model = cross_fit(learner, lesson(x[:1000], y[:1000], 2, kernel=kernel), 0).model
    error = (model.scores(kernels.draw(kernel, x[1000:])).argmax(1) != y[1000:]).mean()
    assert error == pytest.approx(norm.sf(np.sqrt(9 / 101 + 1)), abs=0.015)


def test_a_regressor_learns_the_shrunken_slope():
    x = np.random.default_rng(0).normal(size=(1000, 1))
    model = cross_fit("auto", lesson(x, 500 + 10 * x[:, 0], 0, kernel=kernels.Chain(kernels.Noise(1.0))), 0).model
    assert model.scores(np.array([[-1.0], [1.0]]))[:, 0] == pytest.approx([495, 505], abs=0.8)


@pytest.mark.parametrize("learner", ["network", "boosting", KNeighborsClassifier(1)])
def test_held_out_scores_have_not_seen_their_rows(learner):
    rng = np.random.default_rng(0)
    task = lesson(rng.normal(size=(300, 30)), rng.integers(2, size=300), 2)
    scores = cross_fit(learner, task, 0).held_out(task.x, task.fold)
    assert (scores.argmax(1) == task.y).mean() < 0.6


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_copied_forest_equals_scikit_learns(classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 5))
    y = x[:, 0] * x[:, 1] + x[:, 2]
    y = np.digitize(y, [0] if classes == 2 else [-1, 0, 1]) if classes else y
    features = Features.fit(Schema.numbers(5), x)
    booster = boost(features(x[:600]), y[:600], classes > 0, rng.random(600), max_iter=20)
    expected = booster.predict_proba(features(x)) if classes else booster.predict(features(x))[:, None]
    np.testing.assert_allclose(as_forest(booster, features, classes).scores(x), expected, atol=1e-10)

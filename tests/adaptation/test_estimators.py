import numpy as np
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from lecam import InputError, LeCamClassifier, LeCamRegressor

NAMES = ["a", "b", "c", "d"]


@parametrize_with_checks(
    [LeCamClassifier(), LeCamRegressor(), LeCamClassifier(LogisticRegression()), LeCamRegressor(Ridge())]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [make_pipeline(StandardScaler(), LogisticRegression()), LinearSVC()])
def test_the_source_domain_is_the_plain_estimator(source, target, estimator):
    x, y, z = source[NAMES].to_numpy(), source["y"], target[NAMES].to_numpy()
    model = LeCamClassifier(estimator).fit(x, y, X_target=z)
    np.testing.assert_array_equal(model.predict(z, domain="source"), sklearn.clone(estimator).fit(x, y).predict(z))
    assert model.score(z, target["y"]) > 0.95
    assert model.result_.verdict == "deploy"


def test_an_inner_pipeline_gets_the_frame_with_its_names_and_words(source, target):
    source, target = (frame.assign(hint=frame["y"].str.upper())[["a", "hint", "y"]] for frame in (source, target))
    prepare = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["hint"]), (StandardScaler(), ["a"]))
    model = LeCamClassifier(make_pipeline(prepare, LogisticRegression()))
    model.fit(source.drop(columns="y"), source["y"], X_target=target[["hint", "a"]])
    assert model.score(target[["hint", "a"]], target["y"]) == 1


def test_transform_input_equals_preprocessing_by_hand(source, target):
    x, y, z = 100 + 20 * source[NAMES], source["y"], 100 + 20 * target[NAMES]
    scaler = StandardScaler().fit(x)
    by_hand = LeCamClassifier("linear").fit(scaler.transform(x), y, X_target=scaler.transform(z))
    with sklearn.config_context(enable_metadata_routing=True):
        steps = [("scale", StandardScaler()), ("lecam", LeCamClassifier("linear"))]
        pipeline = Pipeline(steps, transform_input=["X_target"]).fit(x, y, X_target=z)
        np.testing.assert_array_equal(pipeline.predict_proba(z), by_hand.predict_proba(scaler.transform(z)))


@pytest.mark.parametrize(("offset", "scale"), [(100, 20), (0, 0.01), (8, 1), (0, 10)])
def test_an_untransformed_target_is_an_error_that_names_the_cause(source, target, offset, scale):
    x, z = (offset + scale * frame[NAMES].to_numpy() for frame in (source, target))
    pipeline = make_pipeline(StandardScaler(), LeCamClassifier("linear")).fit(
        x, source["y"], lecamclassifier__X_target=z
    )
    with pytest.raises(InputError, match="earlier steps do not transform X_target"):
        pipeline.predict(z)


def test_an_inner_pipeline_survives_a_dead_column_and_the_index_is_no_feature(source, target):
    inner = make_pipeline(make_column_transformer((StandardScaler(), NAMES)), LogisticRegression())
    x = source[NAMES].set_axis(source["a"].rename("weight"))
    model = LeCamClassifier(inner).fit(x, source["y"], X_target=target[NAMES].assign(d=np.nan))
    assert model.score(target[NAMES].assign(d=np.nan), target["y"]) > 0.9

"""The main job picks the right remedy and tells the truth about it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsRegressor

import lecam
from lecam import InputError, kernels

NAMES = ["a", "b", "c", "d"]


def error(result, frame, domain="target"):
    return (result.predict(frame, domain) != frame["y"]).mean()


def holds(risk, truth):
    return risk.lower <= truth <= risk.upper


def codes(result):
    return [finding.code for finding in result.findings]


def test_a_degraded_sensor_with_the_default_learner(source, target, transfer, rows):
    result = transfer(source, target, learner="auto")
    assert (result.strategy, result.verdict) == ("simulate", "deploy")
    assert error(result, target) < 0.04 < 0.4 < error(result, target, "source")
    assert holds(result.risk, error(result, target))
    assert holds(result.unadapted_risk, error(result, target, "source"))
    assert "simulator" in result.assumptions[0]
    assert list(result.record.repairs) == ["b"]

    clean = rows(600, 2)
    alone = lecam.LeCamClassifier().fit(source[NAMES], source["y"])
    np.testing.assert_array_equal(result.predict_proba(clean, "source"), alone.predict_proba(clean[NAMES]))
    assert error(result, pd.concat([clean, target[:600]]), "mixed") < 0.04


def test_no_shift_keeps_the_source_model(source, rows, transfer):
    target = rows(1200, 1)
    result = transfer(source, target)
    assert (result.strategy, result.verdict, result.simulator.describe()["steps"]) == ("source-only", "deploy", [])
    np.testing.assert_array_equal(result.predict_proba(target), result.predict_proba(target, "source"))


def test_class_shares_are_corrected(rows, transfer):
    source, target = rows(2000, 0)[["d", "y"]], rows(2000, 1, shares=(0.05, 0.9, 0.05))[["d", "y"]]
    result = transfer(source, target, assume="class-shares")
    assert result.strategy == "class-shares"
    assert result.record.simulator["shares"]["bee"] == pytest.approx(0.9, abs=0.08)
    assert error(result, target) < 0.12 < 0.25 < error(result, target, "source")


def test_a_selected_population_is_weighted_not_realigned(transfer):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, size=(8000, 2))
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(y=np.abs(x[:, 0]) + 0.1 * rng.normal(size=8000))
    source, target = frame[:3000], frame[3000:][rng.random(5000) < expit(3 * x[3000:, 0])]
    result = transfer(source, target)
    after, before = (np.abs(result.predict(target, domain) - target["y"]).mean() for domain in ("target", "source"))
    assert result.strategy == "weighting"
    assert after < 0.7 * before
    assert holds(result.risk, after)


@pytest.mark.parametrize("truth", ["sensor", "population"])
def test_rival_explanations_hold_back_a_deploy_until_one_is_assumed(transfer, truth):
    """A Gaussian column that moves by one standard deviation is either story."""
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 3000, 2))
    source = pd.DataFrame(x, columns=["a", "b"]).assign(y=x[:, 0] > 0)
    target = pd.DataFrame(z + [1, 0], columns=["a", "b"]).assign(y=z[:, 0] + (truth == "population") > 0)
    unsure = transfer(source, target, max_risk=0.1)
    assert unsure.verdict != "deploy"
    assert holds(unsure.risk, error(unsure, target))
    assert {e["kind"] for e in unsure.record.explanations if e["status"] == "fits"} == {"sensor", "population"}
    settled = transfer(source, target, max_risk=0.1, assume=truth, kernel="offset")
    assert settled.verdict == "deploy"
    assert error(settled, target) < 0.03


def test_gain_or_noise_cannot_be_told_apart_so_there_is_no_deploy(transfer):
    """With Y = sign(X) and a target of N(0, 2), the error is anything from 0 to 0.5."""
    x, z = np.random.default_rng(0).normal(size=(2, 4000))
    result = transfer(pd.DataFrame({"a": x, "y": x > 0}), pd.DataFrame({"a": z * 2**0.5}), max_risk=0.35)
    assert result.verdict == "inconclusive"
    assert "ambiguous_fit" in codes(result)
    assert result.risk.lower < 0.05 < 0.45 < result.risk.upper


def test_a_refuted_simulator_gives_no_estimate(source, rows, transfer):
    target = rows(1200, 1)
    target["a"] = target["a"] - 1.5 * target["b"] + 2 * target["c"]
    result = transfer(source, target, kernel="noise")
    assert (result.verdict, result.strategy) == ("refuse", "blend")
    assert result.risk.estimate is result.risk.lower is result.risk.upper is result.unadapted_risk.estimate is None
    assert result.record.labels_needed["at_least"] > 0
    assert {check.code: check.status for check in result.checks}["signal"] == "not_run"


def test_a_destroyed_signal_is_not_deployed(source, target, transfer):
    kernel = kernels.Noise(50.0)
    target[NAMES] = kernels.draw(kernel, target[NAMES].to_numpy())
    result = transfer(source, target, kernel=kernel, max_risk=0.9)
    assert result.verdict == "inconclusive"
    assert "signal_destroyed" in codes(result)


def test_a_known_kernel_is_used_as_given(source, target, transfer):
    known = kernels.Chain(kernels.GainOffset({"a": 2}, {"a": 5}), kernels.Noise({"b": 1.5}))
    result = transfer(source, target, kernel=known, learner=RandomForestClassifier(10))
    assert result.simulator.describe()["steps"][1] == {"kind": "noise", "std": {"b": 1.5}}
    assert result.verdict == "deploy"
    assert error(result, target) < 0.06


def test_pairs_tell_gain_from_noise(transfer):
    x, z, paired = (pd.DataFrame({"a": column}) for column in np.random.default_rng(0).normal(size=(3, 2000)))
    pairs = paired[:20].assign(id=range(20)), (2 * paired[:20] + 1).assign(id=range(20))[::-1]
    result = transfer(x.assign(y=x["a"] > 0, id=range(2000)), 2 * z + 1, pairs=pairs, id="id")
    assert result.simulator.describe()["steps"][0]["gain"]["a"] == pytest.approx(2)
    assert result.verdict == "deploy"
    assert (result.predict(2 * z + 1) == (z["a"] > 0)).mean() > 0.98


def test_a_few_target_labels_mend_a_concept_shift_and_never_certify(source, rows, transfer):
    target = rows(1000, 1).replace({"y": {"ant": "bee", "bee": "ant"}})
    result = transfer(source, target, train_labels=target[:60])
    assert error(result, target[60:]) < 0.08
    assert result.verdict != "deploy"
    assert holds(result.risk, error(result, target[60:]))
    result.certify(target[:160], random_sample=True)
    assert (result.verdict, result.record.rows["labelled"]) == ("deploy", 100)


def test_groups_are_never_split(transfer):
    """Each patient's rows nearly repeat and their label is random, so a split by row would look perfect."""
    rng = np.random.default_rng(0)

    def patients(first):
        x = np.repeat(rng.normal(size=(60, 3)), 20, axis=0) + 0.01 * rng.normal(size=(1200, 3))
        return pd.DataFrame(x, columns=NAMES[:3]).assign(
            who=np.repeat(first + np.arange(60), 20), y=np.repeat(rng.integers(2, size=60), 20)
        )

    target = patients(100)
    result = transfer(patients(0), target, group="who", learner=RandomForestClassifier(10))
    assert result.record.source_risk > 0.3
    assert result.verdict == "inconclusive"
    assert result.risk.estimate is None or result.risk.upper - result.risk.lower > 0.25
    assert list(result.predictions(target))[0] == "who"


@pytest.mark.parametrize("loss", ["absolute_error", "squared_error"])
def test_regression(source, target, rows, transfer, loss):
    source, target = source.assign(y=source["b"] + source["a"]), target.assign(y=rows(1200, 1).eval("a + b"))
    result = transfer(source, target, loss=loss)
    truth = (np.abs(result.predict(target) - target["y"]) ** (2 if loss == "squared_error" else 1)).mean()
    assert (result.task, result.risk.loss) == ("regression", loss)
    assert holds(result.risk, truth)
    assert result.risk.upper < 1.6 * truth


def test_balanced_error_and_costs(rows, transfer):
    source, target = (rows(2000, seed, shares=(0.9, 0.1, 0))[["d", "y"]] for seed in (0, 1))
    balanced = transfer(source, target, loss="balanced-error")
    by_class = (balanced.predict(target) != target["y"]).groupby(target["y"]).mean()
    assert by_class.tolist() == pytest.approx([0.31, 0.31], abs=0.07)
    assert holds(balanced.risk, by_class.mean())
    costs = pd.DataFrame([[0, 9], [1, 0]], index=["bee", "ant"], columns=["bee", "ant"])
    costly = transfer(source, target, loss=costs)
    assert (costly.predict(target) == balanced.predict(target)).mean() > 0.95
    assert holds(costly.risk, 0.9 * by_class["ant"] + 0.9 * by_class["bee"])


def test_the_same_seed_gives_the_same_result(source, target, transfer):
    first, second, other = (transfer(source, target, seed=seed).to_dict() for seed in (3, 3, 4))
    assert first == second != other


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kernel": "nosie"}, "no kernel 'nosie'"),
        ({"learner": "tree"}, "learner must be"),
        ({"loss": "squared_error"}, "For classification"),
        ({"max_risk": 5}, "for 5%, give 0.05"),
        ({"alpha": float("nan")}, "alpha must be"),
        ({"assume": "magic"}, "assume must be"),
        ({"task": "regression"}, "should hold numbers"),
        ({"id": "y"}, "is the label"),
        ({"max_rsk": 0.1}, "no option .max_rsk."),
        ({"loss": [[0, 1], [1]]}, "3 by 3"),
    ],
)
def test_bad_options_are_named(source, target, transfer, options, cause):
    with pytest.raises(InputError, match=cause):
        transfer(source, target, **options)


def linear_rows(count, seed):
    rng = np.random.default_rng(seed)
    x = 0.6 * rng.normal(size=(count, 1)) + 0.8 * rng.normal(size=(count, 4))
    return pd.DataFrame(x, columns=NAMES).assign(y=x @ [1, 1.3, 1.7, 2] + 0.5 * rng.normal(size=count))


def absolute_error(result, frame):
    return np.abs(result.predict(frame) - frame["y"]).mean()


def test_noise_too_slight_to_detect_is_still_covered(transfer):
    target = linear_rows(600, 1)
    target[NAMES] += 0.2 * np.random.default_rng(2).normal(size=(600, 4))
    result = transfer(linear_rows(600, 0), target, max_risk=0.5)
    assert result.verdict == "inconclusive"
    assert 0.5 < absolute_error(result, target) < result.risk.upper


def test_a_code_for_missing_is_reported_and_counted(transfer):
    target = linear_rows(1200, 1)
    target.loc[::100, "b"] = -999
    result = transfer(linear_rows(1200, 0), target)
    assert result.verdict != "deploy"
    assert result.risk.estimate == pytest.approx(absolute_error(result, target), rel=0.1)
    assert "stray_values" in codes(result)


@pytest.mark.parametrize(("assume", "others"), [(None, 0), (None, 5), ("population", 0)])
def test_a_subgroup_is_not_taken_for_a_dead_sensor(transfer, assume, others):
    source = linear_rows(1200, 0).assign(sex=np.resize(["F"] + ["M"] * 4, 1200))
    target = linear_rows(1200, 1).assign(sex=["M"] * others + ["F"] * (1200 - others))
    for frame in (source, target):
        frame["y"] += 8 * (frame["sex"] == "F")
    result = transfer(source, target, assume=assume)
    assert absolute_error(result, target) < 0.45
    assert holds(result.risk, absolute_error(result, target))
    assert (result.verdict == "deploy") == (assume is not None)


def test_copies_of_source_rows_are_not_held_out_evidence(transfer):
    source, target = linear_rows(300, 0), linear_rows(600, 1)
    result = transfer(pd.concat([source] * 4), target, learner=KNeighborsRegressor(1))
    assert result.strategy == "source-only"
    assert holds(result.risk, absolute_error(result, target))


def test_a_curved_sensor_and_fitted_crosstalk_get_no_label_free_deploy(source, rows, transfer):
    x, z = np.random.default_rng(0).normal(size=(2, 2000))
    curved = transfer(pd.DataFrame({"a": x, "y": x > 1}), pd.DataFrame({"a": np.tanh(3 * z) + z / 5}))
    assert (curved.verdict, codes(curved)[0]) == ("inconclusive", "unknown_sensor")
    target = rows(1200, 1).assign(a=lambda frame: frame["a"] - 0.8 * frame["c"])
    assert "flexible_kernel" in codes(transfer(source, target))
    assert transfer(source, target, assume="sensor").verdict == "deploy"


def test_a_measured_kernel_contradicts_unchanged_sensors(source, target, transfer):
    with pytest.raises(InputError, match="changed sensor"):
        transfer(source, target, kernel=kernels.Noise(1.0), assume="population")


def test_fitted_crosstalk_on_few_rows_gives_no_estimate(rows, transfer):
    target = rows(300, 1).assign(a=lambda frame: frame["a"] - 0.8 * frame["c"])
    result = transfer(rows(300, 0), target, kernel="crosstalk")
    assert (result.strategy, result.verdict, result.risk.estimate) == ("blend", "inconclusive", None)

"""Each gives the right answer or a clear error."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lecam
from lecam import InputError


def accuracy(result, frame):
    return (result.predict(frame) == frame["y"]).mean()


def finding(result, code):
    return next(finding.message for finding in result.findings if finding.code == code)


def test_columns_in_another_order_and_case(source, target, transfer, saved):
    shuffled = target[["d", "b", "a", "c"]].rename(columns={"a": " A"})
    np.testing.assert_array_equal(
        transfer(source, shuffled).predict_proba(shuffled), lecam.load(saved).predict_proba(target)
    )


def test_polars_frames(source, target, saved):
    result = lecam.transfer(pl.from_pandas(source), pl.from_pandas(target.drop(columns="y")), "y", learner="linear")
    assert result.risk == lecam.load(saved).risk


@pytest.mark.parametrize(
    "numbers",
    [np.arange(1200), np.arange(1200) ** 2, [f"S{k:04}" for k in range(1200)], pd.date_range("2020", periods=1200)],
    ids=["row number", "gaps", "text", "dates"],
)
def test_an_identifier_in_a_file_sorted_by_class(source, target, transfer, numbers):
    target["n"] = numbers
    result = transfer(source.sort_values("y").assign(n=numbers), target)
    assert "'n'" in finding(result, "identifier")
    assert accuracy(result, target) > 0.95
    assert result.predictions(target)["n"].tolist() == list(numbers)


def test_a_feature_that_looks_like_an_identifier_can_be_kept(transfer):
    frame = pd.DataFrame({"dose": np.arange(400), "y": np.arange(400) > 150})
    with pytest.raises(InputError, match="no column to learn from"):
        transfer(frame, frame)
    assert accuracy(transfer(frame, frame, feature="dose"), frame) > 0.99


@pytest.mark.parametrize("labels", [("no", "yes"), (-1, 1), (1, 2), (False, True), (0.5, 2.5)])
def test_labels_come_back_as_they_went_in(source, target, transfer, labels, tmp_path):
    source["y"], target["y"] = (np.array(labels)[1 * (frame["y"] == "bee")] for frame in (source, target))
    result = lecam.load(transfer(source, target).save(tmp_path / "out"))
    assert result.task == "classification"
    assert [type(label) for label in result.predict(target).tolist()[:1]] == [type(labels[0])]
    assert accuracy(result, target) > 0.95


def test_label_spellings_are_merged(source, target, transfer):
    source.loc[:40, "y"] = source["y"].str.upper() + " "
    assert transfer(source, target).classes == ["ant", "bee", "cat"]


@pytest.mark.parametrize("learner", ["linear", "boosting"])
@pytest.mark.parametrize("count", [1, 3])
def test_a_class_with_very_few_rows(source, target, transfer, learner, count):
    source.loc[: count - 1, "y"] = "rare"
    result = transfer(source, target, learner=learner)
    assert "'rare'" in finding(result, "rare_class")
    assert result.classes[-1] == "rare"
    assert accuracy(result, target) > 0.94


def test_a_class_absent_from_the_target(source, target, transfer):
    target = target[target["y"] != "cat"]
    result = transfer(source, target)
    assert "'cat'" in finding(result, "absent_class")
    assert accuracy(result, target) > 0.96


def test_a_category_seen_only_in_the_target(source, target, transfer):
    source["site"], target["site"] = np.resize(["x", "y"], 1200), np.resize(["x", "y", "X ", "new"], 1200)
    result = transfer(source, target)
    assert "'new'" in finding(result, "new_category")
    assert "300" in finding(result, "new_category")
    assert accuracy(result, target) > 0.95


@pytest.mark.parametrize(
    "kill",
    [lambda f: f.assign(c=np.nan), lambda f: f.assign(c=0.0), lambda f: f.drop(columns="c")],
    ids=["empty", "constant", "absent"],
)
def test_a_dead_target_column_is_done_without(source, target, transfer, kill):
    result = transfer(source, kill(target))
    without = transfer(source.drop(columns="c"), target.drop(columns="c"))
    assert "'c'" in finding(result, "dead_column")
    assert accuracy(result, kill(target)) == pytest.approx(accuracy(without, target), abs=0.015)
    assert result.risk.lower <= 1 - accuracy(result, kill(target)) <= result.risk.upper
    np.testing.assert_array_equal(result.predict_proba(target), result.predict_proba(kill(target)))


def test_every_target_column_dead(source, target, transfer):
    assert transfer(source, target.assign(a=0, b=0, c=0, d=np.nan)).verdict != "deploy"


def test_missing_cells_in_the_target_only(source, target, transfer):
    target.loc[::3, "c"] = np.nan
    result = transfer(source, target)
    assert result.simulator.describe()["steps"][-1] == {"kind": "missing", "rate": {"c": pytest.approx(1 / 3)}}
    assert result.risk.lower <= 1 - accuracy(result, target) <= result.risk.upper < 0.15


def test_infinite_values(source, target, transfer):
    source.loc[0, "a"], target.loc[:1, "b"] = np.inf, -np.inf
    result = transfer(source, target)
    assert sum(f.code == "infinite" for f in result.findings) == 2
    assert np.isfinite(result.predict_proba(target)).all()
    assert accuracy(result, target) > 0.95


def test_one_wild_value_does_not_spoil_a_column(source, target, transfer):
    source.loc[0, "c"], target.loc[0, "a"] = 999_999, -1e30
    assert accuracy(transfer(source, target, learner="auto"), target) > 0.95


def test_missing_source_labels(source, target, transfer):
    source.loc[:99, "y"] = None
    result = transfer(source, target)
    assert "100 of 1,200" in finding(result, "unlabelled_source_rows")
    assert result.risk == transfer(source[100:], target).risk


def test_only_categories(source, rows, transfer):
    source, target = (
        frame.assign(**frame.drop(columns="y").gt(1.5).astype(str).add("!")) for frame in (source, rows(1200, 1))
    )
    result = transfer(source, target)
    assert (result.strategy, result.verdict) == ("source-only", "deploy")
    assert result.risk.lower <= 1 - accuracy(result, target) <= result.risk.upper


@pytest.mark.parametrize(("n", "m"), [(30, 30), (1200, 30), (1200, 1), (8, 1200)])
def test_few_rows_are_inconclusive_and_say_why(source, target, transfer, n, m):
    result = transfer(source[:n], target[:m], learner="auto" if n == m else "linear")
    assert result.verdict == "inconclusive"
    assert "too few rows" in result.reason


def test_a_misspelt_label(source, target):
    with pytest.raises(InputError, match="no column 'specie' in the source. Did you mean 'species'"):
        lecam.transfer(source.rename(columns={"y": "species"}), target, "specie")


def test_a_renamed_column(source, target, transfer):
    target = target.rename(columns={"c": "sea"})
    with pytest.raises(InputError, match="lacks 'c' but has 'sea'.*--ignore"):
        transfer(source, target)
    assert "'c'" in finding(transfer(source, target, ignore="sea"), "dead_column")


def test_target_labels_never_change_the_predictions(source, target, saved):
    wrong = target.assign(y=target["y"].sample(frac=1, random_state=0).to_numpy())
    for labelled, verdict in ((target, "deploy"), (wrong, "refuse")):
        result = lecam.transfer(source, labelled, "y", learner="linear")
        np.testing.assert_array_equal(result.predict_proba(target), lecam.load(saved).predict_proba(target))
        assert (result.verdict, result.risk.basis) == (verdict, "labels")
        assert result.risk.estimate == pytest.approx(1 - accuracy(result, labelled))


def test_new_rows_must_have_the_models_columns_and_scale(saved, target):
    result = lecam.load(saved)
    with pytest.raises(InputError, match="absent from the frame: 'b'"):
        result.predict(target.drop(columns="b"))
    with pytest.raises(InputError, match="very different scale"):
        result.predict(target.drop(columns="y") * 100)
    for part in (target[:1], target[target["y"] == "bee"], target.nlargest(25, "a")):
        np.testing.assert_array_equal(result.predict(part), result.predict(target)[part.index])
    with pytest.raises(InputError, match="Most cells of 'c' are empty"):
        result.predict(target.assign(c=np.nan))


def test_codes_that_are_one_number_are_not_merged(source, target, transfer, tmp_path):
    source.assign(y=source["y"].map({"ant": "1.1", "bee": "1.10", "cat": "2"})).to_csv(tmp_path / "s.csv", index=False)
    with pytest.raises(InputError, match="are the same number"):
        transfer(tmp_path / "s.csv", target)
    assert len(transfer(source.replace({"ant": "1_11", "bee": "11_1"}), target).classes) == 3

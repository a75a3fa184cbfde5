import numpy as np
import pytest

import lecam

NAMES = ["a", "b", "c", "d"]


def diagnose(source, target, **options):
    return lecam.diagnose(source, target, "y", learner="linear", **options)


def shifted(diagnosis):
    return {column["name"] for column in diagnosis.columns if column["shifted"]}


def test_no_shift(source, rows):
    diagnosis = diagnose(source, rows(1200, 1)[NAMES])
    assert (diagnosis.shift, diagnosis.kinds, diagnosis.advice.code) == (False, ["none"], "keep")
    assert (diagnosis.harm.hurts, diagnosis.concept_shift, shifted(diagnosis)) == (False, None, set())


def test_a_worse_sensor_and_its_mirror(source, target):
    forward, backward = diagnose(source, target[NAMES]), diagnose(target, source[NAMES])
    assert (forward.kinds, shifted(forward), forward.harm.hurts) == (["gain", "noise"], {"a", "b"}, True)
    assert (forward.direction, forward.advice.code) == ("source-richer", "simulate")
    assert (backward.direction, backward.advice.code) == ("target-richer", "label")


@pytest.mark.parametrize(("count", "advice"), [(1200, "align"), (150, "validate")])
def test_an_equal_sensor(source, rows, count, advice):
    diagnosis = lecam.diagnose(source[NAMES], rows(count, 1)[NAMES] * [3, 1, 1, 1] + 10)
    assert (diagnosis.kinds, diagnosis.direction, diagnosis.advice.code) == (["gain"], "equal", advice)
    assert diagnosis.harm is None


def test_class_shares(source, rows):
    diagnosis = diagnose(source, rows(1200, 1, shares=(0.8, 0.1, 0.1))[NAMES])
    assert (diagnosis.kinds[0], diagnosis.advice.code) == ("shares", "correct-shares")


def test_selection(source, rows):
    target = rows(3000, 1)
    diagnosis = diagnose(source, target.loc[np.abs(target["d"]) > 1, NAMES])
    assert (diagnosis.kinds, diagnosis.advice.code) == (["selection"], "weight")


def test_concept_shift_shows_only_with_target_labels(source, rows):
    target = rows(1200, 1)
    assert diagnose(source, target).concept_shift is False
    diagnosis = diagnose(source, target.replace({"y": {"ant": "bee", "bee": "ant"}}))
    assert (diagnosis.kinds, diagnosis.advice.code, diagnosis.harm.hurts) == (["concept"], "relabel", True)


def test_compare_scores_every_strategy(source, target):
    table = lecam.compare(source, target, "y", learner="linear").set_index("strategy")
    assert list(table.index) == [
        "source-only",
        "class-shares",
        "weighting",
        "simulate",
        "blend",
        "scaling",
        "coral",
        "invariant",
        "lecam",
    ]
    assert table.loc["lecam", "risk"] == table.loc["simulate", "risk"] < 0.04 < 0.4 < table.loc["source-only", "risk"]
    assert table.loc["lecam", "risk"] < table.loc["scaling", "risk"] < 0.15


def test_an_unnamed_label_is_not_a_dead_sensor(source, rows):
    diagnosis = lecam.diagnose(source, rows(1200, 1)[NAMES])
    assert (diagnosis.shift, diagnosis.findings[0].code) == (False, "source_only_column")

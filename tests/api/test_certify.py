import numpy as np
import pandas as pd
import pytest

import lecam
from lecam import InputError
from lecam.risk import binomial_upper


@pytest.fixture
def queue(saved, target):
    """to_label.csv, with every label filled in."""
    frame = pd.read_csv(saved / "to_label.csv")
    return frame.assign(y=target["y"].to_numpy()[frame["target_row"] - 1])


def test_the_queue_is_every_target_row_in_random_order(queue, target):
    assert sorted(queue["target_row"]) == list(range(1, 1201))
    assert abs(np.corrcoef(queue["target_row"], queue.index)[0, 1]) < 0.1
    np.testing.assert_allclose(queue["b"], target["b"].to_numpy()[queue["target_row"] - 1])


def test_the_top_of_the_queue_certifies_with_an_exact_bound(saved, queue):
    result = lecam.load(saved).certify(queue.assign(y=queue["y"][:80]))
    errors = (result.predict(queue[:80]) != queue["y"][:80]).sum()
    assert (result.verdict, result.risk.basis, result.record.rows["labelled"]) == ("deploy", "labels", 80)
    assert result.risk.upper == pytest.approx(binomial_upper(errors, 80, 0.05 / 4))


def test_the_promised_number_of_labels_lifts_a_refusal(source, target, transfer, tmp_path):
    result = transfer(source, target, kernel="none")
    assert result.verdict == "refuse"
    right, least = target[result.predict(target) == target["y"]], result.record.labels_needed["at_least"]
    assert lecam.load(result.save(tmp_path / "out")).certify(right[: least - 1], random_sample=True).verdict == "refuse"
    assert result.certify(right[:least], random_sample=True).verdict == "deploy"


def test_chosen_rows_certify_only_if_declared_random(saved, queue):
    for chosen in (queue[1:80], queue.nlargest(80, "a")):
        result = lecam.load(saved).certify(chosen)
        assert (result.risk.basis, result.findings[0].code) == ("simulation", "labels_not_random")
        assert result.certify(chosen, random_sample=True).risk.basis == "labels"


def test_bad_results_on_chosen_rows_still_block_a_deploy(saved, queue):
    result = lecam.load(saved).certify(queue[queue["y"] == "ant"][:30].assign(y="bee"))
    assert result.verdict == "inconclusive"


def test_each_new_look_spends_alpha_and_a_repeat_does_not(saved, queue):
    once = lecam.load(saved).certify(queue[:200]).certify(queue[:200][::-1])
    twice = lecam.load(saved).certify(queue[:100]).certify(queue[:200])
    assert once.risk.upper == pytest.approx(binomial_upper(200 * once.risk.estimate, 200, 0.05 / 4))
    assert twice.risk.upper == pytest.approx(binomial_upper(200 * once.risk.estimate, 200, 0.05 / 12))


def test_a_new_class_counts_as_an_error(saved, queue):
    queue.loc[:59, "y"] = "dog"
    result = lecam.load(saved).certify(queue[:80])
    assert result.verdict == "refuse"
    assert result.risk.estimate >= 0.75


def test_useless_labels_are_named(saved, queue):
    with pytest.raises(InputError, match="holds no labels"):
        lecam.load(saved).certify(saved / "to_label.csv")
    with pytest.raises(InputError, match="one of the source's classes"):
        lecam.load(saved).certify(queue.assign(y=queue["y"].str[0]))


def test_source_rows_and_repeated_rows_do_not_certify(saved, source, target):
    result = lecam.load(saved).certify(source, random_sample=True)
    assert (result.risk.basis, result.findings[0].code) == ("simulation", "labels_trained_on")
    result.certify(pd.concat([target[:5]] * 100), random_sample=True)
    assert result.record.evidence.labelled.upper > 0.5


def test_a_group_that_was_trained_on_does_not_certify(source, target, transfer):
    source["who"], target["who"] = np.arange(1200) // 4, 1000 + np.arange(1200) // 4
    result = transfer(source, target, group="who", train_labels=target[:100:4])
    assert result.certify(target[:300], random_sample=True).record.rows["labelled"] == 200


def test_later_bad_labels_withdraw_a_deploy(saved, queue):
    result = lecam.load(saved).certify(queue[:100])
    assert result.certify(queue[500:].assign(y="ant")).verdict == "inconclusive"
    assert result.certify(queue[:100]).verdict == "deploy"

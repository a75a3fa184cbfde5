from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from lecam import risk
from lecam.data.findings import Finding
from lecam.divergences.classifier import tv_lower_bound
from lecam.risk import Evidence, Interval, Loss
from lecam.risk.intervals import margin
from lecam.risk.labelled import look_level
from lecam.risk.partition import Cells, reweighted_risk

ERROR = Loss("error_rate", 1 - np.eye(2))
SIMULATED, TARGET, ERRORS = [800, 600, 400, 200], [350, 300, 220, 130], [8, 30, 60, 70]


def test_reference_values():
    distance = risk.partition_distance(SIMULATED, TARGET)
    assert (distance.estimate, distance.lower, distance.upper) == pytest.approx((0.05, 0, 0.0974004135548), abs=1e-7)
    assert tv_lower_bound(150, 500, 350, 500) == pytest.approx(0.315467407872, abs=1e-7)
    assert risk.partition_risk_bound(SIMULATED, TARGET, ERRORS) == pytest.approx(0.199624821601, abs=1e-7)
    assert risk.binned_risk_bound(SIMULATED, TARGET, ERRORS) == pytest.approx(0.174933547426, abs=1e-7)
    assert risk.binomial_upper(0, 58, 0.05) == pytest.approx(0.0503393383304, abs=1e-7)
    assert risk.binomial_upper(0, 59, 0.05) == pytest.approx(0.0495076098882, abs=1e-7)
    assert risk.binomial_upper(3, 50, 0.05) == pytest.approx(0.147837176364, abs=1e-7)
    assert margin(1199, 1199, 0.05) <= 0.05 < margin(1198, 1198, 0.05)


def test_labelled_interval_is_the_exact_binomial():
    interval = risk.labelled_risk(ERROR, 1.0 * (np.arange(50) < 3), np.zeros(50), np.arange(50), 0.05)
    assert (interval.lower, interval.upper) == pytest.approx((0.0125485878353, 0.165481946604), abs=1e-7)
    assert risk.labels_needed(ERROR, 0, 1, budget=0.05, alpha=0.1) == 59
    assert risk.labels_needed(ERROR, 0.06, 1, budget=0.05, alpha=0.1) is None


def cells(index):
    return Cells(index, np.ones(len(index)), np.arange(len(index)))


def test_loss_is_reweighted_to_the_targets_cells():
    losses = np.concatenate([np.arange(n) < k for n, k in zip(SIMULATED, ERRORS, strict=True)]).astype(float)
    simulated, target = (cells(np.repeat(range(4), counts)) for counts in (SIMULATED, TARGET))
    assert reweighted_risk(losses, simulated, target, 1, 0.05).estimate == pytest.approx(0.097)


@pytest.mark.parametrize(("rows", "rates"), [(100, [0, 0.01, 0.02, 0.1]), (1000, [0.02, 0.1, 0.3, 0.5])])
def test_label_free_interval_covers_the_loss_met(rows, rates):
    rng, held = np.random.default_rng(0), 0
    for _ in range(400):
        simulated, target = rng.choice(4, rows), rng.choice(4, rows, p=[0.2, 0.2, 0.3, 0.3])
        losses, met = (1.0 * (rng.random(rows) < np.array(rates)[index]) for index in (simulated, target))
        interval = reweighted_risk(losses, cells(simulated), cells(target), 1, 0.05)
        held += interval.lower <= met.mean() <= interval.upper
    assert binom.cdf(held, 400, 0.95) > 0.05


@pytest.mark.parametrize(
    ("loss", "sample", "truth"),
    [
        (
            Loss("cost", np.array([[0, 1], [10, 0]])),
            lambda rng: rng.choice([0.0, 1, 10], 60, p=[0.8, 0.17, 0.03]),
            0.47,
        ),
        (Loss("absolute_error"), lambda rng: np.abs(rng.standard_t(4, 40)), 1.0),
    ],
)
def test_labelled_intervals_cover_other_losses(loss, sample, truth):
    rng = np.random.default_rng(0)
    draws = [sample(rng) for _ in range(400)]
    intervals = [risk.labelled_risk(loss, d, np.zeros(len(d)), np.arange(len(d)), 0.05) for d in draws]
    assert binom.cdf(sum(i.lower <= truth <= i.upper for i in intervals), 400, 0.95) > 0.05


def test_rows_of_one_group_count_as_one():
    losses, groups = np.repeat(1.0 * (np.arange(20) < 4), 50), np.repeat(np.arange(20), 50)
    assert risk.labelled_risk(ERROR, losses, 0 * losses, groups, 0.05).upper == pytest.approx(
        risk.binomial_upper(4, 20, 0.025)
    )


def test_looking_again_and_again_keeps_the_level():
    rng = np.random.default_rng(0)
    errors = (rng.random((2000, 1000)) < 0.2).cumsum(1)[:, 49::50]
    most = [
        sum(risk.binomial_upper(x, 50 * k, look_level(0.05, k) / 2) <= 0.2 for x in range(250)) for k in range(1, 21)
    ]
    assert (errors < most).any(1).mean() <= 0.025


def test_costs_and_balance_change_the_decision():
    scores = np.array([[0.8, 0.2]])
    assert ERROR.decide(scores, np.array([0.9, 0.1])) == 0
    assert replace(ERROR, name="balanced_error").decide(scores, np.array([0.9, 0.1])) == 1
    assert Loss("cost", np.array([[0, 1], [5, 0]])).decide(scores, None) == 1


GOOD = Evidence(Interval(0.1, 0.08, 0.12), partition=Interval(0.02, 0, 0.06))


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "deploy"),
        ({"label_free": Interval(0.19, 0.15, 0.22)}, "inconclusive"),
        ({"label_free": Interval(0.3, 0.25, 0.35)}, "refuse"),
        ({"label_free": Interval(np.nan, np.nan, np.nan)}, "inconclusive"),
        ({"label_free": None}, "inconclusive"),
        ({"partition": Interval(0.02, 0, 0.2)}, "inconclusive"),
        ({"flags": [Finding("signal_destroyed", "")]}, "inconclusive"),
        ({"observed": 0.3}, "inconclusive"),
        ({"labelled": Interval(0.18, 0.13, 0.25), "observed": 0.18}, "inconclusive"),
        ({"labelled": Interval(0.4, 0.3, 0.5)}, "refuse"),
        ({"label_free": None, "refutation": "No."}, "refuse"),
        ({"label_free": None, "refutation": "No.", "labelled": Interval(0.1, 0.05, 0.19)}, "deploy"),
    ],
)
def test_gate(changes, verdict):
    assert risk.decide(replace(GOOD, **changes), budget=0.2, tolerance=0.15).verdict == verdict

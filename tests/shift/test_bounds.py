import runpy
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy.special import ndtr
from sklearn.linear_model import LogisticRegression

from lecam import shift
from lecam.errors import InputError


def test_total_variation_bound_holds_and_is_attained():
    rng = np.random.default_rng(0)
    for source, target in rng.dirichlet(np.ones(6), size=(50, 2)):
        distance = np.abs(source - target).sum() / 2
        losses, worst = 3 * rng.random(6), 3.0 * (target > source)
        bound = shift.total_variation_bound(source @ losses, distance, max_loss=3)
        assert bound.lower <= target @ losses <= bound.upper
        assert shift.total_variation_bound(source @ worst, distance, max_loss=3).upper == approx(target @ worst)


def test_h_delta_h_terms_on_gaussians():
    source, target = np.random.default_rng(0).normal(size=(2, 3000, 2))
    arguments = LogisticRegression(), source, source[:, 0] > 0, target[:2000] + [0, 1]
    blind = shift.h_delta_h_bound(*arguments)
    assert blind.divergence / 2 == approx(2 * ndtr(0.5) - 1, abs=0.04)
    assert (blind.joint_risk, blind.upper) == (None, None)
    assert "unknown" in str(blind)
    assert shift.h_delta_h_bound(*arguments, target_labels=target[:2000, 0] > 0).joint_risk < 0.02
    assert shift.h_delta_h_bound(*arguments, target_labels=target[:2000, 0] < 0).upper == 1


def test_reference_disagreement_bound():
    bound = shift.disagreement_bound(
        0.08, source_disagreement=0.05, target_disagreement=0.2, source_rows=2000, target_rows=1000
    )
    assert bound.upper == approx(0.297034307711, abs=1e-7)


@pytest.mark.parametrize("classes", [2, 3])
def test_critic_exposes_a_shortcut_that_the_target_lacks(classes):
    rng = np.random.default_rng(0)

    def draw(has_shortcut):
        labels = rng.integers(classes, size=3000)
        shortcut = labels if has_shortcut else rng.integers(classes, size=3000)
        means = np.hstack([4 * np.eye(classes)[labels], 6 * np.eye(classes)[shortcut]])
        return rng.normal(means), labels

    model = LogisticRegression().fit(*draw(True))
    source, (target, target_labels) = draw(True), draw(False)
    error = 1 - model.score(target, target_labels)
    assert 0.3 < error < shift.fit_disagreement_bound(model, *source, target).upper < error + 0.3
    assert shift.fit_disagreement_bound(model, *source, draw(True)[0]).upper < 0.09  # The margin is 0.07.


@pytest.mark.parametrize(
    ("labels", "normal_misses", "mean_upper"),
    [(20, 0.3602, 0.59718), (50, 0.12505, 0.39669), (200, 0.08355, 0.2239)],
)
def test_reference_coverage_of_prediction_powered_bounds(labels, normal_misses, mean_upper):
    rng = np.random.default_rng(0)
    pool = rng.beta(0.3, 5.7, 1_000_000)
    results = []
    for start in rng.integers(len(pool) - 5000, size=2000):
        predicted = rng.beta(0.3, 5.7, labels)
        results.append(
            shift.prediction_powered_risk(rng.random(labels) < predicted, predicted, pool[start : start + 5000])
        )
    estimate, finite, normal = np.array([(r.estimate, r.finite_margin, r.normal_margin) for r in results]).T
    assert np.mean(estimate + normal < 0.05) == approx(normal_misses, abs=0.033)  # Three standard errors.
    assert np.mean(estimate + finite) == approx(mean_upper, abs=0.004)
    assert (estimate + finite).min() > 0.05


def test_undetectable_targets():
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "two_worlds.py")
    errors = list(example["true_errors"].values())
    assert errors == approx([0.0912112197259, 0.908788780274, 0.5], abs=0.011)  # Three standard errors.
    assert example["weighted"].self_normalised == approx(0.0912112197259, abs=0.007)
    assert example["bound"].upper < 0.15
    for error, labelled in zip(errors, example["labelled_estimates"].values(), strict=True):
        assert labelled.estimate == approx(error, abs=labelled.finite_margin)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: shift.total_variation_bound(0.1, 1.5), "total_variation must lie"),
        (lambda: shift.h_delta_h_bound(None, np.eye(30), np.arange(30) % 3, np.eye(30)), "two classes"),
        (lambda: shift.prediction_powered_risk([0], [0], [0, 1]), "at least two"),
        (lambda: shift.prediction_powered_risk([0, 1], [0, 1], [0, 1], alpha=5), "alpha"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, ndtr
from sklearn.linear_model import LogisticRegression

from lecam import shift
from lecam.errors import InputError
from lecam.shift import ratios
from lecam.shift.ridge import fit_score

METHODS = ["classifier", "ulsif", "kmm"]
WEIGHTS = [0.1, 0.1, 0.2, 0.2, 0.3, 0.4, 0.5, 0.7, 3.0, 4.5]
LOSSES = [0, 1, 0, 0, 1, 0, 0, 1, 0, 1]


def gaussians(rows=3000, columns=4, seed=0):
    return np.random.default_rng(seed).normal(size=(2, rows, columns))


def misplaced_mass(weights, truth):
    return np.abs(weights - truth / truth.mean()).mean() / 2


def test_reference_weighted_risks():
    risk = shift.weighted_risk(LOSSES, WEIGHTS, min_effective_rows=1)
    assert (risk.plain, risk.self_normalised, risk.variance_bound) == approx((0.56, 0.56, 0.3034))
    assert (risk.threshold, risk.clipped, risk.clipping_bias) == approx((2.5, 0.36, 0.25))
    assert (risk.effective_sample_size, risk.chi_square) == approx((3.29597890574, 2.034))
    assert risk.clipping_bias**2 + np.mean(np.minimum(WEIGHTS, risk.threshold) ** 2) / 10 == approx(0.1984)


def test_threshold_solves_its_equation():
    assert shift.clipping_threshold(np.ones(9)) == approx(0.9)
    for weights in np.random.default_rng(0).lognormal(0, 2, size=(50, 30)):
        threshold = shift.clipping_threshold(weights)
        assert np.maximum(weights - threshold, 0).sum() == approx(threshold)


def test_true_weights_are_unbiased_with_the_stated_errors():
    samples = np.random.default_rng(0).normal(size=(500, 400))
    risks = [shift.weighted_risk(x > 0, np.exp(x / 2 - 1 / 8)) for x in samples]
    table = pd.DataFrame(risks)
    assert table.plain.mean() == approx(ndtr(0.5), abs=0.006)  # Three standard errors.
    assert table.plain.var() < table.variance_bound.mean() == approx(np.exp(0.25) / 400, rel=0.02)
    assert table.standard_error.mean() == approx(table.self_normalised.std(), rel=0.1)
    assert table.chi_square.mean() == approx(np.exp(0.25) - 1, rel=0.03)


@pytest.mark.parametrize("method", [*METHODS, LogisticRegression(C=1e-4)], ids=str)
def test_gaussian_mean_shift(method):
    source, target = gaussians()
    ratio = shift.density_ratio(source, target + [0.6, 0, 0, 0], method)
    assert ratio.weights.mean() == approx(1)
    assert misplaced_mass(ratio.weights, np.exp(0.6 * source[:, 0])) < 0.08  # Equal weights misplace 0.24.
    assert ratio.total_variation == approx(2 * ndtr(0.3) - 1, abs=0.04)
    risk = shift.weighted_risk(source[:, 0] > 0, ratio)
    assert risk.self_normalised == approx(ndtr(0.6), abs=0.04)
    assert risk.assumption.startswith("Covariate shift")


@pytest.mark.parametrize("method", ["classifier", "kmm"])
def test_change_of_correlation_alone(method):
    source, target = gaussians(columns=2)
    covariance = np.array([[1, 0.5], [0.5, 1]])
    truth = np.exp(np.einsum("ij,jk,ik->i", source, np.eye(2) - np.linalg.inv(covariance), source) / 2)
    ratio = shift.density_ratio(source, target @ np.linalg.cholesky(covariance).T, method)
    assert misplaced_mass(ratio.weights, truth) < 0.06  # Equal weights misplace 0.18.


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(100, 5), (40, 300)])
def test_no_shift_leaves_weights_even(method, shape):
    results = [shift.density_ratio(*gaussians(*shape, seed), method) for seed in range(10)]
    assert np.mean([result.effective_sample_size for result in results]) > 0.9 * shape[0]
    assert sum(result.refusal is not None for result in results) <= 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("share", [0.3, 1.0])
def test_target_beyond_the_source_is_refused(method, share):
    source, target = gaussians(1000)
    target[: int(1000 * share), 0] += 10
    ratio = shift.density_ratio(source, target, method)
    assert ratio.unreached == approx(share, abs=0.05)
    with pytest.raises(shift.Refusal, match="unlike any source row"):
        shift.weighted_risk(np.zeros(1000), ratio)


def test_units_column_order_and_useless_columns_do_not_matter():
    source, target = (pd.DataFrame(side, columns=list("abcd")) for side in gaussians(1000))
    target["a"] += 0.5
    plain = shift.density_ratio(source, target).weights
    assert shift.density_ratio(source * 1e6 + 1e9, (target * 1e6 + 1e9)[list("dcba")]).weights == approx(
        plain, rel=0.01
    )
    padded = shift.density_ratio(source.assign(e=0.1, f=source.b), target.assign(e=0.1, f=target.b))
    assert misplaced_mass(padded.weights, plain) < 0.03
    assert shift.density_ratio(np.ones((20, 2)), np.ones((30, 2))).weights == approx(np.ones(20))


def test_rows_beyond_the_fitted_sample_get_weights(monkeypatch):
    monkeypatch.setattr(ratios, "_FITTED_ROWS", 1000)
    source, target = gaussians(3500)
    ratio = shift.density_ratio(source, target[:1500] + [0.6, 0, 0, 0])
    assert misplaced_mass(ratio.weights, np.exp(0.6 * source[:, 0])) < 0.08


def test_held_out_scores_match_refitting_without_the_row():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 20))
    labels = rng.random(200) < expit(rows[:, :8].sum(axis=1) / 2)

    def fit(kept):
        def loss(z):
            return (
                kept @ (np.logaddexp(0, z) - labels * z),
                kept * (expit(z) - labels),
                kept * expit(z) * expit(-z),
            )

        return fit_score(rows, [lambda x: x], loss)

    full = fit(np.ones(200))
    refitted = np.array([fit(1.0 * (np.arange(200) != row)).predict(rows)[row] for row in range(30)])
    leak = np.abs(full.predict(rows)[:30] - refitted).mean()
    assert np.abs(full.held_out[:30] - refitted).mean() < leak / 5


def test_selection_weights_recover_the_population():
    rng = np.random.default_rng(0)
    population = rng.normal(size=(8000, 3))
    chances = 0.1 + 0.8 * expit(2 * population[:, 0])
    selected = rng.random(8000) < chances
    losses = population[selected, 0] > 0
    assert losses.mean() > 0.7
    for weights in (
        shift.selection_weights(chances[selected]),
        shift.selection_weights(chances, selected),
        shift.estimate_selection_weights(population, selected),
    ):
        risk = shift.weighted_risk(losses, weights)
        assert risk.self_normalised == approx(0.5, abs=0.03)
        assert risk.assumption.startswith("Selection at random")


def test_rows_that_cannot_be_selected_are_refused():
    population = gaussians()[0]
    selected = population[:, 0] > 0
    for weights in (
        shift.selection_weights(selected, selected),
        shift.estimate_selection_weights(population, selected),
    ):
        assert weights.unreached == approx(0.5, abs=0.07)
        assert "Overlap is too poor" in weights.refusal


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: shift.weighted_risk(LOSSES, WEIGHTS), "count as 3.3"),
        (lambda: shift.weighted_risk([2], [1]), r"losses must lie in \[0, 1\]"),
        (lambda: shift.weighted_risk([1, 0], [1]), "Lengths must agree"),
        (lambda: shift.effective_sample_size([0, 0]), "all zero"),
        (lambda: shift.effective_sample_size([1, -1]), "reaches -1"),
        (lambda: shift.density_ratio(np.full((20, 2), np.nan), np.ones((20, 2))), "source has missing"),
        (lambda: shift.density_ratio(np.ones((20, 2)), np.ones((20, 3))), "2 columns but target has 3"),
        (lambda: shift.density_ratio(np.ones((5, 2)), np.ones((20, 2))), "Need 10 rows"),
        (lambda: shift.density_ratio(*gaussians(20), "kliep"), "method must be"),
        (lambda: shift.selection_weights([0, 0.5]), "probability of 0"),
        (lambda: shift.selection_weights([0.5, 0.5], [1, 2]), "true or false"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_import_needs_no_heavy_library():
    code = "import sys, lecam.shift; assert not {'torch', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

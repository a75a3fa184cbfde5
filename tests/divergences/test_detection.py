import numpy as np
import pytest
import torch
from scipy import integrate, stats
from sklearn.neighbors import KNeighborsClassifier

from lecam import InputError
from lecam import divergences as dv
from lecam.divergences import pairwise, permutation


def shifted(rows, shift, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, 2)), rng.normal([shift, 0], size=(rows * 2 // 3, 2))


@pytest.mark.parametrize("statistic", ["mmd", "energy"])
def test_p_values_are_uniform_on_equal_laws(statistic):
    p = [dv.two_sample_test(*shifted(24, 0, i), 99, statistic=statistic, seed=i).p_value for i in range(400)]
    assert stats.kstest(p, "uniform").pvalue > 0.01


@pytest.mark.parametrize(("name", "distance"), [("mmd", dv.mmd_squared), ("energy", dv.energy_distance)])
def test_one_pass_agrees_with_a_loop_over_permutations(name, distance, monkeypatch):
    monkeypatch.setattr(pairwise, "CPU_BLOCK", 32)
    monkeypatch.setattr(permutation, "CELLS_AT_ONCE", 1)
    x, y = shifted(60, 1.5)
    fast, slow = (dv.two_sample_test(x, y, 150, statistic=statistic) for statistic in (name, distance))
    assert fast.statistic == pytest.approx(slow.statistic)
    assert fast.p_value == slow.p_value == 1 / 151
    assert stats.ks_2samp(fast.null, slow.null).pvalue > 0.01


@pytest.mark.parametrize("statistic", ["mmd", "energy"])
def test_ties_count_against_rejection(statistic):
    assert dv.two_sample_test(np.ones(30, "f4"), np.ones(17, "f4"), statistic=statistic).p_value == 1
    x, y = np.float32([0, 0, 0, 0, 1]), np.float32([0, 1, 1, 1, 1])
    exact = stats.fisher_exact([[4, 1], [1, 4]]).pvalue
    assert dv.two_sample_test(x, y, 5000, statistic=statistic).p_value == pytest.approx(exact, abs=0.02)


def test_the_bound_from_counts():
    assert dv.tv_lower_bound(150, 500, 350, 500) == pytest.approx(0.315467407872, abs=1e-9)
    assert dv.tv_lower_bound(10, 10, 0, 10) == 0


@pytest.mark.parametrize("classifier", [None, KNeighborsClassifier(25)])
def test_a_classifier_bounds_total_variation_from_below(classifier):
    truth = 2 * stats.norm.cdf(1) - 1
    assert truth - 0.1 < dv.classifier_tv_bound(*shifted(3000, 2), classifier=classifier).lower < truth
    assert dv.classifier_tv_bound(*shifted(900, 0), classifier=classifier).lower == 0


def test_true_weights_remove_a_shift():
    x, y = shifted(3000, 0.8)
    weights = np.exp(0.8 * x[:, 0])
    assert dv.classifier_tv_bound(x, y, x_weights=weights).lower == 0
    assert dv.critic_divergence(x, y, x_weights=weights, steps=100) < 0.01


def test_a_critic_finds_known_divergences_and_leaves_the_global_seed():
    grid = np.linspace(-8, 10, 2001)
    p, q = stats.norm.pdf(grid), stats.norm.pdf(grid, 2)
    x, y = (1e4 + 50 * side for side in shifted(6000, 2))
    state = torch.get_rng_state()
    jensen_shannon = integrate.trapezoid(p * np.log(2 * p / (p + q)), grid)
    assert dv.critic_divergence(x, y, steps=150) == pytest.approx(jensen_shannon, abs=0.03)
    assert dv.critic_divergence(x, y, "total-variation", steps=150) == pytest.approx(0.683, abs=0.04)
    assert torch.equal(state, torch.get_rng_state())


def test_bad_input_is_refused():
    x, y = shifted(9, 0)
    for call in (
        lambda: dv.two_sample_test(x, y, 0),
        lambda: dv.two_sample_test(x, y * np.nan),
        lambda: dv.two_sample_test(x, y, statistic="t"),
        lambda: dv.two_sample_test(x, y, statistic=lambda x, y: np.nan),
        lambda: dv.classifier_tv_bound(x[:3], y),
        lambda: dv.tv_lower_bound(1, 5, 1, 5, alpha=2),
        lambda: dv.critic_divergence(x, y, "hellinger"),
    ):
        with pytest.raises(InputError):
            call()

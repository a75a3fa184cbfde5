import numpy as np
import pytest
from scipy import stats

from lecam import InputError
from lecam import experiments as ex
from lecam.experiments import GaussianExperiment

DIAGONAL, IDENTITY = np.diag([4, 0.25, 9]), np.eye(3)
FIRST = np.array([[4, 1, 0], [1, 2, 0.5], [0, 0.5, 0.5]])
SECOND = np.array([[1, 0.3, 0], [0.3, 1, 0], [0, 0, 2]])
NOISE = np.array(
    [
        [0.000106519637431, 0.0018874675285, -0.0129962351758],
        [0.0018874675285, 0.0334448535226, -0.230285912333],
        [-0.0129962351758, -0.230285912333, 1.58564310599],
    ]
)


def binned(sigma, reach, step, width):
    end = width * np.ceil((reach + 4 * sigma) / width)
    means = np.arange(-reach, reach + step / 2, step)
    return ex.discretise_family(lambda mean: stats.norm(mean, sigma), means, np.arange(-end, end + width / 2, width))


@pytest.mark.parametrize(("sigma", "value"), [(5, 0.647115300959), (2, 0.322674568835), (1.1, 0.0460896644494)])
def test_one_dimension(sigma, value):
    found = ex.distortion(GaussianExperiment(sigma**2), GaussianExperiment(1))
    assert found.forward.value == pytest.approx(value, abs=1e-9)
    assert found.lower - 1e-12 <= value <= found.upper + 1e-12 and found.backward.value == 0


@pytest.mark.parametrize(
    ("first", "second", "value", "eigenvalues", "noise"),
    [
        (DIAGONAL, IDENTITY, 0.586873268348, [0.25, 4, 9], np.diag([0, 0.75, 0])),
        (IDENTITY, DIAGONAL, 0.322674568835, [1 / 9, 0.25, 4], np.diag([3, 0, 8])),
        (FIRST, SECOND, 0.375299303884, [0.171553290255, 1.99108054339, 4.02143210042], NOISE),
        (
            SECOND,
            FIRST,
            0.401077053545,
            [0.248667632582, 0.502239853289, 5.82909251413],
            NOISE + FIRST - SECOND,
        ),
    ],
)
def test_mixed_orders(first, second, value, eigenvalues, noise):
    found = ex.deficiency(GaussianExperiment(first), GaussianExperiment(second))
    assert found.value == pytest.approx(value, abs=1e-7)
    np.testing.assert_allclose(found.eigenvalues, eigenvalues, atol=1e-9)
    np.testing.assert_allclose(found.kernel.noise_covariance, noise, atol=1e-9)
    errors = [np.random.default_rng(0).multivariate_normal(np.zeros(3), c, 100_000) for c in (first, second)]
    misses = [np.mean((e @ found.witness * e).sum(1) >= 1) for e in errors]
    assert misses[0] - misses[1] == pytest.approx(value, abs=0.006)


@pytest.mark.parametrize("dimension", [1, 2, 20, 400])
@pytest.mark.parametrize("ratio", [1 + 1e-6, 1.05, 30, 1e12])
def test_equal_ratios_reduce_to_chi_squared(dimension, ratio):
    edge = dimension * np.log(ratio) / (1 - 1 / ratio)
    truth = stats.chi2.cdf(edge, dimension) - stats.chi2.cdf(edge / ratio, dimension)
    found = ex.deficiency(GaussianExperiment([ratio] * dimension), GaussianExperiment([1] * dimension))
    assert found.value == pytest.approx(truth, abs=1e-8)


def test_fisher_information_decides_what_an_encoder_loses():
    four = GaussianExperiment(np.ones(4), design=np.ones((4, 1)))
    mean, first = four.pushforward(np.ones((1, 4)) / 4), four.pushforward([[1, 0, 0, 0]])
    assert [e.fisher_information().item() for e in (four, mean, first, mean * first)] == [4, 4, 1, 5]
    assert ex.blackwell_order(mean, four) == "equivalent"
    assert ex.deficiency(first, four).value == pytest.approx(0.322674568835)
    kernel = ex.deficiency(mean, four).kernel
    rebuilt = mean.pushforward(kernel.matrix, kernel.noise_covariance)
    np.testing.assert_allclose(
        np.hstack([rebuilt.covariance, rebuilt.design]), np.hstack([np.eye(4), four.design]), atol=1e-12
    )


def test_dropping_the_only_reading_of_a_coordinate_costs_everything():
    both = GaussianExperiment([1e-12, 1e12])
    for kept in ([[1, 0]], [[0, 1]]):
        found = ex.distortion(both.pushforward(kept), both)
        assert (found.forward.value, found.backward.value) == (1, 0)


@pytest.mark.parametrize(
    ("sigma", "grid_value", "ceiling"), [(5, 0.261903579759, 0.262207), (2, 0.14988209596, 0.150206)]
)
def test_a_bounded_mean_costs_less(sigma, grid_value, ceiling):
    found = ex.deficiency(binned(sigma, 1, 0.2, sigma / 8), binned(1, 1, 0.2, 0.1), tol=1e-4)
    assert found.value == pytest.approx(grid_value, abs=3e-4)
    assert stats.norm.cdf(1) - stats.norm.cdf(1 / sigma) - 3e-4 <= found.lower <= ceiling


@pytest.mark.parametrize(("reach", "value"), [(1, 0.15), (2, 0.203), (4, 0.25), (8, 0.288), (12, 0.302)])
def test_a_growing_range_rises_towards_the_closed_form(reach, value):
    found = ex.deficiency(binned(2, reach, 0.5, 0.4), binned(1, reach, 0.5, 0.25), tol=5e-4)
    assert found.value == pytest.approx(value, abs=1e-3) and found.upper < 0.322674568835


def test_families_may_be_random_variables_or_unbounded_counts():
    normal = ex.discretise_family(lambda mean: stats.Normal(mu=mean, sigma=1), [0, 2], 201)
    assert ex.ancillarity(normal).value == pytest.approx(stats.norm.cdf(1) - 0.5, abs=1e-3)
    counts = ex.discretise_family(stats.poisson, [1, 3])
    np.testing.assert_allclose(counts.probabilities[1, :5], stats.poisson.pmf(range(5), 3))


def test_bad_input_is_refused():
    for call in (
        lambda: GaussianExperiment([[1, 2], [2, 1]]),
        lambda: GaussianExperiment([[1, 0.5], [0, 1]]),
        lambda: GaussianExperiment([1, np.nan]),
        lambda: GaussianExperiment(0),
        lambda: ex.deficiency(GaussianExperiment(1), GaussianExperiment([1, 1])),
        lambda: ex.deficiency(GaussianExperiment(1), binned(1, 1, 1, 1)),
        lambda: ex.discretise_family(lambda s: stats.norm(0, s), [1, -1]),
        lambda: ex.discretise_family(stats.norm, [0, 1], [1, 0]),
    ):
        with pytest.raises(InputError):
            call()

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import integrate, stats

from lecam import InputError
from lecam import divergences as dv
from lecam.divergences import pairwise

DISTANCES = {
    "mmd": lambda x, y, **k: dv.mmd_squared(x, y, 1.5, **k),
    "unbiased": lambda x, y, **k: dv.mmd_squared(x, y, 1.5, unbiased=True, **k),
    "multiscale": lambda x, y, **k: dv.mmd_squared(x, y, [0.7, 1.5, 4.0], **k),
    "energy": dv.energy_distance,
    "unbiased energy": lambda x, y, **k: dv.energy_distance(x, y, unbiased=True, **k),
    "block": lambda x, y, **k: dv.block_mmd_squared(x, y, 1.5, block_size=30, **k),
    "linear": lambda x, y, **k: dv.linear_mmd_squared(x, y, 1.5, **k),
    "features": lambda x, y, **k: dv.random_feature_mmd_squared(x, y, 1.5, **k),
    "sliced": dv.sliced_wasserstein,
}
every_distance = pytest.mark.parametrize("distance", DISTANCES.values(), ids=DISTANCES)


def normal(rows, columns=3, shift=0.0, seed=0):
    return np.random.default_rng(seed).normal(shift, size=(rows, columns))


def value_and_gradient(distance, x, y):
    x = x.clone().requires_grad_()
    value = distance(x, y)
    value.backward()
    return value.item(), x.grad.double()


@pytest.mark.parametrize("unbiased", [False, True])
@pytest.mark.parametrize("bandwidth", [1.5, [0.5, 2.0], None])
def test_blocks_give_the_value_and_gradients_of_the_definition(bandwidth, unbiased):
    rng = np.random.default_rng(0)
    inputs = [normal(1100), normal(600, shift=0.3, seed=1), rng.random(1100), rng.random(600)]
    x, y, a, b = inputs = [torch.tensor(value, requires_grad=True) for value in inputs]

    def mean(u, v, p, q):
        distances = torch.cdist(u, v, compute_mode="donot_use_mm_for_euclid_dist")
        weights = torch.outer(p, q) * (1 - torch.eye(len(u)) if unbiased and u is v else 1)
        values = [(-(distances**2) / (2 * h * h)).exp() for h in np.ravel(bandwidth or [])] or [-distances]
        return (sum(values) / len(values) * weights).sum() / weights.sum()

    expected = mean(x, x, a, a) + mean(y, y, b, b) - 2 * mean(x, y, a, b)
    options = {"unbiased": unbiased, "x_weights": a, "y_weights": b}
    found = dv.mmd_squared(x, y, bandwidth, **options) if bandwidth else dv.energy_distance(x, y, **options)
    assert found.item() == pytest.approx(expected.item(), abs=1e-12)
    torch.testing.assert_close(
        torch.autograd.grad(found, inputs), torch.autograd.grad(expected, inputs), rtol=1e-7, atol=1e-13
    )


@every_distance
def test_gradients_match_finite_differences(distance, monkeypatch):
    monkeypatch.setattr(pairwise, "CPU_BLOCK", 4)
    rng = np.random.default_rng(1)
    inputs = [normal(7, 2), normal(5, 2, 0.5, seed=1), rng.random(7) + 0.1, rng.random(5) + 0.1]
    inputs = [torch.tensor(value, requires_grad=True) for value in inputs]
    assert torch.autograd.gradcheck(lambda x, y, a, b: distance(x, y, x_weights=a, y_weights=b), inputs, fast_mode=True)
    assert torch.autograd.gradcheck(distance, inputs[:2], fast_mode=True)


@pytest.mark.parametrize(
    ("name", "rows"), [("unbiased", 3000), ("block", 20_000), ("linear", 100_000), ("features", 5000)]
)
def test_mmd_between_gaussians_has_its_closed_form(name, rows):
    spread = 1.5**2 + 2
    truth = 2 * (1.5**2 / spread) ** 1.5 * (1 - np.exp(-3 / (2 * spread)))
    assert DISTANCES[name](normal(rows), normal(rows // 2, shift=1, seed=1)) == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize("name", ["unbiased", "unbiased energy", "block", "linear"])
def test_unbiased_estimates_average_zero_on_equal_laws(name):
    values = [DISTANCES[name](normal(12, seed=2 * i), normal(9, seed=2 * i + 1)) for i in range(200)]
    assert abs(np.mean(values)) < 3 * stats.sem(values)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows", [300, 170])
def test_one_dimension_agrees_with_scipy(rows, weighted):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=300).round(1), rng.exponential(size=rows)
    a, b = (rng.random(300).round(1), rng.random(rows)) if weighted else (None, None)
    weights = {"x_weights": a, "y_weights": b}
    assert dv.energy_distance(x, y, **weights) == pytest.approx(stats.energy_distance(x, y, a, b) ** 2)
    assert dv.sliced_wasserstein(x, y, p=1, **weights) == pytest.approx(stats.wasserstein_distance(x, y, a, b))


def test_sliced_wasserstein_of_a_shift_is_its_projected_length():
    x = normal(200, 4)
    assert dv.sliced_wasserstein(x, x + [3, 4, 0, 0], [[2, 0, 0, 0], [0, 1, 0, 0]]) == pytest.approx(12.5**0.5)
    assert dv.sliced_wasserstein(x, x + [3, 4, 0, 0], 4000) == pytest.approx(2.5, rel=0.03)


@pytest.mark.parametrize("name", ["mmd", "multiscale", "energy", "features", "sliced"])
def test_a_weight_counts_as_repeated_rows(name):
    x, y, counts = normal(40), normal(30, seed=1), np.arange(40) % 4
    assert DISTANCES[name](x, y, x_weights=counts) == pytest.approx(DISTANCES[name](x.repeat(counts, 0), y))


@every_distance
@pytest.mark.parametrize("offsets", [[1e5], [-3e3, 3e3]], ids=["far", "two far clusters"])
def test_float32_far_from_the_origin(distance, offsets):
    offset = np.resize(offsets, 300)[:, None]
    x, y = (torch.tensor(normal(300, shift=s, seed=s) + offset, dtype=torch.float32) for s in (0, 1))
    value, gradient = value_and_gradient(distance, x, y)
    exact, exact_gradient = value_and_gradient(distance, x.double(), y.double())
    assert value == pytest.approx(exact, rel=1e-3)
    assert (gradient - exact_gradient).norm() < 0.01 * exact_gradient.norm()


@every_distance
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_duplicated_rows_have_finite_and_accurate_gradients(distance, dtype):
    x = torch.tensor(normal(5, 8)).repeat(20, 1)
    for y in (x, x[:33]):
        value, gradient = value_and_gradient(distance, x.to(dtype), y.to(dtype))
        assert value == pytest.approx(distance(x, y).item(), abs=1e-5)
        assert gradient.abs().max() < 0.1
    assert value_and_gradient(distance, torch.ones(9, 2), torch.ones(9, 2))[1].abs().max() == 0


@every_distance
@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([[np.nan, 0, 0], [0, 0, 0]], {}, "x holds NaN"),
        ([[np.inf, 0, 0], [0, 0, 0]], {}, "infinite"),
        (np.empty((0, 3)), {}, "at least one row"),
        ([["a", "b", "c"]], {}, "numbers"),
        (normal(4, 2), {}, "2 columns"),
        (normal(2), {"x_weights": [1, -1]}, "not negative"),
        (normal(2), {"x_weights": [1]}, "each of 2 rows"),
    ],
)
def test_bad_input_names_its_cause(distance, x, options, message):
    with pytest.raises(InputError, match=message):
        distance(x, normal(5), **options)


def test_bad_settings_are_refused():
    x = normal(5)
    for call in (
        lambda: dv.mmd_squared(x, x, 0),
        lambda: dv.mmd_squared(x, x, np.nan),
        lambda: dv.mmd_squared(x[:1], x, unbiased=True),
        lambda: dv.linear_mmd_squared(x[:1], x),
        lambda: dv.sliced_wasserstein(x, x, 0),
        lambda: dv.sliced_wasserstein(x, x, [[0, 0, 0]]),
        lambda: dv.sliced_wasserstein(x, x, p=0.5),
        lambda: dv.objective("nearest"),
    ):
        with pytest.raises(InputError):
            call()


def test_frames_match_by_column_name_and_arrays_give_floats():
    frame = pd.DataFrame(normal(50) * [1, 5, 9], columns=list("abc"))
    value = dv.energy_distance(frame, frame[list("cab")])
    assert isinstance(value, float) and value == pytest.approx(0, abs=1e-12)


def test_default_bandwidths_follow_the_units():
    x, y = normal(300), normal(300, shift=1, seed=1)
    for distance in (dv.mmd_squared, dv.multiscale_mmd_squared):
        assert distance(1e4 * x, 1e4 * y) == pytest.approx(distance(x, y))


@pytest.mark.parametrize(
    ("bandwidth", "mmd"),
    [
        (0.1, 0.225012396893),
        (0.5, 0.303985999345),
        (1, 0.144963364934),
        (2, 0.0256624290939),
        (5, 0.000999602636617),
        (10, 6.68936217762e-05),
    ],
)
def test_wide_bandwidths_are_blind_to_a_large_total_variation(bandwidth, mmd):
    grid, spread = np.linspace(-9, 9, 1201), np.sqrt(1 - 0.9463**2)
    p, q = stats.norm.pdf(grid), stats.norm.pdf(grid, [[-0.9463], [0.9463]], spread).mean(0)
    assert integrate.trapezoid(abs(p - q), grid) / 2 == pytest.approx(0.40013871409, abs=1e-4)
    assert dv.mmd_squared(grid, grid, bandwidth, x_weights=p, y_weights=q) ** 0.5 == pytest.approx(mmd, abs=1e-9)


def test_frames_with_other_columns_are_not_matched_by_position():
    frame = pd.DataFrame({"a": [0.0, 1.0], "b": [5.0, 7.0]})
    with pytest.raises(InputError, match="matched by name"):
        dv.energy_distance(frame, frame[["b", "a"]].rename(columns=str.upper))

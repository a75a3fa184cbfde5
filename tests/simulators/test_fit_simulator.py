"""Each planted degradation is found, with its size, and nothing else is."""

import numpy as np
import pandas as pd
import pytest
import torch

import lecam
from lecam import kernels

NAMES = ["a", "b", "c", "d"]


@pytest.fixture
def found(rows):
    """Plant a kernel in 4,000 rows, and give the fitted steps by kind."""

    def fit(*steps, shift=0.0, **options):
        source, target = (rows(4000, seed) for seed in (0, 1))
        source[NAMES] += shift
        z = kernels.draw(kernels.Chain(*steps), target[NAMES].to_numpy() + shift)
        simulator = lecam.fit_simulator(source, pd.DataFrame(z, columns=NAMES), label="y", **options)
        return {step["kind"]: step for step in simulator.describe()["steps"]}

    return fit


def values(setting):
    return list(setting.values())


def test_no_shift_gives_no_kernel(found):
    assert found() == {}


def test_noise_alone(found):
    steps = found(kernels.Noise([1.0, 0, 0.5, 0]))
    assert list(steps) == ["noise"]
    assert values(steps["noise"]["std"]) == pytest.approx([1, 0, 0.5, 0], abs=0.08)


def test_gain_offset_and_noise_in_the_datas_units(found):
    steps = found(kernels.GainOffset([1000, 1, 0.5, 1], [-300, 0, 2, 0]), kernels.Noise([800, 0, 0, 1]))
    assert values(steps["gain_offset"]["gain"]) == pytest.approx([1000, 1, 0.5, 1], rel=0.05)
    assert values(steps["gain_offset"]["offset"]) == pytest.approx([-300, 0, 2, 0], rel=0.3)
    assert values(steps["noise"]["std"]) == pytest.approx([800, 0, 0, 1], rel=0.1)


def test_reversed_polarity(found):
    steps = found(kernels.GainOffset([1, 1, 1, -1]))
    assert values(steps["gain_offset"]["gain"]) == pytest.approx([1, 1, 1, -1], abs=0.06)


def test_crosstalk(found):
    matrix = np.eye(4) + 0.6 * np.eye(4, k=1)
    steps = found(kernels.Crosstalk(matrix))
    fitted = np.array([values(row) for row in steps["crosstalk"]["matrix"].values()])
    centres = np.array([[3, 3, 0, 1], [0, 3, 3, -1]]).T  # only directions in which classes differ are identified
    assert fitted @ centres == pytest.approx(matrix @ centres, abs=0.3)


def test_shared_noise(found):
    steps = found(kernels.CorrelatedNoise([[1.5], [-1.5], [0], [0]]), kernel="correlated_noise")
    factor = np.array(values(steps["correlated_noise"]["factor"]))
    assert (factor @ factor.T)[0, :3] == pytest.approx([2.25, -2.25, 0], abs=0.3)


def test_signal_dependent_noise(found):
    steps = found(kernels.SignalNoise([0.4, 0.4, 0.4, 0]), shift=1.0)
    assert values(steps["signal_noise"]["scale"])[:3] == pytest.approx([0.4] * 3, abs=0.08)


def test_rounding_clipping_and_lost_cells(found):
    planted = (
        kernels.Quantise([2, 0, 0, 0]),
        kernels.Saturate(high=[np.inf, 3, np.inf, np.inf]),
        kernels.Missing([0, 0, 0.3, 0]),
    )
    steps = found(*planted)
    assert list(steps) == ["quantise", "saturate", "missing"]
    assert steps["quantise"]["step"] == {"a": pytest.approx(2)}
    assert steps["saturate"]["high"] == {"b": 3}
    assert steps["missing"]["rate"] == {"c": pytest.approx(0.3, abs=0.03)}


def test_noise_is_found_through_lost_cells(found):
    steps = found(kernels.Noise([1.0, 0, 0, 0]), kernels.Missing(0.25))
    assert values(steps["noise"]["std"]) == pytest.approx([1, 0, 0, 0], abs=0.15)


def test_class_shares_are_not_taken_for_a_sensor(rows):
    target = rows(3000, 1, shares=(0.7, 0.3, 0)).drop(columns="y")
    described = lecam.fit_simulator(rows(3000, 0), target, label="y").describe()
    assert described["steps"] == []
    assert values(described["shares"]) == pytest.approx([0.7, 0.3, 0], abs=0.03)


def test_confused_categories(rows):
    source, target = (frame.assign(kind=frame["y"], size="big") for frame in (rows(4000, 0), rows(4000, 1)))
    target.loc[(target["kind"] == "ant") & (np.arange(4000) % 10 < 3), "kind"] = "bee"
    (step,) = lecam.fit_simulator(source, target.drop(columns="y"), label="y").describe()["steps"]
    assert step["column"] == "kind"
    assert step["probabilities"]["ant"]["bee"] == pytest.approx(0.3, abs=0.05)


def test_repeated_values_are_carried_exactly(rows):
    source, target = (frame.assign(a=(frame["a"] * 3).round().clip(0)) for frame in (rows(2000, 0), rows(2000, 1)))
    target["a"] = 1.37 * target["a"] + 0.81
    (step,) = lecam.fit_simulator(source, target.drop(columns="y"), label="y").describe()["steps"]
    assert (step["gain"]["a"], step["offset"]["a"]) == pytest.approx((1.37, 0.81), abs=1e-9)


def test_a_gain_on_a_column_of_mostly_zeros(rows):
    rng = np.random.default_rng(0)
    amounts = rng.integers(100, 20_000, 12)
    source, target = (
        rows(2000, seed).assign(e=rng.choice(amounts, 2000) * (rng.random(2000) < 0.08)) for seed in (0, 1)
    )
    simulator = lecam.fit_simulator(source, target.drop(columns="y").assign(e=0.9 * target["e"]), label="y")
    assert values(simulator.describe()["steps"][0]["gain"]) == pytest.approx([1, 1, 1, 1, 0.9])


def test_independent_gaussians_get_noise_and_a_flag():
    source, target = np.random.default_rng(0).normal(size=(2, 4000, 5))
    target[:, 0] *= 2
    simulator = lecam.fit_simulator(source, target)
    (step,) = simulator.describe()["steps"]
    assert values(step["std"]) == pytest.approx([3**0.5, 0, 0, 0, 0], abs=0.1)
    assert [finding.code for finding in simulator.findings] == ["ambiguous_fit"]
    assert simulator.sample(source).std(0) == pytest.approx([2, 1, 1, 1, 1], abs=0.08)


def test_wide_tables():
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(3, 200))
    source, target = rng.normal(size=(2, 1000, 3)) @ loadings + 0.3 * rng.normal(size=(2, 1000, 200))
    (step,) = lecam.fit_simulator(source, target + 0.8 * rng.normal(size=target.shape)).describe()["steps"]
    assert values(step["std"]) == pytest.approx([0.8] * 200, abs=0.12)


@pytest.mark.parametrize("divergence", ["energy", "multiscale-mmd"])
def test_a_built_in_kernel_is_fitted_by_matching_on_request(found, divergence):
    steps = found(kernels.Noise([2.0, 1, 0.7, 1]), kernel=kernels.Noise(0.5), fit_kernel=True, divergence=divergence)
    assert values(steps["noise"]["std"]) == pytest.approx([2, 1, 0.7, 1], abs=0.2)


class Squash(kernels.Kernel):
    def __init__(self):
        super().__init__()
        self.limit = torch.nn.Parameter(torch.tensor(5.0))

    def forward(self, x, generator):
        return self.limit * torch.tanh(x / self.limit)

    def describe(self):
        return {"kind": "squash", "limit": self.limit.item()}


def test_a_users_kernel_is_fitted_by_matching_unless_declared_known(rows):
    source, target = (rows(1500, seed)[NAMES] for seed in (0, 1))
    own = Squash()
    fitted, known = (lecam.fit_simulator(source, 2 * np.tanh(target / 2), own, fit_kernel=fit) for fit in (None, False))
    assert fitted.describe()["steps"][0]["limit"] == pytest.approx(2, abs=0.1)
    assert known.describe()["steps"][0]["limit"] == own.limit.item() == 5


def test_a_wide_table_gets_no_kernel_unless_some_column_has_changed():
    source, target = np.random.default_rng(0).normal(size=(2, 300, 400))
    assert lecam.fit_simulator(source, target).describe()["steps"] == []
    target[:, 7] += 3
    offset = lecam.fit_simulator(source, target).describe()["steps"][0]["offset"]
    assert offset["x7"] == pytest.approx(3, abs=0.3)

import json

import numpy as np
import pytest
import torch

from lecam import InputError, kernels
from lecam.data.schema import Schema
from lecam.kernels import Chain, draw
from lecam.kernels.saving import from_description

SCHEMA = Schema(["a", "b", "kind"], [None, None, ["cat", "dog"]])
ROWS = np.tile([2.0, -4.0, 0.0], (40_000, 1))

# Each kernel, with the mean and standard deviation that it gives the row (2, -4, "cat").
CASES = {
    "noise": (lambda: kernels.Noise({"b": 3}), [2, -4, 0], [0, 3, 0]),
    "shared": (lambda: kernels.CorrelatedNoise([[3, 4], [1, 0]]), [2, -4, 0], [5, 1, 0]),
    "relative": (lambda: kernels.SignalNoise(0.5), [2, -4, 0], [1, 2, 0]),
    "shot": (lambda: kernels.SignalNoise({"b": 1}, power=0.5), [2, -4, 0], [0, 2, 0]),
    "gain": (lambda: kernels.GainOffset({"a": 3}, {"b": 1}), [6, -3, 0], [0, 0, 0]),
    "crosstalk": (lambda: kernels.Crosstalk({"a": {"b": 0.25}}), [1, -4, 0], [0, 0, 0]),
    "quantise": (lambda: kernels.Quantise([3, 5], origin=[0, 0.5]), [3, -4.5, 0], [0, 0, 0]),
    "saturate": (lambda: kernels.Saturate(low={"b": -1}, high={"a": 1.5}), [1.5, -1, 0], [0, 0, 0]),
    "warp": (lambda: kernels.Warp({"a": [0, 1, 5]}, {"a": [0, 2, 4]}), [2.5, -4, 0], [0, 0, 0]),
    "dead": (lambda: kernels.Dead({"a": 7}), [7, -4, 0], [0, 0, 0]),
    "confusion": (lambda: kernels.Confusion("kind", {"cat": {"dog": 0.2}}), [2, -4, 0.2], [0, 0, 0.4]),
    "chain": (lambda: Chain(kernels.Noise(1), kernels.GainOffset(2, 1)), [5, -7, 0], [2, 2, 0]),
}


@pytest.mark.parametrize("name", CASES)
def test_distribution_seeding_and_description(name):
    make, mean, std = CASES[name]
    kernel = Chain(make()).bind(SCHEMA)
    rows = draw(kernel, ROWS, 1)
    assert rows.mean(0) == pytest.approx(mean, abs=0.08)
    assert rows.std(0) == pytest.approx(std, abs=0.06)
    rebuilt = from_description(json.loads(json.dumps(kernel.describe(), allow_nan=False))).bind(SCHEMA)
    np.testing.assert_array_equal(draw(rebuilt, ROWS, 1), rows)
    assert np.array_equal(draw(kernel, ROWS, 2), rows) == (not any(std))


@pytest.mark.parametrize("name", [name for name in CASES if name != "dead"])
def test_missing_cells_stay_missing_and_spoil_no_gradient(name):
    kernel = Chain(CASES[name][0]()).bind(SCHEMA)
    x = torch.tensor([[np.nan, 1, 0], [1, 2, np.nan]], dtype=torch.float64, requires_grad=True)
    z = kernel(x, torch.Generator().manual_seed(0))
    assert torch.equal(z.isnan(), x.isnan())
    z.nan_to_num().sum().backward()
    assert all(p.grad is None or p.grad.isfinite().all() for p in kernel.parameters())


def test_shared_noise_has_the_factors_covariance():
    rows = draw(kernels.CorrelatedNoise([[3, 4], [1, 0]]), ROWS[:, :2])
    assert np.cov(rows.T) == pytest.approx(np.array([[25, 3], [3, 1]]), rel=0.04)


def test_cells_are_lost_at_the_rate():
    rows = draw(kernels.Missing({"a": 0.3, "kind": 0.1}).bind(SCHEMA), ROWS)
    assert np.isnan(rows).mean(0) == pytest.approx([0.3, 0, 0.1], abs=0.01)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: kernels.Noise(-1), "not negative"),
        (lambda: kernels.Missing(2), "between 0 and 1"),
        (lambda: kernels.Noise({"aa": 1}).bind(SCHEMA), "Did you mean 'a'"),
        (lambda: kernels.Noise({"kind": 1}).bind(SCHEMA), "no column 'kind'"),
        (lambda: kernels.Noise([1, 2, 3]).bind(SCHEMA), "3 values of std for 2 columns"),
        (lambda: kernels.Confusion("kind", {"cat": {"eel": 0.1}}).bind(SCHEMA), "'eel' is not a category"),
        (lambda: from_description({"steps": [{"kind": "fog"}]}), "needs a kind"),
        (lambda: from_description({"steps": [{"kind": "noise", "sd": 1}]}), "settings of a noise kernel"),
    ],
)
def test_bad_settings_are_named(make, cause):
    with pytest.raises(InputError, match=cause):
        make()

import numpy as np
import pytest
import torch

from lecam import InputError
from lecam.data.schema import Schema
from lecam.kernels import Smoothing, WavelengthShift, draw

COLUMNS = np.arange(100.0)


def peak(centre, width):
    return np.exp(-0.5 * ((COLUMNS - centre) / width) ** 2)[None] / width


@pytest.mark.parametrize("shift", [-2.3, 0, 0.5, 3])
def test_shift_moves_a_peak_without_widening_it(shift):
    np.testing.assert_allclose(draw(WavelengthShift(shift), peak(50, 4)), peak(50 + shift, 4), atol=2e-4)


@pytest.mark.parametrize("std", [0, 1, 3])
def test_smoothing_adds_its_variance_to_a_peaks(std):
    np.testing.assert_allclose(draw(Smoothing(std), peak(50, 4)), peak(50, np.hypot(4, std)), atol=1e-5)


@pytest.mark.parametrize("make", [Smoothing, WavelengthShift])
def test_missing_cells_do_not_spread_and_categories_are_left_alone(make):
    x = np.r_[7, np.full(9, 2.0)][None]
    x[0, 4] = np.nan
    kernel = make(1.5).bind(Schema(list("abcdefghij"), [["kind"]] + [None] * 9))
    np.testing.assert_allclose(draw(kernel, x), x)


@pytest.mark.parametrize("make", [Smoothing, WavelengthShift])
def test_gradient_matches_finite_differences(make):
    kernel, x = make(1.3), peak(50, 4)
    kernel(torch.tensor(x), torch.Generator())[0, 48].backward()
    slope = (draw(make(1.3001), x) - draw(make(1.2999), x))[0, 48] / 2e-4
    assert next(kernel.parameters()).grad.item() == pytest.approx(slope, rel=1e-4)


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="not negative"):
        Smoothing(-1)
    with pytest.raises(InputError, match="finite"):
        WavelengthShift(np.inf)

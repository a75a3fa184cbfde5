import numpy as np
import pytest
from sklearn.linear_model import Ridge

from lecam import InputError
from lecam.baselines.spectral import fit_spectral_blend
from lecam.data.schema import Schema
from lecam.kernels import (
    Chain,
    CorrelatedNoise,
    Crosstalk,
    GainOffset,
    Noise,
    Smoothing,
    WavelengthShift,
    draw,
)
from lecam.simulators.paired import fit_paired
from lecam.simulators.spectra import fit_spectral, is_spectrum

COLUMNS = np.arange(150.0)
BANDS = np.exp(-0.5 * ((COLUMNS - np.array([[30], [55], [64], [90], [120]])) / [[4], [3], [5], [3], [6]]) ** 2)
SPECTROMETER = Chain(
    WavelengthShift(2.4),
    Smoothing(1.5),
    GainOffset(1.1, 0.3 + COLUMNS / 500),
    CorrelatedNoise(np.full((150, 1), 0.2)),
    Noise(0.003),
)


def spectra(seed, rows):
    rng = np.random.default_rng(seed)
    amounts = rng.normal(1, 0.1, (rows, 5))
    return amounts @ BANDS + rng.normal(0, 0.001, (rows, 150)), amounts[:, 1]


def table(rows):
    return np.random.default_rng(1).normal(size=(rows, 3)) * [1, 10, 100] + 5


def settings(kernel):
    return {step.kind: [getattr(step, name).detach().numpy() for name in step.settings] for step in kernel}


class Calibration:
    def __init__(self, X, y):
        self.ridge = Ridge(1e-4).fit(X, y)

    def scores(self, X):
        return self.ridge.predict(X)[:, None]


def test_gain_offset_and_noise_are_recovered_in_the_datas_units():
    x = table(400)
    found = settings(fit_paired(x, draw(Chain(GainOffset([2, 1, 0.5], [1, -3, 0]), Noise([0.1, 1, 5])), x)))
    assert list(found) == ["gain_offset", "noise"]
    np.testing.assert_allclose(found["gain_offset"][0], [2, 1, 0.5], atol=0.02)
    np.testing.assert_allclose(found["gain_offset"][1], [1, -3, 0], atol=0.6)
    np.testing.assert_allclose(found["noise"][0], [0.1, 1, 5], rtol=0.1)


def test_crosstalk_and_shared_noise_are_found_given_enough_pairs():
    x, matrix, factor = table(500), [[1, 0.05, 0], [0, 1, 0], [0, 2, 1]], np.array([[0.1], [0.2], [0.3]])
    z = draw(Chain(Crosstalk(matrix), CorrelatedNoise(factor), Noise(0.05)), x)
    kernel = fit_paired(x, z)
    np.testing.assert_allclose(settings(kernel)["crosstalk"][0], matrix, atol=0.04)
    covariance = np.cov(draw(kernel, np.zeros((20_000, 3))).T)
    np.testing.assert_allclose(covariance, factor @ factor.T + 0.05**2 * np.eye(3), rtol=0.2)
    assert "crosstalk" not in settings(fit_paired(x[:6], z[:6]))


def test_identical_instruments_give_the_identity():
    x = np.c_[table(20), np.ones(20)]
    np.testing.assert_allclose(draw(fit_paired(x, x), x + 1), x + 1)


def test_misread_categories_and_lost_cells_are_counted():
    x = np.c_[np.arange(40) % 2, table(40)[:, :2]]
    z = x.copy()
    z[:10:2, 0], z[:4, 1], z[:, 2] = 1, np.nan, np.nan
    kernel = fit_paired(x, z, Schema(["pet", "a", "b"], [["cat", "dog"], None, None]))
    steps = {step["kind"]: step for step in kernel.describe()["steps"]}
    assert steps["confusion"]["probabilities"]["cat"] == {"dog": 0.25}
    assert steps["missing"]["rate"] == {"pet": 0, "a": 0.1, "b": 1}


def test_spectra_are_told_from_tables():
    X = spectra(0, 30)[0]
    assert is_spectrum(X)
    assert not is_spectrum(X[:, np.random.default_rng(0).permutation(150)])
    assert not is_spectrum(COLUMNS + np.random.default_rng(0).normal(size=(30, 150)))
    assert not is_spectrum(X[:, :20])


@pytest.mark.parametrize("paired", [True, False])
def test_planted_optics_are_recovered(paired):
    X, others = spectra(0, 10 if paired else 200)[0], spectra(1, 200)[0]
    kernel = fit_paired(X, draw(SPECTROMETER, X)) if paired else fit_spectral(X, draw(SPECTROMETER, others))
    found = settings(kernel)
    assert found["wavelength_shift"][0].mean() == pytest.approx(2.4, abs=0.1)
    assert found["smoothing"][0].mean() == pytest.approx(1.5, abs=0.2)
    assert found["gain_offset"][0].mean() == pytest.approx(1.1, abs=0.05)
    assert np.linalg.norm(found["correlated_noise"][0], axis=1).mean() == pytest.approx(0.2, rel=0.5)


def test_calibrations_transfer_better_than_by_centring():
    (X, y), (clean, truth), pairs = spectra(0, 60), spectra(1, 200), spectra(2, 10)[0]
    Z, kernel = draw(SPECTROMETER, clean), fit_paired(pairs, draw(SPECTROMETER, pairs, 1))
    centring, unpaired, paired = (
        np.sqrt(np.mean((scores[:, 0] - truth) ** 2))
        for scores in (
            Calibration(X, y).scores(Z - Z.mean(axis=0) + X.mean(axis=0)),
            fit_spectral_blend(Calibration, X, y, Z).scores(Z),
            Calibration(draw(kernel, np.tile(X, (20, 1))), np.tile(y, 20)).scores(Z),
        )
    )
    assert paired < 0.1 * truth.std()
    assert paired < unpaired < centring


def test_bad_input_names_its_cause():
    x = table(10)
    with pytest.raises(InputError, match="same rows"):
        fit_paired(x, x[:9])
    with pytest.raises(InputError, match="At least 4 pairs"):
        fit_paired(x[:3], x[:3])
    with pytest.raises(InputError, match="'x0' is in 2 pairs"):
        fit_paired(x, np.where(np.arange(10)[:, None] < 2, x, np.nan))
    with pytest.raises(InputError, match="complete rows"):
        fit_spectral(x, x * np.nan)

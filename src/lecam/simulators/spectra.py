"""Recognise spectra, and fit a spectrometer's kernel without shared specimens."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import least_squares

from lecam.errors import InputError
from lecam.kernels import Chain, CorrelatedNoise, GainOffset, Noise, Smoothing, WavelengthShift, draw

MIN_COLUMNS = 50
MIN_ROWS = 3
MAX_ROWS = 1000
MAX_SHIFT = 8  # columns
MAX_FACTORS = 30
EXCESS = 2.0  # target variance up to this many times the source's is put down to sampling


def is_spectrum(source: np.ndarray) -> bool:
    """Whether rows are smooth curves over many ordered columns, with neighbours that move together."""
    rows = _complete(source[:MAX_ROWS])
    if source.shape[1] < MIN_COLUMNS or len(rows) < max(MIN_ROWS, len(source[:MAX_ROWS]) / 2):
        return False
    smooth = np.diff(rows, axis=1).var(axis=1) < 0.1 * rows.var(axis=1)  # in a random order the ratio is 2
    together = np.diff(rows, axis=1).var(axis=0) < 0.5 * rows[:, 1:].var(axis=0)
    return bool(smooth.mean() > 0.5 and together.mean() > 0.5)


def fit_spectral(source: np.ndarray, target: np.ndarray) -> Chain:
    """Fit shift, smoothing, gain, offset and noise to spectra of different specimens of one population.

    The whole difference between the mean spectra is put down to the instrument. The noise is what the
    target has beyond the source: a few shared causes, and the rest independent.
    """
    source, target = _complete(source), _complete(target)
    if source.shape[1] != target.shape[1] or min(len(source), len(target)) < MIN_ROWS:
        raise InputError(
            f"Spectra need the same columns and {MIN_ROWS} complete rows a side, "
            f"but the complete rows have shapes {source.shape} and {target.shape}."
        )
    source_mean, target_mean = source.mean(axis=0), target.mean(axis=0)
    optics, gain = fit_optics(source_mean, target_mean)
    offset = target_mean - gain * draw(optics, source_mean[None])[0]
    response = Chain(optics, GainOffset(gain, offset))
    source, target = (rows[:: len(rows) // MAX_ROWS + 1] for rows in (source, target))
    return Chain(response, _excess_noise(draw(response, source) - target_mean, target - target_mean))


def fit_optics(source_mean: np.ndarray, target_mean: np.ndarray) -> tuple[Chain, float]:
    """The wavelength shift and smoothing, and the gain, that best turn one spectrum's peaks into the other's.

    Baselines are filtered out first, and a robust loss discounts stretches that differ in other ways.
    """

    def peaks(spectrum: np.ndarray) -> np.ndarray:
        fine, coarse = (gaussian_filter1d(spectrum, width, mode="nearest") for width in (1.5, 6))
        margin = min(2 * MAX_SHIFT, len(spectrum) // 4)
        return (fine - coarse)[margin : len(spectrum) - margin]

    def misfit(settings: np.ndarray) -> np.ndarray:
        shift, std, gain = settings
        optics = Chain(WavelengthShift(shift), Smoothing(std))
        return (gain * peaks(draw(optics, source_mean[None])[0]) - goal) / size

    goal = peaks(target_mean)
    size = float(np.abs(goal).mean()) or 1.0
    starts = [np.array([shift, 0.5, 1.0]) for shift in range(1 - MAX_SHIFT, MAX_SHIFT)]
    start = min(starts, key=lambda settings: np.abs(misfit(settings)).sum())
    bounds = [-MAX_SHIFT, 0, 0], [MAX_SHIFT, MAX_SHIFT, np.inf]
    shift, std, gain = least_squares(misfit, start, bounds=bounds, loss="cauchy", f_scale=0.05).x
    steps = [WavelengthShift(shift)] * int(abs(shift) > 0.02) + [Smoothing(std)] * int(std > 0.3)
    return Chain(*steps), float(gain)


def column_spread(rows: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or 1 where it does not vary."""
    spread = rows.std(axis=0)
    return np.where(spread > 1e-12 * np.abs(rows).max(), spread, 1.0)


def leading_axes(rows: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` orthonormal directions, as rows, along which the rows vary most."""
    _, singular, axes = np.linalg.svd(rows, full_matrices=False)
    return axes[singular > 1e-9 * singular[0]][:most]


def _excess_noise(simulated: np.ndarray, target: np.ndarray) -> Chain:
    spread = column_spread(simulated)
    simulated, target = simulated / spread, target / spread
    known = leading_axes(simulated, MAX_FACTORS)
    independent = Noise((target - target @ known.T @ known).std(axis=0) * spread)
    axes = leading_axes(np.vstack([simulated, target]), 2 * MAX_FACTORS)
    ours, theirs = ((rows @ axes.T).T @ (rows @ axes.T) / len(rows) for rows in (simulated, target))
    excess, directions = np.linalg.eigh(theirs - EXCESS * ours)
    factor = (axes.T @ directions * np.sqrt(np.abs(excess)))[:, excess > 0][:, -MAX_FACTORS:]
    return Chain(CorrelatedNoise(factor * spread[:, None]), independent) if factor.size else Chain(independent)


def _complete(rows: np.ndarray) -> np.ndarray:
    return rows[np.isfinite(rows).all(axis=1)]

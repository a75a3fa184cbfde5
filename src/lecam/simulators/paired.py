"""Fit a kernel from the same specimens measured on both instruments."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.model_selection import KFold

from lecam.data.schema import Schema
from lecam.errors import InputError
from lecam.kernels import Chain, Confusion, CorrelatedNoise, Crosstalk, GainOffset, Kernel, Missing, Noise, draw
from lecam.simulators.spectra import MAX_FACTORS, column_spread, fit_optics, is_spectrum, leading_axes

MIN_PAIRS = 4
EVIDENCE = 2.0  # standard errors by which crosstalk must lower the leave-one-out error


def fit_paired(
    source_rows: np.ndarray, target_rows: np.ndarray, schema: Schema | None = None, *, spectrum: bool | None = None
) -> Chain:
    """Fit the kernel that turns each source row into the target row beside it, bound to `schema`.

    Tables get gain and offset, crosstalk where leave-one-out errors support it, and noise. Spectra get
    wavelength shift, smoothing, gain, offset and noise of low rank; `spectrum=None` asks `is_spectrum`.
    Misread categories and lost cells are counted. Noise is sized by errors on pairs left out of the fit,
    so it covers the fit's own error too.
    """
    if source_rows.ndim != 2 or source_rows.shape != target_rows.shape:
        raise InputError(
            "Pairs need the same rows and columns on both instruments, "
            f"but their shapes are {source_rows.shape} and {target_rows.shape}."
        )
    if len(source_rows) < MIN_PAIRS:
        raise InputError(f"At least {MIN_PAIRS} pairs are needed, but there are {len(source_rows)}.")
    schema = schema or Schema.numbers(source_rows.shape[1])
    x, z = source_rows[:, schema.numeric], target_rows[:, schema.numeric]
    steps = []
    if schema.numeric.any():
        names = [name for name, numeric in zip(schema.names, schema.numeric, strict=True) if numeric]
        spectrum = is_spectrum(x) if spectrum is None else spectrum
        steps = _fit_spectra(x, z) if spectrum else _fit_table(x, z, names)
    return Chain(*steps, *_faults(source_rows, target_rows, schema)).bind(schema)


def _fit_table(x: np.ndarray, z: np.ndarray, names: list[str]) -> list[Kernel]:
    both = np.isfinite(x) & np.isfinite(z)
    gain, offset, errors = np.ones(len(names)), np.zeros(len(names)), np.full(x.shape, np.nan)
    for j, rows in enumerate(both.T):
        if rows.sum() >= MIN_PAIRS:
            gain[j], offset[j], errors[rows, j] = _fit_column(x[rows, j], z[rows, j])
        elif rows.any() or (np.isfinite(x[:, j]).sum() < MIN_PAIRS and np.isfinite(z[:, j]).any()):
            raise InputError(f"Column {names[j]!r} is in {rows.sum()} pairs, but at least {MIN_PAIRS} are needed.")
        else:  # the target never reads this column
            errors[:, j] = 0
    response: list[Kernel] = [GainOffset(gain, offset)]
    complete = both.all(axis=1)
    if complete.sum() >= 2 * (len(names) + 1) and len(names) > 1:
        matrix, intercept, mixed_errors = _regress(x[complete], z[complete])
        spread = column_spread(errors[complete])
        saved = ((errors[complete] ** 2 - mixed_errors**2) / spread**2).sum(axis=1)
        if saved.mean() > EVIDENCE * saved.std() / np.sqrt(len(saved)) and np.abs(errors[complete]).max() > 1e-9:
            response = [Crosstalk(matrix, x[complete].mean(axis=0)), GainOffset(1.0, intercept)]
            errors = mixed_errors
    return [*response, *_table_noise(errors)]


def _fit_column(x: np.ndarray, z: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Gain, offset and leave-one-out errors. The gain stays at 1 unless freeing it lowers those errors."""
    gain, offset, errors = _regress(x[:, None], z[:, None])
    plain = _left_out_of_mean(z - x)
    if (errors**2).sum() < (plain**2).sum():
        return gain.item(), offset.item(), errors[:, 0]
    return 1.0, float((z - x).mean()), plain


def _regress(x: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Least squares for z = matrix·x + offset, with its leave-one-out errors.

    Along directions in which x does not vary, the matrix is the identity.
    """
    spread = column_spread(x)
    design, change = (x - x.mean(axis=0)) / spread, z - x
    inverse = np.linalg.pinv(design, rcond=1e-6)
    slopes = inverse @ (change - change.mean(axis=0))
    leverage = (design * inverse.T).sum(axis=1, keepdims=True) + 1 / len(x)
    residuals = change - change.mean(axis=0) - design @ slopes
    # A pair that alone fixes a direction has no residual: it is judged as if the fit knew nothing.
    errors = np.where(leverage > 1 - 1e-6, _left_out_of_mean(change), residuals / np.maximum(1 - leverage, 1e-6))
    matrix = np.eye(x.shape[1]) + slopes.T / spread
    return matrix, z.mean(axis=0) - matrix @ x.mean(axis=0), errors


def _table_noise(errors: np.ndarray) -> list[Kernel]:
    """Independent noise, with a shared part where the errors' correlations are more signal than chance."""
    std = np.sqrt(np.nanmean(errors**2, axis=0))
    standard = np.nan_to_num(errors / np.where(std > 0, std, 1))
    shrinkage = ledoit_wolf_shrinkage(standard, assume_centered=True) if len(std) > 1 else 1.0
    correlations = standard.T @ standard / len(standard)
    if not 0 < shrinkage < 0.5 or np.abs(np.triu(correlations, 1)).max() < 4 / np.sqrt(len(standard)):
        return [Noise(std)]
    factor = _factor(standard) * np.sqrt(1 - shrinkage)
    rest = np.sqrt(np.maximum(1 - (factor**2).sum(axis=1), 0))
    return [CorrelatedNoise(factor * std[:, None]), Noise(rest * std)]


def _fit_spectra(x: np.ndarray, z: np.ndarray) -> list[Kernel]:
    complete = np.isfinite(x + z).all(axis=1)
    if complete.sum() < MIN_PAIRS:
        raise InputError(f"At least {MIN_PAIRS} pairs of whole spectra are needed, but there are {complete.sum()}.")
    x, z = x[complete], z[complete]
    optics, common_gain = fit_optics(x.mean(axis=0), z.mean(axis=0))
    x = common_gain * draw(optics, x)
    gains, _, errors = (np.array(part) for part in zip(*map(_fit_column, x.T, z.T), strict=True))
    # Scatter moves all columns at once and can pass for a gain, so a gain per column must do far better.
    if (errors**2).sum() > (_left_out_of_mean(z - x) ** 2).sum() / 4:
        gains = np.ones(x.shape[1])
    residuals = z - gains * x
    offset, spread = residuals.mean(axis=0), column_spread(x)
    unforeseen = gaussian_filter1d(_unforeseen(residuals / spread), 3)
    factor = _factor(_left_out_of_mean(residuals) / spread)
    shared = [CorrelatedNoise(factor * spread[:, None])] if factor.size else []
    return [optics, GainOffset(common_gain * gains, offset), *shared, Noise(np.sqrt(unforeseen) * spread)]


def _unforeseen(residuals: np.ndarray) -> np.ndarray:
    """Each column's mean square of what held-out residuals have outside the span of the others."""
    squares = np.zeros(residuals.shape[1])
    for fitted, held in KFold(min(len(residuals), 10)).split(residuals):
        centred = residuals - residuals[fitted].mean(axis=0)
        axes = leading_axes(centred[fitted], MAX_FACTORS)
        squares += ((centred[held] - centred[held] @ axes.T @ axes) ** 2).sum(axis=0)
    return squares / len(residuals)


def _factor(errors: np.ndarray) -> np.ndarray:
    """A (columns, causes) factor of the errors' second moments."""
    axes = leading_axes(errors, MAX_FACTORS)
    return axes.T * np.sqrt(((errors @ axes.T) ** 2).mean(axis=0))


def _left_out_of_mean(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) * len(values) / (len(values) - 1)


def _faults(x: np.ndarray, z: np.ndarray, schema: Schema) -> list[Kernel]:
    """Categories that the target misreads, and cells that it loses, at their observed rates."""
    steps: list[Kernel] = []
    for name, levels, true, read in zip(schema.names, schema.categories, x.T, z.T, strict=True):
        if levels is None:
            continue
        both = np.isfinite(true + read)
        counts = np.zeros((len(levels), len(levels)))
        np.add.at(counts, (true[both].astype(int), read[both].astype(int)), 1)
        if counts.trace() < counts.sum():
            rates = {
                level: {levels[k]: row[k] / row.sum() for k in np.flatnonzero(row)}
                for level, row in zip(levels, counts, strict=True)
            }
            steps.append(Confusion(name, rates))
    lost = (np.isfinite(x) & np.isnan(z)).sum(axis=0) / np.maximum(np.isfinite(x).sum(axis=0), 1)
    return [*steps, Missing(lost)] if lost.any() else steps

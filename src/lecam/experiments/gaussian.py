"""Gaussian location experiments with an unbounded parameter, whose deficiency has a closed form."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate, linalg

from lecam.errors import InputError
from lecam.experiments.finite import finite_matrix


class GaussianExperiment:
    """Observe N(design @ θ, covariance), θ being any vector. The design is the identity by default.

    `covariance` is a matrix, a vector of variances, or one variance.
    """

    def __init__(self, covariance: ArrayLike, design: ArrayLike | None = None) -> None:
        matrix = finite_matrix(covariance if np.ndim(covariance) > 1 else np.diag(np.ravel(covariance)), "covariance")
        if matrix.shape != matrix.T.shape or not np.allclose(matrix, matrix.T, atol=1e-12 * abs(matrix).max()):
            raise InputError("The covariance must be a square, symmetric matrix.")
        scale = np.sqrt(matrix.diagonal().clip(0))
        if not scale.all() or linalg.eigvalsh(matrix / np.outer(scale, scale))[0] < 1e-13:
            raise InputError("The covariance must be positive definite: no reading may be free of noise or repeated.")
        self.covariance = matrix
        self.design = np.eye(len(matrix)) if design is None else finite_matrix(design, "design")
        if len(self.design) != len(matrix):
            raise InputError(f"The design needs a row for each of {len(matrix)} readings, not {len(self.design)}.")

    def __repr__(self) -> str:
        return f"GaussianExperiment(covariance={self.covariance!r}, design={self.design!r})"

    def __mul__(self, other: "GaussianExperiment") -> "GaussianExperiment":
        return self.product(other)

    def fisher_information(self) -> np.ndarray:
        """design' covariance⁻¹ design. It decides the experiment: more of it in every direction dominates."""
        return self.design.T @ np.linalg.solve(self.covariance, self.design)

    def product(self, *others: "GaussianExperiment") -> "GaussianExperiment":
        """Observe this experiment and the others independently."""
        for other in others:
            _check_parameters(self, other)
        factors = [self, *others]
        return GaussianExperiment(
            linalg.block_diag(*(f.covariance for f in factors)), np.vstack([f.design for f in factors])
        )

    def pushforward(self, matrix: ArrayLike, noise_covariance: ArrayLike | None = None) -> "GaussianExperiment":
        """Observe `matrix @ x`, plus independent Gaussian noise if its covariance is given."""
        encoder = finite_matrix(matrix, "matrix")
        noise = (
            np.zeros((len(encoder),) * 2)
            if noise_covariance is None
            else finite_matrix(noise_covariance, "noise covariance")
        )
        if encoder.shape[1] != len(self.design) or noise.shape != (len(encoder),) * 2:
            raise InputError(f"The matrix needs {len(self.design)} columns, and the noise a row for each of its rows.")
        return GaussianExperiment(encoder @ self.covariance @ encoder.T + noise, encoder @ self.design)


@dataclass(frozen=True)
class GaussianKernel:
    """x → matrix @ x + N(0, noise_covariance)."""

    matrix: np.ndarray
    noise_covariance: np.ndarray


@dataclass(frozen=True)
class GaussianDeficiency:
    """A deficiency in closed form; [lower, upper] allows for the error of its one numerical integral.

    `eigenvalues` are the first experiment's variances in units of the second's; those above 1 cost. The
    witness is a matrix W: estimate the second experiment's mean, and lose 1 unless the error e has e'We < 1.
    """

    value: float
    lower: float
    upper: float
    eigenvalues: np.ndarray
    kernel: GaussianKernel = field(repr=False)
    witness: np.ndarray = field(repr=False)


def gaussian_deficiency(first: GaussianExperiment, second: GaussianExperiment) -> GaussianDeficiency:
    """Estimate the second mean from the first reading, and add whatever noise is still lacking."""
    _check_parameters(first, second)
    # Whiten both readings and balance the parameter's units, so that rank does not depend on units.
    whiten, whiten_second = (np.linalg.inv(np.linalg.cholesky(e.covariance)) for e in (first, second))
    seen, wanted = whiten @ first.design, whiten_second @ second.design
    units = np.linalg.norm(np.vstack([seen, wanted]), axis=0)
    seen, wanted = (design / np.where(units > 0, units, 1) for design in (seen, wanted))
    estimator = wanted @ np.linalg.pinv(seen, rtol=1e-12)
    matrix = np.linalg.solve(whiten_second, estimator @ whiten)
    ratios, rotation = linalg.eigh(estimator @ estimator.T)
    axes, loadings = whiten_second.T @ rotation, np.linalg.solve(whiten_second, rotation)
    kernel = GaussianKernel(matrix, loadings * (1 - ratios).clip(0, 1) @ loadings.T)
    unseen = wanted @ linalg.null_space(seen, rcond=1e-12)
    if np.linalg.norm(unseen) > 1e-9:  # θ can run off along a direction that only the second experiment sees
        blind = whiten_second.T @ linalg.orth(unseen)[:, 0]
        ratios = np.append(ratios[1:], np.inf)
        return GaussianDeficiency(1.0, 1.0, 1.0, ratios, kernel, np.outer(blind, blind) / 64)
    worse = ratios > 1 + 1e-10
    if not worse.any():
        return GaussianDeficiency(0.0, 0.0, 1e-9, ratios, kernel, np.zeros_like(second.covariance))
    weights = (1 - 1 / ratios[worse]) / np.log(ratios[worse]).sum()
    (sharp, error), (blurred, other_error) = _inside(weights), _inside(weights * ratios[worse])
    value, margin = float(np.clip(sharp - blurred, 0, 1)), error + other_error
    witness = axes[:, worse] * weights @ axes[:, worse].T
    return GaussianDeficiency(value, max(0.0, value - margin), min(1.0, value + margin), ratios, kernel, witness)


def _inside(weights: np.ndarray) -> tuple[float, float]:
    """Pr[Σ weights·Z² < 1] and its error, by inverting the characteristic function (Gil-Pelaez)."""

    def characteristic(t: float) -> complex:
        return np.exp(-np.log(1 - 2j * weights * t).sum() / 2)

    def near(log_t: float) -> float:
        return (characteristic(np.exp(log_t)) * np.exp(-1j * np.exp(log_t))).imag

    split = 20.0 + 4 * np.sqrt(len(weights))  # past it the integrand is a slow decay times a sine
    parts = [
        integrate.quad(near, -30 - np.log1p(weights.sum()), np.log(split), epsabs=1e-10, epsrel=0, limit=1000),
        integrate.quad(lambda t: characteristic(t).imag / t, split, np.inf, weight="cos", wvar=1, epsabs=1e-10),
        integrate.quad(lambda t: -characteristic(t).real / t, split, np.inf, weight="sin", wvar=1, epsabs=1e-10),
    ]
    total, error = np.sum(parts, axis=0) / np.pi
    return 0.5 - float(total), float(error) + 1e-12


def _check_parameters(first: GaussianExperiment, second: GaussianExperiment) -> None:
    if not isinstance(second, GaussianExperiment) or first.design.shape[1] != second.design.shape[1]:
        raise InputError("Both experiments must be Gaussian, with parameters of the same dimension.")

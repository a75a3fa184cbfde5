"""What a statistic or a kernel loses: likelihood distortions, sufficiency, ancillarity and completeness."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lecam.errors import InputError
from lecam.experiments.comparison import Deficiency, deficiency
from lecam.experiments.finite import FiniteExperiment, Statistic, check_cells, check_prior


@dataclass(frozen=True)
class LikelihoodDistortion:
    """The means of max |r| and of max r - min r, r being the log ratio of posteriors before and after."""

    likelihood: float
    ratio: float


@dataclass(frozen=True)
class InformationLoss:
    """The cost of keeping only a statistic: for the worst decision, and for likelihoods."""

    deficiency: Deficiency
    distortion: LikelihoodDistortion

    @property
    def sufficient(self) -> bool:
        """Whether nothing is lost, up to rounding."""
        return self.distortion.ratio < 1e-9


@dataclass(frozen=True)
class Completeness:
    """Whether only the zero function has mean zero everywhere. A small singular value means nearly not."""

    complete: bool
    rank: int
    smallest_singular_value: float


def likelihood_distortion(
    experiment: FiniteExperiment,
    kernel: ArrayLike | Statistic,
    other: FiniteExperiment | None = None,
    prior: ArrayLike | None = None,
) -> LikelihoodDistortion:
    """How far the posterior moves when an outcome passes through a kernel or a statistic.

    The output is read as an outcome of `other`, which is by default its true distribution.
    """
    weights = check_prior(prior, len(experiment.parameters))
    if not weights.all():
        raise InputError("The prior must give every parameter value a positive probability.")
    matrix = _kernel(experiment, kernel)
    other = experiment.pushforward(matrix) if other is None else experiment.align(other)
    if len(other.outcomes) != matrix.shape[1]:
        raise InputError(f"The kernel has {matrix.shape[1]} outputs, the other experiment {len(other.outcomes)}.")
    before, after = experiment.posteriors(weights), other.posteriors(weights)
    totals = np.zeros(2)
    for mass, posterior, row in zip(weights @ experiment.probabilities, before, matrix, strict=True):
        if mass > 0:
            totals += mass * (posterior_gaps(posterior, after[row > 0]) @ row[row > 0])
    return LikelihoodDistortion(*totals.tolist())


def posterior_gaps(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """For each row, max |r| and max r - min r, with r = ln(before / after). 0/0 is skipped."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(before) - np.log(after)
        high, low = np.fmax.reduce(logs, axis=1), np.fmin.reduce(logs, axis=1)
        return np.stack([np.maximum(high, -low), np.where(np.isinf(high), np.inf, high - low)])


def information_loss(
    experiment: FiniteExperiment,
    kernel: ArrayLike | Statistic,
    prior: ArrayLike | None = None,
    tol: float = 1e-3,
) -> InformationLoss:
    """How much an encoder, a quantiser or a dropped column loses. Give it as a function or a kernel."""
    matrix = _kernel(experiment, kernel)
    return InformationLoss(
        deficiency(experiment.pushforward(matrix), experiment, tol),
        likelihood_distortion(experiment, matrix, prior=prior),
    )


def ancillarity(experiment: FiniteExperiment) -> Deficiency:
    """How far an experiment is from telling nothing: the deficiency of no data. Zero means ancillary."""
    return deficiency(experiment.induced(lambda _: None), experiment)


def completeness(experiment: FiniteExperiment) -> Completeness:
    """Whether the probabilities, without impossible outcomes, have full column rank."""
    matrix = experiment.probabilities[:, experiment.probabilities.any(0)]
    rank, columns = int(np.linalg.matrix_rank(matrix)), matrix.shape[1]
    smallest = np.linalg.svdvals(matrix)[-1] if columns <= len(matrix) else 0
    return Completeness(rank == columns, rank, float(smallest))


def _kernel(experiment: FiniteExperiment, kernel: ArrayLike | Statistic) -> np.ndarray:
    if not callable(kernel):
        return experiment.check_kernel(kernel)
    codes, values = experiment.codes(kernel)
    check_cells(len(codes) * len(values), "The kernel")
    return (codes[:, None] == np.arange(len(values))).astype(float)

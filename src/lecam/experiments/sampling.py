"""Deficiency and likelihood distortion estimated from samples, with their sampling error."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lecam.errors import InputError
from lecam.experiments.comparison import Deficiency, deficiency
from lecam.experiments.finite import FiniteExperiment
from lecam.experiments.hierarchy import LikelihoodDistortion, posterior_gaps
from lecam.experiments.posteriors import check_labelled, held_out_posteriors
from lecam.experiments.programs import deficiencies

MOST_SOLVED = 10_000  # parameter values × outcomes × outcomes; past it, resamples keep the observed kernel


@dataclass(frozen=True)
class EstimatedDeficiency:
    """The deficiency of the observed frequencies, and two intervals for that of the true probabilities.

    `interval` comes from resampling and is approximate. `guaranteed` holds at any sample size, and is wider.
    """

    observed: Deficiency
    interval: tuple[float, float]
    guaranteed: tuple[float, float]

    @property
    def value(self) -> float:
        return self.observed.value


@dataclass(frozen=True)
class EstimatedLoss:
    """What an encoding loses, read from two classifiers on held-out rows. Estimates, never bounds."""

    distortion: LikelihoodDistortion
    standard_error: LikelihoodDistortion  # of the held-out mean; it omits the classifiers' own error
    log_loss_increase: float
    error_rate_increase: float


def estimate_deficiency(
    first: FiniteExperiment,
    second: FiniteExperiment,
    *,
    alpha: float = 0.05,
    resamples: int = 200,
    seed: int = 0,
) -> EstimatedDeficiency:
    """Deficiency with the sampling error of whichever experiments came from counts, at confidence 1 - alpha.

    The two samples are taken to be independent. For binned data, it concerns the binned experiments.
    """
    if not 0 < alpha < 1 or not 20 <= resamples <= 100_000:
        raise InputError("alpha must lie between 0 and 1, and resamples from 20 to 100,000.")
    observed, second = deficiency(first, second), first.align(second)

    radius = _radius(first, alpha / 2) + _radius(second, alpha / 2)
    low, high = guaranteed = max(0.0, observed.lower - radius), min(1.0, observed.upper + radius)
    if radius:
        noises, values = _resample(first, second, observed.kernel, resamples, np.random.default_rng(seed))
        # Noise inflates the estimate by no more than it moves the kernel's residual. Resampled deficiencies
        # would understate that for instruments that are nearly equal, so they set only the upper end.
        low = max(low, observed.lower - float(np.quantile(noises, 1 - alpha / 2)))
        arms = abs(np.quantile(values, [alpha / 2, 1 - alpha / 2]) - observed.upper)
        high = min(high, observed.upper + float(arms.max()))
    return EstimatedDeficiency(observed, (low, high), guaranteed)


def _resample(
    first: FiniteExperiment, second: FiniteExperiment, kernel: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[list[float], np.ndarray]:
    """For each resample, how far the kernel's residual moves, and the deficiency (if large, that kernel's error)."""
    residual = first.probabilities @ kernel - second.probabilities
    solvable = len(residual) * kernel.size <= MOST_SOLVED
    noises, errors, pairs = [], [], []
    for _ in range(count):
        p, q = _resampled(first, rng), _resampled(second, rng)
        moved = p @ kernel - q
        noises.append(abs(moved - residual).sum(1).max() / 2)
        errors.append(abs(moved).sum(1).max() / 2)
        pairs += [(p, q)] * solvable
    return noises, deficiencies(*map(np.array, zip(*pairs, strict=True))) if solvable else np.array(errors)


def _radius(experiment: FiniteExperiment, alpha: float) -> float:
    """Bound every row's total variation from the truth: a bound on its mean, plus McDiarmid's margin."""
    if experiment.counts is None:
        return 0.0
    states, outcomes = experiment.counts.shape
    spread = np.sqrt(outcomes - 1) / 2 + np.sqrt(np.log(states / alpha) / 2)
    return float(spread / np.sqrt(experiment.counts.sum(1).min())) if outcomes > 1 else 0.0


def _resampled(experiment: FiniteExperiment, rng: np.random.Generator) -> np.ndarray:
    """Dirichlet draws, in which, unlike the plain bootstrap, an outcome never seen can still occur."""
    if experiment.counts is None:
        return experiment.probabilities
    draws = rng.gamma(experiment.counts + 1 / len(experiment.outcomes))
    return draws / draws.sum(1, keepdims=True)


def estimate_information_loss(
    x: Any, encoded: Any, labels: ArrayLike, *, classifier: Any = None, seed: int = 0
) -> EstimatedLoss:
    """How much about the labels is lost by keeping only `encoded`, row for row, in place of x.

    The prior is the labels' frequencies. A weak classifier hides loss, and a noisy one invents distortion.
    """
    (frame, codes, _), (encoding, _, _) = check_labelled(x, labels), check_labelled(encoded, labels)
    (rows, before), (_, after) = (held_out_posteriors(f, codes, seed, classifier) for f in (frame, encoding))
    gaps, truth = posterior_gaps(before, after), codes[rows]
    return EstimatedLoss(
        LikelihoodDistortion(*gaps.mean(1).tolist()),
        LikelihoodDistortion(*(gaps.std(1, ddof=1) / np.sqrt(len(rows))).tolist()),
        float(np.log(before / after)[np.arange(len(rows)), truth].mean()),
        float(np.mean(after.argmax(1) != truth) - np.mean(before.argmax(1) != truth)),
    )

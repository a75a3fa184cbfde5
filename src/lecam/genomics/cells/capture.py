"""Fit the kernel by comparing each type with itself, so that a different mix of types is not taken for capture."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax

from lecam.genomics.cells.counts import Pools, log_likelihoods, normalised, scatter, typical
from lecam.genomics.cells.kernel import CountKernel

CAPTURE_SPREAD = 1.0
"""The prior's standard deviation of log capture."""
TAIL = 3
"""Student's degrees of freedom. A gene that has changed in one type alone is biology, and must not move its capture."""
LEAST_AMBIENT, MOST_AMBIENT = 1e-3, 0.3
FEWEST_FOR_AMBIENT = 50
MOST_ROUNDS = 15


def fit_capture(
    source: Pools, target: Pools, start: CountKernel, *, steps: int = 12, ambient: bool = True
) -> CountKernel:
    """Robust regression of each type's log counts in the target on those expected from the source (Gauss-Newton).

    The ambient share stays as in `start` unless `ambient` is set.
    """
    profiles, totals = source.profiles, target.totals[:, None]
    observed = target.means * totals
    by_cells = (1 / source.cells + 1 / target.cells)[:, None] / 2
    by_source = 1 / (profiles * source.totals[:, None] + 1)
    # Noise in the source's profiles is not repeated in the target, which would pass for ambient: use clear contrasts.
    contrasts = np.abs(np.log(profiles / (normalised(target.cells) @ profiles)))
    is_clear = contrasts > np.log(1.5) + 3 * np.sqrt(by_source + 0.5 / source.cells[:, None])
    is_common = target.cells >= FEWEST_FOR_AMBIENT  # a handful of cells may all be doublets
    is_clear &= is_common[:, None] & (ambient and is_common.sum() > 1)
    kernel, misfit, present = start, 0.25, (target.cells >= 1).sum()
    for _ in range(steps):
        shares = kernel.expected(profiles)
        errors = np.log((observed + 0.5) / (shares * totals + 0.5))
        noise = by_cells + by_source + 2 / (observed + shares * totals + 1e-9)
        weights = (TAIL + 1) / (TAIL * (misfit + noise) + errors**2)
        errors -= np.average(errors, axis=1, weights=weights, keepdims=True)
        if present > 1:  # one type alone can be fitted exactly, which says nothing of the misfit
            misfit = max(np.average(errors**2, weights=weights / (misfit + noise)) * present / (present - 1), 0.01)

        own = 1 - kernel.ambient * kernel.bulk / shares  # how much of each expected count follows capture
        logs = np.log(kernel.capture)
        pull = (weights * own * errors).sum(0) - logs / CAPTURE_SPREAD**2
        step = (pull / ((weights * own**2).sum(0) + 1 / CAPTURE_SPREAD**2)).clip(-1, 1)
        slope = is_clear * (1 - own / (1 - kernel.ambient))  # of the log expected count, in log ambient
        change = (weights * slope * (errors - own * step)).sum() / ((weights * slope**2).sum() + 1)
        share = float(np.clip(kernel.ambient * np.exp(change.clip(-1, 1)), LEAST_AMBIENT, MOST_AMBIENT))
        kernel = replace(kernel, capture=np.exp(logs + step), ambient=share)
    return kernel


def neutral_kernel(bulk: np.ndarray) -> CountKernel:
    """Where fits start: equal capture, and a little ambient."""
    return CountKernel(np.ones(len(bulk)), bulk, 0.02)


@dataclass(frozen=True)
class Mixture:
    """The target as source types seen through a kernel: each cell's weight in each type, and its log-likelihood."""

    kernel: CountKernel
    membership: np.ndarray
    likelihood: np.ndarray


def fit_mixture(source: Pools, counts: csr_array, start: CountKernel) -> Mixture:
    """Alternate between typing the target's cells and fitting the kernel (EM), with the types' shares free.

    The ambient share is held: left free, it would let every type imitate the commonest.
    """
    kernel, shares, before = start, normalised(np.ones(len(source.cells))), 0.0
    for _ in range(MOST_ROUNDS):
        joint = log_likelihoods(counts, kernel.expected(source.profiles), 1.0) + np.log(shares)
        membership = softmax(joint, axis=1)
        if np.abs(membership - before).sum(1).mean() < 0.004:
            break
        pools, before = Pools.of(counts, membership), membership
        kernel, shares = fit_capture(source, pools, kernel, steps=5, ambient=False), normalised(pools.cells + 1)
    return Mixture(kernel, membership, logsumexp(joint, axis=1))


def rival_mixtures(source: Pools, counts: csr_array, bulk: np.ndarray) -> list[Mixture]:
    """Fits from two opposite guesses, that capture is unchanged and that the mix is; the likelier comes first."""
    neutral = neutral_kernel(bulk)
    same_mix = replace(neutral, capture=(bulk / source.bulk).clip(0.05, 20))
    fits = [fit_mixture(source, counts, start) for start in (neutral, same_mix)]
    return sorted(fits, key=lambda fit: -fit.likelihood.sum())


def fit_dispersion(counts: csr_array, membership: np.ndarray, profiles: np.ndarray) -> float:
    """The negative binomial's dispersion about these profiles, which includes their own error."""
    return float(np.clip(typical(scatter(counts, membership, profiles), Pools.of(counts, membership)), 0.05, 3))


def fit_overdispersion(simulated: csr_array, types: np.ndarray, target: csr_array, membership: np.ndarray) -> float:
    """The variance of the factor that would make simulated cells vary within a type as much as the target's do.

    It is negative if they already vary more.
    """
    ours, theirs = Pools.of(simulated, types), Pools.of(target, membership)
    moments = [
        (1 + scatter(counts, weights, pools.means.astype(float) + 1e-12)).clip(0.1)
        for counts, weights, pools in ((simulated, types, ours), (target, membership, theirs))
    ]
    both = Pools(np.minimum(ours.cells, theirs.cells), np.minimum(ours.totals, theirs.totals), theirs.means)
    return typical(moments[1] / moments[0], both) - 1

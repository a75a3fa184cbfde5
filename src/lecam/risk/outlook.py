"""A model's target risk if the target is like a simulation, from the model's scores on both."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from lecam.data.findings import Finding
from lecam.data.sampling import Sample, effective_rows, mean_and_variance
from lecam.risk.intervals import Interval, margin
from lecam.risk.losses import Loss
from lecam.risk.partition import Cells, cut, partition_distance, reweighted_risk


@dataclass(frozen=True)
class Simulated:
    """Scores of simulated samples that the model has not seen, with their labels, weights and independent units."""

    scores: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    units: np.ndarray


@dataclass(frozen=True)
class Outlook:
    """A model's risk under one explanation.

    `partition` compares its outputs on simulated and target rows. `advantage` is how much less it loses than
    the best constant rule, and `advantage_error` the standard error of that. `by_class` is each class's risk.
    """

    risk: Interval
    partition: Interval
    advantage: float
    advantage_error: float
    by_class: np.ndarray
    variation: float


def foresee(
    loss: Loss, shares: np.ndarray | None, drawn: Simulated, on_target: Sample, alpha: float, unexplained: float = 0.0
) -> Outlook:
    """The outlook of a model whose probabilities reflect these class `shares`.

    On the `unexplained` share of the target, the model may be anything from perfect to no better than a constant.
    """
    y, weights, units = drawn.y, drawn.weights, drawn.units
    losses = loss.values(loss.decide(drawn.scores, shares), y)

    summaries = summary(loss, shares, drawn.scores), summary(loss, shares, on_target.x)
    edges = cut(summaries[0], weights)
    simulated = Cells(np.searchsorted(edges, summaries[0]), weights, units)
    target = Cells(np.searchsorted(edges, summaries[1]), np.ones(len(on_target)), on_target.units)
    partition = partition_distance(simulated.shares * simulated.rows, target.shares * target.rows, alpha)

    balanced = loss.weights(y, weights)
    if loss.is_balanced:  # it does not depend on the class shares, which is what the cells mostly follow
        rarity = len(on_target) * effective_rows(losses, balanced) / effective_rows(losses, weights)
        some = np.arange(int(np.clip(rarity, 1, len(on_target))))
        simulated = Cells(0 * simulated.index, balanced, units)
        target = Cells(0 * some, np.ones(len(some)), on_target.units[some])
    risk = reweighted_risk(losses, simulated, target, loss.bound, alpha)
    constant = loss.of_best_constant(y, weights)
    worst = max(float(np.average(constant, weights=balanced)), 1.5 * risk.upper)
    risk = Interval(risk.estimate, risk.lower * (1 - unexplained), risk.upper + unexplained * (worst - risk.upper))
    advantage, variance = mean_and_variance(constant - losses, balanced, units)
    strata = np.zeros(len(y), dtype=int) if loss.costs is None else y
    by_class = np.bincount(strata, weights * losses) / np.bincount(strata, weights)
    variation = float(losses.std() / max(losses.mean(), 1e-300))
    return Outlook(risk, partition, advantage, float(np.sqrt(variance)), by_class, variation)


def hull(outlooks: list[Outlook], tied: bool = False) -> Interval:
    """The interval that covers all, with the first's estimate or, if `tied`, the mean of the first two."""
    risks = [outlook.risk for outlook in outlooks]
    estimate = float(np.mean([risk.estimate for risk in risks[: 1 + tied]]))
    return Interval(estimate, min(risk.lower for risk in risks), max(risk.upper for risk in risks))


def no_signal(outlook: Outlook, alpha: float, budget: float, samples: str = "rows") -> list[Finding]:
    """The gate's guard against a model that has learned nothing."""
    if outlook.advantage > ndtri(1 - alpha) * outlook.advantage_error + 1e-6 * budget:
        return []
    message = f"On simulated {samples} the model is not clearly better than giving the same answer every time."
    return [Finding("signal_destroyed", message)]


def too_few(n: int, m: int, alpha: float, tolerance: float, samples: str = "rows") -> list[Finding]:
    """The gate's guard: however well they match, so few source and target samples could never show it."""
    if margin(n, m, alpha) <= tolerance:
        return []
    least = int(np.ceil(np.log(1 / alpha) / tolerance**2))
    message = (
        f"There are too few {samples} ({n:,} source, {m:,} target) to show that a simulation matches the target; "
        f"that takes at least {least:,} a side, and usually four times as many."
    )
    return [Finding("too_few_rows", message)]


def summary(loss: Loss, shares: np.ndarray | None, scores: np.ndarray) -> np.ndarray:
    """One number per sample to cut cells by: the prediction or, among many classes, the expected loss."""
    return loss.expected(scores, shares).min(1).round(9) if scores.shape[1] > 2 else scores[:, -1]

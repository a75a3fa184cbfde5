"""From the events counted in each batch to alarms and risks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtri

from lecam.adaptation.predictor import Predictor
from lecam.adaptation.watch import MISSING, Watch
from lecam.results.monitoring import Batch
from lecam.results.record import Record, Risk
from lecam.risk.drift import Detector
from lecam.risk.labelled import labelled_risk, look_level
from lecam.risk.losses import Loss

WINDOWS = (30, 120, 480, 1920)
"""Besides each batch's own labels, so many of the latest are tested together."""


@dataclass(frozen=True)
class Tally:
    """A batch's rows, how often each event happened, its groups' sizes, and (loss, label, unit) where labelled."""

    rows: int
    hits: np.ndarray
    groups: Counter[int]
    labelled: np.ndarray

    def __add__(self, other: "Tally") -> "Tally":
        labelled = np.concatenate([self.labelled, other.labelled])
        return Tally(self.rows + other.rows, self.hits + other.hits, self.groups + other.groups, labelled)

    @property
    def independent(self) -> float:
        """How many independent rows the batch is worth, if those of a group are as one."""
        return self.rows**2 / (sum(size**2 for size in self.groups.values()) or self.rows)


def limits(rates: np.ndarray, rows: float, events: int, alpha: float, tolerance: float) -> np.ndarray:
    """The (lows, highs) that count as no change. They miss a true rate with a chance of at most alpha / 3."""
    hits = np.stack([rates, 1 - rates]) * rows
    low, rest = betaincinv(hits.clip(1e-9), rows - hits + 1, alpha / 3 / (2 * events)) - tolerance
    return np.stack([low, 1 - rest])


def judge_batches(
    record: Record, predictor: Predictor, watch: Watch, tallies: list[tuple[str, Tally]], alpha: float, tolerance: float
) -> list[Batch]:
    """Look at each batch in turn. Alpha is split evenly: the target's own rates, the later ones, and any labels."""
    ordered = [tally for _, tally in tallies]
    detector, batches = Detector(len(watch.rates), alpha / 3), list[Batch]()
    steps = zip(
        tallies,
        _limits_in_turn(watch, ordered, alpha, tolerance),
        _least_losses(predictor.loss, ordered, alpha / 3),
        strict=True,
    )
    for (name, tally), allowed, least_loss in steps:
        rates = tally.hits / tally.rows
        look, cause, observed = detector.look(rates, tally.independent, allowed), None, None
        if changed := look.evidence >= 0:
            gaps = np.maximum(allowed[0] - rates, rates - allowed[1])
            event = int(gaps.argmax()) if gaps.max() * np.sqrt(tally.independent) > 1.5 else look.event
            cause = _cause(predictor, watch, event, rates) if gaps[event] > 0 else "Earlier evidence has not yet faded."
            _withhold(batches, look.since, record)
        risk = _unknown(record) if changed else _risk(record, watch, rates, tally.independent)
        if len(tally.labelled):
            losses, y, _ = tally.labelled.T
            observed = predictor.loss.observed(losses, y)
        if least_loss > record.settings.budget:
            cause = "The loss on the latest labelled rows is over the budget."
        if risk.upper is not None and least_loss > min(risk.upper, record.risk.upper or np.inf):
            risk = _unknown(record)
        gap, fits = float(np.abs(rates - watch.rates).max()), record.simulator_fits and not changed
        alarm, count = cause is not None, len(tally.labelled)
        batches.append(Batch(name, tally.rows, gap, look.evidence, alarm, cause, changed, fits, risk, count, observed))
    return batches


def _limits_in_turn(watch: Watch, tallies: list[Tally], alpha: float, tolerance: float) -> Iterator[np.ndarray]:
    """Groups that keep coming back share their luck among batches, so the limits allow for how few have been seen."""
    allowed = limits(watch.rates, watch.rows, len(watch.rates), alpha, tolerance)
    sizes, rows, squares = Counter[int](), 0, 0
    for tally in tallies:
        if tally.groups:
            rows += tally.rows
            squares += sum(size * (size + 2 * sizes[group]) for group, size in tally.groups.items())
            sizes.update(tally.groups)
            allowed = limits(watch.rates, 1 / (1 / watch.rows + squares / rows**2), len(watch.rates), alpha, tolerance)
        yield allowed


def _least_losses(loss: Loss, tallies: list[Tally], alpha: float) -> Iterator[float]:
    """After each batch, a lower bound on the risk from the latest labels, which holds over all the looks."""
    latest, looks, least = np.zeros((0, 3)), 0, 0.0
    for tally in tallies:
        if len(tally.labelled):
            latest, looks = np.concatenate([latest[-WINDOWS[-1] :], tally.labelled]), looks + 1
            sizes = {min(max(size, len(tally.labelled)), len(latest)) for size in (1, *WINDOWS)}
            level, least = 2 * look_level(alpha, looks) / (len(WINDOWS) + 1), 0.0
            for losses, y, units in (latest[-size:].T for size in sizes):
                seen = labelled_risk(loss, losses, y, units if tally.groups else np.arange(len(y)), level)
                least = max(least, seen.lower if seen else 0.0)
        yield least


def _withhold(batches: list[Batch], since: int, record: Record) -> None:
    """Mark the batches in which the evidence grew."""
    for k in range(len(batches) - 1, since - 1, -1):
        if batches[k].changed:
            break
        batches[k] = replace(batches[k], changed=True, simulator_fits=False, risk=_unknown(record))


def _unknown(record: Record) -> Risk:
    return Risk(record.settings.loss, None, None, None, record.settings.budget, None)


def _risk(record: Record, watch: Watch, rates: np.ndarray, rows: float) -> Risk:
    """The result's risk, moved as the batch has more or fewer hard rows, and widened for its own luck."""
    risk = record.risk
    if risk.estimate is None or risk.lower is None or risk.upper is None:
        return risk
    if risk.basis == "simulation" and record.evidence.contradicted:
        return _unknown(record)
    most = 1.0 if risk.loss in ("error_rate", "balanced_error") else np.inf
    moved = 0.0 if risk.loss == "balanced_error" else float((rates - watch.rates)[-4:] @ watch.losses)
    estimate = float(np.clip(risk.estimate + moved, 0, most))
    worst = min(max(estimate, risk.upper), most / 2)
    spread = np.sqrt(worst * (1 - worst)) if most == 1 else record.loss_variation * worst
    luck = ndtri(1 - record.settings.alpha / 2) * spread / np.sqrt(rows)
    below, above = np.hypot([risk.estimate - risk.lower, risk.upper - risk.estimate], luck)
    return replace(
        risk, estimate=estimate, lower=float(max(estimate - below, 0)), upper=float(min(estimate + above, most))
    )


def _cause(predictor: Predictor, watch: Watch, event: int, rates: np.ndarray) -> str:
    """An event's change in words."""
    schema, (j, low, high) = predictor.schema, (part[event] for part in (watch.gauge, watch.low, watch.high))
    numbers = watch.gauges.features.numbers[: len(watch.gauges.axes)]
    if j < len(schema.names):
        what = f"Column {schema.names[j]!r} {_between(low, high, schema.categories[j])}"
    elif (j := j - len(schema.names)) < len(numbers):
        what = f"Column {schema.names[numbers[j]]!r} is far from what the others imply"
    else:
        what = [
            "The numbers form an unusual pattern",
            f"The prediction {_between(low, high, predictor.outcome.classes if j == len(numbers) + 1 else None)}",
            f"The model's {'expected loss' if predictor.outcome.count > 2 else 'output'} {_between(low, high, None)}",
        ][j - len(numbers)]
    return f"{what} in {rates[event]:.0%} of the rows, against {watch.rates[event]:.0%} in the fitted target."


def _between(low: float, high: float, levels: list[Any] | None) -> str:
    if low == MISSING / 2:
        return "is empty" if levels is None else "is empty or of an unknown category"
    if levels is not None:
        return f"is {levels[round(low + 0.5)]!r}"
    if low == -np.inf:
        return f"is under {high:.4g}"
    return f"is over {low:.4g}" if high >= MISSING / 2 else f"is between {low:.4g} and {high:.4g}"

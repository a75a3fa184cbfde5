"""From the events counted in each batch to alarms and risks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from lecam.adaptation.predictor import Predictor
from lecam.adaptation.watch import MISSING, Watch
from lecam.results.monitoring import Batch
from lecam.results.record import Record, Risk
from lecam.risk.drift import Detector
from lecam.risk.intervals import binomial_lower, binomial_upper
from lecam.risk.labelled import labelled_risk, look_level


@dataclass(frozen=True)
class Tally:
    """A batch's rows, how often each event happened, its groups, and (loss, label, unit) for its labelled rows."""

    rows: int
    hits: np.ndarray
    groups: frozenset[int]
    labelled: np.ndarray

    def __add__(self, other: "Tally") -> "Tally":
        labelled = np.concatenate([self.labelled, other.labelled])
        return Tally(self.rows + other.rows, self.hits + other.hits, self.groups | other.groups, labelled)

    @property
    def independent(self) -> int:
        """How many independent rows the batch is worth: a group counts as one."""
        return len(self.groups) or self.rows


def limits(rates: np.ndarray, rows: int, events: int, alpha: float, tolerance: float) -> np.ndarray:
    """The (low, high) rates that count as no change. They miss a true rate with a chance of at most alpha / 3."""
    level = alpha / 3 / (2 * events)
    ends = [(binomial_lower(hits, rows, level), binomial_upper(hits, rows, level)) for hits in rates * rows]
    return np.array(ends).T + [[-tolerance], [tolerance]]


def judge_batches(
    record: Record, predictor: Predictor, watch: Watch, tallies: list[tuple[str, Tally]], alpha: float, tolerance: float
) -> list[Batch]:
    """Look at each batch in turn. Alpha is split evenly: the target's own rates, the later ones, and any labels."""
    low, high = limits(watch.rates, watch.rows, len(watch.rates), alpha, tolerance)
    detector, labelled_looks = Detector(low, high, alpha / 3), 0
    batches: list[Batch] = []
    for name, tally in tallies:
        rates = tally.hits / tally.rows
        look = detector.look(rates, tally.independent)
        cause = observed = None
        if changed := look.evidence >= 0:
            gaps = np.maximum(low - rates, rates - high)
            cause = _cause(predictor, watch, int(gaps.argmax()) if tally.independent >= 100 else look.event, rates)
            for k in range(len(batches) - 1, look.since - 1, -1):
                if batches[k].changed:
                    break
                batches[k] = replace(batches[k], changed=True, simulator_fits=False, risk=_unknown(record))
        risk = _unknown(record) if changed else _risk(record, watch, rates, tally.independent)
        if len(tally.labelled):
            losses, y, units = tally.labelled.T
            observed = float(np.average(losses, weights=predictor.loss.weights(y.astype(int) + 1, np.ones(len(y)))))
            labelled_looks += 1
            seen = labelled_risk(predictor.loss, losses, y, units, 2 * look_level(alpha / 3, labelled_looks))
            if seen and seen.lower > record.settings.budget:
                cause = "The loss on the labelled rows is over the budget."
            if seen and risk.upper is not None and seen.lower > risk.upper:
                risk = _unknown(record)
        gap, fits = float(np.abs(rates - watch.rates).max()), record.simulator_fits and not changed
        alarm, count = cause is not None, len(tally.labelled)
        batches.append(Batch(name, tally.rows, gap, look.evidence, alarm, cause, changed, fits, risk, count, observed))
    return batches


def _unknown(record: Record) -> Risk:
    return Risk(record.settings.loss, None, None, None, record.settings.budget, None)


def _risk(record: Record, watch: Watch, rates: np.ndarray, rows: int) -> Risk:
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

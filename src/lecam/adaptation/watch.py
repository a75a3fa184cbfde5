"""What is kept of the target, so that later rows can be compared with it: the rates of some events, and no rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lecam.adaptation.predictor import Predictor
from lecam.data.sampling import Sample, folds
from lecam.learners.features import Features
from lecam.risk.outlook import Simulated, summary

FEWEST_ROWS = 40
MOST_LEVELS, MOST_AXES = 12, 48
MISSING = np.finfo(float).max


@dataclass(frozen=True)
class Gauges:
    """Each row's readings: its cells; how much each number disagrees with the others; how far the row lies from
    the usual ones; and the model's answer and summary.

    The model is that of `domain`. `axes` are the main directions of the `features`, and `spreads` their variances,
    followed by that of all the rest.
    """

    domain: str
    features: Features
    axes: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, predictor: Predictor, x: np.ndarray, domain: str) -> "Gauges":
        """Set the gauges by some rows."""
        features = Features.fit(predictor.schema, x, without=predictor.dead)
        numbers = _numbers(features, x)[:, :1000]
        sizes, axes = np.linalg.eigh(numbers.T @ numbers / len(x))
        count = min(MOST_AXES, len(x) // 4, len(sizes))
        sizes, axes = sizes[::-1], axes[:, ::-1]
        rest = sizes[count:].mean() if count < len(sizes) else 1.0
        return cls(domain, features, axes[:, :count], np.append(sizes[:count], rest) + 1e-3)

    def read(self, predictor: Predictor, x: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The readings of rows that the model has scored."""
        numbers = _numbers(self.features, x)[:, : len(self.axes)].astype(float)
        rest = 1 / self.spreads[-1]
        pulls = rest * numbers + (numbers @ self.axes) * (1 / self.spreads[:-1] - rest) @ self.axes.T
        oddness = np.column_stack([np.abs(pulls), (numbers * pulls).sum(1)]).round(6)
        outputs = predictor.decide(scores, self.domain), summary(predictor.loss, predictor.shares[self.domain], scores)
        return np.nan_to_num(np.column_stack([x, oddness, *outputs]), nan=MISSING)


@dataclass(frozen=True)
class Watch:
    """Events of the form low < reading ≤ high on a `gauge`, with their `rates` in so many independent target `rows`.

    The last four events cut the model's summary into cells. `losses` are the simulated mean losses in them, if any.
    `has_copies` says that the target's rows came in groups, be they named or exact copies.
    """

    gauges: Gauges
    gauge: np.ndarray
    low: np.ndarray
    high: np.ndarray
    rates: np.ndarray
    rows: float
    has_copies: bool
    losses: np.ndarray

    @classmethod
    def of(cls, predictor: Predictor, target: Sample, domain: str, simulated: Simulated | None = None) -> "Watch":
        """A fifth of the rows choose the events, so that the others measure their rates without bias."""
        chooses = folds(target, 5, np.random.default_rng(0)) == 0
        x, counted = target.x[chooses][:4000], target[~chooses]
        gauges = Gauges.of(predictor, x, domain)
        readings = gauges.read(predictor, x, predictor.scores(x, domain))
        columns, last = len(predictor.schema.names), readings.shape[1] - 1
        events: list[tuple] = [
            (j, *ends)
            for j in np.flatnonzero(~predictor.is_dead)
            for ends in [*_events(readings[:, j], predictor.schema.numeric[j]), (MISSING / 2, np.inf)]
        ]
        events += [(j, *_cuts(readings[:, j], [0.8]), np.inf) for j in range(columns, last - 1)]
        events += [(last - 1, *ends) for ends in _events(readings[:, last - 1], not predictor.outcome.count)]
        cuts = [-np.inf, *_cuts(readings[:, -1], [0.25, 0.5, 0.75]), np.inf]
        events += [(last, *ends) for ends in zip(cuts, cuts[1:], strict=False)]
        sizes = pd.Series(counted.units).value_counts().to_numpy(dtype=float)
        rows, has_copies = float(sizes.sum() ** 2 / (sizes @ sizes)), len(sizes) < len(counted)
        gauge, low, high = np.array(events).T
        watch = cls(gauges, gauge.astype(int), low, high, np.zeros(0), rows, has_copies, np.zeros(4))
        blocks = np.array_split(counted.x, len(counted) // 2000 + 1)
        hits = sum(watch.events(predictor, block, predictor.scores(block, domain)).sum(0) for block in blocks)
        losses = watch.losses if simulated is None else _cell_losses(predictor, simulated, np.array(cuts[1:-1]))
        return replace(watch, rates=np.asarray(hits) / len(counted), losses=losses)

    def events(self, predictor: Predictor, x: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Which events happen in each row."""
        readings = self.gauges.read(predictor, x, scores).take(self.gauge, 1)
        return (self.low < readings) & (readings <= self.high)


def _numbers(features: Features, x: np.ndarray) -> np.ndarray:
    return features(x)[:, : len(features.numbers)].clip(-6, 6)


def _events(readings: np.ndarray, is_number: bool) -> list[tuple[Any, Any]]:
    """For a number, its lower half, its middle and its tails; for a category, each of the commonest."""
    if not len(present := readings[readings < MISSING]):
        return []
    if not is_number:
        counts = np.bincount(present.astype(int))
        return [(k - 0.5, k + 0.5) for k in np.argsort(-counts, kind="stable")[:MOST_LEVELS] if counts[k]]
    least, low, half, high, most = _cuts(present, [0.05, 0.2, 0.5, 0.8, 0.95])
    floor = -_cuts(-present, [0.95])[0]  # below the lowest reading, if many rows share that
    ends = [(-np.inf, half), (low, high), (-np.inf, min(least, floor)), (most, MISSING / 2)]
    return [pair for pair in dict.fromkeys(ends) if pair[0] < pair[1]]


def _cuts(readings: np.ndarray, shares: list[float]) -> np.ndarray:
    """Quantiles, each moved halfway to the next reading, so that rounding cannot carry a common value across."""
    levels = np.unique(readings)
    above = np.append(levels[1:], levels[-1] + 1e-3 * (np.ptp(levels) or abs(levels[-1]) or 1))
    return ((levels + above) / 2)[np.searchsorted(levels, np.quantile(readings, shares, method="lower"))]


def _cell_losses(predictor: Predictor, simulated: Simulated, cuts: np.ndarray) -> np.ndarray:
    losses = predictor.loss.values(predictor.decide(simulated.scores), simulated.y)
    cell = np.searchsorted(cuts, summary(predictor.loss, predictor.shares["target"], simulated.scores))
    weights = simulated.weights / simulated.weights.mean()
    return (np.bincount(cell, weights * losses, 4) + np.average(losses, weights=weights)) / (
        np.bincount(cell, weights, 4) + 1
    )

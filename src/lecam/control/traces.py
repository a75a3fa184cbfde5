"""Trajectories cut down to what a report draws."""

from collections.abc import Sequence

import numpy as np

from lecam.control.contents import Traces
from lecam.control.episodes import Episode, Run
from lecam.control.fitting import SensorFit

MOST_SENSORS, MOST_STEPS, MOST_EPISODES = 6, 250, 300


def traces(fit: SensorFit, before: list[Run], after: list[Run]) -> Traces:
    """Summarise the logs, their twin, and the two policies' runs."""
    model, scale = fit.model, fit.dynamics.scale
    harm = (model.noise + np.abs(model.offset)) / scale + np.abs(model.gain - 1) + model.missing + model.delay / 5
    worst = np.sort(np.argsort(-harm)[:MOST_SENSORS])

    def readings(episodes: Sequence[Episode]) -> np.ndarray:
        return _bands([e.readings[:, worst] for e in [e for e in episodes if e.from_reset] or episodes])

    states = (_bands([run.states[:, worst] for run in runs]) for runs in (before, after))
    return Traces([model.names[j] for j in worst], readings(fit.logs.episodes), readings(fit.twin), *states)


def _bands(paths: list[np.ndarray]) -> np.ndarray:
    paths = paths[:MOST_EPISODES]
    steps = min(int(np.quantile([len(path) for path in paths], 0.8)), MOST_STEPS)
    grid = np.full((len(paths), steps, paths[0].shape[1]), np.nan)
    for row, path in zip(grid, paths, strict=True):
        row[: len(path)] = path[:steps]
    ranks = np.multiply.outer([0.1, 0.5, 0.9], (np.isfinite(grid).sum(0) - 1).clip(0)).round().astype(int)
    return np.concatenate([np.take_along_axis(np.sort(grid, 0), ranks, 0), grid[:1]])

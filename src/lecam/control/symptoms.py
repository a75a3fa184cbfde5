"""Signs of a wrong model: quantities, by step and sensor, whose mean is zero if the model is right."""

import numpy as np

from lecam.control.estimation import Estimate
from lecam.control.networks import spread

DOUBT = 1.0
"""The logs may differ from their twin by this many times the twin's own error, as one standard deviation."""

MEANINGS = {
    "response": "its errors depend on the state or the action, as with other dynamics, crosstalk or saturation",
    "drift": "its errors grow or shrink over an episode",
    "memory": "its errors follow the ones before, as with drifting or filtered noise, or a longer delay",
    "spread": "its noise changes with the state or with time",
    "spikes": "it has spikes",
    "shared": "its noise is shared with another sensor",
    "start": "the episodes begin otherwise than the simulator's",
    "dropouts": "its dropouts are not independent: they come in bursts, together with another's, or at certain values",
}


def symptoms(estimate: Estimate, centre: np.ndarray, scale: np.ndarray) -> dict[str, np.ndarray]:
    """Each kind of symptom as (rows, sensors, symptoms), with about unit variance.

    `centre` and `scale` standardise the state and the action.
    """
    track, fit = estimate.track, estimate.fit
    errors, width = np.clip(fit.surprises, -6, 6), fit.surprises.shape[1]

    def earlier(values: np.ndarray, steps: int) -> np.ndarray:
        return np.roll(values, steps, 0) * (track.age >= steps)[:, None]

    context = np.clip((np.hstack([fit.predicted, earlier(track.actions, 1)]) - centre) / scale, -5, 5)
    state, time = context[:, :width], np.broadcast_to((1 - 2 / (1 + track.step / 30))[:, None] * 2, errors.shape)
    curves = [state, (state**2 - 1) / 1.5, np.tanh(2 * state) - 0.75 * state]
    sizes = (np.minimum(errors**2, 16) - fit.seen) / 1.4
    sizes = sizes - fit.seen * sizes[track.scored].sum(0) / fit.seen[track.scored].sum(0).clip(1)
    past = [earlier(errors, steps) for steps in range(1, 13)]
    due = track.logged & (track.read_at > 0)  # a held first reading cannot be told from a fresh one
    lost = due * (~fit.seen - (due & ~fit.seen).sum(0) / due.sum(0).clip(1))
    lost /= spread(lost)
    lower = np.tri(width, k=-1)

    def by(values: np.ndarray, *factors: np.ndarray) -> np.ndarray:
        return values[:, :, None] * np.stack(factors, 2)

    return {
        "response": np.dstack([errors[:, :, None] * context[:, None], by(errors, *curves[1:])]),
        "drift": by(errors, time),
        "memory": by(errors, past[0], past[1], sum(past[2:]) / np.sqrt(10)),
        "spread": by(sizes, *curves[:2], time, earlier(sizes, 1)),
        "spikes": (np.clip(errors**2 - 7, 0, None) - 0.0135 * fit.seen)[:, :, None] / 0.22,
        "shared": errors[:, :, None] * errors[:, None] * lower,
        "start": np.dstack([errors, (errors**2 - fit.seen) / 1.4]),
        "dropouts": np.dstack([by(lost, *curves[:2], earlier(lost, 1)), lost[:, :, None] * lost[:, None] * lower]),
    }

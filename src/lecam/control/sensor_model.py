"""The sensors that lecam fits, and the parts of them that need no filter."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from lecam.control.episodes import Episode

if TYPE_CHECKING:
    from lecam.kernels import Chain


@dataclass(frozen=True, eq=False)
class SensorModel:
    """Sensor j reads gain·state + offset + N(0, noise²), from `delay` steps ago, and is `dropped` at its own rate.

    Whole frames are lost at the rate `lost_frames`. `actuator` scales the actions, for a rival explanation.
    """

    names: list[str]
    gain: np.ndarray
    offset: np.ndarray
    noise: np.ndarray
    delay: np.ndarray
    dropped: np.ndarray
    lost_frames: float
    actuator: np.ndarray

    @property
    def live(self) -> np.ndarray:
        """Which sensors say anything about the state."""
        return (self.gain != 0) & (self.dropped < 1)

    @property
    def missing(self) -> np.ndarray:
        """The share of each sensor's readings that are lost, for either reason."""
        return 1 - (1 - self.dropped) * (1 - self.lost_frames)

    @property
    def response(self) -> np.ndarray:
        """The gains, offsets and actuator strengths, less their neutral values."""
        return np.r_[self.gain - 1, self.offset, self.actuator - 1]

    def with_response(self, response: np.ndarray) -> "SensorModel":
        """The model with another `response`."""
        gain, offset, actuator = np.split(response, [len(self.gain), 2 * len(self.gain)])
        return replace(self, gain=1 + gain, offset=offset, actuator=1 + actuator)

    @property
    def kernel(self) -> "Chain":
        """The sensors as a kernel, without the steps that do nothing."""
        from lecam.control.faults import Delay, LostFrames  # here, so that a saved policy loads without torch
        from lecam.kernels import Chain, GainOffset, Missing, Noise

        def named(values: np.ndarray) -> dict[str, float]:
            return dict(zip(self.names, values.tolist(), strict=True))

        steps = [
            (Delay(named(self.delay)), self.delay.any()),
            (GainOffset(named(self.gain), named(self.offset)), (self.gain != 1).any() or self.offset.any()),
            (Noise(named(self.noise)), self.noise.any()),
            (Missing(named(self.dropped)), self.dropped.any()),
            (LostFrames(self.lost_frames), self.lost_frames),
        ]
        return Chain(*(step for step, acts in steps if acts))


def first_guess(episodes: list[Episode], names: list[str], actuators: int) -> SensorModel:
    """Faithful, prompt sensors with the logs' dropouts, whose noise is all that is jagged in the readings."""
    lost = np.isnan(np.concatenate([episode.readings for episode in episodes]))
    bends = np.concatenate([np.diff(episode.readings, 2, 0) for episode in episodes])
    noise = np.sqrt(np.nansum(bends**2, 0) / np.isfinite(bends).sum(0).clip(1) / 6)
    ones, zeros = np.ones(len(names)), np.zeros(len(names))
    return SensorModel(names, ones, zeros, noise, zeros.astype(int), *_dropouts(lost), np.ones(actuators))


def _dropouts(lost: np.ndarray) -> tuple[np.ndarray, float]:
    """Each sensor's own rate, and that of whole frames if they go missing more often than those explain."""
    rates, blank, frames = lost.mean(0), lost.all(1).mean(), 0.0
    by_luck = rates.prod()
    if blank - by_luck > 4 * np.sqrt(by_luck / len(lost)):
        for _ in range(50):
            frames = blank - (1 - frames) * ((rates - frames) / (1 - frames)).prod()
    return np.round((rates - frames) / (1 - frames), 9).clip(0), float(frames)


def without_repeats(episodes: list[Episode], states: np.ndarray) -> tuple[list[Episode], np.ndarray]:
    """Blank the readings that a sensor merely held, and give the value of each sensor that is stuck (or NaN).

    A repeat counts as held only if it is far commoner than the sensor's resolution and the simulator's consecutive
    `states` explain: a coarse sensor repeats itself honestly.
    """
    readings = np.concatenate([episode.readings for episode in episodes])
    repeats = [np.diff(episode.readings, axis=0, prepend=np.nan) == 0 for episode in episodes]
    still = (np.diff(states, axis=0) == 0).mean(0)
    holds, stuck = np.zeros(len(still), dtype=bool), np.full(len(still), np.nan)
    for j, repeated in enumerate(np.concatenate(repeats).T):
        fresh = readings[~repeated & np.isfinite(readings[:, j]), j]
        counts = np.unique(fresh, return_counts=True)[1]
        if len(counts) == 1 and np.ptp(states[:, j]):
            stuck[j] = fresh[0]
        elif len(counts) > 1:
            moves = np.abs(np.diff(fresh))
            by_luck = np.diff(np.unique(fresh)).min() / max(np.median(moves), 1e-300)
            holds[j] = by_luck < 0.05 and repeated.mean() > 3 * (by_luck + still[j]) + 0.002
    blanked = [np.where(r & holds, np.nan, e.readings) for e, r in zip(episodes, repeats, strict=True)]
    return [replace(episode, readings=y) for episode, y in zip(episodes, blanked, strict=True)], stuck

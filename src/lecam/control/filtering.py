"""The logs' likelihood by an extended Kalman filter, with its derivatives.

Each reading is scored against what the earlier readings and actions predict. A policy can use nothing else, so its
own terms factor out of the likelihood, and the fit is the same in a closed loop as in an open one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lecam.control.dynamics import Dynamics
from lecam.control.episodes import Episode
from lecam.control.sensor_model import SensorModel

SEGMENT, SETTLING = 100, 25
"""Long episodes are filtered in segments, side by side. One that begins in mid-episode first settles, unscored."""
BLOCK = 25
"""Standard errors allow for dependence within this many steps."""


class Track:
    """Episodes with their delays undone, cut into segments and laid end to end."""

    def __init__(self, episodes: list[Episode], delay: np.ndarray) -> None:
        lengths = np.array([len(episode) for episode in episodes])
        segments = []
        for first, length, episode in zip(np.cumsum(lengths) - lengths, lengths, episodes, strict=True):
            count = max(round(length / SEGMENT), 1)
            for k in range(count):
                begin, end = max(length * k // count - SETTLING, 0), length * (k + 1) // count
                segments.append((first, length, begin, end - begin, episode.from_reset and k == 0))
        first, length, begin, size, opens = np.array(sorted(segments, key=lambda segment: -segment[3])).T
        self.from_reset, self.heads = opens.astype(bool), np.cumsum(size) - size
        self.segment = np.repeat(np.arange(len(size)), size)
        self.age = np.arange(size.sum()) - self.heads[self.segment]
        self.step = begin[self.segment] + self.age
        self.scored = self.from_reset[self.segment] | (self.age >= SETTLING)
        self.rows = [self.heads[size > age] + age for age in range(size[0])]
        """The rows of each age, in the segments' order."""
        self._steps = int(lengths.sum())
        self._settled = np.repeat([SETTLING * (not e.from_reset) for e in episodes], lengths)[first[self.segment]]
        self.read_at = read_at = self.step[:, None] + delay
        self.logged = read_at < length[self.segment, None]
        self._source = source = np.where(self.logged, first[self.segment, None] + read_at, 0)
        readings = np.take_along_axis(np.concatenate([episode.readings for episode in episodes]), source, 0)
        self.readings = np.where(self.logged, readings, np.nan)
        self.actions = np.concatenate([episode.actions for episode in episodes])[first[self.segment] + self.step]

    def by_reading(self, values: np.ndarray, skip: int) -> np.ndarray:
        """Sum scored values, (rows, sensors), by the logged step that they were read at, whatever the delays.

        Those read in the first `skip` steps that an episode can score are left out.
        """
        kept = self.logged & self.scored[:, None] & (self.read_at >= self._settled[:, None] + skip)
        return np.bincount(self._source[kept], values[kept], self._steps)

    def blocks(self, values: np.ndarray) -> np.ndarray:
        """Sums of the scored rows, in blocks that are nearly independent."""
        values = values[self.scored]
        return np.add.reduceat(values, np.arange(0, len(values), int(np.clip(len(values) // 40, 1, BLOCK))))


@dataclass(frozen=True, eq=False)
class Pass:
    """What one pass of the filter found, by row of its track, in the state's units.

    `score` and `information` concern the sensors' gains and offsets, then three kinds of change to the dynamics: the
    actuators' strengths, and a leak and a drift in each state. The pairs for the noise of the sensors and of the
    dynamics are a statistic and its expected value; half their difference is the score of that variance.
    """

    seen: np.ndarray
    predicted: np.ndarray
    filtered: np.ndarray
    surprises: np.ndarray
    """Standardised: independent and standard normal, if the model is right."""
    log_likelihood: np.ndarray
    score: np.ndarray
    information: np.ndarray
    sensor_noise: np.ndarray
    process_noise: np.ndarray


def run_filter(
    track: Track, dynamics: Dynamics, model: SensorModel, slack: np.ndarray, *, derivatives: bool = True
) -> Pass:
    """Filter a track, with `slack` added to the variance of every step."""
    (count, width), actuators = track.readings.shape, len(model.actuator)
    gain, j, eye = np.where(model.live, model.gain, 1), np.arange(width), np.eye(width)
    readings, noise = (track.readings - model.offset) / gain, (model.noise / gain) ** 2 + dynamics.floor
    seen = np.isfinite(readings) & model.live
    mean = np.where(track.from_reset[:, None], dynamics.start_mean, dynamics.centre)
    covariance = np.where(track.from_reset[:, None, None], dynamics.start_covariance, 9 * np.diag(dynamics.scale**2))
    size = (4 * width + actuators) * derivatives
    sensitivity, information = np.zeros((len(mean), width, size)), np.zeros((size, size))
    predicted, filtered, surprises, log_likelihood = np.zeros((4, count, width))
    score, memory = np.zeros((count, size)), []
    for rows in track.rows:
        mean, covariance, sensitivity, now = (
            mean[: len(rows)],
            covariance[: len(rows)],
            sensitivity[: len(rows)],
            seen[rows],
        )
        error = np.where(now, readings[rows] - mean, 0)
        root = np.linalg.cholesky(np.where(now[:, :, None] & now[:, None], covariance + noise * eye, eye))
        whiten = np.linalg.inv(root) * now[:, None]
        white, precision = _times(whiten, error), whiten.mT @ whiten
        kalman = covariance @ precision
        kept, updated = eye - kalman, mean + _times(kalman, error)
        predicted[rows], filtered[rows], surprises[rows] = mean, updated, white
        log_likelihood[rows] = -(white**2) / 2 - np.log(root[:, j, j] * np.abs(gain) * (2 * np.pi) ** 0.5) * now
        ahead, disturbance, slope, pushes = dynamics.linearise(updated, track.actions[rows] * model.actuator)
        if derivatives:
            effect = sensitivity.copy()  # of each parameter on the predicted reading
            effect[:, j, j] += mean / gain
            effect[:, j, width + j] += 1 / gain
            whitened = whiten @ effect
            score[rows] = _times(whitened.mT, white)
            flat = whitened[track.scored[rows]].reshape(-1, size)
            information += flat.T @ flat
            effect[:, j, j] += error / gain
            sensitivity = slope @ (sensitivity - kalman @ effect)
            sensitivity[:, :, 2 * width : 2 * width + actuators] += pushes / model.actuator
            sensitivity[:, j, j - 2 * width] += updated
            sensitivity[:, j, j - width] += 1
            memory.append((rows, precision, _times(whiten.mT, white), slope @ kalman, slope @ kept))
        covariance = kept @ covariance @ kept.mT + (kalman * noise) @ kalman.mT
        covariance = slope @ covariance @ slope.mT + disturbance + slack * eye
        mean = ahead
    noises = _smooth(memory, len(track.heads), count, width)
    return Pass(seen, predicted, filtered, surprises, log_likelihood, score, information, *noises)


def _smooth(memory: Sequence[tuple[np.ndarray, ...]], segments: int, count: int, width: int) -> np.ndarray:
    """The disturbance smoother (Koopman and Shephard, 1992), backwards through the filter's steps."""
    sensors, process = found = np.zeros((2, 2, count, width))
    ahead, weight, j = np.zeros((segments, width)), np.zeros((segments, width, width)), np.arange(width)
    for rows, precision, weighted, kalman, carried in reversed(memory):
        later, later_weight = ahead[: len(rows)], weight[: len(rows)]
        process[:, rows] = later**2, later_weight[:, j, j]
        expected = precision[:, j, j] + (kalman * (later_weight @ kalman)).sum(1)
        sensors[:, rows] = (weighted - _times(kalman.mT, later)) ** 2, expected
        later[:], later_weight[:] = (
            weighted + _times(carried.mT, later),
            precision + carried.mT @ later_weight @ carried,
        )
    return found


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[:, :, None])[:, :, 0]

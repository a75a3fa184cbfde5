"""An alarm on the rates of yes-or-no events, whose chance of ever being false stays within alpha."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, logsumexp

SHIFTS = np.array([0.1, 0.25, 0.5, 1, 2, 4])
"""The changes in log-odds that are bet on."""
HEADROOM = 4.0
"""Evidence is capped at this many nats over the threshold, so that it fades soon after the rates return."""


@dataclass(frozen=True)
class Look:
    """The state after a batch. `evidence` is in nats over the alarm's threshold.

    `event` has the most evidence against it, and that began with the batch numbered `since`, from 0.
    """

    evidence: float
    event: int
    since: int


class Detector:
    """Tests that each event's rate stays between its `low` and `high`, in batches of independent rows.

    A bet of 1 is spread over events, directions, sizes of change and starting batches, the k-th getting
    1 / (k·(k + 1)). Each stake grows by a likelihood ratio, whose mean is at most 1 while the rate is within its
    limits. By Ville's inequality the total then ever reaches 1 / alpha with a chance of at most alpha.
    """

    def __init__(self, low: np.ndarray, high: np.ndarray, alpha: float) -> None:
        limits = np.stack([low, high])[..., None]
        self._can_pass = np.broadcast_to((limits > 0) & (limits < 1), (*limits.shape[:2], len(SHIFTS)))
        limits = limits.clip(1e-9, 1 - 1e-9)
        moved = expit(logit(limits) + np.array([-1, 1])[:, None, None] * SHIFTS)
        self._per_hit, self._per_miss = np.log(moved / limits), np.log((1 - moved) / (1 - limits))
        self._wealth, self._since = np.full(moved.shape, -np.inf), np.zeros(moved.shape, dtype=int)
        self._threshold, self._looks = np.log(max(self._can_pass.sum(), 1) / alpha), 0

    def look(self, rates: np.ndarray, rows: float) -> Look:
        """Take in the next batch: the events' rates in it, and how many independent rows it is worth."""
        stake = -np.log((self._looks + 1) * (self._looks + 2))
        self._since[stake > self._wealth] = self._looks
        growth = rows * (rates[:, None] * self._per_hit + (1 - rates[:, None]) * self._per_miss)
        wealth = np.where(self._can_pass, np.logaddexp(self._wealth, stake) + growth, -np.inf)
        best = np.unravel_index(wealth.argmax(), wealth.shape)
        self._wealth, self._looks = np.minimum(wealth, self._threshold + HEADROOM), self._looks + 1
        return Look(float(max(logsumexp(wealth) - self._threshold, -1e9)), int(best[1]), int(self._since[best]))

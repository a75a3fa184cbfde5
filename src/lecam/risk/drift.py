"""An alarm on the rates of yes-or-no events, whose chance of ever being false stays within alpha."""

from dataclasses import dataclass

import numpy as np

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
    """Tests that each event's rate stays within its limits, in batches of independent rows.

    A bet of 1 is spread over events, directions, sizes of change and starting batches, the k-th getting
    1 / (k·(k + 1)). Each stake grows by a likelihood ratio, whose mean is at most 1 while the rate is within its
    limits. By Ville's inequality the total then ever reaches 1 / alpha with a chance of at most alpha.
    """

    def __init__(self, events: int, alpha: float) -> None:
        self._wealth = np.full((2, events, len(SHIFTS)), -np.inf)
        self._since = np.zeros(self._wealth.shape, dtype=int)
        self._threshold, self._looks = np.log(self._wealth.size / alpha), 0

    def look(self, rates: np.ndarray, rows: float, limits: np.ndarray) -> Look:
        """Take in the next batch: the events' rates, how many independent rows it is worth, and (lows, highs)."""
        stake = -np.log((self._looks + 1) * (self._looks + 2))
        self._since[stake > self._wealth] = self._looks
        can_pass, limits = (limits > 0) & (limits < 1), limits.clip(1e-9, 1 - 1e-9)[..., None]
        shifts = np.array([-1, 1])[:, None, None] * SHIFTS
        growth = rows * (rates[:, None] * shifts - np.log1p(limits * np.expm1(shifts)))
        wealth = np.where(can_pass[..., None], np.logaddexp(self._wealth, stake) + growth, -1e9)
        best = np.unravel_index(wealth.argmax(), wealth.shape)
        total = wealth[best] + np.log(np.exp((wealth - wealth[best]).clip(-50)).sum())
        self._wealth, self._looks = np.minimum(wealth, self._threshold + HEADROOM), self._looks + 1
        return Look(float(total - self._threshold), int(best[1]), int(self._since[best]))

"""How often an array's calls are missing or wrong."""

from dataclasses import dataclass

import numpy as np

from lecam.genomics.array.sites import HAPLOID, MISSING


@dataclass(frozen=True)
class Rates:
    """The chance of a missing call, and of a wrong one among the rest, at each site."""

    missing: np.ndarray
    error: np.ndarray

    def at(self, sites: slice) -> "Rates":
        """The rates at some of the sites."""
        return Rates(self.missing[sites], self.error[sites])

    def replaced(self, missing: float | None, error: float | None) -> "Rates":
        """The same, but for the rates that are given."""
        return Rates(
            self.missing if missing is None else np.full(len(self.missing), missing),
            self.error if error is None else np.full(len(self.error), error),
        )

    def degrade(self, calls: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw an array's calls from true ones, both (sites, people). A wrong call has one wrong allele."""
        wrong = (rng.random(calls.shape) < self.error[:, None]) & (calls != MISSING)
        misread = np.where(calls == 1, 2 * rng.integers(2, size=calls.shape), np.where(calls & HAPLOID, calls ^ 2, 1))
        missing = rng.random(calls.shape) < self.missing[:, None]
        return np.where(missing, MISSING, np.where(wrong, misread, calls)).astype(np.uint8)


def site_rates(events: np.ndarray, trials: np.ndarray | int) -> np.ndarray:
    """Each site's rate, shrunk towards the mean as far as the sites differ only by chance (beta-binomial moments)."""
    trials = np.broadcast_to(trials, events.shape).astype(float)
    mean = events.sum() / max(trials.sum(), 1)
    spread = ((events - trials * mean) ** 2).sum() - trials.sum() * mean * (1 - mean)
    if spread <= 0 or (pairs := (trials * (trials - 1)).sum()) == 0:
        return np.full(len(events), mean)
    strength = max(pairs * mean * (1 - mean) / spread - 1, 1e-6)
    return (events + strength * mean) / (trials + strength)


def disagreements(calls: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At each site, the people whose two calls differ, and those who have both."""
    both = (calls != MISSING) & (truth != MISSING)
    return (both & (calls % HAPLOID != truth % HAPLOID)).sum(axis=1), both.sum(axis=1)

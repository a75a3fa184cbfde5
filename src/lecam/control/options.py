"""The options of a run, checked before any work starts."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from lecam.errors import InputError

LEARNERS = ("auto", "kalman", "static", "ppo")


@dataclass(frozen=True)
class Options:
    """See `lecam.transfer_policy`."""

    learner: str = "auto"
    steps: int = 200_000
    history: int = 12
    episodes: int | None = None
    min_return: float | None = None
    assume: str | None = None
    alpha: float = 0.05
    tolerance: float = 0.15
    seed: int = 0

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Options":
        """The options with these names."""
        if unknown := options.keys() - cls.__dataclass_fields__.keys():
            raise InputError(f"There is no option {unknown.pop()!r}; see help(lecam.transfer_policy).")
        return cls(**options)

    def __post_init__(self) -> None:
        if self.learner not in LEARNERS:
            raise InputError(f"learner must be one of {', '.join(LEARNERS)}, not {self.learner!r}.")
        if self.assume not in (None, "sensor"):
            raise InputError(f'assume must be "sensor" or None, not {self.assume!r}.')
        ranges = {"steps": (2000, 10**9), "history": (1, 100), "episodes": (10, 10**6), "seed": (0, 2**31 - 1)}
        for name, (low, high) in ranges.items():
            if (name, value := getattr(self, name)) != ("episodes", None):
                check_whole(name, value, low, high)
        for name in ("alpha", "tolerance"):
            if not (isinstance(value := getattr(self, name), Real) and 0 < float(value) < 1):
                raise InputError(f"{name} must lie between 0 and 1, not {value!r}.")
        if not (self.min_return is None or isinstance(self.min_return, Real) and math.isfinite(self.min_return)):
            raise InputError(f"min_return must be a finite number, not {self.min_return!r}.")


def check_whole(name: str, value: Any, low: int, high: int) -> None:
    """Refuse an option that is not a whole number in this range."""
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")

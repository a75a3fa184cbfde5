"""What monitoring found, as plain data."""

from dataclasses import asdict, dataclass
from typing import Any

from lecam.results.record import Risk


@dataclass(frozen=True)
class Batch:
    """One look at the rows since shipping.

    `gap` is the largest difference between an event's rate here and in the fitted target. `evidence` gathers such
    differences over the batches so far, in nats, and sets off the alarm at 0. `changed` covers the alarms, and the
    batches in which their evidence grew; those get no label-free `risk`. `observed` is the mean loss on the
    `labelled` rows.
    """

    name: str
    rows: int
    gap: float
    evidence: float
    alarm: bool
    cause: str | None
    changed: bool
    simulator_fits: bool
    risk: Risk
    labelled: int
    observed: float | None


@dataclass(frozen=True)
class Monitoring:
    """The batches in order. `least_gap` is how far a rate of one half may move before it counts as a change."""

    verdict: str
    loss: str
    budget: float
    alpha: float
    least_gap: float
    assumptions: list[str]
    notes: list[str]
    batches: list[Batch]

    @property
    def first_alarm(self) -> Batch | None:
        """The first batch with an alarm."""
        return next((batch for batch in self.batches if batch.alarm), None)

    @property
    def alarm(self) -> bool:
        """Whether any batch set off the alarm."""
        return self.first_alarm is not None

    def to_dict(self) -> dict[str, Any]:
        """What `lecam monitor --json` prints."""
        first = self.first_alarm
        return {"alarm": self.alarm, "first_alarm": first and first.name, "cause": first and first.cause} | asdict(self)

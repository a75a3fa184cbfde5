"""What `diagnose` found, as plain data."""

from dataclasses import asdict, dataclass
from typing import Any

from lecam.data.findings import Finding
from lecam.risk.intervals import Interval


@dataclass(frozen=True)
class Harm:
    """The source model's risk at home and on the target. `hurts` is None where that cannot be told."""

    loss: str
    source_risk: float
    target_risk: Interval | None
    basis: str | None
    hurts: bool | None


@dataclass(frozen=True)
class Diagnosis:
    """Whether there is a shift, where, of what kind, and what to do.

    `kinds` lists what the surviving explanations consist of, such as "noise", "gain", "shares" or "selection";
    it is ["none"] with no shift, and ["unknown"] if nothing survives. `concept_shift` needs target labels.
    """

    shift: bool
    kinds: list[str]
    columns: list[dict[str, Any]]
    explanations: list[dict[str, Any]]
    simulator: dict[str, Any]
    direction: str
    harm: Harm | None
    concept_shift: bool | None
    advice: Finding
    findings: list[Finding]

    def to_dict(self) -> dict[str, Any]:
        """What `lecam diagnose --json` prints."""
        return asdict(self)

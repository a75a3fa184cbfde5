"""What a run found, as plain data. `result.json` is this record."""

import dataclasses
from dataclasses import asdict, dataclass, replace
from typing import Any

from lecam.data.findings import Finding
from lecam.risk.gate import Decision, Evidence, decide
from lecam.risk.intervals import Interval

FORMAT = 1
SAMPLES = {"tables": "rows", "images": "images", "control": "episodes", "cells": "cells"}
"""Each field, and what it calls its samples."""


@dataclass(frozen=True)
class Risk:
    """A loss's expected value on the target. The estimate and interval are None where nothing supports them.

    `basis` is "labels", "simulation" (approximate, and only under the named assumption) or None.
    """

    loss: str
    estimate: float | None
    lower: float | None
    upper: float | None
    budget: float
    basis: str | None


@dataclass(frozen=True)
class Check:
    """One safeguard. Its status is passed, failed or not_run."""

    code: str
    status: str
    message: str


@dataclass(frozen=True)
class Settings:
    """The loss, the budget and the gate's limits that a run used."""

    loss: str
    budget: float
    budget_given: bool
    alpha: float
    tolerance: float
    gamma: float
    assume: str | None
    learner: str
    seed: int


@dataclass(frozen=True)
class Record:
    """Everything that a run found, apart from its models. The verdict and risk follow from `evidence`.

    `one_model` says that one model serves both domains, so that there is no source model to compare it with.
    """

    task: str
    label: str
    strategy: str
    strategy_reason: str
    settings: Settings
    evidence: Evidence
    unadapted: Interval | None
    source_risk: float
    constant_risk: float
    simulator: dict[str, Any]
    explanations: list[dict[str, Any]]
    by_class: list[dict[str, Any]]
    repairs: dict[str, float]
    rows: dict[str, int]
    shift_assumptions: list[str]
    fit_checks: list[Check]
    fit_findings: list[Finding]
    loss_variation: float
    labels_needed: dict[str, int | None] = dataclasses.field(default_factory=dict)
    labelled_unadapted: Interval | None = None
    label_findings: list[Finding] = dataclasses.field(default_factory=list)
    looks: list[str] = dataclasses.field(default_factory=list)
    field: str = "tables"
    one_model: bool = False

    @property
    def samples(self) -> str:
        """rows, images, episodes or cells."""
        return SAMPLES[self.field]

    @property
    def verdict(self) -> str:
        """deploy, refuse or inconclusive."""
        return self._decision.verdict

    @property
    def reason(self) -> str:
        """Why, in plain words."""
        return self._decision.reason

    @property
    def risk(self) -> Risk:
        """The deployed model's risk on the target."""
        return self._risk(self.evidence.labelled, self.evidence.label_free)

    @property
    def unadapted_risk(self) -> Risk:
        """The source-only model's risk on the target."""
        return self._risk(self.labelled_unadapted, self.unadapted)

    @property
    def simulator_fits(self) -> bool:
        """Whether the simulator is among the explanations that survive."""
        return any(e["status"] == "fits" and e["kind"] not in ("population", "warp") for e in self.explanations)

    @property
    def assumptions(self) -> list[str]:
        """What has to be true for the verdict and the interval to hold."""
        if self.risk.basis != "labels":
            return self.shift_assumptions
        assumptions = [
            f"The labelled {self.samples} are a random sample of those the model will meet, rightly labelled."
        ]
        if self.task == "regression":
            assumptions.append("The loss is unbounded, so the interval is approximate: rare huge errors may be unseen.")
        return (
            assumptions
            if self._decision.by_labels or self.verdict != "deploy"
            else assumptions + self.shift_assumptions
        )

    @property
    def findings(self) -> list[Finding]:
        """Everything worth knowing, what holds back a deploy first."""
        return [*self.label_findings, *self.evidence.flags, *self.fit_findings]

    @property
    def checks(self) -> list[Check]:
        """Every safeguard, including those that were not run."""
        evidence = self.evidence
        if self.field == "control":  # which has no labels to certify with
            return self.fit_checks
        if evidence.labelled is None:
            last = Check("labels", "not_run", "No random sample of target labels has tested the model.")
        else:
            within = evidence.labelled.upper <= self.settings.budget
            message = (
                f"{self.rows['labelled']:,} labelled target {self.samples} "
                f"{'show' if within else 'do not show'} that the "
                "risk is within the budget."
            )
            last = Check("labels", "passed" if within else "failed", message)
        return [*self.fit_checks, last]

    def to_dict(self) -> dict[str, Any]:
        """The contents of `result.json`: the conclusions first, then the fields that they follow from."""
        fields = asdict(self)
        hidden = {name: fields.pop(name) for name in _INNER}
        conclusions = {
            "format": FORMAT,
            "task": self.task,
            "strategy": self.strategy,
            "verdict": self.verdict,
            "reason": self.reason,
            "risk": asdict(self.risk),
            "unadapted_risk": asdict(self.unadapted_risk),
            "assumptions": self.assumptions,
            "findings": [asdict(finding) for finding in self.findings],
            "checks": [asdict(check) for check in self.checks],
        }
        return conclusions | fields | {"basis": hidden}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Record":
        """Undo `to_dict`."""
        data = {"field": "tables", "one_model": False, **data}
        fields: dict[str, Any] = {
            name: (data["basis"] if name in _INNER else data)[name] for name in cls.__dataclass_fields__
        }
        evidence = Evidence(**fields["evidence"])
        intervals = {name: _interval(getattr(evidence, name)) for name in ("label_free", "partition", "labelled")}
        fields["evidence"] = replace(evidence, flags=_findings(evidence.flags), **intervals)  # type: ignore[arg-type]
        fields["settings"] = Settings(**fields["settings"])
        fields["fit_checks"] = [Check(**check) for check in fields["fit_checks"]]
        fields |= {name: _interval(fields[name]) for name in ("unadapted", "labelled_unadapted")}
        fields |= {name: _findings(fields[name]) for name in ("fit_findings", "label_findings")}
        return cls(**fields)

    @property
    def _decision(self) -> Decision:
        return decide(self.evidence, self.settings.budget, self.settings.tolerance, self.samples)

    def _risk(self, labelled: Interval | None, label_free: Interval | None) -> Risk:
        """Labels speak, unless they leave the verdict to a narrower label-free interval that they agree with."""
        evidence = self.evidence
        agree = (
            evidence.labelled
            and evidence.label_free
            and evidence.label_free.lower <= evidence.labelled.upper
            and not evidence.contradicted
        )
        defers = agree and not self._decision.by_labels and self.verdict != "inconclusive"
        interval, basis = (labelled, "labels") if labelled and not defers else (label_free, "simulation")
        if interval is None:
            return Risk(self.settings.loss, None, None, None, self.settings.budget, None)
        return Risk(self.settings.loss, interval.estimate, interval.lower, interval.upper, self.settings.budget, basis)


_INNER = (
    "evidence",
    "unadapted",
    "labelled_unadapted",
    "shift_assumptions",
    "fit_checks",
    "fit_findings",
    "label_findings",
    "loss_variation",
    "looks",
)


def _interval(data: Any) -> Interval | None:
    return None if data is None else Interval(**data)


def _findings(data: list[Any]) -> list[Finding]:
    return [Finding(**finding) for finding in data]

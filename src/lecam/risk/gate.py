"""Deploy, refuse or inconclusive: the one place where a verdict is made."""

import math
from dataclasses import dataclass, field

from lecam.data.findings import Finding
from lecam.risk.intervals import Interval

EXPRESSIVE = Finding(
    "expressive_simulator",
    "This simulator can match the target while destroying the label, so only target labels can tell the risk.",
)
_OF_RISK = {
    "holds": "The risk is within the budget, if the assumption holds.",
    "fails": "The whole interval of the estimated risk is over the budget.",
    "straddles": "The interval of the estimated risk reaches over the budget.",
    "outputs": "The model's outputs on target",
}
_OF_RETURN = {
    "holds": "The return reaches the required minimum, if the assumption holds.",
    "fails": "The whole interval of the estimated return is below the required minimum.",
    "straddles": "The interval of the estimated return reaches below the required minimum.",
    "outputs": "The filter's errors on logged",
}


@dataclass(frozen=True)
class Evidence:
    """What is known of the target risk.

    `label_free` is None where no explanation of the shift can be trusted. `refutation` says why none survives,
    if so. `partition` is the distance between the model's outputs on simulated and on target rows, and `flags`
    are reasons to withhold a label-free deploy. `labelled` comes from randomly sampled target labels, and
    `observed` is the mean loss on all labelled target rows, however they were chosen.
    """

    label_free: Interval | None = None
    refutation: str | None = None
    partition: Interval | None = None
    flags: list[Finding] = field(default_factory=list)
    labelled: Interval | None = None
    observed: float | None = None

    @property
    def contradicted(self) -> bool:
        """Whether the labels show a risk above the whole label-free interval."""
        return bool(self.labelled and self.label_free and self.labelled.lower > self.label_free.upper)


@dataclass(frozen=True)
class Decision:
    """A verdict, its reason in plain words, and whether labels alone settled it."""

    verdict: str
    reason: str
    by_labels: bool = False


def decide(evidence: Evidence, budget: float, tolerance: float, samples: str = "rows") -> Decision:
    """Labels first; then refutation; then a deploy that is conditional on the named assumption."""
    labelled, risk = evidence.labelled, evidence.label_free
    if labelled and labelled.upper <= budget:
        if (evidence.observed or 0) > budget:
            return Decision("inconclusive", "A random sample passed, but the loss on later labels is over the budget.")
        return Decision("deploy", f"Labelled target {samples} show that the risk is within the budget.", True)
    if labelled and labelled.lower > budget:
        return Decision("refuse", f"Labelled target {samples} show that the risk is over the budget.", True)
    if evidence.refutation:
        return Decision("refuse", evidence.refutation)
    if risk and risk.lower > budget and not (labelled and labelled.upper < risk.lower):
        return Decision("refuse", _wording(samples)["fails"])
    if doubts := _doubts(evidence, budget, tolerance, samples):
        return Decision("inconclusive", " ".join(doubts[:2]))
    return Decision("deploy", _wording(samples)["holds"])


def _wording(samples: str) -> dict[str, str]:
    return _OF_RETURN if samples == "episodes" else _OF_RISK


def _doubts(evidence: Evidence, budget: float, tolerance: float, samples: str) -> list[str]:
    doubts = []
    if evidence.contradicted:
        doubts.append(
            f"The labelled {samples} do worse than the label-free interval allows, so its assumption is false."
        )
    elif evidence.observed is not None and not evidence.observed <= budget:
        doubts.append(f"The loss on the labelled target {samples} is over the budget.")
    doubts += [flag.message for flag in evidence.flags]
    risk, partition = evidence.label_free, evidence.partition
    if doubts:
        return doubts
    if risk is None or partition is None or not math.isfinite(risk.upper):
        return ["The risk cannot be estimated without labels."]
    if not partition.upper <= tolerance:
        doubts.append(
            f"{_wording(samples)['outputs']} and simulated {samples} may differ by up to {partition.upper:.2f}, "
            f"which is over the tolerance of {tolerance:g}; more {samples} would narrow that."
        )
    if not risk.upper <= budget:
        doubts.append(_wording(samples)["straddles"])
    return doubts

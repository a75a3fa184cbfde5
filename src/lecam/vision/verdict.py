"""From a trained network to the evidence for the gate, and its wording."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from lecam.adaptation.wording import STORIES, UNDETECTABLE, critic_check, output_check
from lecam.data.findings import Finding
from lecam.diagnosis.critics import Mismatch
from lecam.kernels.base import is_expressive
from lecam.results.record import Check
from lecam.risk.gate import EXPRESSIVE, Evidence
from lecam.risk.outlook import Outlook, hull, no_signal, too_few
from lecam.vision.assessment import Examiner
from lecam.vision.fitting import Camera
from lecam.vision.options import ImageOptions

NEW_CLASS = Finding(
    "rival_explanation",
    "Some classes seem commoner in the target. New classes that resemble them would look the same, and the risk may "
    "then be over the budget; if you know that none is new, say so with --assume sensor.",
)
JOINT = Finding(
    "trained_to_match",
    "The network was trained to see simulated and target images alike, so its agreeing on them is weak evidence.",
)


@dataclass(frozen=True)
class Judgement:
    """The one explanation that was tried, how it fared, and what follows for the risk."""

    kind: str
    status: str
    mismatch: Mismatch
    outlook: Outlook
    evidence: Evidence

    def explanation(self) -> dict[str, Any]:
        """As `result.json` lists it."""
        risk = self.evidence.label_free and asdict(self.outlook.risk)
        return {"kind": self.kind, "status": self.status, "mismatch": asdict(self.mismatch), "risk": risk}

    def assumptions(self, options: ImageOptions) -> list[str]:
        """What the label-free interval rests on."""
        if not self.evidence.label_free:
            return ["None: no simulation is trusted, so nothing is claimed about the target risk."]
        slack = f"at most {options.gamma:g} more than" if options.gamma else "as much as"
        return [
            STORIES[self.kind],
            f"Target images lose {slack} simulated ones that the network scores alike. The interval is approximate.",
            "The source images that were kept back from training are not near copies of the others.",
            UNDETECTABLE.format("images"),
        ]

    def checks(self, tolerance: float) -> list[Check]:
        """Each safeguard that needs no labels, with its outcome."""
        flags = {flag.code: flag.message for flag in self.evidence.flags}

        def check(code: str, flag: str, success: str, ran: bool = True) -> Check:
            if not ran:
                return Check(code, "not_run", "This check needs a simulation that is trusted: " + success.lower())
            return Check(code, "failed", flags[flag]) if flag in flags else Check(code, "passed", success)

        trusted = self.evidence.label_free is not None
        return [
            check("rows", "too_few_rows", "There are enough images to test a simulation."),
            critic_check(self.mismatch, tolerance, "images"),
            output_check(self.outlook.partition, tolerance, "images"),
            check("signal", "signal_destroyed", "The network clearly beats a constant answer.", trusted),
            check("other_kernels", "ambiguous_risk", "The interval covers other cameras that fit as well.", trusted),
            check(
                "other_explanations", NEW_CLASS.code, "No rise in a class's share puts the budget in doubt.", trusted
            ),
        ]


def judge(examiner: Examiner, camera: Camera, options: ImageOptions, budget: float, flags: list[Finding]) -> Judgement:
    """Test the simulation against the target. `flags` are doubts that are already known."""
    kind = "sensor" if len(camera.kernel) else "class-shares" if examiner.reading.offsets.any() else "none"
    gap, tolerance = examiner.mismatch(camera.kernel), options.tolerance
    own = examiner.outlook(gap.unexplained)
    few = too_few(len(examiner.problem.held), len(examiner.rows), options.alpha, tolerance, "images to test on")
    flags = [*flags, *few, *[JOINT] * options.joint]
    least = max(gap.lower, own.partition.lower)
    status = "refuted" if least > tolerance else "doubtful" if gap.estimate > tolerance else "fits"
    if status == "refuted":
        refutation = (
            f"The simulator does not explain the target: its images differ from the target's by at least {least:.2f} "
            f"(tolerance {tolerance:g}), so the risk is unknown."
        )
        return Judgement(kind, status, gap, own, Evidence(refutation=refutation))
    if is_expressive(camera.kernel):
        return Judgement(kind, status, gap, own, Evidence(flags=[EXPRESSIVE, *flags]))
    if status == "doubtful" or any(flag.code == "seen_images" for flag in flags):
        message = "The images do not support the simulator, so the risk cannot be estimated without labels."
        return Judgement(
            kind, status, gap, own, Evidence(flags=flags + [Finding("unsupported", message)] * (status != "fits"))
        )
    risk = hull([own, *(examiner.outlook(gap.unexplained, rival) for rival in camera.rivals)])
    flags += no_signal(own, options.alpha, budget, "images")
    if own.risk.upper <= budget < risk.upper:
        message = "Other cameras fit the images as well, and under some of them the risk may be over the budget."
        flags.append(Finding("ambiguous_risk", message))
    worst = examiner.loss.bound or 1
    excess = 0 if options.assume else float((examiner.reading.shares - examiner.problem.shares).clip(0).sum())
    upper = risk.upper + excess * (worst - risk.upper)
    if risk.upper <= budget < upper:
        flags.append(NEW_CLASS)
    risk = replace(risk, upper=min(upper + options.gamma, worst))
    return Judgement(kind, status, gap, own, Evidence(risk, None, own.partition, flags))

"""A run's assumptions, checks and findings, in plain words."""

import numpy as np

from lecam.adaptation.assessment import Assessment
from lecam.adaptation.options import Options
from lecam.adaptation.strategy import Plan
from lecam.data.findings import Finding, listing
from lecam.data.problem import Problem
from lecam.diagnosis.critics import Mismatch
from lecam.results.record import Check
from lecam.risk.intervals import Interval
from lecam.simulators.fitting import Candidate
from lecam.simulators.lost import dead_columns

STORIES = {
    "warp": "The target is the source read through a curved response, column by column.",
    "none": "The target is like the source, labels included.",
    "class-shares": "Only the class shares differ: each class looks as it does in the source, and none is new.",
    "sensor": "The target is the source seen through the simulator, with at most other class shares and no new class.",
    "population": "The population differs but the sensors do not: labels follow the features as in the source.",
}
UNDETECTABLE = "No label-free check can see a change that leaves the unlabelled {} as they are, such as swapped labels."


def assumptions(plan: Plan, assessment: Assessment, options: Options) -> list[str]:
    """What the label-free interval rests on."""
    if not assessment.outlooks:
        return ["None: no explanation of the shift is trusted, so nothing is claimed about the target risk."]
    stories = [STORIES[explanation.kind] for explanation in plan.explanations.surviving]
    slack = f"at most {options.gamma:g} more than" if options.gamma else "as much as"
    return [
        " Or else: ".join(stories) + (" You declared this." if options.assume else ""),
        f"Target rows lose {slack} simulated rows that the model scores alike. The interval is approximate.",
        UNDETECTABLE.format("rows"),
    ]


def checks(plan: Plan, assessment: Assessment, options: Options) -> list[Check]:
    """Each safeguard that needs no labels, with its outcome."""
    first, partition = plan.explanations.tried[0], assessment.evidence.partition
    flags = {flag.code: flag.message for flag in assessment.evidence.flags}

    def check(code: str, failure: str | None, success: str, skipped: str | None = None) -> Check:
        if skipped:
            return Check(code, "not_run", skipped)
        return Check(code, "failed", failure) if failure else Check(code, "passed", success)

    def needs_explanation(what: str) -> str | None:
        return None if assessment.outlooks else f"{what} needs an explanation that fits."

    fitted = any(explanation.rivals for explanation in plan.explanations.surviving)
    return [
        check("rows", flags.get("too_few_rows"), "There are enough rows to test a simulation."),
        critic_check(first.mismatch, options.tolerance)
        if first.mismatch
        else Check("mismatch", "not_run", "Reweighting needs target rows like the source's, and too few are."),
        output_check(partition, options.tolerance)
        if partition
        else Check("outputs", "not_run", "Comparing the model's outputs needs an explanation that fits."),
        check(
            "signal",
            flags.get("signal_destroyed"),
            "The model clearly beats a constant answer.",
            needs_explanation("Comparing with a constant answer"),
        ),
        check(
            "other_kernels",
            flags.get("ambiguous_risk") or flags.get("flexible_kernel"),
            "The interval covers the other kernels that fit as well.",
            needs_explanation("The search for other kernels")
            or (None if fitted else "No kernel was fitted by likelihood, so no rivals were sought."),
        ),
        check(
            "other_explanations",
            flags.get("rival_explanation") or flags.get("unknown_sensor"),
            "The interval covers every explanation that fits.",
            f"You declared the kind of shift: {options.assume}."
            if options.assume
            else needs_explanation("Weighing rival explanations"),
        ),
    ]


def critic_check(mismatch: Mismatch, tolerance: float, samples: str = "rows") -> Check:
    """Whether a classifier tells the simulation from the target."""
    message = (
        f"A classifier tells simulated from target {samples} by {mismatch.estimate:.2f} (at least "
        f"{mismatch.lower:.2f}); the tolerance is {tolerance:g}."
    )
    return Check("mismatch", "failed" if mismatch.estimate > tolerance else "passed", message)


def output_check(partition: Interval, tolerance: float, samples: str = "rows") -> Check:
    """Whether the model's own outputs do."""
    message = (
        f"The model's outputs on simulated and target {samples} differ by {partition.estimate:.2f} (at most "
        f"{partition.upper:.2f}); the tolerance is {tolerance:g}."
    )
    return Check("outputs", "failed" if partition.upper > tolerance else "passed", message)


def findings(problem: Problem, candidate: Candidate, plan: Plan, dead: list[str]) -> list[Finding]:
    """What the fit learned that the user should hear of."""
    found, first = [], plan.explanations.tried[0]
    if stuck := [name for name in dead_columns(candidate.kernel) if name not in dead]:
        message = f"The target has one value in {listing(stuck)}: either it is a subgroup, or the sensor is stuck."
        found.append(Finding("constant_column", message))
    if dead:
        message = f"Columns that are absent, empty or constant in the target are not used there: {listing(dead)}."
        found.append(Finding("dead_column", message))
    if first.status == "fits" and first.shares is not None and problem.outcome and problem.outcome.classes:
        pairs = zip(problem.outcome.classes, first.shares, np.bincount(problem.y) / len(problem.y), strict=True)
        if absent := [name for name, share, before in pairs if share < before / 20]:
            found.append(Finding("absent_class", f"Classes that seem absent from the target: {listing(absent)}."))
    if not plan.explanations.surviving and len(candidate.kernel):
        message = "The simulator shown is the best found, but it does not match the target; do not rely on its figures."
        found.append(Finding("simulator_refuted" if first.status == "refuted" else "simulator_doubtful", message))
    return found

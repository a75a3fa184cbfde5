"""The label-free certificate: a plan's risk over every explanation and kernel that survives."""

from dataclasses import dataclass, field, replace

import numpy as np

from lecam.adaptation.remedies import Remedies
from lecam.adaptation.strategy import Plan
from lecam.data.findings import Finding
from lecam.diagnosis.consequences import Judge
from lecam.diagnosis.explanations import Explanation, Explanations, share_weights
from lecam.kernels import Chain
from lecam.kernels.base import is_expressive
from lecam.learners.models import score_in_blocks
from lecam.risk.gate import EXPRESSIVE, Evidence
from lecam.risk.intervals import Interval
from lecam.risk.outlook import Outlook, hull, no_signal, too_few


@dataclass(frozen=True)
class Assessment:
    """The evidence for the gate, the source-only model's risk, and the outlook under each surviving explanation."""

    evidence: Evidence
    unadapted: Interval | None = None
    outlooks: list[Outlook] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def refute_by_outputs(remedies: Remedies, plan: Plan) -> Explanations:
    """Refute the explanations under which the model's own outputs would differ from what the target shows."""
    if plan.assessed is None:
        return plan.explanations
    judge, options = remedies.judge(plan.assessed), remedies.options
    tried = [
        replace(e, status="refuted")
        if e.status == "fits" and judge.outlook(e.kernel, e.weights, options.alpha).partition.lower > options.tolerance
        else e
        for e in plan.explanations.tried
    ]
    if all(new is old for new, old in zip(tried, plan.explanations.tried, strict=True)):
        return plan.explanations
    if tried[0].status != "fits":  # a curve is only ever a rival
        tried = [replace(e, status="doubtful") if e.kind == "warp" and e.status == "fits" else e for e in tried]
    return Explanations(sorted(tried, key=lambda e: e.status != "fits"))


def foresee_unadapted(remedies: Remedies, explanations: Explanations) -> None:
    """Score the source model on each surviving kernel and rival now; its judge keeps the scores for `assess`."""
    for explanation in explanations.surviving:
        for kernel in (explanation.kernel, *(rival.kernel for rival in explanation.rivals.values())):
            remedies.judge(remedies.source).simulate(kernel)


def assess(remedies: Remedies, plan: Plan, budget: float) -> Assessment:
    """Gather what can be said of the target risk without labels."""
    options, surviving = remedies.options, plan.explanations.surviving
    flags = too_few(len(remedies.problem.source), len(remedies.problem.target), options.alpha, options.tolerance)
    if plan.assessed is None or not surviving:
        return Assessment(_without_explanation(plan.explanations, options.tolerance, flags))

    if any(is_expressive(explanation.kernel) for explanation in plan.explanations.tried):
        return Assessment(Evidence(flags=[EXPRESSIVE, *flags]))

    judge = remedies.judge(plan.assessed)
    outlooks, rivals = _outlooks(judge, surviving, options.alpha)
    own, cover = outlooks[0], hull(outlooks + rivals, plan.explanations.tied and plan.strategy == "blend")
    polish = judge.polish(own.risk.estimate)
    credit = polish * plan.assessed.fitted.is_ensemble  # only for an ensemble is the gain known well enough
    risk = _widened(cover, below=1.5 * polish, above=options.gamma, credit=credit)
    risk = _for_deployed_model(judge.with_strays(risk, surviving[0].kernel), remedies, plan, judge)
    findings = _stray_cells(judge, surviving[0].kernel)
    if plan.model is remedies.source.fitted.model:
        unadapted = risk
    else:
        judge = remedies.judge(remedies.source)
        under, under_rivals = _outlooks(judge, surviving, options.alpha)
        polish = judge.polish(under[0].risk.estimate)
        unadapted = _widened(hull(under + under_rivals), below=1.5 * polish, above=polish + options.gamma)
        unadapted = judge.with_strays(unadapted, surviving[0].kernel)

    flags += no_signal(own, options.alpha, budget)
    if own.risk.upper <= budget < max((outlook.risk.upper for outlook in rivals), default=0):
        message = (
            "Other kernels fit the unlabelled rows as well, and under some of them the risk may be over the budget."
        )
        flags.append(Finding("ambiguous_risk", message))
    if surviving[0].has_fitted_crosstalk and not (options.assume or remedies.problem.pairs):
        message = (
            "Only crosstalk between all columns fits, and that is flexible enough to imitate a new or a moved class; "
            "if you know that only the sensor changed, say so with --assume sensor."
        )
        flags.append(Finding("flexible_kernel", message))
    if surviving[-1].kind == "warp":
        message = (
            "No simple sensor explains the target. A changed population does, but so would any number of "
            "distorting sensors; if you know that the sensors are the same, say so with --assume population."
        )
        flags.append(Finding("unknown_sensor", message))
    elif own.risk.upper <= budget < max(outlook.risk.upper for outlook in outlooks):
        message = "A rival explanation fits too, and under it the risk may be over the budget; --assume settles it."
        flags.append(Finding("rival_explanation", message))
    bound = remedies.loss.bound or np.inf
    risk, unadapted = (replace(interval, upper=min(interval.upper, bound)) for interval in (risk, unadapted))
    risks = [_widened(outlook.risk, 1.5 * credit, 0, credit) for outlook in outlooks]
    outlooks = [replace(outlook, risk=shown) for outlook, shown in zip(outlooks, risks, strict=True)]
    return Assessment(Evidence(risk, None, own.partition, flags), unadapted, outlooks, findings)


def _stray_cells(judge: Judge, kernel: Chain) -> list[Finding]:
    strays = judge.strays(kernel)
    if (share := strays.any(1).mean()) < max(0.002, 4.5 / len(strays)):  # a long tail can throw up a few
        return []
    j = int(strays.sum(0).argmax())
    message = (
        f"{share:.1%} of the target's rows have a reading far outside the simulated range, such as "
        f"{judge.target.x[strays[:, j], j][0]:g} in {judge.problem.schema.names[j]!r}; their answers count as guesses. "
        "If that is a code for a missing value, empty those cells."
    )
    return [Finding("stray_values", message)]


def _outlooks(judge: Judge, surviving: list[Explanation], alpha: float) -> tuple[list[Outlook], list[Outlook]]:
    """The model's outlook under each explanation, and under each of their rival kernels."""
    return (
        [judge.outlook(e.kernel, e.weights, alpha, e.unexplained) for e in surviving],
        [
            judge.outlook(
                rival.kernel,
                e.weights if rival.shares is None else share_weights(judge.problem, rival.shares),
                alpha,
                e.unexplained,
            )
            for e in surviving
            for rival in e.rivals.values()
        ],
    )


def _widened(risk: Interval, below: float, above: float, credit: float = 0.0) -> Interval:
    return Interval(risk.estimate - credit, max(risk.lower - below, 0.0), risk.upper + above)


def _for_deployed_model(risk: Interval, remedies: Remedies, plan: Plan, judge: Judge) -> Interval:
    """Two models' risks differ by no more than their answers do, and that needs no labels to measure."""
    if plan.model is judge.fitted.model:
        return risk
    loss, x = remedies.loss, judge.target.x
    deployed = loss.decide(score_in_blocks(plan.model, x), plan.shares)
    assessed = loss.decide(judge.kept_on_target, judge.shares)
    if loss.bound is not None:
        gap = loss.bound * float(np.average(deployed != assessed, weights=loss.weights(assessed, np.ones(len(x)))))
    else:
        gap = float(loss.values(deployed, assessed).mean())
    if loss.name == "squared_error":
        return Interval(risk.estimate, max(risk.lower**0.5 - gap**0.5, 0) ** 2, (risk.upper**0.5 + gap**0.5) ** 2)
    return _widened(risk, gap, gap)


def _without_explanation(explanations: Explanations, tolerance: float, flags: list[Finding]) -> Evidence:
    # Heavy weights leave too few rows to refute anything, so a doubtful population counts only if it stood alone.
    rivals = [e for e in explanations.tried if e.kind not in ("population", "warp")] or explanations.tried
    if any(e.status in ("doubtful", "outdone") for e in rivals) or flags:
        message = (
            "No explanation of the shift is supported by the rows, so the risk cannot be estimated without labels."
        )
        return Evidence(flags=[*flags, Finding("unsupported", message)])
    least = min((e.mismatch.lower for e in explanations.tried if e.mismatch), default=0)
    gap = (
        f"differ from the target's by at least {least:.2f} (tolerance {tolerance:g})"
        if least > tolerance
        else "are unlike the target's"
    )
    return Evidence(
        refutation=f"No explanation of the shift survives: even the best simulated rows {gap}, so the risk is unknown."
    )

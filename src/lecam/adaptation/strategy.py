"""Choose the remedy that the surviving explanations call for."""

from dataclasses import dataclass, replace

import numpy as np

from lecam.adaptation.remedies import Remedies, Remedy
from lecam.data.sampling import mean_and_variance
from lecam.diagnosis.explanations import Explanation, Explanations
from lecam.learners.models import Average, Model
from lecam.learners.training import averaged
from lecam.simulators.units import dead_columns

WELL_TESTED = 400
"""With fewer target rows than this a wrong kernel can escape refutation, so it is not relied on alone."""


@dataclass(frozen=True)
class Plan:
    """The model to deploy and why. `assessed` is the nearest model that has held-out twins to be judged by."""

    strategy: str
    reason: str
    model: Model
    shares: np.ndarray | None
    assessed: Remedy | None
    explanations: Explanations

    @classmethod
    def of(cls, strategy: str, reason: str, remedy: Remedy, explanations: Explanations) -> "Plan":
        """The plan that deploys a remedy as it is."""
        return cls(strategy, reason, remedy.fitted.model, remedy.shares, remedy, explanations)


def choose(remedies: Remedies, explanations: Explanations, measured: bool) -> Plan:
    """Plan for the likeliest explanation. `measured` says that the kernel is known, not guessed from the target."""
    first = explanations.tried[0]
    if not explanations.surviving:
        return fall_back(remedies, explanations)
    if first.kind == "population":
        plan = _for_population(remedies, explanations)
        if _is_wide(remedies) and not remedies.options.assume:
            return replace(
                _blend(remedies, explanations, "With so many columns, weights are only a guess"),
                assessed=plan.assessed,
            )
        return plan

    remedy = remedies.source
    if first.kind == "sensor":
        simulated = remedies.simulated(first.kernel)
        if dead_columns(first.kernel) or _improvement(remedies, simulated, remedy, first) > 0:
            remedy = simulated
    is_simulated = remedy is not remedies.source
    corrected, first = remedies.reshared(remedy, first, insist=remedies.options.assume == "class-shares")
    explanations = replace(explanations, tried=[first, *explanations.tried[1:]])
    if not is_simulated:
        if corrected is not remedy:
            return Plan.of(
                "class-shares",
                "Other class shares explain the target, so the source model is corrected for them.",
                corrected,
                explanations,
            )
        reason = (
            "No shift was detected" if first.kind == "none" else "The shift found is not one that retraining helps with"
        )
        return Plan.of("source-only", f"{reason}, so the source model is kept.", remedy, explanations)

    if explanations.tied and remedies.options.assume is None:
        both = Remedy(
            averaged([corrected.fitted, remedies.source.fitted], [0.5, 0.5]),
            _mean(corrected.shares, remedies.source.shares),
        )
        reason = (
            "A changed sensor and a changed population explain the target equally well and need opposite remedies, "
            "so the models for the two are averaged. --assume settles it."
        )
        return Plan.of("blend", reason, both, explanations)
    plan = Plan.of(
        "simulate",
        "A degraded sensor explains the target, so the model is trained on its simulation.",
        corrected,
        explanations,
    )
    if measured:
        return plan
    if remedies.are_spectra:
        return replace(_blend(remedies, explanations, "Unpaired spectra fix a kernel only roughly"), assessed=corrected)
    if (
        remedies.options.assume
        or not first.rivals
        or (len(remedies.problem.target) >= WELL_TESTED and not _is_wide(remedies))
    ):
        return plan
    reason = (
        "A degraded sensor explains the target, but too few rows have tested that, so its model is averaged with "
        "the blend."
    )
    model = Average([plan.model, remedies.blend(corrected)], [2 / 3, 1 / 3])
    return replace(plan, strategy="blend", reason=reason, model=model)


def fall_back(remedies: Remedies, explanations: Explanations) -> Plan:
    """Plan for when no explanation can be trusted."""
    sensor = next((explanation for explanation in explanations.tried if explanation.kind == "sensor"), None)
    simulated = None
    if sensor and (remedies.problem.pairs or not remedies.are_spectra):
        simulated = remedies.simulated(sensor.kernel)
    if simulated and remedies.problem.pairs:
        reason = "The paired specimens measure the sensor directly, so the model is trained on its simulation."
        return replace(Plan.of("simulate", reason, simulated, explanations), assessed=None)
    return _blend(remedies, explanations, "No single explanation can be trusted", simulated)


def _blend(remedies: Remedies, explanations: Explanations, why: str, simulated: Remedy | None = None) -> Plan:
    blend = remedies.blend(simulated)
    reason = f"{why}, so the model blends: {'; '.join(blend.describe())}."
    return Plan("blend", reason, blend, remedies.source.shares, None, explanations)


def _for_population(remedies: Remedies, explanations: Explanations) -> Plan:
    population = explanations.tried[0]
    weighted = remedies.weighted(population)
    if dead_columns(population.kernel) or _improvement(remedies, weighted, remedies.source, population) > 1:
        reason = "A different population explains the target, so the source rows that resemble it count for more."
        return Plan.of("weighting", reason, weighted, explanations)
    reason = (
        "A different population explains the target, and weighting does not clearly help, so the source model is kept."
    )
    return Plan.of("source-only", reason, remedies.source, explanations)


def _is_wide(remedies: Remedies) -> bool:
    """With few rows for each column, critics are too weak to expose a wrong explanation."""
    problem = remedies.problem
    return min(len(problem.source), len(problem.target)) < 5 * len(problem.schema.names)


def _improvement(remedies: Remedies, new: Remedy, old: Remedy, explanation: Explanation) -> float:
    """By how many standard errors the new model beats the old on held-out rows, if the explanation is true."""
    (rows, after), (_, before) = (remedies.judge(remedy).simulate(explanation.kernel) for remedy in (new, old))
    gains = remedies.lesson.errors(before, rows) - remedies.lesson.errors(after, rows)
    mean, variance = mean_and_variance(gains, explanation.weights[rows], remedies.problem.source.units[rows])
    return mean / float(np.sqrt(variance) + 1e-300)


def _mean(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return None if first is None or second is None else (first + second) / 2

"""Choose the remedy that the surviving explanations call for."""

from dataclasses import dataclass, replace

import numpy as np

from lecam.adaptation.blending import blend
from lecam.adaptation.remedies import Remedies, Remedy
from lecam.data.sampling import mean_and_variance
from lecam.diagnosis.explanations import Explanation, Explanations
from lecam.kernels import Dead, Missing
from lecam.learners.models import Average, Model
from lecam.learners.training import averaged
from lecam.simulators.lost import dead_columns

WELL_TESTED = 400
"""With fewer target rows than this a wrong kernel can escape refutation, so it is not relied on alone."""

_CHOICES = {
    "calm": ("source-only", "No shift was detected, so the source model is kept."),
    "harmless": ("source-only", "Retraining does not help with the shift found, so the source model is kept."),
    "shares": ("class-shares", "Other class shares explain the target, so the source model is corrected for them."),
    "sensor": ("simulate", "A degraded sensor explains the target, so the model is trained on its simulation."),
    "pairs": ("simulate", "The paired specimens measure the sensor, so the model is trained on its simulation."),
    "weighted": ("weighting", "Another population explains the target, so source rows like it count for more."),
    "unweighted": (
        "source-only",
        "Another population explains the target, and weighting does not clearly help, so the source model is kept.",
    ),
    "tied": (
        "blend",
        "A changed sensor and a changed population explain the target equally well and need opposite remedies, "
        "so the models for the two are averaged. --assume settles it.",
    ),
    "untested": (
        "blend",
        "A degraded sensor explains the target, but too few rows have tested that, so its model is averaged with "
        "the blend.",
    ),
}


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
    def of(cls, choice: str, remedy: Remedy, explanations: Explanations) -> "Plan":
        """The plan that deploys a remedy as it is."""
        return cls(*_CHOICES[choice], remedy.fitted.model, remedy.shares, remedy, explanations)


def choose(remedies: Remedies, explanations: Explanations, measured: bool) -> Plan:
    """Plan for the likeliest explanation. `measured` says that the kernel is known, not guessed from the target."""
    first = explanations.tried[0]
    if not explanations.surviving:
        return fall_back(remedies, explanations)
    if first.kind == "population":
        return _for_population(remedies, explanations)

    remedy = remedies.source
    if first.kind == "sensor":
        simulated = remedies.simulated(first.kernel)
        if dead_columns(first.kernel) or _improvement(remedies, simulated, remedy, first) > 0:
            remedy = simulated
    corrected, first = remedies.reshared(remedy, first, insist=remedies.options.assume == "class-shares")
    explanations = replace(explanations, tried=[first, *explanations.tried[1:]])
    if remedy is remedies.source:
        choice = "shares" if corrected is not remedy else "calm" if first.kind == "none" else "harmless"
        return Plan.of(choice, corrected, explanations)
    if measured:
        return Plan.of("sensor", corrected, explanations)
    return _for_guessed_sensor(remedies, corrected, explanations)


def fall_back(remedies: Remedies, explanations: Explanations) -> Plan:
    """Plan for when no explanation can be trusted."""
    kernel = next((explanation.kernel for explanation in explanations.tried if explanation.kind == "sensor"), None)
    if kernel and remedies.problem.pairs:
        return replace(Plan.of("pairs", remedies.simulated(kernel), explanations), assessed=None)
    model, members = blend(remedies, kernel)
    reason = f"No single explanation can be trusted, so the model blends: {members}."
    return Plan("blend", reason, model, remedies.source.shares, None, explanations)


def _for_guessed_sensor(remedies: Remedies, simulated: Remedy, explanations: Explanations) -> Plan:
    source, kernel = remedies.source, explanations.tried[0].kernel
    if explanations.tied:
        shares = None if simulated.shares is None or source.shares is None else (simulated.shares + source.shares) / 2
        return Plan.of("tied", Remedy(averaged([simulated.fitted, source.fitted], [0.5, 0.5]), shares), explanations)
    plan = Plan.of("sensor", simulated, explanations)
    if remedies.are_spectra:
        return _blended(remedies, plan, "Unpaired spectra fix a kernel only roughly")
    is_plain = all(isinstance(step, Dead | Missing) for step in kernel)  # those are seen, not guessed
    if remedies.options.assume or is_plain or (len(remedies.problem.target) >= WELL_TESTED and not _is_wide(remedies)):
        return plan
    model = Average([plan.model, blend(remedies, kernel)[0]], [2 / 3, 1 / 3])
    return replace(Plan.of("untested", simulated, explanations), model=model)


def _for_population(remedies: Remedies, explanations: Explanations) -> Plan:
    population = explanations.tried[0]
    weighted = remedies.weighted(population)
    if dead_columns(population.kernel) or _improvement(remedies, weighted, remedies.source, population) > 1:
        plan = Plan.of("weighted", weighted, explanations)
    else:
        plan = Plan.of("unweighted", remedies.source, explanations)
    if _is_wide(remedies) and not remedies.options.assume:
        return _blended(remedies, plan, "With so many columns, weights are only a guess")
    return plan


def _blended(remedies: Remedies, plan: Plan, why: str) -> Plan:
    """The plan with the blend in place of its model, which stays as the one to be judged by."""
    model, members = blend(remedies, None)
    reason = f"{why}, so the model blends: {members}."
    return replace(plan, strategy="blend", reason=reason, model=model, shares=remedies.source.shares)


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

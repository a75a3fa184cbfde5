"""Every strategy's model for one problem, for comparing them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lecam import baselines
from lecam.adaptation.blending import blend
from lecam.adaptation.remedies import Remedies
from lecam.adaptation.run import Adaptation
from lecam.data.schema import Schema
from lecam.diagnosis.explanations import Explanation, by_population
from lecam.kernels import Chain
from lecam.learners.models import Model
from lecam.learners.training import fit
from lecam.results.record import Record
from lecam.risk.labelled import labelled_risk
from lecam.risk.losses import Loss

Scorer = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Contender:
    """How one strategy scores target rows, and the class shares that its probabilities reflect."""

    name: str
    scores: Scorer
    shares: np.ndarray | None


def contenders(adaptation: Adaptation) -> Iterator[Contender]:
    """Train each strategy, whatever the diagnosis says. All but the invariant encoder share the learner."""
    remedies, plan = adaptation.remedies, adaptation.plan
    problem, source = remedies.problem, remedies.source
    yield Contender("source-only", source.fitted.model.scores, source.shares)
    if problem.classes:
        corrected = remedies.reshared(source, Explanation("none", Chain(), np.ones(len(problem.source))), insist=True)[
            0
        ]
        yield Contender("class-shares", corrected.fitted.model.scores, corrected.shares)
    if population := by_population(problem, True, remedies.seed):
        weighted = remedies.weighted(population)
        yield Contender("weighting", weighted.fitted.model.scores, weighted.shares)
    kernel = adaptation.simulator.kernel
    simulated = remedies.simulated(kernel) if len(kernel) else source
    corrected = remedies.reshared(simulated, Explanation("sensor", kernel, np.ones(len(problem.source))))[0]
    yield Contender("simulate", corrected.fitted.model.scores, corrected.shares)
    yield Contender("blend", blend(remedies, kernel)[0].scores, source.shares)

    features = remedies.lesson.features
    x, z = (features(side.x).astype(float) for side in (problem.source, problem.target))
    for name, kind in (("scaling", "Scaling"), ("coral", "Coral"), ("invariant", "Invariant")):
        method = getattr(baselines, kind + ("Classifier" if problem.classes else "Regressor"))().fit(
            x, problem.y, X_target=z
        )
        yield Contender(name, _scorer(remedies, method, x, own_head=name == "invariant"), source.shares)
    yield Contender("lecam", plan.model.scores, plan.shares)


def _scorer(remedies: Remedies, method: Any, x: np.ndarray, own_head: bool) -> Scorer:
    """Score through an invariance method's representation, with the learner retrained in it."""
    features = remedies.lesson.features
    if own_head:
        answer = method.predict_proba if remedies.problem.classes else lambda rows: method.predict(rows)[:, None]
        return lambda rows: answer(features(rows))
    represented, schema = method.transform(x, "source"), remedies.problem.schema
    if not schema.numeric.all() or represented.shape[1] != len(schema.names):
        schema = Schema.numbers(represented.shape[1])
    model: Model = fit(remedies.options.learner, replace(remedies.lesson, schema=schema, x=represented), remedies.seed)
    return lambda rows: model.scores(method.transform(features(rows), "target"))


def scored(
    answers: dict[str, np.ndarray], record: Record, loss: Loss, y: np.ndarray | None, units: np.ndarray
) -> pd.DataFrame:
    """Each strategy's risk on the target's labels, where there are any, and how far its answers are from lecam's."""
    rows = []
    for name, answer in answers.items():
        row = {"strategy": name, "risk": np.nan, "lower": np.nan, "upper": np.nan}
        if y is not None:
            known = ~np.isnan(y)
            losses = loss.values(answer[known], y[known])
            risk = labelled_risk(loss, losses, y[known], units[known], record.settings.alpha)
            row |= (
                {"risk": risk.estimate, "lower": risk.lower, "upper": risk.upper} if risk else {"risk": losses.mean()}
            )
        rows.append(row | {"departure": loss.values(answer, answers["lecam"]).mean()})
    frame = pd.DataFrame(rows)
    labelled = 0 if y is None else int((~np.isnan(y)).sum())
    frame.attrs = {"loss": loss.name, "chosen": record.strategy, "labelled_rows": labelled}
    return frame

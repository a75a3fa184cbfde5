"""Every strategy's model for one problem, for comparing them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lecam import baselines
from lecam.adaptation.blending import blend
from lecam.adaptation.remedies import Remedies
from lecam.adaptation.run import Adaptation
from lecam.adaptation.threads import ahead, second_thread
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


def contenders(adaptation: Adaptation) -> list[Contender]:
    """Train each strategy, whatever the diagnosis says. All but the invariant encoder share the learner."""
    remedies, plan, kernel = adaptation.remedies, adaptation.plan, adaptation.simulator.kernel
    problem, source = remedies.problem, remedies.source
    simulated = remedies.simulated(kernel) if len(kernel) else source
    with second_thread(problem) as spare:
        blended = ahead(spare if isinstance(remedies.options.learner, str) else None, partial(blend, remedies, kernel))
        remedied = {"source-only": source}
        if problem.classes:
            calm = Explanation("none", Chain(), problem.weights)
            remedied["class-shares"] = remedies.reshared(source, calm, insist=True)[0]
        if population := by_population(problem, True, remedies.seed):
            remedied["weighting"] = remedies.weighted(population)
        remedied["simulate"] = remedies.reshared(simulated, Explanation("sensor", kernel, problem.weights))[0]
        invariant = list(_invariant(remedies))
        return [
            *(Contender(name, remedy.fitted.model.scores, remedy.shares) for name, remedy in remedied.items()),
            Contender("blend", blended()[0].scores, source.shares),
            *invariant,
            Contender("lecam", plan.model.scores, plan.shares),
        ]


def _invariant(remedies: Remedies) -> Iterator[Contender]:
    problem, features = remedies.problem, remedies.lesson.features
    x, z = (features(side.x).astype(float) for side in (problem.source, problem.target))
    for name in ("scaling", "coral", "invariant"):
        method = getattr(baselines, name.capitalize() + ("Classifier" if problem.classes else "Regressor"))()
        scorer = _scorer(remedies, method.fit(x, problem.y, X_target=z), x, own_head=name == "invariant")
        yield Contender(name, scorer, remedies.source.shares)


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

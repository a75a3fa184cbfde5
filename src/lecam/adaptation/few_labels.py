"""Put a few labelled target rows to use."""

from dataclasses import replace

import numpy as np

from lecam.adaptation.remedies import Remedies
from lecam.adaptation.strategy import Plan
from lecam.data.sampling import folds
from lecam.errors import InputError
from lecam.learners.lesson import FOLDS
from lecam.learners.models import Average, score_in_blocks
from lecam.learners.training import best_weights, cross_fit


def with_labels(remedies: Remedies, plan: Plan) -> Plan:
    """Mix the plan's model with models trained on the labelled rows, as cross-validation on those rows advises."""
    problem, learner, seed = remedies.problem, remedies.options.learner, remedies.seed
    assert problem.taught is not None
    sample, y = problem.taught
    if (count := sample.unit_count) < 2 * FOLDS:
        raise InputError(f"Training on target labels takes at least {2 * FOLDS} independent rows, not {count}.")
    fold = folds(sample, FOLDS, np.random.default_rng(seed), y if problem.classes else None)
    alone = replace(remedies.lesson, x=sample.x, y=y, fold=fold)
    n, j = len(problem.source), len(sample)
    first = plan.explanations.tried[0]
    pooled = replace(
        remedies.lesson,
        x=np.vstack([problem.source.x, sample.x]),
        y=np.concatenate([problem.y, y]),
        fold=np.concatenate([remedies.fold, fold]),
        kernel=first.kernel,
        weights=np.repeat([1, max(1, n / j / 4)], [n, j]),  # the target's rows carry at least a fifth of the weight
        real=j,
    )
    lessons = {"with the source": pooled}
    if all(len(np.unique(y[fold != k])) > 1 for k in range(FOLDS)):
        lessons["alone"] = alone
    fits = [cross_fit(learner, lesson, seed) for lesson in lessons.values()]
    scores = [score_in_blocks(plan.model, sample.x), *(fitted.held_out(sample.x, fold) for fitted in fits)]
    weights = best_weights(alone, scores, np.arange(j))
    if weights[0] == 1:
        return replace(
            plan, reason=f"{plan.reason} Training on the {j:,} labelled target rows did not improve on that."
        )
    models, kept = [plan.model, *(fitted.model for fitted in fits)], np.flatnonzero(weights)
    reason = (
        f"{plan.reason} Models trained on the {j:,} labelled target rows make up {1 - weights[0]:.0%} of the answer."
    )
    return replace(plan, model=Average([models[k] for k in kept], weights[kept].tolist()), reason=reason)

"""What repairing each column of the worse instrument would be worth."""

import numpy as np

from lecam.adaptation.remedies import Remedies, Remedy
from lecam.data.schema import Schema
from lecam.diagnosis.explanations import Explanation
from lecam.kernels import draw
from lecam.learners.features import Features
from lecam.learners.models import from_outputs, softened
from lecam.learners.stack import Batch, Stack, pull_towards, with_constant

MOST_COLUMNS = 16
ROWS = 12_000
LEVELS = 6
STEPS = 120


def repair_gains(remedies: Remedies, remedy: Remedy, explanation: Explanation) -> dict[str, float]:
    """The risk saved by restoring each damaged column alone, best first.

    For each column, a small network learns to correct the model's answer given that column's clean value. It is
    scored on other rows, against a twin that gets no clean value. Retraining in full may gain somewhat more.
    """
    problem, rng = remedies.problem, np.random.default_rng(remedies.seed)
    judged = remedies.lesson.judged
    weights = explanation.weights[judged]
    rows = rng.choice(judged, min(ROWS, 8 * len(judged)), p=weights / weights.sum())
    x, y, is_test = problem.source.x[rows], problem.y[rows], remedies.fold[rows] < 2
    z = draw(explanation.kernel, x, rng)
    scores = remedy.fitted.held_out(z, remedies.fold[rows])
    residuals = (np.eye(problem.classes)[y] if problem.classes else y[:, None]) - scores
    columns = _candidates(problem.schema, x, z, residuals)
    if not len(columns) or is_test.all() or not is_test.any():
        return {}

    centre, scale = (0.0, 1.0) if problem.classes else (y.mean(), y.std() or 1.0)
    base = (np.log(scores + 1e-4) if problem.classes else (scores - centre) / scale).astype(np.float32)
    answers = y if problem.classes else (y - centre) / scale
    others = [name for j, name in enumerate(problem.schema.names) if j not in columns] if x.shape[1] > 40 else []
    seen = softened(Features.fit(problem.schema, z, without=others)(z))
    shared = with_constant(np.hstack([(base - base.mean(0)) / max(base.std(), 1e-6), seen]))
    clean = 3 * np.stack([np.zeros((len(x), LEVELS)), *(_clean(problem.schema, x, j) for j in columns)])
    clean = clean[..., : 1 if problem.schema.numeric[columns].all() else None].astype(np.float32)
    stack = Stack(len(clean), [clean.shape[2] + shared.shape[1], 32, base.shape[1]], rng)

    def inputs(chosen: np.ndarray) -> np.ndarray:
        common = np.broadcast_to(shared[chosen], (len(clean), len(chosen), shared.shape[1]))
        return np.concatenate([clean[:, chosen], common], axis=2).mT

    def batch(chosen: np.ndarray) -> Batch:
        own = np.broadcast_to(answers[chosen], (len(clean), len(chosen)))
        return inputs(chosen), lambda change: pull_towards(own, base[chosen].T + change, remedies.lesson.squared)

    next(stack.train(map(batch, rng.choice(np.flatnonzero(~is_test), (STEPS, 192))), STEPS))
    changes = stack.activations(inputs(np.flatnonzero(is_test)))[-1].mT
    corrected = (from_outputs(base[is_test] + change) * scale + centre for change in changes)
    loss, y = remedies.loss, y[is_test]
    weights = loss.weights(y, np.ones(len(y)))
    risks = np.array([np.average(loss.values(loss.decide(s, remedy.shares), y), weights=weights) for s in corrected])
    gains = {
        problem.schema.names[j]: max(float(gain), 0.0) for j, gain in zip(columns, risks[0] - risks[1:], strict=True)
    }
    return dict(sorted(gains.items(), key=lambda item: -item[1]))


def _candidates(schema: Schema, x: np.ndarray, z: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The columns that lose information; of many, those whose lost part best follows the model's mistakes."""
    clean, seen = (np.nan_to_num(v - np.nan_to_num(v).sum(0) / (~np.isnan(v)).sum(0).clip(1)) for v in (x, z))
    lost = clean - seen * (clean * seen).sum(0) / (seen**2).sum(0).clip(1e-300)
    damaged = np.flatnonzero(lost.std(0) > 0.02 * clean.std(0))
    promise = np.linalg.norm(residuals.T @ (lost[:, damaged] / lost[:, damaged].std(0)), axis=0)
    return damaged[np.argsort(-promise)[:MOST_COLUMNS]]


def _clean(schema: Schema, x: np.ndarray, j: int) -> np.ndarray:
    """One clean column in a fixed width: a number, or indicators of the commonest categories."""
    dense = Features.fit(Schema(schema.names[j : j + 1], schema.categories[j : j + 1]), x[:, j : j + 1])(
        x[:, j : j + 1]
    )
    dense = softened(dense[:, :1]) if schema.numeric[j] else dense[:, np.argsort(-dense.sum(0))[:LEVELS]]
    return np.pad(dense, [(0, 0), (0, LEVELS - dense.shape[1])])

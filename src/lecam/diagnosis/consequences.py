"""What a model's target risk would be if an explanation were true."""

from dataclasses import dataclass

import numpy as np

from lecam.data.problem import Problem
from lecam.data.sampling import effective_rows, mean_and_variance, subsample
from lecam.kernels import Chain, draw
from lecam.learners.lesson import FOLDS, Fitted
from lecam.learners.models import score_in_blocks
from lecam.risk.intervals import Interval
from lecam.risk.losses import Loss
from lecam.risk.partition import Cells, cut, partition_distance, reweighted_risk

SIMULATED_ROWS = 12_000
TARGET_ROWS = 20_000


@dataclass(frozen=True)
class Outlook:
    """A model's risk under one explanation.

    `partition` compares its outputs on simulated and target rows. `advantage` is how much less it loses than
    the best constant rule, and `advantage_error` the standard error of that. `by_class` is each class's risk.
    """

    risk: Interval
    partition: Interval
    advantage: float
    advantage_error: float
    by_class: np.ndarray
    variation: float


class Judge:
    """Scores one model on simulated rows that it has not seen, and on the target's.

    `shares` are the class shares that the model's probabilities reflect.
    """

    def __init__(
        self, problem: Problem, fold: np.ndarray, fitted: Fitted, shares: np.ndarray | None, loss: Loss, seed: int
    ) -> None:
        self.problem, self.fold, self.seed = problem, fold, seed
        self.fitted, self.shares, self.loss = fitted, shares, loss
        rng = np.random.default_rng(seed)
        self.rows = subsample(len(problem.source), 4 * SIMULATED_ROWS, rng, problem.strata)
        self.inclusion = (np.bincount(problem.strata) / np.bincount(problem.strata[self.rows]))[problem.strata]
        self.target = problem.target[subsample(len(problem.target), TARGET_ROWS, rng)]
        # The same mix of fold models scores both sides, or their outputs would differ for that reason alone.
        self.on_target = fitted.held_out(self.target.x, np.arange(len(self.target)) % FOLDS)

    def simulate(self, kernel: Chain) -> tuple[np.ndarray, np.ndarray]:
        """Source row numbers, several times over if there are few, and the held-out scores of their draws."""
        rows = np.tile(self.rows, np.clip(SIMULATED_ROWS // len(self.rows), 1, 8) if len(kernel) else 1)
        return rows, self.fitted.held_out(draw(kernel, self.problem.source.x[rows], self.seed), self.fold[rows])

    def strays(self, kernel: Chain) -> np.ndarray:
        """Which target cells lie beyond every simulated one by more than half of their whole range."""
        simulated = draw(kernel, self.problem.source.x[self.rows], self.seed)
        low, high = np.fmin.reduce(simulated), np.fmax.reduce(simulated)
        return (np.abs(self.target.x - (low + high) / 2) > high - low) & self.problem.schema.numeric & (high > low)

    def with_strays(self, risk: Interval, kernel: Chain) -> Interval:
        """Count the answers for rows with a stray cell, which no simulation speaks for, as unrelated to the truth."""
        answers = self.loss.decide(self.on_target[self.strays(kernel).any(1)], self.shares)
        if not (share := len(answers) / len(self.target)):
            return risk
        truths = self.problem.y[self.rows[:200]]
        blind = float(self.loss.values(np.repeat(answers, len(truths)), np.tile(truths, len(answers))).mean())
        # How many strays there are, and how far out, is itself uncertain.
        upper = risk.upper + share * (1 + 2 / np.sqrt(len(answers))) * max(blind - risk.upper, 0)
        return Interval(risk.estimate + share * max(blind - risk.estimate, 0), risk.lower * (1 - share), float(upper))

    def outlook(self, kernel: Chain, weights: np.ndarray, alpha: float, unexplained: float = 0.0) -> Outlook:
        """The risk if the target is the source, with these weights, seen through this kernel.

        On the `unexplained` share of the target, the model may be anything from perfect to no better than a constant.
        """
        rows, scores = self.simulate(kernel)
        loss, y, weights = self.loss, self.problem.y[rows], (weights * self.inclusion)[rows]
        units = rows if self.problem.source.groups is None else self.problem.source.groups[rows]
        losses = loss.values(loss.decide(scores, self.shares), y)

        summaries = self._summary(scores), self._summary(self.on_target)
        edges = cut(summaries[0], weights)
        simulated = Cells(np.searchsorted(edges, summaries[0]), weights, units)
        target = Cells(np.searchsorted(edges, summaries[1]), np.ones(len(self.target)), self.target.units)
        partition = partition_distance(simulated.shares * simulated.rows, target.shares * target.rows, alpha)

        balanced = loss.weights(y, weights)
        if loss.is_balanced:  # it does not depend on the class shares, which is what the cells mostly follow
            rarity = len(self.target) * effective_rows(losses, balanced) / effective_rows(losses, weights)
            some = np.arange(int(np.clip(rarity, 1, len(self.target))))
            simulated = Cells(0 * simulated.index, balanced, units)
            target = Cells(0 * some, np.ones(len(some)), self.target.units[some])
        risk = reweighted_risk(losses, simulated, target, loss.bound, alpha)
        constant = loss.of_best_constant(y, weights)
        worst = max(float(np.average(constant, weights=balanced)), 1.5 * risk.upper)
        risk = Interval(risk.estimate, risk.lower * (1 - unexplained), risk.upper + unexplained * (worst - risk.upper))
        advantage, variance = mean_and_variance(constant - losses, balanced, units)
        strata = self.problem.strata[rows]
        by_class = np.bincount(strata, weights * losses) / np.bincount(strata, weights)
        variation = float(losses.std() / max(losses.mean(), 1e-300))
        return Outlook(risk, partition, advantage, float(np.sqrt(variance)), by_class, variation)

    def polish(self, risk: float) -> float:
        """How much lower the kept model's risk is than the fold models', from how they differ on the target."""
        kept = score_in_blocks(self.fitted.model, self.target.x)
        if self.loss.costs is not None:
            expected = self.loss.expected(kept, self.shares)
            chosen = expected[np.arange(len(kept)), self.loss.decide(self.on_target, self.shares)]
            return min(float(np.mean(chosen - expected.min(1))), risk / 3)
        if self.loss.name == "squared_error":
            return min(float(np.mean((kept - self.on_target) ** 2)), risk / 3)
        return risk - float(np.sqrt(max(risk**2 - np.abs(kept - self.on_target).mean() ** 2, risk**2 / 2)))

    def _summary(self, scores: np.ndarray) -> np.ndarray:
        """One number per row to cut cells by: the prediction or, among many classes, the expected loss."""
        if scores.shape[1] > 2:
            return self.loss.expected(scores, self.shares).min(1).round(9)
        return scores[:, -1]
